//! Makes and inspects LLVM types.
//!
//! `context()` is this thread's LLVM context. `self.into()` checks that a type is of the kind that
//! LLVM's function takes, and panics if not.

use std::fmt;

use super::ffi::*;
use super::{Type, TypeKind, context, take_message};

impl Type {
    /// `void`.
    pub fn void() -> Self {
        LLVMVoidTypeInContext(context())
    }

    /// An integer of `bits` bits.
    pub fn int(bits: u32) -> Self {
        LLVMIntTypeInContext(context(), bits)
    }

    /// `i1`.
    pub fn bool() -> Self {
        Self::int(1)
    }

    /// `i8`.
    pub fn i8() -> Self {
        Self::int(8)
    }

    /// `i32`.
    pub fn i32() -> Self {
        Self::int(32)
    }

    /// `i64`.
    pub fn i64() -> Self {
        Self::int(64)
    }

    /// `float`.
    pub fn f32() -> Self {
        LLVMFloatTypeInContext(context())
    }

    /// `double`.
    pub fn f64() -> Self {
        LLVMDoubleTypeInContext(context())
    }

    /// A generic pointer.
    pub fn ptr() -> Self {
        Self::ptr_in(super::space::GENERIC)
    }

    /// A pointer into an address space.
    pub fn ptr_in(space: u32) -> Self {
        LLVMPointerTypeInContext(context(), space)
    }

    /// A struct with no name.
    pub fn structure(fields: &[Type]) -> Self {
        // SAFETY: LLVM copies that many types.
        unsafe {
            LLVMStructTypeInContext(context(), fields.as_ptr(), fields.len() as u32, false.into())
        }
    }

    /// The type of a function that returns `self`.
    pub fn function(self, parameters: &[Type]) -> Self {
        // SAFETY: LLVM copies that many types.
        unsafe {
            LLVMFunctionType(self, parameters.as_ptr(), parameters.len() as u32, false.into())
        }
    }

    /// A vector of these.
    pub fn vector(self, lanes: u32) -> Self {
        let is_scalar = self.is_int() || self.is_float() || self.is_pointer();
        assert!(is_scalar && lanes > 0, "there is no vector of {lanes} `{self:?}`");
        // SAFETY: those are LLVM's two conditions.
        unsafe { LLVMVectorType(self, lanes) }
    }

    /// An array of these.
    pub fn array(self, length: u64) -> Self {
        LLVMArrayType2(self.into(), length)
    }

    /// Which kind of type it is.
    pub fn kind(self) -> TypeKind {
        LLVMGetTypeKind(self)
    }

    /// Whether a value of it takes a known number of bytes, unlike `void` or a function.
    pub fn is_sized(self) -> bool {
        LLVMTypeIsSized(self).is_set()
    }

    /// Whether it is a scalar integer.
    pub fn is_int(self) -> bool {
        self.kind() == TypeKind::LLVMIntegerTypeKind
    }

    /// Whether it is `half`, `float` or `double`.
    pub fn is_float(self) -> bool {
        use TypeKind::*;
        matches!(self.kind(), LLVMHalfTypeKind | LLVMFloatTypeKind | LLVMDoubleTypeKind)
    }

    /// Whether it is a scalar pointer.
    pub fn is_pointer(self) -> bool {
        self.kind() == TypeKind::LLVMPointerTypeKind
    }

    /// Whether it is a vector.
    pub fn is_vector(self) -> bool {
        self.kind() == TypeKind::LLVMVectorTypeKind
    }

    /// Whether it is a struct.
    pub fn is_struct(self) -> bool {
        self.kind() == TypeKind::LLVMStructTypeKind
    }

    /// Whether it is an array.
    pub fn is_array(self) -> bool {
        self.kind() == TypeKind::LLVMArrayTypeKind
    }

    /// The width of an integer.
    pub fn bits(self) -> u32 {
        LLVMGetIntTypeWidth(self.into())
    }

    /// The address space of a pointer.
    pub fn address_space(self) -> u32 {
        LLVMGetPointerAddressSpace(self.into())
    }

    /// The element of a vector or array.
    pub fn element(self) -> Self {
        LLVMGetElementType(self.into())
    }

    /// The element of a vector, or else the type itself.
    pub fn scalar(self) -> Self {
        if self.is_vector() { self.element() } else { self }
    }

    /// The length of a vector.
    pub fn lanes(self) -> u32 {
        LLVMGetVectorSize(self.into())
    }

    /// How many elements a vector has, or else 1.
    pub fn components(self) -> u32 {
        if self.is_vector() { self.lanes() } else { 1 }
    }

    /// The length of an array.
    pub fn array_length(self) -> u64 {
        assert!(self.is_array(), "`{self:?}` is not an array");
        // SAFETY: it is an array.
        unsafe { LLVMGetArrayLength2(self) }
    }

    /// The fields of a struct.
    pub fn fields(self) -> Vec<Self> {
        let count = LLVMCountStructElementTypes(self.into());
        // SAFETY: each index is in range.
        (0..count).map(|index| unsafe { LLVMStructGetTypeAtIndex(self.into(), index) }).collect()
    }

    /// What a function type returns.
    pub fn result(self) -> Self {
        LLVMGetReturnType(self.into())
    }

    /// The parameters of a function type.
    pub fn parameters(self) -> Vec<Self> {
        let mut types = vec![self; LLVMCountParamTypes(self.into()) as usize];
        // SAFETY: there is room for them all.
        unsafe { LLVMGetParamTypes(self.into(), types.as_mut_ptr()) };
        types
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: LLVM hands over the text that it prints.
        f.write_str(&unsafe { take_message(LLVMPrintTypeToString(*self)) })
    }
}
