//! What `extras.cpp` adds to LLVM's C interface.

use super::{Block, Value};

unsafe extern "C" {
    fn sluice_clone_function(function: Value) -> Value;
    fn sluice_inline_call(call: Value) -> bool;
    fn sluice_split_before(instruction: Value) -> Block;
    fn sluice_expand_constant_users(constant: Value);
    fn sluice_copy_flags(to: Value, from: Value);
    fn sluice_drop_poison_flags(instruction: Value);
    fn sluice_allow_infinities_and_nans(instruction: Value);
    fn sluice_lower_atomic(instruction: Value);
    fn sluice_trip_counts(function: Value, headers: *const Block, counts: *mut u32, loops: usize);
    fn sluice_may_read_memory(instruction: Value) -> bool;
    fn sluice_has_side_effects(instruction: Value) -> bool;
}

impl Value {
    /// Adds a copy of a function to its module.
    pub fn clone_function(self) -> Value {
        llvm!(sluice_clone_function(self))
    }

    /// Replaces a direct call of a defined function with its body, and says whether it could.
    pub fn inline(self) -> bool {
        llvm!(sluice_inline_call(self))
    }

    /// Moves an instruction and those after it to a new block, which the old one jumps to.
    pub fn split_before(self) -> Block {
        llvm!(sluice_split_before(self))
    }

    /// Turns the constant expressions through which instructions use a constant into instructions.
    pub fn expand_constant_users(self) {
        llvm!(sluice_expand_constant_users(self));
    }

    /// Copies flags such as `nsw`, `inbounds` and `fast` from `original`, if this is an instruction.
    pub fn copy_flags_from(self, original: Value) {
        if self.is_instruction() {
            llvm!(sluice_copy_flags(self, original));
        }
    }

    /// Removes flags such as `nsw` and `inbounds`, if this is an instruction.
    pub fn drop_poison_flags(self) {
        if self.is_instruction() {
            llvm!(sluice_drop_poison_flags(self));
        }
    }

    /// Takes `ninf` and `nnan` from an instruction, if it has them.
    pub fn allow_infinities_and_nans(self) {
        llvm!(sluice_allow_infinities_and_nans(self));
    }

    /// Replaces an atomic instruction with plain loads and stores. A fence stays.
    pub fn lower_atomic(self) {
        llvm!(sluice_lower_atomic(self));
    }

    /// For each of these loop headers of a function, the most times that it runs each time its loop
    /// is entered, if a 32-bit constant bounds that.
    pub fn trip_counts(self, headers: &[Block]) -> Vec<Option<u32>> {
        let mut counts = vec![0; headers.len()];
        llvm!(sluice_trip_counts(self, headers.as_ptr(), counts.as_mut_ptr(), headers.len()));
        counts.into_iter().map(|count| (count > 0).then_some(count)).collect()
    }

    /// Whether an instruction may read memory.
    pub fn may_read_memory(self) -> bool {
        llvm!(sluice_may_read_memory(self))
    }

    /// Whether an instruction may write memory or fail to return.
    pub fn has_side_effects(self) -> bool {
        llvm!(sluice_has_side_effects(self))
    }
}
