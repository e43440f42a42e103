//! Tests that the `convert_`, `vload_half` and `vstore_half` functions round and saturate as their
//! names say, against the same done on the host.
//!
//! `test!` registers a test, which runs in a process of its own on the CPU and on a GPU, unless
//! `only` names one. `Cl` is its context and queue. Setting `SIMD` to `sse` keeps the CPU's code
//! from using newer instructions. `Real` is `f32` or `f64`, and its `narrow` rounds an `f64` to
//! that type. `same` compares bits, but takes all NaNs as equal.

use std::cmp::Ordering;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sluice_tests::{Cl, Devices, Pod, setting, test};

use super::real::{Real, edges, random, same};

const MODES: [&str; 4] = ["_rte", "_rtz", "_rtp", "_rtn"];
const ROUNDINGS: [fn(f64) -> f64; 4] = [f64::round_ties_even, f64::trunc, f64::ceil, f64::floor];
/// Each type's name, least value and greatest value.
const INTEGERS: [(&str, i128, i128); 8] = [
    ("char", -0x80, 0x7f),
    ("uchar", 0, 0xff),
    ("short", -0x8000, 0x7fff),
    ("ushort", 0, 0xffff),
    ("int", i32::MIN as i128, i32::MAX as i128),
    ("uint", 0, u32::MAX as i128),
    ("long", i64::MIN as i128, i64::MAX as i128),
    ("ulong", 0, u64::MAX as i128),
];

/// A row for each input: the values of `expressions` in `x`, as the type `to`.
pub fn table<In: Pod, Out: Pod>(
    cl: &Cl,
    [from, to]: [&str; 2],
    expressions: &[String],
    inputs: &[In],
) -> Vec<Vec<Out>> {
    let count = expressions.len();
    let stores: String = expressions.iter().map(|value| format!("*out++ = {value};")).collect();
    let kernel = cl.kernel(&format!(
        "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
        kernel void run(global {from} *in, global {to} *out) {{
            {from} x = in[get_global_id(0)];
            ushort h;
            out += {count} * get_global_id(0);
            {stores}
        }}"
    ));
    let out = cl.zeroed::<Out>(inputs.len() * count);
    cl.run(kernel.args(&[&cl.buffer(inputs), &out]), inputs.len());
    cl.read(&out).chunks(count).map(Vec::from).collect()
}

fn reals<T: Real>() -> Vec<T> {
    let mut rng = StdRng::seed_from_u64(2);
    edges().into_iter().chain((0..4000).map(|_| random(&mut rng))).collect()
}

/// Integers of all lengths, many of them at or beside a tie.
fn integers() -> Vec<u64> {
    let mut rng = StdRng::seed_from_u64(3);
    let mut one = |_| {
        let digits = rng.random::<u64>() >> rng.random_range(0..64) << rng.random_range(0..40);
        let value = digits.wrapping_add_signed(rng.random_range(-1..=1));
        if rng.random() { value } else { value.wrapping_neg() }
    };
    let ends = INTEGERS.iter().flat_map(|&(_, least, most)| [least as u64, most as u64]);
    ends.chain((0..4000).map(&mut one)).collect()
}

/// What `bits` is once cast to a type with this range.
fn wrapped(bits: u64, least: i128, most: i128) -> i128 {
    (i128::from(bits) - least).rem_euclid(most - least + 1) + least
}

/// What a value rounds to in each of `MODES`, given the nearest number of the new type with its two
/// neighbours, and how that nearest number compares with the value.
fn directed<T: Copy>(
    [below, nearest, above]: [T; 3],
    order: Option<Ordering>,
    is_negative: bool,
) -> [T; 4] {
    let up = if order == Some(Ordering::Less) { above } else { nearest };
    let down = if order == Some(Ordering::Greater) { below } else { nearest };
    [nearest, if is_negative { up } else { down }, up, down]
}

fn saturates<T: Real>(cl: &Cl) {
    let forms =
        || INTEGERS.iter().flat_map(|to| MODES.iter().zip(ROUNDINGS).map(move |mode| (to, mode)));
    let expressions: Vec<_> =
        forms().map(|((to, ..), (mode, _))| format!("convert_{to}_sat{mode}(x)")).collect();
    let inputs = reals::<T>();
    for (&x, row) in
        inputs.iter().zip(table::<T, u64>(cl, [T::NAME, "ulong"], &expressions, &inputs))
    {
        for ((&(to, least, most), (mode, round)), found) in forms().zip(row) {
            let expected = (round(x.into()) as i128).clamp(least, most);
            assert_eq!(found, expected as u64, "{:e} to {to}{mode}", x.into());
        }
    }
}

test!(floating_point_saturates);
fn floating_point_saturates(cl: &Cl) {
    saturates::<f32>(cl);
    saturates::<f64>(cl);
}

test!(integers_saturate);
fn integers_saturate(cl: &Cl) {
    let pairs = || INTEGERS.iter().flat_map(|from| INTEGERS.iter().map(move |to| (from, to)));
    let expressions: Vec<_> =
        pairs().map(|(from, to)| format!("convert_{}_sat(({})x)", to.0, from.0)).collect();
    let inputs = integers();
    for (&x, row) in inputs.iter().zip(table::<u64, u64>(cl, ["ulong"; 2], &expressions, &inputs)) {
        for ((from, to), found) in pairs().zip(row) {
            let expected = wrapped(x, from.1, from.2).clamp(to.1, to.2);
            assert_eq!(found, expected as u64, "{x:#x} from {} to {}", from.0, to.0);
        }
    }
}

test!(integers_round_to_floating_point);
fn integers_round_to_floating_point(cl: &Cl) {
    macro_rules! check {
        ($type:ty, $to:literal) => {
            let inputs = integers();
            let convert = |(from, ..): &(&str, _, _)| {
                MODES.map(|mode| format!("convert_{}{mode}(({from})x)", $to))
            };
            let expressions: Vec<_> = INTEGERS.iter().flat_map(convert).collect();
            for (&x, row) in
                inputs.iter().zip(table::<u64, $type>(cl, ["ulong", $to], &expressions, &inputs))
            {
                for (&(from, least, most), found) in INTEGERS.iter().zip(row.chunks(4)) {
                    let x = wrapped(x, least, most);
                    let near = x as $type;
                    let around = [near.next_down(), near, near.next_up()];
                    assert_eq!(
                        found,
                        directed(around, Some((near as i128).cmp(&x)), x < 0),
                        "{from} {x}"
                    );
                }
            }
        };
    }
    check!(f32, "float");
    check!(f64, "double");
}

test!(double_rounds_to_float);
fn double_rounds_to_float(cl: &Cl) {
    let (inputs, expressions) =
        (reals::<f64>(), MODES.map(|mode| format!("convert_float{mode}(x)")));
    for (&x, row) in
        inputs.iter().zip(table::<f64, f32>(cl, ["double", "float"], &expressions, &inputs))
    {
        let near = x as f32;
        let expected = directed(
            [near.next_down(), near, near.next_up()],
            f64::from(near).partial_cmp(&x),
            x < 0.0,
        );
        assert!(row.iter().zip(expected).all(|(&a, b)| same(a, b)), "{x:e} gave {row:?}");
    }
}

/// The value of a `half`.
pub fn widen(bits: u16) -> f64 {
    let (exponent, fraction) = (i32::from(bits >> 10 & 31), f64::from(bits & 1023));
    let magnitude = match exponent {
        0 => fraction * 2f64.powi(-24),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        _ => (1024.0 + fraction) * 2f64.powi(exponent - 25),
    };
    if bits >> 15 == 1 { -magnitude } else { magnitude }
}

/// The `half` for `x` in one mode.
pub fn narrow(x: f64, round: fn(f64) -> f64) -> f64 {
    let exponent = (x.abs().to_bits() >> 52) as i32 - 1023;
    let step = 2f64.powi(exponent.clamp(-14, 15) - 10);
    let rounded = round(x / step) * step;
    let rounds_outwards = round(0.75f64.copysign(x)) != 0.0;
    let beyond = if rounds_outwards || x.is_infinite() { f64::INFINITY } else { 65504.0 };
    if rounded.abs() > 65504.0 { beyond.copysign(x) } else { rounded }
}

fn stores_halves<T: Real>(cl: &Cl) {
    // Each half, each tie, and numbers just beside them.
    let beside = |bits: u16| {
        let (here, next) = (widen(bits), widen(bits.wrapping_add(1)));
        let nudge = 1.0 + 2f64.powi(1 - T::FRACTION_BITS);
        [here, (here + next) / 2.0].map(|x| [x, x * nudge, x / nudge].map(T::narrow))
    };
    let mut inputs = reals::<T>();
    inputs.extend((0..=u16::MAX).step_by(7).flat_map(beside).flatten());
    inputs.extend([65504.0, 65519.0, 65520.0, 65536.0].map(T::narrow));
    let expressions = MODES.map(|mode| format!("(vstore_half{mode}(x, 0, (half *)&h), h)"));
    for (&x, row) in
        inputs.iter().zip(table::<T, u16>(cl, [T::NAME, "ushort"], &expressions, &inputs))
    {
        let is_right = |(&found, round)| same(widen(found), narrow(x.into(), round));
        assert!(row.iter().zip(ROUNDINGS).all(is_right), "{:e} gave {row:x?}", x.into());
    }
}

test!(halves_are_loaded_and_stored);
fn halves_are_loaded_and_stored(cl: &Cl) {
    let all: Vec<u16> = (0..=u16::MAX).collect();
    let load = ["vload_half(0, (half *)&x)".into()];
    for (&bits, row) in all.iter().zip(table::<u16, f32>(cl, ["ushort", "float"], &load, &all)) {
        assert!(same(row[0], widen(bits)), "{bits:#x} gave {}", row[0]);
    }
    stores_halves::<f32>(cl);
    stores_halves::<f64>(cl);
}

test!(halves_need_no_hardware.only(Devices::Cpu).with(&[(setting::SIMD, "sse")]));
fn halves_need_no_hardware(cl: &Cl) {
    halves_are_loaded_and_stored(cl);
}
