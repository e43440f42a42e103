//! Rotated loops with one exit, the form in which both back ends run iterations side by side.

use crate::cfg::{Cfg, Loop};
use crate::ir::{Block, Value};

/// A loop in loop-closed SSA form that only its latch leaves.
pub struct SimpleLoop {
    /// The header first, and definitions before their uses.
    pub blocks: Vec<Block>,
    pub latch: Block,
    /// Only the latch leads here.
    pub exit: Block,
}

impl SimpleLoop {
    pub fn of(cfg: &Cfg, found: &Loop) -> Option<Self> {
        let &[exit] = cfg.successors(found.end) else { return None };
        let (latch, exit) = (cfg.latch(found), cfg.block(exit)?);
        let blocks = cfg.body(found).collect();
        (exit.predecessors() == [latch] && latch.successors().len() == 2).then_some(Self {
            blocks,
            latch,
            exit,
        })
    }

    pub fn header(&self) -> Block {
        self.blocks[0]
    }

    pub fn instructions(&self) -> impl Iterator<Item = Value> {
        self.blocks.iter().flat_map(|block| block.instructions())
    }

    /// Whether the loop computes `value`.
    pub fn defines(&self, value: Value) -> bool {
        value.is_instruction() && self.blocks.contains(&value.block())
    }

    /// What a phi of the header is at first, and what it becomes.
    pub fn start_and_next(&self, phi: Value) -> (Value, Value) {
        let &[first, second] = &phi.incoming()[..] else { unreachable!("a header has two edges") };
        if second.1 == self.latch { (first.0, second.0) } else { (second.0, first.0) }
    }
}
