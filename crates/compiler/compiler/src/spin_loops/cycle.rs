//! The cycles of a function's control-flow graph, nested as in Steensgaard's loop forest.
//!
//! The outermost cycles are the strongly connected components, and those inside one are the
//! components that remain without its header. Unlike a search for natural loops, this also finds
//! irreducible ones.

use std::collections::HashSet;

use crate::ir::{Block, Opcode, Value};

/// How far into its operands a value is followed.
pub const DEEPEST: u32 = 8;

/// Blocks that can all reach each other.
#[derive(Clone, Debug)]
pub struct Cycle {
    /// In reverse postorder, so the header is first.
    pub blocks: Vec<Block>,
    members: HashSet<Block>,
    /// Whether it holds no other cycle.
    pub is_innermost: bool,
}

impl Cycle {
    /// Every cycle of `function`, each before those that it holds.
    pub fn all(function: Value) -> Vec<Self> {
        let (mut cycles, mut done) = (components(&function.reverse_postorder()), 0);
        while let Some(cycle) = cycles.get_mut(done) {
            let inner = components(&cycle.blocks[1..]);
            cycle.is_innermost = inner.is_empty();
            cycles.extend(inner);
            done += 1;
        }
        cycles
    }

    /// The block at which each trip starts.
    pub fn header(&self) -> Block {
        self.blocks[0]
    }

    pub fn holds(&self, block: Block) -> bool {
        self.members.contains(&block)
    }

    /// Whether `value` is one of its instructions.
    pub fn makes(&self, value: Value) -> bool {
        value.is_instruction() && self.holds(value.block())
    }

    pub fn instructions(&self) -> impl Iterator<Item = Value> {
        self.blocks.iter().flat_map(|block| block.instructions())
    }

    /// The values that `phi` may take from inside the cycle.
    pub fn carried(&self, phi: Value) -> impl Iterator<Item = Value> {
        phi.incoming().into_iter().filter(|edge| self.holds(edge.1)).map(|edge| edge.0)
    }

    /// Whether `value` is the same on every trip.
    pub fn is_invariant(&self, value: Value) -> bool {
        self.is_invariant_within(value, DEEPEST)
    }

    fn is_invariant_within(&self, value: Value, depth: u32) -> bool {
        !self.makes(value)
            || depth > 0
                && !value.is(Opcode::LLVMPHI)
                && !value.has_side_effects()
                && (!value.may_read_memory() || value.is_invariant())
                && value.operands().into_iter().all(|it| self.is_invariant_within(it, depth - 1))
    }
}

/// The strongly connected components among blocks in reverse postorder, by Kosaraju's algorithm.
fn components(order: &[Block]) -> Vec<Cycle> {
    let mut unassigned: HashSet<_> = order.iter().copied().collect();
    let mut cycles = Vec::new();
    for (position, &root) in order.iter().enumerate() {
        let (mut members, mut work) = (HashSet::new(), vec![root]);
        while let Some(block) = work.pop() {
            if unassigned.remove(&block) {
                members.insert(block);
                work.extend(block.predecessors());
            }
        }
        if members.len() > 1 || members.len() == 1 && root.successors().contains(&root) {
            let blocks = order[position..].iter().copied().filter(|it| members.contains(it));
            let blocks = blocks.take(members.len()).collect();
            cycles.push(Cycle { blocks, members, is_innermost: true });
        }
    }
    cycles
}

/// The blocks of `work` and all that `next` leads to from them, leaving out those that are
/// `closed`.
pub fn reach(
    mut work: Vec<Block>,
    next: impl Fn(Block) -> Vec<Block>,
    closed: impl Fn(Block) -> bool,
) -> HashSet<Block> {
    let mut reached = HashSet::new();
    while let Some(block) = work.pop() {
        if !closed(block) && reached.insert(block) {
            work.extend(next(block));
        }
    }
    reached
}
