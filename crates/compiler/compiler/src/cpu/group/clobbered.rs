//! Finds values that look uniform across a work-group, but may not be.
//!
//! Divergence analysis takes a load from a uniform address to be uniform, as it is if nothing
//! writes there in the same *region*, the code between two barriers. But all work-items may read a
//! location that one of them then overwrites, with only that one using the value read. LLVM makes
//! such reads itself when it hoists a load out of a branch. A group's SIMD vectors run one after
//! another, so the first then sees the old value and the last sees the new one. Each must keep its
//! own.
//!
//! The alias analysis is by address space alone, and the result is closed over def-use chains.
//!
//! A *primitive* is a call of an undefined function that stands for a built-in, such as
//! `get_local_id` or `barrier`, until a back end replaces it.

use std::collections::HashSet;

use crate::Primitive;
use crate::ir::{Block, Value, space};

/// The reads of memory that a write in one of the same `regions` may clobber, and every value that
/// is computed from those.
pub fn values(regions: &[Vec<Block>]) -> HashSet<Value> {
    let mut work = Vec::new();
    for region in regions {
        let instructions: Vec<_> = region.iter().flat_map(|block| block.instructions()).collect();
        let accesses = instructions.into_iter().filter(|&it| Primitive::called_by(it).is_none());
        let (writes, others): (Vec<_>, Vec<_>) = accesses.partition(|it| it.has_side_effects());
        let written: HashSet<_> = writes.into_iter().flat_map(memories).collect();
        let reads = others.into_iter().filter(|it| it.may_read_memory() && !it.is_invariant());
        work.extend(reads.filter(|&read| memories(read).iter().any(|it| written.contains(it))));
    }
    let mut found = HashSet::new();
    while let Some(value) = work.pop() {
        if found.insert(value) {
            work.extend(value.users());
        }
    }
    found
}

/// The address spaces, of those that work-items share, which an instruction may touch.
fn memories(access: Value) -> &'static [u32] {
    match access.address().map(|pointer| pointer.ty().address_space()) {
        Some(space::LOCAL) => &[space::LOCAL],
        Some(space::GLOBAL) => &[space::GLOBAL],
        _ => &[space::LOCAL, space::GLOBAL],
    }
}
