//! The vectoriser's legality analysis: whether a work-item function can run in SIMD lanes.
//!
//! A *work-item function* is the IR of one work-item of a kernel. [`Analysis`] holds its
//! control-flow graph and its divergence analysis, which every later stage reads. Irreducible
//! loops, values with no vector type and loops that may spin on another work-item all rule vector
//! code out.
//!
//! A *node* of the control-flow graph is a basic block, the one exit, or a loop's `end`, which
//! stands for its back edge. A loop's nodes are numbered from its `header` to its `end`. A *poll*
//! is an atomic or volatile read whose result is used. To *yield* is to leave a spin loop for a
//! while, so that the group's other vectors can run.

use super::analysis::{Cfg, Divergence, Node, Scope, Shape};
use super::spin_waits;
use super::target::Target;
use crate::cfg::Loop;
use crate::ir::{AtomicOp, Block, Opcode, Type, Value};
use crate::vectorised::ScalarReason;

/// A work-item function in the form that the vectoriser takes, with its analyses.
pub struct Analysis {
    pub cfg: Cfg,
    pub divergence: Divergence,
}

impl Analysis {
    /// Analyses `item` for vectors of `width`, after giving it the loops and branches needed.
    pub fn of(target: &Target, item: Value, width: u32) -> Result<Self, ScalarReason> {
        target.run(item, "loop-simplify,lcssa");
        let analyse = || {
            let cfg = Cfg::of(item).ok_or(ScalarReason::Irreducible)?;
            Ok(Self { divergence: Divergence::of(&cfg, Scope::Vector(width), target.layout), cfg })
        };
        let mut analysis = analyse()?;
        if analysis.varying().any(|(_, found)| found.is(Opcode::LLVMSwitch)) {
            target.run(item, "lower-switch,loop-simplify,lcssa");
            analysis = analyse()?;
        }
        if analysis.varying().any(|(_, found)| !has_wide_types(found)) {
            return Err(ScalarReason::Aggregate);
        }
        Ok(analysis)
    }

    /// The instructions whose values are neither uniform nor a constant stride apart from lane to
    /// lane.
    pub fn varying(&self) -> impl Iterator<Item = (Node, Value)> {
        self.cfg.instructions().filter(|&(_, found)| self.divergence.shape(found) == Shape::Varying)
    }

    /// Whether a branch in a loop depends on memory that other work-items may be changing. If lanes
    /// leave the loop apart, the one that holds a lock would wait at the exit for those that want
    /// it. If all see the same value, they may be waiting for another vector. A call runs to its
    /// end for one lane, so a callee could wait in the same way.
    pub fn may_wait(&self) -> bool {
        let waits = |(node, found): (Node, Value)| {
            if !spin_waits::polls_memory(found) {
                return found.called_function().is_some_and(spin_waits::has_polls);
            }
            let is_shared = self.divergence.shape(found).is_uniform();
            let may_end_by_it = |around: &&Loop| {
                is_shared
                    || self.divergence.is_divergent(around.end)
                    || self.may_end_by_memory(around)
            };
            let outermost = self.cfg.enclosing_loops(node).filter(may_end_by_it).last();
            outermost.is_some_and(|around| spin_waits::controls_branch(found, self.holds(around)))
        };
        self.cfg.instructions().any(waits)
    }

    /// Whether one lane may be waiting for another of its own vector, as for a lock, which yielding
    /// cannot cure. A loop that retries a compare-and-swap, or takes tickets from a counter, is
    /// lock-free and so always ends.
    pub fn may_wait_within_vector(&self) -> bool {
        let retries =
            |poll: Value| poll.is(Opcode::LLVMAtomicCmpXchg) && !poll.operand(1).is_constant();
        let takes_ticket = |poll: Value| {
            poll.is(Opcode::LLVMAtomicRMW)
                && matches!(
                    poll.atomic_op(),
                    AtomicOp::LLVMAtomicRMWBinOpAdd | AtomicOp::LLVMAtomicRMWBinOpSub
                )
                && !poll.operand(1).is_zero()
        };
        let waits = |around: &Loop| {
            let blocks = (around.header..around.end).filter_map(|node| self.cfg.block(node));
            let body: Vec<_> = blocks.flat_map(Block::instructions).collect();
            let mut polls = body.clone();
            polls.retain(|&found| spin_waits::polls_memory(found) && !takes_ticket(found));
            if polls.iter().any(|&poll| retries(poll)) {
                polls.retain(|&poll| !retries(poll) && !poll.is(Opcode::LLVMLoad));
            }
            let inside = self.holds(around);
            // A loop that can also end by counting does so whatever it reads.
            let mut reads = polls.clone();
            reads.extend(body.iter().copied().filter(|&it| spin_waits::reads_private(it)));
            let mut counters = self.cfg.block(around.header).map(Block::phis).unwrap_or_default();
            // A counter's next value is computed from its last. A flag's is only chosen.
            counters.retain(|phi| {
                let mut steps = phi.users();
                steps.retain(|user| !user.is(Opcode::LLVMPHI) && !user.is(Opcode::LLVMSelect));
                spin_waits::dependents(steps, &inside).contains(phi)
            });
            let by_reads = spin_waits::exits_decided_by(reads, &inside);
            spin_waits::exits_decided_by(counters, &inside).is_subset(&by_reads)
                && polls.into_iter().any(|poll| spin_waits::controls_branch(poll, &inside))
        };
        self.cfg
            .loops()
            .iter()
            .any(|around| self.divergence.is_divergent(around.end) && waits(around))
    }

    /// Whether a loop that only some lanes run has a uniform branch on a plain load. Such a loop
    /// may be waiting: a single lane can store an atomic's result at a uniform address, load it
    /// again and branch on it, and the analysis then takes that branch to be uniform.
    fn may_end_by_memory(&self, around: &Loop) -> bool {
        let blocks = (around.header..around.end).filter_map(|node| self.cfg.block(node));
        let reads =
            blocks.flat_map(Block::instructions).filter(|&it| spin_waits::is_plain_read(it));
        let is_uniform_branch = |found: &Value| {
            found.condition().is_some() && self.divergence.shape(*found).is_uniform()
        };
        self.divergence.is_under_divergent_control(around.header)
            && spin_waits::dependents(reads.collect(), &self.holds(around))
                .iter()
                .any(is_uniform_branch)
    }

    fn holds(&self, around: &Loop) -> impl Fn(Block) -> bool {
        |block| self.cfg.node(block).is_some_and(|node| (around.header..around.end).contains(&node))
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
