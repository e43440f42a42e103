//! Decides which instructions of a loop's iteration are *serial*, and so must run for one iteration
//! after another. The rest are *parallel*, and run first, for a whole vector of iterations.
//!
//! Serial are the *carried* values that an iteration leaves to the next, atomics, stores that do
//! not lie end to end, accesses that may overlap in the wrong order, and all that depends on those
//! by data or by control.
//!
//! A *node* of the control-flow graph is a basic block, the one exit, or a loop's `end`, which
//! stands for its back edge. The loops here are those inside the iteration.

use std::collections::HashSet;

use super::dependence::{Access, Overlap, Pair, stride};
use super::outline::Iteration;
use crate::cfg::{Cfg, Node};
use crate::ir::{Block, Layout, Opcode, Value};

/// With more pairs of accesses to test before it, a loop is left alone.
const MOST_TESTS: usize = 24;

/// An iteration's two parts.
pub struct Partition {
    pub cfg: Cfg,
    serial: HashSet<Value>,
    /// The accesses that must be found apart before the loop.
    pub tests: Vec<Pair>,
    /// An iteration that does not come to this node has no serial work. It is `None` if all do.
    pub guard: Option<Node>,
    /// The parallel values that the serial part takes over.
    pub handed: Vec<Value>,
}

/// What the serial part does at a conditional branch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Branch {
    /// It evaluates the condition.
    Decides,
    /// It goes to this successor, which is the way to the guard.
    Takes(usize),
    /// It goes straight to where the paths meet, since it has no work on the way.
    SkipsTo(Block),
}

impl Partition {
    /// Partitions `iteration` for vectors of `width`. That fails if a loop in it has serial work.
    pub fn of(iteration: &Iteration, width: u32, layout: Layout) -> Option<Self> {
        let cfg = Cfg::of(iteration.function)?;
        let instructions: Vec<_> = cfg.instructions().map(|(_, found)| found).collect();
        let accesses: Vec<_> =
            instructions.iter().filter_map(|&it| Access::of(iteration, it, layout)).collect();
        let mut partition =
            Self { cfg, serial: HashSet::new(), tests: vec![], guard: None, handed: vec![] };
        let is_awkward =
            |it: &&Access| it.writes && !it.is_dense() || it.outgrows_array(width, layout);
        let carried = instructions.iter().copied().filter(|&it| iteration.carries(it));
        let awkward = accesses.iter().filter(is_awkward).map(|it| it.instruction);
        partition.spread(carried.chain(awkward).collect());
        partition.order_accesses(&accesses, width);

        let cfg = &partition.cfg;
        let is_in_loop = |node| cfg.enclosing_loops(node).next().is_some();
        let is_needed = |found: Value| {
            partition.is_serial(found)
                || found.condition().is_some() && partition.branch(found) == Branch::Decides
        };
        if partition.tests.len() > MOST_TESTS
            || cfg.instructions().any(|(node, found)| is_in_loop(node) && is_needed(found))
        {
            return None;
        }
        partition.guard = partition.find_guard(iteration);
        for found in instructions {
            let decides = found.condition().is_some() && partition.branch(found) == Branch::Decides;
            if !decides && !partition.is_serial(found) {
                continue;
            }
            for operand in found.operands() {
                if !partition.is_serial(operand)
                    && !is_recomputed(iteration, operand, layout)
                    && !partition.handed.contains(&operand)
                {
                    partition.handed.push(operand);
                }
            }
        }
        Some(partition)
    }

    pub fn is_serial(&self, instruction: Value) -> bool {
        self.serial.contains(&instruction)
    }

    pub fn has_serial_work(&self) -> bool {
        !self.serial.is_empty()
    }

    /// What the serial part does at `branch`.
    pub fn branch(&self, branch: Value) -> Branch {
        let (cfg, node) = (&self.cfg, self.node(branch));
        let leads_to_guard = |&to: &Node| {
            cfg.predecessors(to).len() == 1 && self.guard.is_some_and(|it| self.dominates(to, it))
        };
        let (region, join) = self.region(node);
        let mut inside = region.into_iter().flat_map(Block::instructions).chain(join.phis());
        if !inside.any(|found| self.is_serial(found)) && !self.is_serial(branch) {
            return Branch::SkipsTo(join);
        }
        match cfg.successors(node).iter().position(leads_to_guard) {
            Some(side) if branch.is(Opcode::LLVMBr) => Branch::Takes(side),
            _ => Branch::Decides,
        }
    }

    /// Makes `work` serial, with all that depends on it.
    fn spread(&mut self, mut work: Vec<Value>) {
        while let Some(found) = work.pop() {
            if !self.serial.insert(found) {
                continue;
            }
            work.extend(found.users());
            if found.condition().is_some() {
                let (region, join) = self.region(self.node(found));
                work.extend(region.into_iter().flat_map(Block::instructions).chain(join.phis()));
            }
        }
    }

    /// Makes accesses serial until those that may overlap keep their order, and lists the tests
    /// that this rests on. `accesses` are in the order of the program.
    fn order_accesses(&mut self, accesses: &[Access], width: u32) {
        let mut count = None;
        while count.replace(self.serial.len()) != Some(self.serial.len()) {
            self.tests.clear();
            for (position, first) in accesses.iter().enumerate() {
                for second in accesses[position..].iter().filter(|it| it.writes || first.writes) {
                    let pair = [first, second].map(|it| it.instruction);
                    if pair.iter().all(|&it| self.is_serial(it)) {
                        continue;
                    }
                    let keeps_order = !self.is_serial(first.instruction);
                    match first.overlap(second, width) {
                        Overlap::Never => {}
                        Overlap::WithinIteration if keeps_order => {}
                        Overlap::Testable => {
                            let accesses = [first.clone(), second.clone()];
                            self.tests.push(Pair { accesses, keeps_order });
                        }
                        _ => self.spread(pair.to_vec()),
                    }
                }
            }
        }
    }

    /// The last node that only some iterations come to, and without which one changes nothing.
    fn find_guard(&self, iteration: &Iteration) -> Option<Node> {
        let mut effects: Vec<_> = self.serial.iter().copied().collect();
        effects.retain(|it| it.has_side_effects());
        let guards = |guard: Node| {
            effects.iter().all(|&effect| match iteration.carries(effect) {
                true => self.is_unchanged(effect.operand(0), effect.operand(1), guard),
                false => self.dominates(guard, self.node(effect)),
            })
        };
        let branches = self.serial.iter().filter(|it| it.condition().is_some());
        let controlled: HashSet<_> =
            branches.flat_map(|&it| self.region(self.node(it)).0).collect();
        let is_candidate = |node: Node| {
            self.cfg.block(node).is_some_and(|block| !controlled.contains(&block))
                && self.cfg.enclosing_loops(node).next().is_none()
                && !self.cfg.is_post_dominated_by(0, node)
        };
        self.cfg
            .nodes()
            .rev()
            .find(|&node| !effects.is_empty() && is_candidate(node) && guards(node))
    }

    /// Whether `value` is what was loaded from `carrier`, on every path that avoids `guard`.
    fn is_unchanged(&self, value: Value, carrier: Value, guard: Node) -> bool {
        let (mut work, mut seen) = (vec![value], HashSet::new());
        let avoids_guard = |from| self.cfg.node(from).is_some_and(|it| !self.dominates(guard, it));
        while let Some(value) = work.pop() {
            if value.is(Opcode::LLVMPHI) {
                let edges = value.incoming().into_iter().filter(|&(_, from)| avoids_guard(from));
                work.extend(edges.map(|(value, _)| value).filter(|&value| seen.insert(value)));
            } else if !value.is(Opcode::LLVMLoad) || value.operand(0) != carrier {
                return false;
            }
        }
        true
    }

    fn node(&self, instruction: Value) -> Node {
        self.cfg.node(instruction.block()).expect("every block of an iteration can be reached")
    }

    fn dominates(&self, dominator: Node, mut node: Node) -> bool {
        while node > dominator {
            node = self.cfg.dominator(node);
        }
        node == dominator
    }

    /// The blocks that may run after `branch` before its paths meet outside any loop, and the block
    /// where they do.
    fn region(&self, branch: Node) -> (Vec<Block>, Block) {
        let cfg = &self.cfg;
        let mut join = cfg.post_dominator(branch);
        while cfg.enclosing_loops(join).next().is_some() {
            join = cfg.post_dominator(join);
        }
        let blocks = cfg.between(branch, join).into_iter().filter_map(|it| cfg.block(it)).collect();
        (blocks, cfg.block(join).expect("all paths meet at the latch"))
    }
}

/// Whether the serial part computes a parallel value for itself, as it does addresses.
pub fn is_recomputed(iteration: &Iteration, value: Value, layout: Layout) -> bool {
    !value.is_instruction() || stride(iteration, value, layout, 0).is_some()
}
