//! Constants.

use llvm_sys::core::*;

use super::{Type, Value, ValueKind, raw};

impl Type {
    /// An integer of this type, cut to its width, or a vector with it in every lane.
    pub fn const_int(self, value: i64) -> Value {
        let scalar = self.scalar();
        let kept = u64::MAX >> 64u32.saturating_sub(scalar.bits());
        let extend = scalar.bits() > 64;
        self.fill(Value(llvm!(LLVMConstInt(scalar.0, value as u64 & kept, extend.into()))))
    }

    /// An array of constants of this type.
    pub fn const_array(self, elements: &[Value]) -> Value {
        Value(llvm!(LLVMConstArray2(self.0, raw(elements), elements.len() as u64)))
    }

    /// Zero, null or all zeros.
    pub fn zero(self) -> Value {
        Value(llvm!(LLVMConstNull(self.0)))
    }

    /// An integer or vector with every bit set.
    pub fn all_ones(self) -> Value {
        Value(llvm!(LLVMConstAllOnes(self.0)))
    }

    /// `poison`.
    pub fn poison(self) -> Value {
        Value(llvm!(LLVMGetPoison(self.0)))
    }

    /// `undef`.
    pub fn undef(self) -> Value {
        Value(llvm!(LLVMGetUndef(self.0)))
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
        Self(llvm!(LLVMConstVector(raw(lanes), lanes.len() as u32)))
    }

    /// Its value with the sign extended, if it is an integer constant of at most 64 bits.
    pub fn as_int(self) -> Option<i64> {
        self.is_small_int().then(|| llvm!(LLVMConstIntGetSExtValue(self.0)))
    }

    /// Its value without a sign, if it is an integer constant of at most 64 bits.
    pub fn as_uint(self) -> Option<u64> {
        self.is_small_int().then(|| llvm!(LLVMConstIntGetZExtValue(self.0)))
    }

    /// Its value, if it is a scalar floating-point constant.
    pub fn as_float(self) -> Option<f64> {
        let is_float = self.kind() == ValueKind::LLVMConstantFPValueKind && self.ty().is_float();
        is_float.then(|| llvm!(LLVMConstRealGetDouble(self.0, &mut 0)))
    }

    /// Whether it is a constant zero, null or all zeros.
    pub fn is_zero(self) -> bool {
        llvm!(LLVMIsNull(self.0)) != 0
    }

    /// Whether it is `undef` or `poison`.
    pub fn is_undefined(self) -> bool {
        llvm!(LLVMIsUndef(self.0)) != 0
    }

    /// One element of a constant vector, array or struct.
    pub fn const_element(self, index: u32) -> Option<Self> {
        Self::optional(llvm!(LLVMGetAggregateElement(self.0, index)))
    }

    fn is_small_int(self) -> bool {
        self.kind() == ValueKind::LLVMConstantIntValueKind
            && self.ty().is_int()
            && self.ty().bits() <= 64
    }
}
