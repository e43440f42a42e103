//! Tests that the maths functions keep the specification's bounds on error, in units in the last
//! place (ulp), on edge cases and seeded inputs. True values come from the C library's `long
//! double` functions, and are held as a [`Wide`], a sum of two `f64`.
//!
//! `test!` registers a test, which runs in a process of its own on the CPU and on a GPU, unless
//! `only` names one. `Cl` is its context and queue. Setting `SIMD` to `sse` keeps the CPU's code
//! from using newer instructions. `Real` is `f32` or `f64`, and its `narrow` rounds an `f64` to
//! that type. `same` compares bits, but takes all NaNs as equal.

use rand::SeedableRng;
use rand::rngs::StdRng;
use sluice_tests::{Cl, Devices, setting, test};

use super::real::{Real, edges, random, same};
use super::wide::{Wide, c_function};

const RANDOM_INPUTS: usize = 20_000;

/// An expression in `x`, `y` and `int n`, its bound in ulp, and its true value.
type Case = (&'static str, f64, fn(f64, f64) -> Wide);

/// The C library's function, as a case's true value or applied to arguments.
macro_rules! c {
    ($name:ident) => {
        |x, y| c!($name(x, y))
    };
    ($name:ident($x:expr)) => {
        c!($name($x, 0.0))
    };
    ($name:ident($x:expr, $y:expr)) => {
        Wide::call(c_function!($name), $x, $y)
    };
}

const CASES: &[Case] = &[
    ("acos(x)", 4.0, c!(acosl)),
    ("acosh(x)", 4.0, c!(acoshl)),
    ("acospi(x)", 5.0, |x, _| c!(acosl(x)).over(Wide::PI)),
    ("asin(x)", 4.0, c!(asinl)),
    ("asinh(x)", 4.0, c!(asinhl)),
    ("asinpi(x)", 5.0, |x, _| c!(asinl(x)).over(Wide::PI)),
    ("atan(x)", 5.0, c!(atanl)),
    ("atan2(x, y)", 6.0, c!(atan2l)),
    ("atan2pi(x, y)", 6.0, |x, y| c!(atan2l(x, y)).over(Wide::PI)),
    ("atanh(x)", 5.0, c!(atanhl)),
    ("atanpi(x)", 5.0, |x, _| c!(atanl(x)).over(Wide::PI)),
    ("cbrt(x)", 2.0, c!(cbrtl)),
    ("cos(x)", 4.0, c!(cosl)),
    ("cosh(x)", 4.0, c!(coshl)),
    ("cospi(x)", 4.0, |x, _| cospi(x)),
    ("erf(x)", 16.0, c!(erfl)),
    ("erfc(x)", 16.0, c!(erfcl)),
    ("exp(x)", 3.0, c!(expl)),
    ("exp10(x)", 3.0, c!(exp10l)),
    ("exp2(x)", 3.0, c!(exp2l)),
    ("expm1(x)", 3.0, c!(expm1l)),
    ("fdim(x, y)", 0.5, c!(fdiml)),
    ("fmod(x, y)", 0.0, c!(fmodl)),
    ("hypot(x, y)", 4.0, c!(hypotl)),
    ("ldexp(x, n)", 0.5, |x, y| c!(scalbl(x, whole(y).clamp(-3000.0, 3000.0)))),
    ("ldexp(frexp(x, &n), n)", 0.0, |x, _| x.into()),
    ("length((real2)(x, y))", 4.0, length),
    ("lgamma(fabs(x) + 3)", 16.0, |x, _| c!(lgammal(Wide(x.abs(), 3.0)))),
    ("log(x)", 3.0, c!(logl)),
    ("log10(x)", 3.0, c!(log10l)),
    ("log1p(x)", 2.0, c!(log1pl)),
    ("log2(x)", 3.0, c!(log2l)),
    ("logb(x)", 0.0, c!(logbl)),
    ("(modf(x, &y), y)", 0.0, c!(truncl)),
    // Such a large power is even, but the C library takes -2^63 to be odd.
    ("pow(x, y)", 16.0, |x, y| c!(powl(if y.abs() > 1e18 { x.abs() } else { x }, y))),
    // Constant exponents that need only products and a root.
    ("pow(x, (real)0.5f)", 16.0, |x, _| c!(powl(x, 0.5))),
    ("pow(x, (real)7.5f)", 16.0, |x, _| c!(powl(x, 7.5))),
    ("pow(x, (real)5)", 16.0, |x, _| c!(powl(x, 5.0))),
    ("pown(x, n)", 16.0, |x, y| c!(powl(x, whole(y)))),
    ("powr(x, y)", 16.0, powr),
    ("remainder(x, y)", 0.0, c!(remainderl)),
    ("rint(x)", 0.0, c!(rintl)),
    ("rootn(x, n)", 16.0, |x, y| rootn(x, whole(y))),
    ("round(x)", 0.0, c!(roundl)),
    ("rsqrt(x)", 2.0, |x, _| Wide::from(1.0).over(c!(sqrtl(x)))),
    ("sin(x)", 4.0, c!(sinl)),
    ("sincos(x, &y)", 4.0, c!(sinl)),
    ("(sincos(x, &y), y)", 4.0, c!(cosl)),
    ("sinh(x)", 4.0, c!(sinhl)),
    ("sinpi(x)", 4.0, |x, _| sinpi(x)),
    ("sqrt(x)", 3.0, c!(sqrtl)),
    ("tan(x)", 5.0, c!(tanl)),
    ("tanh(x)", 5.0, c!(tanhl)),
    ("tanpi(x)", 6.0, |x, _| sinpi(x).over(cospi(x))),
    ("tgamma(x)", 16.0, c!(tgammal)),
];

/// What the kernels call `n`.
fn whole(y: f64) -> f64 {
    f64::from(y as i32)
}

fn sinpi(x: f64) -> Wide {
    let turn = c!(remainderl(x, 2.0)).0;
    let folded = if turn.abs() > 0.5 { turn.signum() - turn } else { turn };
    if folded == 0.0 { 0f64.copysign(x).into() } else { c!(sinl(Wide::PI.times(folded.into()))) }
}

fn cospi(x: f64) -> Wide {
    match c!(remainderl(x, 2.0)).0.abs() {
        turn @ ..0.25 => c!(cosl(Wide::PI.times(turn.into()))),
        turn => sinpi(0.5 - turn),
    }
}

fn length(x: f64, y: f64) -> Wide {
    if x.is_nan() || y.is_nan() { f64::NAN.into() } else { c!(hypotl(x, y)) }
}

pub fn powr(x: f64, y: f64) -> Wide {
    let is_undefined = x < 0.0 || (x.abs().ln() * y).is_nan();
    if is_undefined { f64::NAN.into() } else { c!(powl(x.abs(), y)) }
}

fn rootn(x: f64, n: f64) -> Wide {
    let root = c!(powl(x.abs(), Wide::from(1.0).over(n.into())));
    match n % 2.0 != 0.0 {
        true => root.times(1f64.copysign(x).into()),
        false if n == 0.0 || x < 0.0 => f64::NAN.into(),
        false => root,
    }
}

/// How many ulp `found` is from the true value.
pub fn ulps<T: Real>(found: T, Wide(high, low): Wide) -> f64 {
    let found: f64 = found.into();
    if same(found, T::narrow(high)) {
        return 0.0;
    } else if found == high || !high.is_finite() || found.is_nan() {
        return f64::INFINITY;
    }
    let exponent = c!(logbl(high)).0.max(T::MIN_EXPONENT.into());
    let ulp = (exponent - f64::from(T::FRACTION_BITS)).exp2();
    // A result may overflow if the next power of two would have been near enough.
    let half_limit = f64::from(1 - T::MIN_EXPONENT).exp2();
    if found.is_infinite() {
        return (half_limit.copysign(found) - high / 2.0).abs() / ulp * 2.0;
    }
    (found - high - low).abs() / ulp
}

/// Every pair of edge cases, then random pairs, in a quarter of which `y` is chosen so that `pow(x,
/// y)` falls anywhere in the type's range of exponents.
pub fn inputs<T: Real>() -> (Vec<T>, Vec<T>) {
    let (edges, mut rng) = (edges::<T>(), StdRng::seed_from_u64(1));
    let pairs = edges.iter().flat_map(|&x| edges.iter().map(move |&y| (x, y)));
    let random_pair = |index: usize| {
        let (x, y): (T, T) = (random(&mut rng), random(&mut rng));
        let spanning = y.into().sin() * f64::from(T::MIN_EXPONENT) / x.into().abs().log2();
        (x, if index.is_multiple_of(4) { T::narrow(spanning) } else { y })
    };
    pairs.chain((0..RANDOM_INPUTS).map(random_pair)).unzip()
}

/// The values of each expression.
pub fn evaluate<T: Real>(
    cl: &Cl,
    expressions: &[&str],
    options: &str,
    x: &[T],
    y: &[T],
) -> Vec<Vec<T>> {
    let mut source = format!("typedef {0} real; typedef {0}2 real2;", T::NAME);
    for (index, expression) in expressions.iter().enumerate() {
        source += &format!(
            "kernel void f{index}(global real *xs, global real *ys, global real *out) {{
                real x = xs[get_global_id(0)], y = ys[get_global_id(0)];
                int n = convert_int_sat(y);
                out[get_global_id(0)] = {expression};
            }}"
        );
    }
    let program = cl.program(source, options);
    let (xs, ys, out) = (cl.buffer(x), cl.buffer(y), cl.zeroed::<T>(x.len()));
    let run = |index| {
        cl.run(program.kernel(&format!("f{index}")).args(&[&xs, &ys, &out]), x.len());
        cl.read(&out)
    };
    (0..expressions.len()).map(run).collect()
}

fn keeps_its_bounds<T: Real>(cl: &Cl) {
    let (x, y) = inputs::<T>();
    let expressions: Vec<_> =
        CASES.iter().map(|case| case.0).chain(["fma(x, y, -x * y)", "fma(x, x, y)"]).collect();
    let results = evaluate(cl, &expressions, "", &x, &y);
    let mut faults = String::new();
    for (&(expression, bound, truth), found) in CASES.iter().zip(&results) {
        let error = |i: usize| (ulps(found[i], truth(x[i].into(), y[i].into())), i);
        let (worst, i) = (0..x.len()).map(error).max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        if worst > bound {
            let [x, y, found]: [f64; 3] = [x[i], y[i], found[i]].map(Into::into);
            faults += &format!("{expression} is {found:e} at {x:e}, {y:e}: {worst:.2} ulp off\n");
        }
    }
    assert!(faults.is_empty(), "{faults}");

    let [cancelled, general] = &results[CASES.len()..] else { unreachable!() };
    for (i, (&x, &y)) in x.iter().zip(&y).enumerate() {
        let product = T::narrow(-x.into() * y.into());
        let is_exact = same(cancelled[i], x.fma(y, product)) && same(general[i], x.fma(x, y));
        assert!(is_exact, "fma at {:e}, {:e}", x.into(), y.into());
    }
}

test!(float_keeps_its_bounds);
fn float_keeps_its_bounds(cl: &Cl) {
    keeps_its_bounds::<f32>(cl);
}

test!(double_keeps_its_bounds);
fn double_keeps_its_bounds(cl: &Cl) {
    keeps_its_bounds::<f64>(cl);
}

test!(the_bounds_hold_with_avx2.only(Devices::Cpu).with(&[(setting::SIMD, "avx2")]));
fn the_bounds_hold_with_avx2(cl: &Cl) {
    keeps_its_bounds::<f32>(cl);
    keeps_its_bounds::<f64>(cl);
}

test!(
    the_bounds_hold_without_fused_multiply_add.only(Devices::Cpu).with(&[(setting::SIMD, "sse")])
);
fn the_bounds_hold_without_fused_multiply_add(cl: &Cl) {
    the_bounds_hold_with_avx2(cl);
}
