//! Liveness analysis of stack slots, for the passes that suspend a work-item and save its values.

use std::collections::HashSet;

use crate::ir::{Block, Opcode, Value};
use crate::spin_loops::cycle::reach;

/// The blocks at whose start the value in `slot` may still be read.
pub fn live_in(slot: Value) -> HashSet<Block> {
    let users = slot.users();
    let blocks: HashSet<_> = users.iter().map(|user| user.block()).collect();
    let reads_first = |block: &Block| {
        let first = block.instructions().into_iter().find(|found| users.contains(found));
        first.is_some_and(|first| first.is(Opcode::LLVMLoad))
    };
    let (reading, overwriting): (Vec<_>, Vec<_>) = blocks.into_iter().partition(reads_first);
    reach(reading, Block::predecessors, |block| overwriting.contains(&block))
}
