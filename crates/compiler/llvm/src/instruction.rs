//! The methods of LLVM values that are instructions: their callees, successors, flags and
//! orderings. `self.into()` converts a value to the kind that LLVM's function takes, and panics if
//! it is another.

use super::ffi::*;
use super::handle::{Assembly, Or, Wrapping, ZeroExtension};
use super::{
    AtomicOp, Block, FloatPredicate, IntPredicate, Opcode, Ordering, Type, Value, borrowed_string,
    context,
};

impl Value {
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
        Block(
            LLVMGetInstructionParent(self.into())
                .optional()
                .expect("the instruction is in a block"),
        )
    }

    /// Panics for a [copy](Self::copy) that is in no block yet.
    pub(crate) fn assert_inserted(self) {
        let _block = self.block();
    }

    /// The instruction after this one in its block.
    pub fn next(self) -> Option<Value> {
        self.assert_inserted();
        // SAFETY: it is in a block.
        unsafe { LLVMGetNextInstruction(self.into()) }.optional()
    }

    /// A copy of an instruction, in no block until [`Builder::insert`](super::Builder::insert).
    pub fn copy(self) -> Value {
        LLVMInstructionClone(self.into()).value()
    }

    /// Deletes an instruction, and makes its users use `new`.
    pub fn replace_with(self, new: Value) {
        self.replace_uses_with(new);
        self.erase();
    }

    /// What a call calls.
    pub fn callee(self) -> Value {
        LLVMGetCalledValue(self.into()).value()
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
        let callee = self.is(Opcode::LLVMCall).then(|| self.callee());
        let callee = callee.filter(|&callee| Assembly::accepts(callee))?;
        let getters = [LLVMGetInlineAsmAsmString, LLVMGetInlineAsmConstraintString];
        let [text, constraints] = getters.map(|get| {
            let mut length = 0;
            let start = get(callee.into(), &mut length);
            // SAFETY: LLVM has just given the start and length of the string.
            unsafe { borrowed_string(start, length) }
        });
        Some((text, constraints))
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
        LLVMGetCalledFunctionType(self.into())
    }

    /// A call's arguments.
    pub fn arguments(self) -> Vec<Value> {
        let count = LLVMGetNumArgOperands(self.into()) as usize;
        (0..count).map(|index| self.operand(index)).collect()
    }

    /// Where a terminator may go. A conditional branch lists its true side first.
    pub fn successors(self) -> Vec<Block> {
        // SAFETY: each index is in range.
        let successor = |index| Block(unsafe { LLVMGetSuccessor(self.into(), index) }.value());
        (0..LLVMGetNumSuccessors(self.into())).map(successor).collect()
    }

    /// Changes one of a terminator's successors.
    pub fn set_successor(self, index: usize, block: Block) {
        assert!(index < LLVMGetNumSuccessors(self.into()) as usize, "no successor {index}");
        // SAFETY: the index is in range.
        unsafe { LLVMSetSuccessor(self.into(), index as u32, block.into()) }
    }

    /// What it decides on, if it is a conditional branch or a switch.
    pub fn condition(self) -> Option<Value> {
        let decides =
            self.is(Opcode::LLVMSwitch) || self.is(Opcode::LLVMBr) && self.operand_count() == 3;
        decides.then(|| self.operand(0))
    }

    /// The value for which a switch goes to its successor of this index, which must not be 0.
    pub fn case_value(self, successor: usize) -> Value {
        let cases = 1..LLVMGetNumSuccessors(self.into()) as usize;
        assert!(cases.contains(&successor), "no case {successor}");
        // SAFETY: the index is in range.
        unsafe { LLVMGetSwitchCaseValue(self.into(), successor as u32) }.value()
    }

    /// A phi node's values, and the blocks that they come from.
    pub fn incoming(self) -> Vec<(Value, Block)> {
        // SAFETY: each index is in range.
        let block = |index| Block(unsafe { LLVMGetIncomingBlock(self.into(), index) }.value());
        let edge = |index| (self.operand(index as usize), block(index));
        (0..LLVMCountIncoming(self.into())).map(edge).collect()
    }

    /// Adds an edge to a phi node.
    pub fn add_incoming(self, value: Value, from: Block) {
        assert!(value.ty() == self.ty(), "`{value:?}` does not fit `{self:?}`");
        // SAFETY: there is one value, of the phi's type, and one block.
        unsafe { LLVMAddIncoming(self.into(), &value.into(), &from.into(), 1) }
    }

    /// The predicate of an `icmp`.
    pub fn int_predicate(self) -> IntPredicate {
        LLVMGetICmpPredicate(self.into())
    }

    /// The predicate of an `fcmp`.
    pub fn float_predicate(self) -> FloatPredicate {
        LLVMGetFCmpPredicate(self.into())
    }

    /// The type that an `alloca` makes room for.
    pub fn allocated_type(self) -> Type {
        LLVMGetAllocatedType(self.into())
    }

    /// The type that a `getelementptr` steps over.
    pub fn gep_source_type(self) -> Type {
        LLVMGetGEPSourceElementType(self.into())
    }

    /// Removes `inbounds`, `nusw` and `nuw` from a `getelementptr`.
    pub fn allow_any_address(self) {
        LLVMGEPSetNoWrapFlags(self.into(), 0);
    }

    /// Leaves a `getelementptr` at most `nusw`, which says only that its signed offset does not
    /// wrap.
    pub fn allow_any_signed_offset(self) {
        let flags = LLVMGEPGetNoWrapFlags(self.into()) & llvm_sys::LLVMGEPFlagNUSW;
        LLVMGEPSetNoWrapFlags(self.into(), flags);
    }

    /// The path of an `extractvalue` or `insertvalue`.
    pub fn indices(self) -> Vec<u32> {
        let count = LLVMGetNumIndices(self.into()) as usize;
        // SAFETY: the instruction holds that many.
        unsafe { std::slice::from_raw_parts(LLVMGetIndices(self.into()), count) }.to_vec()
    }

    /// The lanes that a `shufflevector` picks, with `None` for poison.
    pub fn shuffle_mask(self) -> Vec<Option<u32>> {
        // SAFETY: each lane is in range.
        let pick = |lane| unsafe { LLVMGetMaskValue(self.into(), lane) }.try_into().ok();
        (0..LLVMGetNumMaskElements(self.into())).map(pick).collect()
    }

    /// Whether an `add`, `sub`, `mul`, `shl` or `trunc` has `nsw`.
    pub fn has_no_signed_wrap(self) -> bool {
        Wrapping::accepts(self) && LLVMGetNSW(self.into()).is_set()
    }

    /// Says whether an `add`, `sub`, `mul` or `shl` has `nsw`.
    pub fn set_no_signed_wrap(self, has_flag: bool) {
        LLVMSetNSW(self.into(), has_flag.into());
    }

    /// Whether an integer operation has `nuw`.
    pub fn has_no_unsigned_wrap(self) -> bool {
        Wrapping::accepts(self) && LLVMGetNUW(self.into()).is_set()
    }

    /// Gives a `trunc` the flags `nsw` and `nuw`, if it is an instruction.
    pub fn set_no_wrap(self) {
        if self.is_instruction() {
            LLVMSetNSW(self.into(), true.into());
            LLVMSetNUW(self.into(), true.into());
        }
    }

    /// Whether a `zext` has `nneg`.
    pub fn is_non_negative(self) -> bool {
        ZeroExtension::accepts(self) && LLVMGetNNeg(self.into()).is_set()
    }

    /// Whether an `or` has `disjoint`.
    pub fn is_disjoint(self) -> bool {
        Or::accepts(self) && LLVMGetIsDisjoint(self.into()).is_set()
    }

    /// Whether a floating-point operation has `afn` or `arcp`, which let it be approximate.
    pub fn may_approximate(self) -> bool {
        self.may_use_reciprocal() || self.has_fast_math_flag(llvm_sys::LLVMFastMathApproxFunc)
    }

    /// Whether a floating-point operation has `arcp`: a division may multiply by a reciprocal.
    pub fn may_use_reciprocal(self) -> bool {
        self.has_fast_math_flag(llvm_sys::LLVMFastMathAllowReciprocal)
    }

    /// Whether it has `contract`: it may be fused with another.
    pub fn may_contract(self) -> bool {
        self.has_fast_math_flag(llvm_sys::LLVMFastMathAllowContract)
    }

    /// Whether it has `reassoc`: it may be regrouped with others.
    pub fn may_reassociate(self) -> bool {
        self.has_fast_math_flag(llvm_sys::LLVMFastMathAllowReassoc)
    }

    fn has_fast_math_flag(self, flags: llvm_sys::LLVMFastMathFlags) -> bool {
        self.fast_math_flags().is_some_and(|own| own & flags != 0)
    }

    /// Gives a floating-point operation `afn`.
    pub fn allow_approximation(self) {
        self.add_fast_math_flag(llvm_sys::LLVMFastMathApproxFunc);
    }

    /// Gives a floating-point operation `contract`.
    pub fn allow_contraction(self) {
        self.add_fast_math_flag(llvm_sys::LLVMFastMathAllowContract);
    }

    fn add_fast_math_flag(self, flag: llvm_sys::LLVMFastMathFlags) {
        let own = self.fast_math_flags().expect("it is a floating-point operation");
        // SAFETY: it can have such flags.
        unsafe { LLVMSetFastMathFlags(self.into(), own | flag) }
    }

    fn fast_math_flags(self) -> Option<llvm_sys::LLVMFastMathFlags> {
        let has_flags = self.is_instruction() && LLVMCanValueUseFastMathFlags(self.into()).is_set();
        // SAFETY: it can have such flags.
        has_flags.then(|| unsafe { LLVMGetFastMathFlags(self.into()) })
    }

    /// Whether a load, store or atomic is volatile.
    pub fn is_volatile(self) -> bool {
        LLVMGetVolatile(self.into()).is_set()
    }

    /// Says whether a load, store or atomic is volatile.
    pub fn set_volatile(self, volatile: bool) {
        LLVMSetVolatile(self.into(), volatile.into());
    }

    /// Whether an instruction is atomic, or a fence.
    pub fn is_atomic(self) -> bool {
        LLVMIsAtomic(self.into()).is_set()
    }

    /// The ordering of a load, store, fence or `atomicrmw`.
    pub fn ordering(self) -> Ordering {
        assert!(!self.is(Opcode::LLVMAtomicCmpXchg), "a `cmpxchg` has two orderings");
        // SAFETY: every other ordered instruction has one.
        unsafe { LLVMGetOrdering(self.into()) }
    }

    /// The ordering of a `cmpxchg` that succeeds.
    pub fn success_ordering(self) -> Ordering {
        LLVMGetCmpXchgSuccessOrdering(self.into())
    }

    /// The operation of an `atomicrmw`.
    pub fn atomic_op(self) -> AtomicOp {
        LLVMGetAtomicRMWBinOp(self.into())
    }

    /// Whether an atomic instruction has this scope. The system's is `""`.
    pub fn has_sync_scope(self, name: &str) -> bool {
        LLVMGetAtomicSyncScopeID(self.into()) == sync_scope(name)
    }

    /// Sets the scope of an atomic instruction.
    pub fn set_sync_scope(self, name: &str) {
        // SAFETY: the scope is one that the context has registered.
        unsafe { LLVMSetAtomicSyncScopeID(self.into(), sync_scope(name)) }
    }
}

fn sync_scope(name: &str) -> u32 {
    // SAFETY: LLVM copies that many bytes of the string.
    unsafe { LLVMGetSyncScopeID(context(), name.as_ptr(), name.len()) }
}
