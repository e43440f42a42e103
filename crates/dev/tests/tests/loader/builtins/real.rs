//! What the tests know of `float` and `double`, and the numbers that they try.

use std::f64::consts::{FRAC_PI_2, PI};

use rand::RngExt;
use rand::rngs::StdRng;
use sluice_tests::Pod;

pub trait Real: Pod + Into<f64> {
    const NAME: &str;
    const FRACTION_BITS: i32;
    const MIN_EXPONENT: i32;

    /// The number of this type that is nearest to `value`.
    fn narrow(value: f64) -> Self;
    fn from_random_bits(bits: u64) -> Self;
    fn fma(self, b: Self, c: Self) -> Self;
}

macro_rules! real {
    ($type:ident, $name:literal) => {
        impl Real for $type {
            const NAME: &str = $name;
            const FRACTION_BITS: i32 = Self::MANTISSA_DIGITS as i32 - 1;
            const MIN_EXPONENT: i32 = Self::MIN_EXP - 1;

            fn narrow(value: f64) -> Self {
                value as _
            }

            fn from_random_bits(bits: u64) -> Self {
                Self::from_bits(bits as _)
            }

            fn fma(self, b: Self, c: Self) -> Self {
                self.mul_add(b, c)
            }
        }
    };
}
real!(f32, "float");
real!(f64, "double");

/// Special values, the ends of ranges, and ties, with both signs.
pub fn edges<T: Real>() -> Vec<T> {
    let exact = [0.0, 0.25, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 127.5, 128.0, 255.5, 1024.0, 32767.5];
    let special = [f64::INFINITY, f64::NAN, f64::MAX, f64::MIN_POSITIVE, 5e-324, 1e-20];
    let of_float = [f32::MAX, f32::MIN_POSITIVE, 1e-45, 1e-39, 8_388_609.0, 0.999_999_94];
    let overflowing = [88.72, 88.73, 89.4, 103.9, 709.78, 710.4, 745.0];
    // The last two are the float and the double that are nearest to a multiple of pi/2.
    let angles = [
        PI,
        FRAC_PI_2,
        1e5,
        7e13,
        16_367_173.0 * 2f64.powi(72),
        6_381_956_970_095_103.0 * 2f64.powi(797),
    ];
    let powers = [31, 32, 63, 64].map(|bits| 2f64.powi(bits));
    let all = [&exact[..], &special, &of_float.map(f64::from), &overflowing, &angles, &powers];
    all.concat().into_iter().flat_map(|x| [T::narrow(x), T::narrow(-x)]).collect()
}

/// Any number at all, or one from a range where functions do their work.
pub fn random<T: Real>(rng: &mut StdRng) -> T {
    let (sign, unit) = (if rng.random() { 1.0 } else { -1.0 }, rng.random::<f64>());
    T::narrow(match rng.random_range(0..8) {
        0 | 1 => return T::from_random_bits(rng.random()),
        2 => sign * unit * 1.1,
        3 => sign * unit * 6.0,
        4 => sign * (unit * 16.0 - 6.0).exp2(),
        5 => 1.0 + sign * (unit * -12.0).exp2(),
        6 => sign * FRAC_PI_2 * (unit * 50.0).exp2().floor(),
        _ => sign * (unit * 120.0 - 55.0).exp2(),
    })
}

/// Whether two numbers are the same, telling zeros apart but not NaNs.
pub fn same(a: impl Into<f64>, b: impl Into<f64>) -> bool {
    let (a, b) = (a.into(), b.into());
    a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan()
}
