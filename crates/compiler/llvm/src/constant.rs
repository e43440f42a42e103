//! Makes and inspects LLVM constants.
//!
//! `into()` converts a value or type to the pointer that LLVM's function takes, and panics if it is
//! of another kind or has been deleted. `value()` and `optional()` wrap a pointer that LLVM
//! returns, and the first panics on null.

use super::ffi::*;
use super::handle::{FloatConstant, IntegerConstant};
use super::{Type, Value, pointers};

impl Type {
    /// An integer of this type, cut to its width, or a vector with it in every lane.
    pub fn const_int(self, value: i64) -> Value {
        let scalar = self.scalar();
        let kept = u64::MAX >> 64u32.saturating_sub(scalar.bits());
        let extend = scalar.bits() > 64;
        // SAFETY: the number has been cut to fit the type.
        self.fill(
            unsafe { LLVMConstInt(scalar.into(), value as u64 & kept, extend.into()) }.value(),
        )
    }

    /// The floating-point number of this type nearest to `value`, or a vector with it in every
    /// lane.
    pub fn const_float(self, value: f64) -> Value {
        assert!(self.scalar().is_float(), "`{self:?}` is not a floating-point type");
        // SAFETY: the type was just checked.
        self.fill(unsafe { LLVMConstReal(self.scalar().into(), value) }.value())
    }

    /// An array of constants of this type.
    pub fn const_array(self, elements: &[Value]) -> Value {
        assert!(elements.iter().all(|it| it.ty() == self), "not all are `{self:?}`: {elements:?}");
        let elements = pointers(elements);
        // SAFETY: LLVM copies that many constants, which are all of the element's type.
        unsafe { LLVMConstArray2(self.into(), elements.as_ptr(), elements.len() as u64) }.value()
    }

    /// Zero, null or all zeros.
    pub fn zero(self) -> Value {
        LLVMConstNull(self.into()).value()
    }

    /// An integer or vector with every bit set.
    pub fn all_ones(self) -> Value {
        self.const_int(-1)
    }

    /// `poison`.
    pub fn poison(self) -> Value {
        LLVMGetPoison(self).value()
    }

    /// `undef`.
    pub fn undef(self) -> Value {
        LLVMGetUndef(self).value()
    }

    fn fill(self, scalar: Value) -> Value {
        if self.is_vector() { Value::vector(&vec![scalar; self.lanes() as usize]) } else { scalar }
    }
}

impl Value {
    /// An `i1` constant.
    pub fn bool(value: bool) -> Self {
        Type::bool().const_int(value.into())
    }

    /// An `i32` constant.
    pub fn u32(value: u32) -> Self {
        Type::i32().const_int(value.into())
    }

    /// An `i64` constant.
    pub fn u64(value: u64) -> Self {
        Type::i64().const_int(value as i64)
    }

    /// A vector of constants.
    pub fn vector(lanes: &[Value]) -> Self {
        let ty = lanes[0].ty().vector(lanes.len() as u32);
        assert!(lanes.iter().all(|it| it.ty() == ty.element()), "not a `{ty:?}`: {lanes:?}");
        let lanes = pointers(lanes);
        // SAFETY: LLVM copies that many constants, which make a vector of `ty`.
        unsafe { LLVMConstVector(lanes.as_ptr(), lanes.len() as u32) }.value()
    }

    /// Its value with the sign extended, if it is an integer constant of at most 64 bits.
    pub fn as_int(self) -> Option<i64> {
        IntegerConstant::accepts(self).then(|| LLVMConstIntGetSExtValue(self.into()))
    }

    /// Its value without a sign, if it is an integer constant of at most 64 bits.
    pub fn as_uint(self) -> Option<u64> {
        IntegerConstant::accepts(self).then(|| LLVMConstIntGetZExtValue(self.into()))
    }

    /// Its value, if it is a scalar floating-point constant.
    pub fn as_float(self) -> Option<f64> {
        FloatConstant::accepts(self).then(|| LLVMConstRealGetDouble(self.into(), &mut false.into()))
    }

    /// Whether it is a constant zero, null or all zeros.
    pub fn is_zero(self) -> bool {
        LLVMIsNull(self.into()).is_set()
    }

    /// Whether it is `undef` or `poison`.
    pub fn is_undefined(self) -> bool {
        LLVMIsUndef(self.into()).is_set()
    }

    /// One element of a constant vector, array or struct.
    pub fn const_element(self, index: u32) -> Option<Self> {
        let ty = self.ty();
        assert!(ty.is_vector() || ty.is_array() || ty.is_struct(), "`{self:?}` has no elements");
        // SAFETY: it is an aggregate, and LLVM gives null for an index out of range.
        unsafe { LLVMGetAggregateElement(self.into(), index) }.optional()
    }
}
