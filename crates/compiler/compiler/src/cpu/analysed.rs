//! An item function's analyses, and what in them rules vector code out.

use super::analysis::{Flow, Node, Scope, Shape, Spread};
use super::target::Target;
use super::waiting;
use crate::flow::Loop;
use crate::ir::{Block, Opcode, Type, Value};
use crate::vectorised::Refusal;

/// An item function in the form that the vectoriser takes, with its analyses.
pub struct Analysed {
    pub flow: Flow,
    pub spread: Spread,
}

impl Analysed {
    /// Analyses `item` for vectors of `width`, after giving it the loops and branches needed.
    pub fn of(target: &Target, item: Value, width: u32) -> Result<Self, Refusal> {
        target.run(item, "loop-simplify,lcssa");
        let analyse = || {
            let flow = Flow::of(item).ok_or(Refusal::Irreducible)?;
            Ok(Self { spread: Spread::of(&flow, Scope::Vector(width), target.layout), flow })
        };
        let mut analysed = analyse()?;
        if analysed.varying().any(|(_, found)| found.is(Opcode::LLVMSwitch)) {
            target.run(item, "lower-switch,loop-simplify,lcssa");
            analysed = analyse()?;
        }
        if analysed.varying().any(|(_, found)| !has_wide_types(found)) {
            return Err(Refusal::Aggregate);
        }
        Ok(analysed)
    }

    /// The instructions that differ between lanes by no step.
    pub fn varying(&self) -> impl Iterator<Item = (Node, Value)> {
        self.flow.instructions().filter(|&(_, found)| self.spread.shape(found) == Shape::Varying)
    }

    /// Whether a branch in a loop depends on memory that other items may be changing. If lanes
    /// leave the loop apart, the one that holds a lock would wait at the exit for those that want
    /// it. If all see the same value, they may be waiting for another vector. A call runs to its
    /// end for one lane, so a callee could wait in the same way.
    pub fn may_wait(&self) -> bool {
        let waits = |(node, found): (Node, Value)| {
            if !waiting::observes_others(found) {
                return found.called_function().is_some_and(waiting::has_observers);
            }
            let is_shared = self.spread.shape(found).is_uniform();
            let may_end_by_it = |around: &&Loop| {
                is_shared || self.spread.parts(around.end) || self.may_end_by_memory(around)
            };
            let outermost = self.flow.loops_around(node).filter(may_end_by_it).last();
            outermost.is_some_and(|around| waiting::steers(found, self.holds(around)))
        };
        self.flow.instructions().any(waits)
    }

    /// Whether a loop that only some lanes run has a uniform branch on what it reads. If that is one
    /// lane, all its addresses look uniform, and it may read back what it stored of an atomic.
    fn may_end_by_memory(&self, around: &Loop) -> bool {
        let blocks = (around.header..around.end).filter_map(|node| self.flow.block(node));
        let reads = blocks.flat_map(Block::instructions).filter(|&it| waiting::is_plain_read(it));
        let is_uniform_branch =
            |found: &Value| found.condition().is_some() && self.spread.shape(*found).is_uniform();
        self.spread.is_partial(around.header)
            && waiting::dependents(reads.collect(), &self.holds(around))
                .iter()
                .any(is_uniform_branch)
    }

    fn holds(&self, around: &Loop) -> impl Fn(Block) -> bool {
        |block| {
            self.flow.node(block).is_some_and(|node| (around.header..around.end).contains(&node))
        }
    }
}

fn has_wide_types(instruction: Value) -> bool {
    let is_flat = |ty: Type| {
        !(ty.is_struct() || ty.is_array() || ty.is_vector() && ty.element().is_pointer())
    };
    let is_wide = |ty: Type| is_flat(ty) || ty.is_struct() && ty.fields().into_iter().all(is_flat);
    is_wide(instruction.ty())
        && instruction.operands().into_iter().all(|operand| is_wide(operand.ty()))
}
