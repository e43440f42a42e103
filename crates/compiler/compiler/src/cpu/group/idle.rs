//! Early exit from the loop over a *row*, the work-items of a group that differ only in
//! `get_local_id(0)`.
//!
//! The code between two barriers, a *region*, runs in a loop over the row's SIMD vectors. A vector
//! is *idle* in it if it changes nothing, and takes only branches that each later vector of its row
//! would take too. Then all of those are idle as well, and need not run. That is what a test such
//! as `get_local_id(0) < n` leads to, so a step of a tree reduction costs only its active
//! work-items.
//!
//! `item` is an *item function*: the IR of one work-item of a kernel.

use std::collections::HashSet;

use crate::Primitive;
use crate::cpu::analysis::{Divergence, prefix_side};
use crate::ir::{Block, Value};

/// The blocks that show whether a vector is idle.
#[derive(Debug, Default)]
pub struct Idleness {
    /// A vector that runs one of these is not idle.
    pub busy: HashSet<Block>,
    /// The blocks that end in a test of the local id. Only regions with one are worth watching.
    pub tests: HashSet<Block>,
}

impl Idleness {
    /// `divergence` compares the work-items of a group. `is_saved` says which values are spilled to
    /// memory across a barrier.
    pub fn of(item: Value, divergence: &Divergence, is_saved: impl Fn(Value) -> bool) -> Self {
        let is_uniform = |value| divergence.shape(value).is_uniform();
        let acts = |found: Value| {
            is_saved(found)
                || found.has_side_effects()
                    && Primitive::called_by(found) != Some(Primitive::Barrier)
        };
        let mut idleness = Self::default();
        for block in item.blocks() {
            let branch = block.terminator().expect("a block has a terminator");
            let side = prefix_side(branch, &is_uniform);
            if let Some(side) = side {
                idleness.tests.insert(block);
                idleness.busy.insert(block.successors()[side]);
            }
            let diverges = side.is_none() && branch.condition().is_some_and(|it| !is_uniform(it));
            if diverges || block.instructions().into_iter().any(acts) {
                idleness.busy.insert(block);
            }
        }
        idleness
    }
}
