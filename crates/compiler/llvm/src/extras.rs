//! Safe wrappers of the utilities that LLVM's C interface lacks, such as cloning, outlining, block
//! splitting and trip counts. `extras.cpp` exposes them from the C++ interface.
//!
//! `into()` converts a value or type to the pointer that LLVM's function takes, and panics if it is
//! of another kind or has been deleted. `value()` and `optional()` wrap a pointer that LLVM
//! returns, and the first panics on null.

use super::handle::{Any, BasicBlock, Call, Constant, Function, Instruction, Returned};
use super::{Block, Opcode, Value};

unsafe extern "C" {
    safe fn sluice_clone_function(function: Function) -> Returned;
    safe fn sluice_expand_constant_users(constant: Constant);
    safe fn sluice_copy_flags(to: Instruction, from: Any);
    safe fn sluice_drop_poison_flags(instruction: Instruction);
    safe fn sluice_allow_infinities_and_nans(instruction: Instruction);
    safe fn sluice_make_strict(instruction: Instruction);
    safe fn sluice_may_read_memory(instruction: Instruction) -> bool;
    safe fn sluice_has_side_effects(instruction: Instruction) -> bool;
    safe fn sluice_is_valid_function(function: Function) -> bool;
    fn sluice_inline_call(call: Call) -> bool;
    fn sluice_outline(blocks: *const BasicBlock, count: usize) -> Returned;
    fn sluice_split_before(instruction: Instruction) -> Returned;
    fn sluice_operand_bits(user: Instruction, index: u32, is_signed: bool) -> u32;
    fn sluice_is_speculatable(instruction: Instruction) -> bool;
    fn sluice_lower_atomic(instruction: Instruction);
    fn sluice_unroll_loops(
        function: Function,
        headers: *const BasicBlock,
        loops: usize,
        copies: u32,
    );
    fn sluice_trip_counts(
        function: Function,
        headers: *const BasicBlock,
        counts: *mut u32,
        loops: usize,
    );
    fn sluice_emit_back_edge_counts(
        function: Function,
        headers: *const BasicBlock,
        counts: *mut Returned,
        loops: usize,
    );
}

impl Block {
    /// Moves some blocks of one function into a new function, and returns the call that takes their
    /// place. They must be entered only at the first, and must not return. Values that they pass on
    /// go through new stack slots.
    pub fn outline(blocks: &[Self]) -> Option<Value> {
        let function = blocks[0].function();
        let suits = |block: &Self| block.function() == function && !block.successors().is_empty();
        assert!(blocks.iter().all(suits), "cannot outline {blocks:?}");
        function.debug_verify();
        let blocks: Vec<BasicBlock> = blocks.iter().map(|&block| block.into()).collect();
        // SAFETY: the array has that many blocks of one valid function. LLVM checks their entries.
        unsafe { sluice_outline(blocks.as_ptr(), blocks.len()) }.optional()
    }
}

impl Value {
    /// Adds a copy of a function to its module.
    pub fn clone_function(self) -> Value {
        sluice_clone_function(self.into()).value()
    }

    /// Replaces a direct call of a defined function with its body, and says whether it could.
    pub fn inline(self) -> bool {
        self.assert_inserted();
        // SAFETY: the call is in a function.
        unsafe { sluice_inline_call(self.into()) }
    }

    /// Moves an instruction and those after it to a new block, which the old one jumps to.
    pub fn split_before(self) -> Block {
        assert!(self.block().terminator().is_some() && !self.is(Opcode::LLVMPHI), "cannot split");
        // SAFETY: the block is finished, and its phi nodes stay where they are.
        Block(unsafe { sluice_split_before(self.into()) }.value())
    }

    /// Turns the constant expressions through which instructions use a constant into instructions.
    pub fn expand_constant_users(self) {
        sluice_expand_constant_users(self.into());
    }

    /// Copies flags such as `nsw`, `inbounds` and `fast` from `original`, if this is an
    /// instruction.
    pub fn copy_flags_from(self, original: Value) {
        if self.is_instruction() {
            sluice_copy_flags(self.into(), original.into());
        }
    }

    /// Removes flags such as `nsw` and `inbounds`, if this is an instruction.
    pub fn drop_poison_flags(self) {
        if self.is_instruction() {
            sluice_drop_poison_flags(self.into());
        }
    }

    /// Takes `ninf` and `nnan` from an instruction, if it has them.
    pub fn allow_infinities_and_nans(self) {
        sluice_allow_infinities_and_nans(self.into());
    }

    /// Takes all fast-math flags from an instruction, if it has any.
    pub fn make_strict(self) {
        sluice_make_strict(self.into());
    }

    /// Replaces an atomic instruction with plain loads and stores. A fence stays.
    pub fn lower_atomic(self) {
        self.assert_inserted();
        // SAFETY: it is in a block, where its replacement goes.
        unsafe { sluice_lower_atomic(self.into()) }
    }

    /// For each of these loop headers of a function, the most times that it runs each time its loop
    /// is entered, if a 32-bit constant bounds that.
    pub fn trip_counts(self, headers: &[Block]) -> Vec<Option<u32>> {
        self.debug_verify();
        let headers: Vec<BasicBlock> = headers.iter().map(|&header| header.into()).collect();
        let mut counts = vec![0; headers.len()];
        // SAFETY: both arrays have that length.
        unsafe {
            sluice_trip_counts(self.into(), headers.as_ptr(), counts.as_mut_ptr(), counts.len())
        };
        counts.into_iter().map(|count| (count > 0).then_some(count)).collect()
    }

    /// For each of these loop headers of a function, emits before the loop how often it will take
    /// its back edge, if that is known there. The number is unsigned, and of any width.
    pub fn emit_back_edge_counts(self, headers: &[Block]) -> Vec<Option<Value>> {
        self.debug_verify();
        let headers: Vec<BasicBlock> = headers.iter().map(|&header| header.into()).collect();
        let mut counts: Vec<_> = headers.iter().map(|_| Returned::NULL).collect();
        // SAFETY: both arrays have that length.
        unsafe {
            let (function, loops) = (self.into(), counts.len());
            sluice_emit_back_edge_counts(function, headers.as_ptr(), counts.as_mut_ptr(), loops)
        };
        counts.into_iter().map(Returned::optional).collect()
    }

    /// Gives `copies` of its body to each innermost loop of a function that has one of these headers.
    /// It may have several exits, but is left alone unless its latch has a trip count.
    pub fn unroll_loops(self, headers: &[Block], copies: u32) {
        assert!(copies > 1, "a loop cannot be unrolled {copies} times");
        self.debug_verify();
        let headers: Vec<BasicBlock> = headers.iter().map(|&header| header.into()).collect();
        // SAFETY: the array has that many blocks, and LLVM is given a count that it can use.
        unsafe { sluice_unroll_loops(self.into(), headers.as_ptr(), headers.len(), copies) }
    }

    /// How many bits are known to be enough for an instruction's integer operand, or for each of
    /// its lanes, as a number with a sign or without.
    pub fn operand_bits(self, index: u32, is_signed: bool) -> u32 {
        self.assert_inserted();
        assert!(self.operand(index as usize).ty().scalar().is_int(), "it is not an integer");
        // SAFETY: it has that operand, and is in a function whose module has a layout.
        unsafe { sluice_operand_bits(self.into(), index, is_signed) }
    }

    /// In a debug build, panics unless a function is valid IR. The reason goes to standard error.
    pub(crate) fn debug_verify(self) {
        debug_assert!(sluice_is_valid_function(self.into()), "`{}` is not valid IR", self.name());
    }

    /// Whether an instruction may read memory.
    pub fn may_read_memory(self) -> bool {
        sluice_may_read_memory(self.into())
    }

    /// Whether an instruction has no effect and cannot fault, even where the program would not have
    /// run it.
    pub fn is_speculatable(self) -> bool {
        self.assert_inserted();
        // SAFETY: it is in a function, whose module gives the layout that a load needs.
        unsafe { sluice_is_speculatable(self.into()) }
    }

    /// Whether an instruction may write memory or fail to return.
    pub fn has_side_effects(self) -> bool {
        sluice_has_side_effects(self.into())
    }
}
