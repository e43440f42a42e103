//! Reading and changing instructions.

use llvm_sys::core::*;

use super::{
    AtomicOp, Block, FloatPredicate, IntPredicate, Opcode, Ordering, Type, Value, ValueKind,
    borrowed_string, context,
};

impl Value {
    /// What it does, if it is an instruction or a constant expression.
    pub fn opcode(self) -> Option<Opcode> {
        match self.kind() {
            ValueKind::LLVMInstructionValueKind => Some(llvm!(LLVMGetInstructionOpcode(self.0))),
            ValueKind::LLVMConstantExprValueKind => Some(llvm!(LLVMGetConstOpcode(self.0))),
            _ => None,
        }
    }

    /// Whether it is an instruction or constant expression with this opcode.
    pub fn is(self, opcode: Opcode) -> bool {
        self.opcode() == Some(opcode)
    }

    /// Whether it is an integer division or remainder.
    pub fn is_integer_division(self) -> bool {
        use Opcode::*;
        matches!(self.opcode(), Some(LLVMUDiv | LLVMURem | LLVMSDiv | LLVMSRem))
    }

    /// The block that holds an instruction.
    pub fn block(self) -> Block {
        Block(llvm!(LLVMGetInstructionParent(self.0)))
    }

    /// The instruction after this one in its block.
    pub fn next(self) -> Option<Value> {
        Self::optional(llvm!(LLVMGetNextInstruction(self.0)))
    }

    /// A copy of an instruction, in no block until [`Builder::insert`](super::Builder::insert).
    pub fn copy(self) -> Value {
        Self(llvm!(LLVMInstructionClone(self.0)))
    }

    /// Deletes an instruction, and makes its users use `new`.
    pub fn replace_with(self, new: Value) {
        self.replace_uses_with(new);
        self.erase();
    }

    /// What a call calls.
    pub fn callee(self) -> Value {
        Self(llvm!(LLVMGetCalledValue(self.0)))
    }

    /// The function that it calls, if it is a direct call.
    pub fn called_function(self) -> Option<Value> {
        self.is(Opcode::LLVMCall).then(|| self.callee()).filter(|callee| callee.is_function())
    }

    /// The [name](Self::intrinsic_name) of what it calls, if that is an intrinsic.
    pub fn called_intrinsic(self) -> Option<String> {
        self.called_function()?.intrinsic_name()
    }

    /// The text and the constraints of the inline assembly that it calls, if it does.
    pub fn called_assembly(self) -> Option<(String, String)> {
        let callee = self.is(Opcode::LLVMCall).then(|| self.callee())?;
        if callee.kind() != ValueKind::LLVMInlineAsmValueKind {
            return None;
        }
        let (mut text_length, mut constraints_length) = (0, 0);
        let text = llvm!(LLVMGetInlineAsmAsmString(callee.0, &mut text_length));
        let constraints =
            llvm!(LLVMGetInlineAsmConstraintString(callee.0, &mut constraints_length));
        Some((borrowed_string(text, text_length), borrowed_string(constraints, constraints_length)))
    }

    /// Whether it is a call of `llvm.memcpy` or `llvm.memmove`.
    pub fn is_copy(self) -> bool {
        matches!(self.called_intrinsic().as_deref(), Some("llvm.memcpy" | "llvm.memmove"))
    }

    /// Whether it is a call that starts or ends the lifetime of an `alloca`.
    pub fn is_lifetime_marker(self) -> bool {
        self.called_intrinsic().is_some_and(|name| name.starts_with("llvm.lifetime."))
    }

    /// The function type through which a call is made.
    pub fn call_type(self) -> Type {
        Type(llvm!(LLVMGetCalledFunctionType(self.0)))
    }

    /// A call's arguments.
    pub fn arguments(self) -> Vec<Value> {
        let count = llvm!(LLVMGetNumArgOperands(self.0)) as usize;
        (0..count).map(|index| self.operand(index)).collect()
    }

    /// Where a terminator may go. A conditional branch lists its true side first.
    pub fn successors(self) -> Vec<Block> {
        let count = llvm!(LLVMGetNumSuccessors(self.0));
        (0..count).map(|index| Block(llvm!(LLVMGetSuccessor(self.0, index)))).collect()
    }

    /// Changes one of a terminator's successors.
    pub fn set_successor(self, index: usize, block: Block) {
        llvm!(LLVMSetSuccessor(self.0, index as u32, block.0));
    }

    /// What it decides on, if it is a conditional branch or a switch.
    pub fn condition(self) -> Option<Value> {
        let decides =
            self.is(Opcode::LLVMSwitch) || self.is(Opcode::LLVMBr) && self.operand_count() == 3;
        decides.then(|| self.operand(0))
    }

    /// The value for which a switch goes to its successor of this index, which must not be 0.
    pub fn case_value(self, successor: usize) -> Value {
        Value(llvm!(LLVMGetSwitchCaseValue(self.0, successor as u32)))
    }

    /// A phi node's values, and the blocks that they come from.
    pub fn incoming(self) -> Vec<(Value, Block)> {
        let count = llvm!(LLVMCountIncoming(self.0));
        let block = |index| Block(llvm!(LLVMGetIncomingBlock(self.0, index)));
        (0..count).map(|index| (self.operand(index as usize), block(index))).collect()
    }

    /// Adds an edge to a phi node.
    pub fn add_incoming(self, mut value: Value, mut from: Block) {
        llvm!(LLVMAddIncoming(self.0, &mut value.0, &mut from.0, 1));
    }

    /// The predicate of an `icmp`.
    pub fn int_predicate(self) -> IntPredicate {
        llvm!(LLVMGetICmpPredicate(self.0))
    }

    /// The predicate of an `fcmp`.
    pub fn float_predicate(self) -> FloatPredicate {
        llvm!(LLVMGetFCmpPredicate(self.0))
    }

    /// The type that an `alloca` makes room for.
    pub fn allocated_type(self) -> Type {
        Type(llvm!(LLVMGetAllocatedType(self.0)))
    }

    /// The type that a `getelementptr` steps over.
    pub fn gep_source_type(self) -> Type {
        Type(llvm!(LLVMGetGEPSourceElementType(self.0)))
    }

    /// Takes `inbounds` and its kin from a `getelementptr`.
    pub fn allow_any_address(self) {
        llvm!(LLVMGEPSetNoWrapFlags(self.0, 0));
    }

    /// Leaves a `getelementptr` at most `nusw`, which says only that its signed offset does not wrap.
    pub fn allow_any_signed_offset(self) {
        let flags = llvm!(LLVMGEPGetNoWrapFlags(self.0)) & llvm_sys::LLVMGEPFlagNUSW;
        llvm!(LLVMGEPSetNoWrapFlags(self.0, flags));
    }

    /// The path of an `extractvalue` or `insertvalue`.
    pub fn indices(self) -> Vec<u32> {
        let count = llvm!(LLVMGetNumIndices(self.0)) as usize;
        llvm!(std::slice::from_raw_parts(LLVMGetIndices(self.0), count)).to_vec()
    }

    /// The lanes that a `shufflevector` picks, with `None` for poison.
    pub fn shuffle_mask(self) -> Vec<Option<u32>> {
        let count = llvm!(LLVMGetNumMaskElements(self.0));
        (0..count).map(|lane| llvm!(LLVMGetMaskValue(self.0, lane)).try_into().ok()).collect()
    }

    /// Whether an `add`, `sub`, `mul`, `shl` or `trunc` has `nsw`.
    pub fn has_no_signed_wrap(self) -> bool {
        llvm!(LLVMGetNSW(self.0)) != 0
    }

    /// Says whether an `add`, `sub`, `mul` or `shl` has `nsw`.
    pub fn set_no_signed_wrap(self, has_flag: bool) {
        llvm!(LLVMSetNSW(self.0, has_flag.into()));
    }

    /// Whether an integer operation has `nuw`.
    pub fn has_no_unsigned_wrap(self) -> bool {
        llvm!(LLVMGetNUW(self.0)) != 0
    }

    /// Gives a `trunc` the flags `nsw` and `nuw`, if it is an instruction.
    pub fn set_no_wrap(self) {
        if self.is_instruction() {
            llvm!(LLVMSetNSW(self.0, 1));
            llvm!(LLVMSetNUW(self.0, 1));
        }
    }

    /// Whether a `zext` has `nneg`.
    pub fn is_non_negative(self) -> bool {
        llvm!(LLVMGetNNeg(self.0)) != 0
    }

    /// Whether an `or` has `disjoint`.
    pub fn is_disjoint(self) -> bool {
        llvm!(LLVMGetIsDisjoint(self.0)) != 0
    }

    /// Whether a floating-point operation has `afn` or `arcp`, which let it be approximate.
    pub fn may_approximate(self) -> bool {
        let flags = llvm_sys::LLVMFastMathApproxFunc | llvm_sys::LLVMFastMathAllowReciprocal;
        llvm!(
            LLVMCanValueUseFastMathFlags(self.0) != 0 && LLVMGetFastMathFlags(self.0) & flags != 0
        )
    }

    /// Gives a floating-point operation `afn`.
    pub fn allow_approximation(self) {
        let flags = llvm!(LLVMGetFastMathFlags(self.0)) | llvm_sys::LLVMFastMathApproxFunc;
        llvm!(LLVMSetFastMathFlags(self.0, flags));
    }

    /// Whether a load, store or atomic is volatile.
    pub fn is_volatile(self) -> bool {
        llvm!(LLVMGetVolatile(self.0)) != 0
    }

    /// Says whether a load, store or atomic is volatile.
    pub fn set_volatile(self, volatile: bool) {
        llvm!(LLVMSetVolatile(self.0, volatile.into()));
    }

    /// Whether an instruction is atomic, or a fence.
    pub fn is_atomic(self) -> bool {
        llvm!(LLVMIsAtomic(self.0)) != 0
    }

    /// The ordering of a load, store, fence or `atomicrmw`.
    pub fn ordering(self) -> Ordering {
        llvm!(LLVMGetOrdering(self.0))
    }

    /// The ordering of a `cmpxchg` that succeeds.
    pub fn success_ordering(self) -> Ordering {
        llvm!(LLVMGetCmpXchgSuccessOrdering(self.0))
    }

    /// The operation of an `atomicrmw`.
    pub fn atomic_op(self) -> AtomicOp {
        llvm!(LLVMGetAtomicRMWBinOp(self.0))
    }

    /// Whether an atomic instruction has this scope. The system's is `""`.
    pub fn has_sync_scope(self, name: &str) -> bool {
        llvm!(LLVMGetAtomicSyncScopeID(self.0)) == sync_scope(name)
    }

    /// Sets the scope of an atomic instruction.
    pub fn set_sync_scope(self, name: &str) {
        llvm!(LLVMSetAtomicSyncScopeID(self.0, sync_scope(name)));
    }
}

fn sync_scope(name: &str) -> u32 {
    llvm!(LLVMGetSyncScopeID(context(), name.as_ptr().cast(), name.len()))
}
