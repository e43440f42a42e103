//! The functions of LLVM's C interface that Sluice calls, with types that state what they need.
//!
//! One is declared `safe` only if its parameters' types are all that it needs: each value is a
//! [checked pointer](super::handle) of the kind that LLVM casts it to, each type is checked
//! likewise, and a module, machine or builder is borrowed from its owner. The others need more,
//! such as an index in range or operands whose types agree, and each call says why it has that.
//!
//! Those checked types come from `handle`, and are named for the kind that they hold, such as
//! `Function` or `Phi`. `Any` is any live value, and `Returned` is a value that LLVM returns, or
//! null. Among the less obvious, `Wrapping` is an instruction that can have `nsw`, `Access` a load,
//! store or atomic update, `Ordered` an access or a fence, `FieldAccess` an `extractvalue` or
//! `insertvalue`, `Sequence` a vector or array type, and `Signature` a function type.

use std::ffi::{c_char, c_int, c_uint, c_void};

use llvm_sys::{LLVMFastMathFlags, LLVMGEPNoWrapFlags, LLVMVisibility};

use super::handle::*;
use super::{AtomicOp, FloatPredicate, IntPredicate, Linkage, Opcode, Ordering, TypeKind};

/// LLVM's `LLVMBool`.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Flag(c_int);

impl Flag {
    pub fn is_set(self) -> bool {
        self.0 != 0
    }
}

impl From<bool> for Flag {
    fn from(is_set: bool) -> Self {
        Self(is_set.into())
    }
}

macro_rules! opaque {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[repr(C)]
        pub struct $name {
            // LLVM changes the object behind shared references, and on one thread only.
            _foreign: std::cell::UnsafeCell<[*mut c_void; 0]>,
        }
    )*};
}

opaque! {
    /// A thread's context, which is never freed.
    Context,
    /// An attribute, which lasts as long as its context.
    Attribute,
    /// A data layout.
    DataLayout,
    RawModule,
    RawBuilder,
}

/// A use of a value, which is followed at once to its user or to the next use.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Use(std::ptr::NonNull<c_void>);

// Values.
unsafe extern "C" {
    pub safe fn LLVMTypeOf(value: Any) -> Type;
    pub safe fn LLVMIsConstant(value: Any) -> Flag;
    pub safe fn LLVMIsNull(value: Any) -> Flag;
    pub safe fn LLVMIsUndef(value: Any) -> Flag;
    pub safe fn LLVMIsAMDNode(value: Any) -> Returned;
    pub safe fn LLVMGetValueName2(value: Any, length: &mut usize) -> *const c_char;
    pub safe fn LLVMGetMDString(value: Any, length: &mut c_uint) -> *const c_char;
    pub safe fn LLVMGetInlineAsmAsmString(code: Assembly, length: &mut usize) -> *const c_char;
    pub safe fn LLVMGetInlineAsmConstraintString(
        code: Assembly,
        length: &mut usize,
    ) -> *const c_char;
    pub fn LLVMGetInlineAsm(
        ty: Type,
        text: *const c_char,
        text_length: usize,
        constraints: *const c_char,
        constraints_length: usize,
        has_side_effects: Flag,
        aligns_stack: Flag,
        dialect: c_uint,
        can_throw: Flag,
    ) -> Returned;
    pub safe fn LLVMPrintValueToString(value: Any) -> *mut c_char;
    pub safe fn LLVMGetNumOperands(user: User) -> c_int;
    pub safe fn LLVMGetAlignment(value: Aligned) -> c_uint;
    pub safe fn LLVMGetFirstUse(value: Any) -> Option<Use>;
    pub fn LLVMGetNextUse(usage: Use) -> Option<Use>;
    pub fn LLVMGetUser(usage: Use) -> Returned;
    pub fn LLVMGetOperand(user: User, index: c_uint) -> Returned;
    pub fn LLVMSetOperand(user: Instruction, index: c_uint, value: Any);
    pub fn LLVMReplaceAllUsesWith(old: Any, new: Any);
    pub fn LLVMSetValueName2(value: Any, name: *const u8, length: usize);
    pub fn LLVMSetAlignment(value: Aligned, bytes: c_uint);
}

// Types.
unsafe extern "C" {
    pub safe fn LLVMVoidTypeInContext(context: &Context) -> Type;
    pub safe fn LLVMFloatTypeInContext(context: &Context) -> Type;
    pub safe fn LLVMDoubleTypeInContext(context: &Context) -> Type;
    pub safe fn LLVMIntTypeInContext(context: &Context, bits: c_uint) -> Type;
    pub safe fn LLVMPointerTypeInContext(context: &Context, space: c_uint) -> Type;
    pub safe fn LLVMArrayType2(element: SizedType, length: u64) -> Type;
    pub safe fn LLVMGetTypeKind(ty: Type) -> TypeKind;
    pub safe fn LLVMTypeIsSized(ty: Type) -> Flag;
    pub safe fn LLVMPrintTypeToString(ty: Type) -> *mut c_char;
    pub safe fn LLVMGetIntTypeWidth(ty: AnyInteger) -> c_uint;
    pub safe fn LLVMGetPointerAddressSpace(ty: AnyPointer) -> c_uint;
    pub safe fn LLVMGetElementType(ty: Sequence) -> Type;
    pub safe fn LLVMGetVectorSize(ty: AnyVector) -> c_uint;
    pub safe fn LLVMCountStructElementTypes(ty: AnyStruct) -> c_uint;
    pub safe fn LLVMCountParamTypes(ty: Signature) -> c_uint;
    pub safe fn LLVMGetReturnType(ty: Signature) -> Type;
    pub safe fn LLVMIsFunctionVarArg(ty: Signature) -> Flag;
    pub fn LLVMGetArrayLength2(ty: Type) -> u64;
    pub fn LLVMVectorType(element: Type, lanes: c_uint) -> Type;
    pub fn LLVMStructTypeInContext(
        _: &Context,
        fields: *const Type,
        count: c_uint,
        packed: Flag,
    ) -> Type;
    pub fn LLVMFunctionType(
        result: Type,
        parameters: *const Type,
        count: c_uint,
        variadic: Flag,
    ) -> Type;
    pub fn LLVMStructGetTypeAtIndex(ty: AnyStruct, index: c_uint) -> Type;
    pub fn LLVMGetParamTypes(ty: Signature, into: *mut Type);
    pub safe fn LLVMABISizeOfType(layout: &DataLayout, ty: SizedType) -> u64;
    pub safe fn LLVMStoreSizeOfType(layout: &DataLayout, ty: SizedType) -> u64;
    pub safe fn LLVMABIAlignmentOfType(layout: &DataLayout, ty: SizedType) -> c_uint;
    pub fn LLVMOffsetOfElement(layout: &DataLayout, ty: AnyStruct, field: c_uint) -> u64;
    pub fn LLVMCreateTargetData(description: *const c_char) -> &'static DataLayout;
}

// Constants.
unsafe extern "C" {
    pub safe fn LLVMConstNull(ty: SizedType) -> Returned;
    pub safe fn LLVMGetPoison(ty: Type) -> Returned;
    pub safe fn LLVMGetUndef(ty: Type) -> Returned;
    pub safe fn LLVMConstIntGetSExtValue(constant: IntegerConstant) -> i64;
    pub safe fn LLVMConstIntGetZExtValue(constant: IntegerConstant) -> u64;
    pub safe fn LLVMConstRealGetDouble(constant: FloatConstant, is_rounded: &mut Flag) -> f64;
    pub fn LLVMGetAggregateElement(constant: Constant, index: c_uint) -> Returned;
    pub fn LLVMConstInt(ty: AnyInteger, value: u64, is_signed: Flag) -> Returned;
    pub fn LLVMConstReal(ty: SizedType, value: f64) -> Returned;
    pub fn LLVMConstArray2(element: SizedType, elements: *const Constant, count: u64) -> Returned;
    pub fn LLVMConstVector(lanes: *const Constant, count: c_uint) -> Returned;
}

// Functions, variables and blocks.
unsafe extern "C" {
    pub safe fn LLVMGlobalGetValueType(global: Global) -> Type;
    pub safe fn LLVMIsDeclaration(global: Global) -> Flag;
    pub safe fn LLVMGetLinkage(global: Global) -> Linkage;
    pub safe fn LLVMSetLinkage(global: Global, linkage: Linkage);
    pub safe fn LLVMSetVisibility(global: Global, visibility: LLVMVisibility);
    pub safe fn LLVMGetInitializer(variable: Variable) -> Returned;
    pub safe fn LLVMIsGlobalConstant(variable: Variable) -> Flag;
    pub safe fn LLVMAliasGetAliasee(alias: Alias) -> Returned;
    pub safe fn LLVMGetNextFunction(function: Function) -> Returned;
    pub safe fn LLVMGetNextGlobal(variable: Variable) -> Returned;
    pub safe fn LLVMGetNextGlobalAlias(alias: Alias) -> Returned;
    pub safe fn LLVMGetFirstParam(function: Function) -> Returned;
    pub safe fn LLVMGetNextParam(parameter: Parameter) -> Returned;
    pub safe fn LLVMGetIntrinsicID(function: Any) -> c_uint;
    pub safe fn LLVMGetFunctionCallConv(function: Function) -> c_uint;
    pub safe fn LLVMSetFunctionCallConv(function: Function, convention: c_uint);
    // A block starts with its `Value`, so one address serves as both.
    pub safe fn LLVMGetFirstBasicBlock(function: Function) -> Returned;
    pub safe fn LLVMGetNextBasicBlock(block: BasicBlock) -> Returned;
    pub safe fn LLVMGetBasicBlockParent(block: BasicBlock) -> Returned;
    pub safe fn LLVMGetBasicBlockTerminator(block: BasicBlock) -> Returned;
    pub safe fn LLVMGetFirstInstruction(block: BasicBlock) -> Returned;
    pub fn LLVMAppendBasicBlockInContext(
        _: &Context,
        function: Function,
        name: *const c_char,
    ) -> Returned;
    pub fn LLVMSetInitializer(variable: Variable, value: Constant);
    pub fn LLVMIntrinsicGetName(id: c_uint, length: &mut usize) -> *const c_char;
    pub fn LLVMDeleteFunction(function: Function);
    pub fn LLVMDeleteGlobal(variable: Variable);
}

// Attributes. An index that names no parameter is harmless.
unsafe extern "C" {
    pub safe fn LLVMAddAttributeAtIndex(function: Function, index: c_uint, attribute: &Attribute);
    pub safe fn LLVMAddCallSiteAttribute(call: Call, index: c_uint, attribute: &Attribute);
    pub fn LLVMGetEnumAttributeKindForName(name: *const u8, length: usize) -> c_uint;
    pub fn LLVMCreateEnumAttribute(_: &Context, kind: c_uint, value: u64) -> &'static Attribute;
    pub fn LLVMCreateTypeAttribute(_: &Context, kind: c_uint, ty: Type) -> &'static Attribute;
    pub fn LLVMCreateStringAttribute(
        _: &Context,
        key: *const u8,
        key_length: c_uint,
        value: *const u8,
        value_length: c_uint,
    ) -> &'static Attribute;
    pub fn LLVMGetEnumAttributeAtIndex(
        function: Function,
        index: c_uint,
        kind: c_uint,
    ) -> Option<&'static Attribute>;
    pub fn LLVMGetCallSiteEnumAttribute(
        call: Call,
        index: c_uint,
        kind: c_uint,
    ) -> Option<&'static Attribute>;
    pub fn LLVMGetStringAttributeAtIndex(
        function: Function,
        index: c_uint,
        key: *const u8,
        length: c_uint,
    ) -> Option<&'static Attribute>;
    pub fn LLVMRemoveEnumAttributeAtIndex(function: Function, index: c_uint, kind: c_uint);
    pub fn LLVMRemoveCallSiteEnumAttribute(call: Call, index: c_uint, kind: c_uint);
    pub fn LLVMRemoveStringAttributeAtIndex(
        function: Function,
        index: c_uint,
        key: *const u8,
        length: c_uint,
    );
    pub safe fn LLVMIsTypeAttribute(attribute: &Attribute) -> Flag;
    pub safe fn LLVMIsEnumAttribute(attribute: &Attribute) -> Flag;
    pub fn LLVMGetEnumAttributeValue(attribute: &Attribute) -> u64;
    pub fn LLVMGetTypeAttributeValue(attribute: &Attribute) -> Type;
    pub fn LLVMGetStringAttributeValue(attribute: &Attribute, length: &mut c_uint)
    -> *const c_char;
}

// Instructions.
unsafe extern "C" {
    pub safe fn LLVMGetInstructionParent(instruction: Instruction) -> Returned;
    pub safe fn LLVMInstructionClone(instruction: Instruction) -> Returned;
    pub safe fn LLVMIsAtomic(instruction: Instruction) -> Flag;
    pub safe fn LLVMCanValueUseFastMathFlags(value: Any) -> Flag;
    pub safe fn LLVMGetCalledValue(call: Call) -> Returned;
    pub safe fn LLVMGetCalledFunctionType(call: Call) -> Type;
    pub safe fn LLVMGetNumArgOperands(call: Call) -> c_uint;
    pub safe fn LLVMSetInstructionCallConv(call: Call, convention: c_uint);
    pub safe fn LLVMGetNumSuccessors(terminator: Terminator) -> c_uint;
    pub safe fn LLVMCountIncoming(phi: Phi) -> c_uint;
    pub safe fn LLVMGetICmpPredicate(comparison: IntCompare) -> IntPredicate;
    pub safe fn LLVMGetFCmpPredicate(comparison: FloatCompare) -> FloatPredicate;
    pub safe fn LLVMGetAllocatedType(alloca: Alloca) -> Type;
    pub safe fn LLVMGetGEPSourceElementType(address: Gep) -> Type;
    pub safe fn LLVMGEPGetNoWrapFlags(address: Gep) -> LLVMGEPNoWrapFlags;
    pub safe fn LLVMGEPSetNoWrapFlags(address: GepInstruction, flags: LLVMGEPNoWrapFlags);
    pub safe fn LLVMGetNumIndices(access: FieldAccess) -> c_uint;
    pub safe fn LLVMGetIndices(access: FieldAccess) -> *const c_uint;
    pub safe fn LLVMGetNumMaskElements(shuffle: Shuffle) -> c_uint;
    pub safe fn LLVMGetNSW(operation: Wrapping) -> Flag;
    pub safe fn LLVMGetNUW(operation: Wrapping) -> Flag;
    pub safe fn LLVMSetNSW(operation: Wrapping, has_flag: Flag);
    pub safe fn LLVMSetNUW(operation: Wrapping, has_flag: Flag);
    pub safe fn LLVMGetNNeg(extension: ZeroExtension) -> Flag;
    pub safe fn LLVMGetIsDisjoint(or: Or) -> Flag;
    pub safe fn LLVMGetVolatile(access: Access) -> Flag;
    pub safe fn LLVMSetVolatile(access: Access, is_volatile: Flag);
    pub safe fn LLVMGetCmpXchgSuccessOrdering(exchange: CompareExchange) -> Ordering;
    pub safe fn LLVMGetAtomicRMWBinOp(update: AtomicUpdate) -> AtomicOp;
    pub safe fn LLVMGetAtomicSyncScopeID(atomic: Atomic) -> c_uint;
    pub fn LLVMSetAtomicSyncScopeID(atomic: Atomic, scope: c_uint);
    pub fn LLVMGetSyncScopeID(_: &Context, name: *const u8, length: usize) -> c_uint;
    pub fn LLVMGetOrdering(instruction: Ordered) -> Ordering;
    pub fn LLVMGetNextInstruction(instruction: Instruction) -> Returned;
    pub fn LLVMInstructionEraseFromParent(instruction: Instruction);
    pub fn LLVMGetSuccessor(terminator: Terminator, index: c_uint) -> Returned;
    pub fn LLVMSetSuccessor(terminator: Terminator, index: c_uint, block: BasicBlock);
    pub fn LLVMGetSwitchCaseValue(switch: Switch, successor: c_uint) -> Returned;
    pub fn LLVMAddCase(switch: Switch, value: Constant, block: BasicBlock);
    pub fn LLVMGetIncomingBlock(phi: Phi, index: c_uint) -> Returned;
    pub fn LLVMAddIncoming(phi: Phi, values: &Any, blocks: &BasicBlock, count: c_uint);
    pub fn LLVMGetMaskValue(shuffle: Shuffle, lane: c_uint) -> c_int;
    pub fn LLVMGetFastMathFlags(operation: Instruction) -> LLVMFastMathFlags;
    pub fn LLVMSetFastMathFlags(operation: Instruction, flags: LLVMFastMathFlags);
}

// The builder. Each function that makes an instruction needs a live position, and operands whose
// types suit it. The last parameter is the new value's name.
unsafe extern "C" {
    pub safe fn LLVMCreateBuilderInContext(context: &Context) -> std::ptr::NonNull<RawBuilder>;
    pub safe fn LLVMPositionBuilderAtEnd(builder: &RawBuilder, block: BasicBlock);
    pub fn LLVMPositionBuilderBefore(builder: &RawBuilder, instruction: Instruction);
    pub fn LLVMDisposeBuilder(builder: *mut RawBuilder);
    pub fn LLVMInsertIntoBuilder(_: &RawBuilder, instruction: Instruction);
    pub fn LLVMBuildBinOp(
        _: &RawBuilder,
        _: Opcode,
        left: Any,
        right: Any,
        _: *const c_char,
    ) -> Returned;
    pub fn LLVMBuildFNeg(_: &RawBuilder, value: Any, _: *const c_char) -> Returned;
    pub fn LLVMBuildFreeze(_: &RawBuilder, value: Any, _: *const c_char) -> Returned;
    pub fn LLVMBuildCast(
        _: &RawBuilder,
        _: Opcode,
        value: Any,
        to: Type,
        _: *const c_char,
    ) -> Returned;
    pub fn LLVMBuildICmp(
        _: &RawBuilder,
        _: IntPredicate,
        left: Any,
        right: Any,
        _: *const c_char,
    ) -> Returned;
    pub fn LLVMBuildFCmp(
        _: &RawBuilder,
        _: FloatPredicate,
        left: Any,
        right: Any,
        _: *const c_char,
    ) -> Returned;
    pub fn LLVMBuildSelect(
        _: &RawBuilder,
        condition: Any,
        then: Any,
        otherwise: Any,
        _: *const c_char,
    ) -> Returned;
    pub fn LLVMBuildPhi(_: &RawBuilder, ty: SizedType, _: *const c_char) -> Returned;
    pub fn LLVMBuildAlloca(_: &RawBuilder, ty: SizedType, _: *const c_char) -> Returned;
    pub fn LLVMBuildLoad2(
        _: &RawBuilder,
        ty: SizedType,
        pointer: Any,
        _: *const c_char,
    ) -> Returned;
    pub fn LLVMBuildStore(_: &RawBuilder, value: Any, pointer: Any) -> Returned;
    pub fn LLVMBuildAtomicRMW(
        _: &RawBuilder,
        operation: crate::AtomicOp,
        pointer: Any,
        value: Any,
        ordering: crate::Ordering,
        is_single_thread: std::ffi::c_int,
    ) -> Returned;
    pub fn LLVMBuildMemCpy(
        _: &RawBuilder,
        to: Any,
        to_align: c_uint,
        from: Any,
        from_align: c_uint,
        bytes: Any,
    ) -> Returned;
    pub fn LLVMBuildGEPWithNoWrapFlags(
        _: &RawBuilder,
        ty: SizedType,
        pointer: Any,
        indices: *const Any,
        count: c_uint,
        _: *const c_char,
        flags: LLVMGEPNoWrapFlags,
    ) -> Returned;
    pub fn LLVMBuildExtractElement(
        _: &RawBuilder,
        vector: Any,
        lane: Any,
        _: *const c_char,
    ) -> Returned;
    pub fn LLVMBuildInsertElement(
        _: &RawBuilder,
        vector: Any,
        element: Any,
        lane: Any,
        _: *const c_char,
    ) -> Returned;
    pub fn LLVMBuildShuffleVector(
        _: &RawBuilder,
        left: Any,
        right: Any,
        mask: Constant,
        _: *const c_char,
    ) -> Returned;
    pub fn LLVMBuildExtractValue(
        _: &RawBuilder,
        aggregate: Any,
        index: c_uint,
        _: *const c_char,
    ) -> Returned;
    pub fn LLVMBuildInsertValue(
        _: &RawBuilder,
        aggregate: Any,
        field: Any,
        index: c_uint,
        _: *const c_char,
    ) -> Returned;
    pub fn LLVMBuildCall2(
        _: &RawBuilder,
        ty: Signature,
        callee: Any,
        arguments: *const Any,
        count: c_uint,
        _: *const c_char,
    ) -> Returned;
    pub fn LLVMBuildBr(_: &RawBuilder, to: BasicBlock) -> Returned;
    pub fn LLVMBuildCondBr(
        _: &RawBuilder,
        condition: Any,
        then: BasicBlock,
        otherwise: BasicBlock,
    ) -> Returned;
    pub fn LLVMBuildSwitch(
        _: &RawBuilder,
        value: Any,
        default: BasicBlock,
        cases: c_uint,
    ) -> Returned;
    pub fn LLVMBuildRet(_: &RawBuilder, value: Any) -> Returned;
    pub fn LLVMBuildRetVoid(_: &RawBuilder) -> Returned;
    pub fn LLVMBuildUnreachable(_: &RawBuilder) -> Returned;
}

// Modules.
unsafe extern "C" {
    pub safe fn LLVMContextCreate() -> &'static Context;
    pub safe fn LLVMCloneModule(module: &RawModule) -> std::ptr::NonNull<RawModule>;
    pub safe fn LLVMPrintModuleToString(module: &RawModule) -> *mut c_char;
    pub safe fn LLVMGetDataLayoutStr(module: &RawModule) -> *const c_char;
    pub safe fn LLVMGetFirstFunction(module: &RawModule) -> Returned;
    pub safe fn LLVMGetFirstGlobal(module: &RawModule) -> Returned;
    pub safe fn LLVMGetFirstGlobalAlias(module: &RawModule) -> Returned;
    pub fn LLVMGetNamedFunctionWithLength(
        _: &RawModule,
        name: *const u8,
        length: usize,
    ) -> Returned;
    pub fn LLVMGetNamedGlobalWithLength(_: &RawModule, name: *const u8, length: usize) -> Returned;
    pub fn LLVMAddFunction(_: &RawModule, name: *const c_char, ty: Signature) -> Returned;
    pub fn LLVMAddGlobalInAddressSpace(
        _: &RawModule,
        ty: SizedType,
        name: *const c_char,
        space: c_uint,
    ) -> Returned;
}
