//! Reference values with more precision than `double`, for the tests of accuracy. They come from
//! the C library's x87 `long double` functions, and are held and combined in double-double
//! arithmetic.

use std::arch::asm;
use std::f64::consts;

/// Rust cannot spell these functions' real types.
pub type Function = unsafe extern "C" fn();

/// The C library's function of this name.
macro_rules! c_function {
    ($name:ident) => {{
        #[link(name = "m")]
        unsafe extern "C" {
            fn $name();
        }
        $name
    }};
}
pub(super) use c_function;

/// A double-double number: a sum of two `f64`, whose first term is the nearest `f64`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Wide(pub f64, pub f64);

impl From<f64> for Wide {
    fn from(value: f64) -> Self {
        // A negative zero is the term that changes no sum.
        Self(value, -0.0)
    }
}

impl Wide {
    pub const PI: Self = Self(consts::PI, 1.2246467991473532e-16);

    /// Calls a function of one or two `long double` arguments.
    pub fn call(function: Function, x: impl Into<Self>, y: impl Into<Self>) -> Self {
        let (arguments, mut result) = ([x.into(), y.into()], Self(0.0, 0.0));
        // SAFETY: this is the System V convention: arguments on the stack, the result in `st(0)`.
        unsafe {
            asm!(
                "sub rsp, 32",
                "fld qword ptr [rdi]", "fadd qword ptr [rdi + 8]", "fstp tbyte ptr [rsp]",
                "fld qword ptr [rdi + 16]", "fadd qword ptr [rdi + 24]", "fstp tbyte ptr [rsp + 16]",
                "call rax",
                "fst qword ptr [r12]", "fsub qword ptr [r12]", "fstp qword ptr [r12 + 8]",
                "add rsp, 32",
                in("rax") function, in("rdi") &arguments, in("r12") &mut result, clobber_abi("C"),
            );
        }
        Self::sum(result.0, result.1)
    }

    pub fn times(self, other: Self) -> Self {
        let high = self.0 * other.0;
        Self::sum(high, self.0.mul_add(other.0, -high) + self.0 * other.1 + self.1 * other.0)
    }

    pub fn over(self, other: Self) -> Self {
        let high = self.0 / other.0;
        Self::sum(high, (high.mul_add(-other.0, self.0) + self.1 - high * other.1) / other.0)
    }

    fn sum(high: f64, low: f64) -> Self {
        if low.is_finite() && low != 0.0 { Self(high, low) } else { high.into() }
    }
}
