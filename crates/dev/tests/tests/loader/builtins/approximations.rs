//! Tests of the error of the faster maths functions: `native_`, `half_`, and those of programs that
//! are built with relaxed maths.
//!
//! `test!` registers a test, which runs in a process of its own on the CPU and on a GPU, unless
//! `only` names one. `Cl` is its context and queue. Setting `SIMD` to `sse` keeps the CPU's code
//! from using newer instructions. `inputs` gives pairs of edge cases and random numbers, `evaluate`
//! runs expressions on them in kernels, with `n` as `y` converted to `int`, and `ulps` measures an
//! error in units in the last place.

use std::f64::consts::PI;

use sluice_tests::{Cl, Devices, setting, test};

use super::accuracy::{evaluate, inputs, powr, ulps};

/// An expression in `x` and `y`, its true value, and whether a result is near enough to that value.
type Case = (&'static str, fn(f64, f64) -> f64, fn(Sample) -> bool);

#[derive(Clone, Copy, Debug)]
struct Sample {
    x: f64,
    truth: f64,
    found: f32,
}

impl Sample {
    fn within_ulps(self, bound: f64) -> bool {
        let may_be_subnormal = self.truth.abs() < 2f64.powi(-126) + bound * 2f64.powi(-149);
        let is_flushed = self.found == 0.0 && may_be_subnormal;
        is_flushed || ulps(self.found, self.truth.into()) <= bound
    }

    fn within_bits(self, bits: i32) -> bool {
        (f64::from(self.found) - self.truth).abs() <= 2f64.powi(-bits)
    }
}

/// Tries the cases on those inputs and true values that `is_valid` accepts.
fn check(cl: &Cl, cases: &[Case], options: &str, is_valid: fn(f64) -> bool) {
    let (xs, ys) = inputs::<f32>();
    let expressions: Vec<_> = cases.iter().map(|case| case.0).collect();
    let results = evaluate(cl, &expressions, options, &xs, &ys);
    for ((expression, truth, is_near), results) in cases.iter().zip(results) {
        let mut tried = 0;
        for ((&x, &y), found) in xs.iter().zip(&ys).zip(results) {
            let sample = Sample { x: x.into(), truth: truth(x.into(), y.into()), found };
            let values = [sample.x, y.into(), f64::from(sample.truth as f32)];
            if values.into_iter().all(is_valid) && !x.is_subnormal() && !y.is_subnormal() {
                assert!(is_near(sample), "{expression} with y = {y:e}: {sample:?}");
                tried += 1;
            }
        }
        assert!(tried > 5000, "{expression} was tried {tried} times");
    }
}

fn relaxed_bounds(cl: &Cl) {
    let angle = |s: Sample| if s.x.abs() <= PI { s.within_bits(11) } else { s.found.abs() <= 1.0 };
    let exponential = |s: Sample| s.within_ulps(3.0 + (2.0 * s.x).abs().floor());
    let logarithm =
        |s: Sample| if (0.5..=2.0).contains(&s.x) { s.within_bits(21) } else { s.within_ulps(3.0) };
    let derived = |s: Sample| s.within_ulps(8192.0);
    let cases: &[Case] = &[
        ("cos(x)", |x, _| x.cos(), angle),
        ("sin((real2)(y, x)).y", |x, _| x.sin(), angle),
        ("tan(clamp(x, 0.1f, 1.5f))", |x, _| x.clamp(0.1, 1.5).tan(), derived),
        ("exp(x)", |x, _| x.exp(), exponential),
        ("exp2(x)", |x, _| x.exp2(), exponential),
        ("exp10(x)", |x, _| 10f64.powf(x), derived),
        ("log(x)", |x, _| x.ln(), logarithm),
        ("log2(x)", |x, _| x.log2(), logarithm),
        ("log10(x)", |x, _| x.log10(), logarithm),
        ("tanh(x)", |x, _| x.tanh(), derived),
        ("pow(x, clamp(y, -9.0f, 9.0f))", |x, y| x.powf(y.clamp(-9.0, 9.0)), derived),
        ("pown(x, n % 8)", |x, y| x.powi(y as i32 % 8), derived),
        ("powr(fabs(x), 0.75f)", |x, _| x.abs().powf(0.75), derived),
    ];
    check(cl, cases, "-cl-fast-relaxed-math", f64::is_finite);
}

fn half_bounds(cl: &Cl) {
    let near = |sample: Sample| sample.within_ulps(8192.0);
    let cases: &[Case] = &[
        ("half_exp(x)", |x, _| x.exp(), near),
        ("half_exp2(x)", |x, _| x.exp2(), near),
        ("half_exp10(x)", |x, _| 10f64.powf(x), near),
        ("half_powr(x, y)", |x, y| powr(x, y).0, near),
        ("half_rsqrt(x)", |x, _| x.sqrt().recip(), near),
    ];
    check(cl, cases, "", |_| true);
}

test!(relaxed_and_half_functions_keep_their_bounds);
fn relaxed_and_half_functions_keep_their_bounds(cl: &Cl) {
    relaxed_bounds(cl);
    half_bounds(cl);
}

test!(they_do_without_fused_multiply_add.only(Devices::Cpu).with(&[(setting::SIMD, "sse")]));
fn they_do_without_fused_multiply_add(cl: &Cl) {
    relaxed_and_half_functions_keep_their_bounds(cl);
}

test!(native_functions_are_near);
fn native_functions_are_near(cl: &Cl) {
    type Truth = fn(f64) -> f64;
    let cases: &[(&str, Truth)] = &[
        ("native_sin(x - y)", |x| (x - 3.0).sin()),
        ("native_cos(x - y)", |x| (x - 3.0).cos()),
        ("native_tan(x / 8)", |x| (x / 8.0).tan()),
        ("native_exp(x - y)", |x| (x - 3.0).exp()),
        ("native_exp2(x)", f64::exp2),
        ("native_exp10(x)", |x| 10f64.powf(x)),
        ("native_log(x)", f64::ln),
        ("native_log2(x)", f64::log2),
        ("native_log10(x)", f64::log10),
        ("native_powr(x, y)", |x| x.powi(3)),
        ("native_divide(x, y)", |x| x / 3.0),
        ("native_recip(x)", f64::recip),
        ("native_rsqrt(x)", |x| x.sqrt().recip()),
        ("native_sqrt(x)", f64::sqrt),
        ("native_exp(-1e9f * x) + native_powr(0, x + 1)", |_| 0.0),
    ];
    let x: Vec<f32> = (1..2000u16).map(|i| f32::from(i) / 256.0).collect();
    let expressions: Vec<_> = cases.iter().map(|case| case.0).collect();
    let results = evaluate(cl, &expressions, "", &x, &vec![3.0; x.len()]);
    for ((expression, truth), found) in cases.iter().zip(results) {
        for (&x, found) in x.iter().zip(found) {
            let truth = truth(x.into());
            let error = (f64::from(found) - truth).abs() / truth.abs().max(1.0);
            assert!(error < 4e-6, "{expression} is {found} at {x}");
        }
    }
}
