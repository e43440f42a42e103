//! Handles to LLVM's values that cannot dangle, and the checked pointers that LLVM is given.
//!
//! A pass may delete any value, so no Rust lifetime can say how long one lasts. Instead a [`Value`]
//! points to a record that is never freed, and LLVM clears the record when it deletes the value.
//! Using the handle after that is a panic, not a use after free.
//!
//! LLVM's C interface takes one pointer type for every value, and casts it with no check. Here each
//! kind of value or type has a pointer type of its own, made only by a conversion that checks the
//! kind. Such a pointer goes straight into one call, and is never kept.

use std::cell::Cell;
use std::ffi::c_void;
use std::hash::{Hash, Hasher};

use super::{Opcode, TypeKind, ValueKind};

/// What `handle.cpp` keeps of a value.
#[repr(C)]
struct Record {
    /// Null once the value has been deleted. Being a `Cell` also keeps handles on their thread.
    value: Cell<*mut c_void>,
    kind: ValueKind,
    opcode: u32,
}

unsafe extern "C" {
    safe fn sluice_track(value: Returned) -> Option<&'static Record>;
}

/// An instruction, constant, parameter, function or global variable.
#[derive(Clone, Copy)]
pub struct Value(&'static Record);

/// A value that LLVM has just returned, or null. Nothing else can make one.
#[repr(transparent)]
pub(crate) struct Returned(*mut c_void);

impl Returned {
    /// For a place that LLVM may fill.
    pub(crate) const NULL: Self = Self(std::ptr::null_mut());

    pub(crate) fn optional(self) -> Option<Value> {
        sluice_track(self).map(Value)
    }

    pub(crate) fn value(self) -> Value {
        self.optional().expect("LLVM returned a value")
    }
}

impl Value {
    /// Which kind of value it is.
    pub fn kind(self) -> ValueKind {
        self.0.kind
    }

    /// What it does, if it is an instruction or a constant expression.
    pub fn opcode(self) -> Option<Opcode> {
        // SAFETY: unless it is 0, the number is an `LLVMOpcode` from the LLVM that `llvm-sys`
        // describes.
        (self.0.opcode != 0).then(|| unsafe { std::mem::transmute::<u32, Opcode>(self.0.opcode) })
    }

    #[track_caller]
    fn address_if(self, holds: bool, wanted: &str) -> *mut c_void {
        let address = self.0.value.get();
        assert!(!address.is_null(), "a {:?} is used after it was deleted", self.kind());
        assert!(holds, "`{self:?}` is not of the kind `{wanted}`");
        address
    }

    fn is_instruction_of(self, opcodes: &[Opcode]) -> bool {
        self.is_instruction() && self.opcode().is_some_and(|opcode| opcodes.contains(&opcode))
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}

macro_rules! kinds {
    ($value:ident; $($(#[$doc:meta])* $name:ident if $holds:expr;)*) => {$(
        $(#[$doc])*
        #[repr(transparent)]
        pub(crate) struct $name(*mut c_void);

        impl $name {
            /// Whether `value` is one.
            pub(crate) fn accepts($value: Value) -> bool {
                #[allow(unused_imports, reason = "each kind needs only some")]
                use {Opcode::*, ValueKind::*};
                $holds
            }
        }

        impl From<Value> for $name {
            #[track_caller]
            fn from(value: Value) -> Self {
                Self(value.address_if(Self::accepts(value), stringify!($name)))
            }
        }
    )*};
}

kinds! {
    value;
    /// Any value that still exists.
    Any if { let _ = value; true };
    BasicBlock if value.kind() == LLVMBasicBlockValueKind;
    Parameter if value.kind() == LLVMArgumentValueKind;
    Constant if value.is_constant();
    /// One of at most 64 bits.
    IntegerConstant if value.kind() == LLVMConstantIntValueKind
        && value.ty().is_int()
        && value.ty().bits() <= 64;
    FloatConstant if value.kind() == LLVMConstantFPValueKind && value.ty().is_float();
    Assembly if value.kind() == LLVMInlineAsmValueKind;
    Function if value.is_function();
    Variable if value.is_variable();
    Alias if value.kind() == LLVMGlobalAliasValueKind;
    /// A function or a global variable.
    Object if value.is_function() || value.is_variable();
    /// An [`Object`] or an [`Alias`].
    Global if Object::accepts(value) || Alias::accepts(value);
    Instruction if value.is_instruction();
    Terminator if value.is_instruction_of(&[LLVMBr, LLVMSwitch, LLVMRet, LLVMUnreachable]);
    Switch if value.is_instruction_of(&[LLVMSwitch]);
    Call if value.is_instruction_of(&[LLVMCall]);
    Phi if value.is_instruction_of(&[LLVMPHI]);
    Alloca if value.is_instruction_of(&[LLVMAlloca]);
    IntCompare if value.is_instruction_of(&[LLVMICmp]);
    FloatCompare if value.is_instruction_of(&[LLVMFCmp]);
    Shuffle if value.is_instruction_of(&[LLVMShuffleVector]);
    ZeroExtension if value.is_instruction_of(&[LLVMZExt]);
    Or if value.is_instruction_of(&[LLVMOr]);
    /// An `extractvalue` or an `insertvalue`.
    FieldAccess if value.is_instruction_of(&[LLVMExtractValue, LLVMInsertValue]);
    /// An instruction that can have `nsw` and `nuw`.
    Wrapping if value.is_instruction_of(&[LLVMAdd, LLVMSub, LLVMMul, LLVMShl, LLVMTrunc]);
    /// A `getelementptr`, as an instruction or a constant.
    Gep if value.is(LLVMGetElementPtr);
    GepInstruction if value.is_instruction_of(&[LLVMGetElementPtr]);
    AtomicUpdate if value.is_instruction_of(&[LLVMAtomicRMW]);
    CompareExchange if value.is_instruction_of(&[LLVMAtomicCmpXchg]);
    /// A load, a store or an atomic update of either kind.
    Access if value.is_instruction_of(&[LLVMLoad, LLVMStore, LLVMAtomicRMW, LLVMAtomicCmpXchg]);
    /// What has a memory ordering: an [`Access`] or a fence.
    Ordered if Access::accepts(value) || value.is_instruction_of(&[LLVMFence]);
    /// An [`Ordered`] instruction that is atomic, and so has a scope.
    Atomic if Ordered::accepts(value) && value.is_atomic();
    /// What has an alignment.
    Aligned if Access::accepts(value) || Alloca::accepts(value) || Object::accepts(value);
    /// What can have operands: an instruction, a constant, or metadata other than a string.
    User if value.is_instruction() || value.is_constant() || value.is_node();
    /// A metadata node, or a value that is wrapped as metadata.
    Node if value.is_node();
}

/// An LLVM type. Equal types have equal handles.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Type(*mut c_void);

/// Declares a type that LLVM is given where it casts to one kind of type with no check.
macro_rules! type_kinds {
    ($ty:ident; $($name:ident if $holds:expr;)*) => {$(
        #[repr(transparent)]
        pub(crate) struct $name(Type);

        impl From<Type> for $name {
            #[track_caller]
            fn from($ty: Type) -> Self {
                assert!($holds, "`{:?}` is not of the kind `{}`", $ty, stringify!($name));
                Self($ty)
            }
        }
    )*};
}

type_kinds! {
    ty;
    AnyInteger if ty.is_int();
    AnyPointer if ty.is_pointer();
    AnyStruct if ty.is_struct();
    AnyVector if ty.is_vector();
    Sequence if ty.is_vector() || ty.is_array();
    Signature if ty.kind() == TypeKind::LLVMFunctionTypeKind;
    SizedType if ty.is_sized();
}
