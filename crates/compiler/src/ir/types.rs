//! Types.

use std::fmt;

use llvm_sys::core::*;
use llvm_sys::prelude::*;

use super::{TypeKind, context, raw, take_message};

/// An LLVM type. Equal types have equal handles.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Type(pub(super) LLVMTypeRef);

impl Type {
    /// `void`.
    pub fn void() -> Self {
        Self(llvm!(LLVMVoidTypeInContext(context())))
    }

    /// An integer of `bits` bits.
    pub fn int(bits: u32) -> Self {
        Self(llvm!(LLVMIntTypeInContext(context(), bits)))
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
        Self(llvm!(LLVMFloatTypeInContext(context())))
    }

    /// `double`.
    pub fn f64() -> Self {
        Self(llvm!(LLVMDoubleTypeInContext(context())))
    }

    /// A generic pointer.
    pub fn ptr() -> Self {
        Self::ptr_in(super::space::GENERIC)
    }

    /// A pointer into an address space.
    pub fn ptr_in(space: u32) -> Self {
        Self(llvm!(LLVMPointerTypeInContext(context(), space)))
    }

    /// A struct with no name.
    pub fn structure(fields: &[Type]) -> Self {
        let count = fields.len() as u32;
        Self(llvm!(LLVMStructTypeInContext(context(), raw(fields), count, 0)))
    }

    /// The type of a function that returns `self`.
    pub fn function(self, parameters: &[Type]) -> Self {
        Self(llvm!(LLVMFunctionType(self.0, raw(parameters), parameters.len() as u32, 0)))
    }

    /// A vector of these.
    pub fn vector(self, lanes: u32) -> Self {
        Self(llvm!(LLVMVectorType(self.0, lanes)))
    }

    /// An array of these.
    pub fn array(self, length: u64) -> Self {
        Self(llvm!(LLVMArrayType2(self.0, length)))
    }

    /// Which kind of type it is.
    pub fn kind(self) -> TypeKind {
        llvm!(LLVMGetTypeKind(self.0))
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
        llvm!(LLVMGetIntTypeWidth(self.0))
    }

    /// The address space of a pointer.
    pub fn address_space(self) -> u32 {
        llvm!(LLVMGetPointerAddressSpace(self.0))
    }

    /// The element of a vector or array.
    pub fn element(self) -> Self {
        Self(llvm!(LLVMGetElementType(self.0)))
    }

    /// The element of a vector, or else the type itself.
    pub fn scalar(self) -> Self {
        if self.is_vector() { self.element() } else { self }
    }

    /// The length of a vector.
    pub fn lanes(self) -> u32 {
        llvm!(LLVMGetVectorSize(self.0))
    }

    /// How many elements a vector has, or else 1.
    pub fn components(self) -> u32 {
        if self.is_vector() { self.lanes() } else { 1 }
    }

    /// The length of an array.
    pub fn array_length(self) -> u64 {
        llvm!(LLVMGetArrayLength2(self.0))
    }

    /// The fields of a struct.
    pub fn fields(self) -> Vec<Self> {
        let count = llvm!(LLVMCountStructElementTypes(self.0));
        (0..count).map(|index| Self(llvm!(LLVMStructGetTypeAtIndex(self.0, index)))).collect()
    }

    /// The parameters of a function type.
    pub fn parameters(self) -> Vec<Self> {
        let mut types = vec![self; llvm!(LLVMCountParamTypes(self.0)) as usize];
        llvm!(LLVMGetParamTypes(self.0, types.as_mut_ptr().cast()));
        types
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&take_message(llvm!(LLVMPrintTypeToString(self.0))))
    }
}
