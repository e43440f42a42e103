//! Tests of arithmetic and maths functions on `half` (`cl_khr_fp16`), against `f64` on the host.
//!
//! `test!` registers a test, which runs in a process of its own on the CPU and on a GPU, unless
//! `only` names one. `Cl` is its context and queue. Setting `SIMD` to `sse` keeps the CPU's code
//! from using newer instructions. `widen` gives the value of a half's bits, and `narrow` rounds a
//! number to the precision of a half. `table` evaluates expressions in a kernel for each input.
//! `holds` asserts conditions in a kernel, where `zero` is a 0 that the compiler cannot fold.

use sluice_tests::{Cl, Devices, setting, test};

use super::conversions::{narrow, table, widen};
use super::real::same;
use super::vectors::holds;

/// An expression in `x`, how many halves it may be from the nearest, and its true value.
type Case = (&'static str, u16, fn(f64) -> f64);

const CASES: &[Case] = &[
    ("x + 0.375h", 0, |x| x + 0.375),
    ("x * x", 0, |x| x * x),
    ("3 / x", 1, |x| 3.0 / x),
    ("(half)((double)x * 1.000488281250001)", 0, |x| x * 1.000_488_281_250_001),
    ("fma(x, x, -0x1p-24h)", 0, |x| x.mul_add(x, -(2f64.powi(-24)))),
    ("ldexp(x, -9)", 0, |x| x / 512.0),
    ("rint(x)", 0, f64::round_ties_even),
    ("fmax(x, -1.5h)", 0, |x| x.max(-1.5)),
    ("fmin((float)x, (float)(x * 2))", 0, |x| x.min(x * 2.0)),
    ("convert_half(convert_char_sat_rtn(x))", 0, |x| f64::from(x.floor() as i8)),
    ("sqrt(x)", 1, f64::sqrt),
    ("sin(x)", 1, f64::sin),
    ("exp(x)", 1, f64::exp),
    ("log(x)", 1, f64::ln),
    ("tanh((half3)x).z", 1, f64::tanh),
];

test!(every_half_is_computed_with);
fn every_half_is_computed_with(cl: &Cl) {
    let all: Vec<u16> = (0..=u16::MAX).collect();
    let expressions: Vec<_> = CASES.iter().map(|case| case.0.to_owned()).collect();
    for (&x, row) in all.iter().zip(table::<u16, u16>(cl, ["half"; 2], &expressions, &all)) {
        for (&(expression, slack, truth), found) in CASES.iter().zip(row) {
            let nearest = narrow(truth(widen(x)), f64::round_ties_even);
            let mut nearby = found.saturating_sub(slack)..=found.saturating_add(slack);
            // A signalling NaN may come through `fmax`.
            let is_right = nearby.any(|bits| same(widen(bits), nearest))
                || x & 0x7e00 == 0x7c00 && x & 0x1ff != 0;
            assert!(is_right, "{expression} is {} at {}", widen(found), widen(x));
        }
    }
}

test!(half_needs_no_hardware.only(Devices::Cpu).with(&[(setting::SIMD, "sse")]));
fn half_needs_no_hardware(cl: &Cl) {
    every_half_is_computed_with(cl);
}

test!(half_vectors_are_compared_and_moved);
fn half_vectors_are_compared_and_moved(cl: &Cl) {
    let setup = "half4 v = (half4)(1, -2, INFINITY, NAN) + (half)zero; half whole, stored[8];";
    holds(
        cl,
        setup,
        &[
            "all(isfinite(v) == (short4)(-1, -1, 0, 0)) && isnan(v.w) == 1 && signbit(v.y) == 1",
            "all(islessgreater(v, (half4)1) == (short4)(0, -1, -1, 0)) && !isnormal(v.x * 0x1p-15h)",
            "all(select(v.xy, v.yx, (short2)(1, -1)) == 1) && all(shuffle(v, (ushort2)(5, 0)) == v.yx)",
            "nextafter(v.x, 0.0h) == 0x1.ffcp-1h && nextafter((half)zero, v.y) == -0x1p-24h",
            "fract(v.y * 0x1p-20h, &whole) == 0x1.ffcp-1h && whole == -1",
            "dot(v.xy, v.xy) == 5 && length((half2)(3, 4) * v.x * 8192) == 40960",
            "convert_half_rtz(2051 + (int)zero) == 2050 && convert_half_rtn(ULONG_MAX) == HALF_MAX",
            "(vstore4(v, 1, stored), all(vload3(0, stored + 4) == v.xyz))",
        ],
    );
}
