//! Divergence analysis for thread coarsening, in which one thread runs a work-item from each of
//! several work-groups.
//!
//! A value is *uniform* if it is the same for all of a thread's work-items, and otherwise
//! *varying*. Varying values are propagated forward to a fixed point, through operands, through the
//! phi nodes at the post-dominator of a divergent branch, and through `local` variables. The result
//! also says how each divergent branch is to be run.
//!
//! `item` is an *item function*: the IR of one work-item of a kernel.
//!
//! A *primitive* is a call of an undefined function that stands for a built-in, such as
//! `get_local_id` or `barrier`, until a back end replaces it. `LocalArguments` is the start of the
//! memory for `local` arguments. A *node* of the control-flow graph is a basic block, the one exit,
//! or a loop's `end`, which stands for its back edge. A loop's nodes are numbered from its `header`
//! to its `end`.

use std::collections::{BTreeSet, HashMap};

use crate::Primitive::{self, *};
use crate::cfg::{Cfg, Node};
use crate::gpu::pointers::{accesses, is_pure, is_simple_load, is_slow_load};
use crate::ir::{Block, Opcode, Place, Value};

/// Why a value is varying.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    /// It is computed from the work-items' ids, so a test on it mostly has one outcome for all.
    Ids,
    /// It depends on what is in memory, or on the way that they took.
    Data,
}

/// How a branch whose condition is varying is run.
#[derive(Debug)]
pub enum DivergentBranch {
    /// The work-items go on together if they agree. If not, each starts again alone, which is sound
    /// because nothing has been written yet. This suits tests such as `if (i < count)`.
    Guard,
    /// Each work-item in turn runs `blocks`, which lie between the branch and its immediate
    /// post-dominator.
    Serialised { blocks: Vec<Block>, post_dominator: Block },
}

/// How to coarsen threads along one dimension.
pub struct Plan<'a> {
    pub cfg: &'a Cfg,
    pub dimension: usize,
    /// Whether it matters to a work-item which group it is in.
    sees_groups: bool,
    /// By the branch's block.
    pub divergent_branches: HashMap<Block, DivergentBranch>,
    /// The varying instructions, and the `local` variables of which each work-item needs its own
    /// copy.
    varying: HashMap<Value, Cause>,
}

impl<'a> Plan<'a> {
    /// The plan for `item`, the IR of one work-item, which uses these `local` variables, if it can
    /// be coarsened.
    pub fn new(item: Value, cfg: &'a Cfg, variables: &[Value], dimension: usize) -> Option<Self> {
        let instructions = item.instructions();
        let primitives = || instructions.iter().copied().filter_map(Primitive::called_by);
        let has_id = primitives().any(|it| it == GlobalId(dimension) || it == GroupId(dimension));
        if !has_id || !instructions.iter().copied().all(may_be_interleaved) {
            return None;
        }
        let cooperates = !variables.is_empty()
            || instructions.iter().copied().any(is_collective)
            || primitives().any(|it| it == LocalArguments);
        let sees_groups =
            cooperates || primitives().any(|it| matches!(it, LocalId(_) | GroupId(_)));
        let mut plan = Self {
            cfg,
            dimension,
            sees_groups,
            divergent_branches: HashMap::new(),
            varying: HashMap::new(),
        };
        let first_write = cfg.instructions().find(|&(_, it)| has_lasting_effect(it));
        let first_write = first_write.map_or(cfg.sink(), |(node, _)| node);
        let restartable = if cooperates { 0 } else { first_write };

        // Which variables vary depends on which values do, and the reverse, so this repeats to a
        // fixed point.
        loop {
            let known = plan.varying.clone();
            plan.propagate_varying();
            plan.find_divergent_branches(restartable)?;
            for &variable in variables {
                let is_uniform = accesses(variable).is_some_and(|accesses| {
                    let mut writes = accesses.into_iter().filter(|&it| !is_simple_load(it));
                    writes.all(|it| it.block().function() != item || plan.is_done_once(it))
                });
                if !is_uniform {
                    plan.varying.insert(variable, Cause::Data);
                }
            }
            if plan.varying == known {
                return Some(plan);
            }
        }
    }

    /// Whether each work-item needs its own copy of an instruction or a variable.
    pub fn is_varying(&self, value: Value) -> bool {
        self.varying.contains_key(&value)
    }

    /// Whether a thread may have to start again.
    pub fn has_guards(&self) -> bool {
        self.divergent_branches.values().any(|handling| matches!(handling, DivergentBranch::Guard))
    }

    /// Whether a thread takes neighbouring rows, and not the same row of each group. Columns are
    /// never assigned so, since neighbouring threads must access neighbouring addresses.
    pub fn has_adjacent_rows(&self) -> bool {
        self.dimension > 0 && !self.sees_groups
    }

    /// The instructions that are done for each work-item.
    pub fn repeated(&self) -> impl Iterator<Item = (Node, Value)> {
        self.cfg.instructions().filter(|&(_, instruction)| !self.is_done_once(instruction))
    }

    /// Whether a loop has a serialised branch that reads a buffer, so that the waits add up.
    pub fn serialises_loads_in_a_loop(&self) -> bool {
        self.cfg.instructions().any(|(node, it)| {
            is_slow_load(it)
                && self.cfg.enclosing_loops(node).next().is_some()
                && self.is_serialised(it)
        })
    }

    fn is_done_once(&self, instruction: Value) -> bool {
        !self.is_varying(instruction) && !self.is_serialised(instruction)
    }

    fn is_serialised(&self, instruction: Value) -> bool {
        let holds_it = |handling: &DivergentBranch| match handling {
            DivergentBranch::Serialised { blocks, .. } => blocks.contains(&instruction.block()),
            DivergentBranch::Guard => false,
        };
        self.divergent_branches.values().any(holds_it)
    }

    fn propagate_varying(&mut self) {
        for (_, instruction) in self.cfg.instructions() {
            let operands = instruction.operands().into_iter();
            let inherited = operands.filter_map(|it| self.varying.get(&it).copied()).max();
            let own = match Primitive::called_by(instruction) {
                Some(GlobalId(dim) | GroupId(dim)) if dim == self.dimension => Some(Cause::Ids),
                Some(LocalArguments) => Some(Cause::Data),
                Some(_) => None,
                None if is_simple_load(instruction) => inherited.and(Some(Cause::Data)),
                None => must_be_repeated(instruction).then_some(Cause::Data),
            };
            if let Some(cause) = own.max(inherited) {
                let known = self.varying.entry(instruction).or_insert(cause);
                *known = cause.max(*known);
            }
        }
    }

    /// Decides how each divergent branch is run, or returns `None` if one rules coarsening out. A
    /// thread can start again from any node before `restartable`.
    fn find_divergent_branches(&mut self, restartable: Node) -> Option<()> {
        let cfg = self.cfg;
        for (node, branch) in cfg.instructions() {
            let Some(&cause) = branch.condition().and_then(|it| self.varying.get(&it)) else {
                continue;
            };
            let (between, post_dominator) =
                (nodes_between(cfg, node), cfg.block(cfg.post_dominator(node))?);
            if cfg.enclosing_loops(node).any(|around| between.contains(&around.end)) {
                return None;
            }
            let blocks: Vec<_> = between.iter().filter_map(|&node| cfg.block(node)).collect();
            let has_loop = blocks.len() < between.len();
            let mut inside = blocks.iter().flat_map(|block| block.instructions());
            let furthest = cfg.enclosing_loops(node).last().map_or(node, |outermost| outermost.end);
            let can_guard = cause == Cause::Ids && furthest < restartable;
            let handling = if can_guard && (has_loop || inside.clone().any(is_slow_load)) {
                DivergentBranch::Guard
            } else if has_loop || inside.any(is_collective) {
                return None;
            } else {
                self.varying
                    .extend(post_dominator.phis().into_iter().map(|phi| (phi, Cause::Data)));
                DivergentBranch::Serialised { blocks, post_dominator }
            };
            self.divergent_branches.insert(branch.block(), handling);
        }
        Some(())
    }
}

/// The nodes on the paths from a branch to its immediate post-dominator.
fn nodes_between(cfg: &Cfg, branch: Node) -> BTreeSet<Node> {
    let (mut pending, mut found) = (cfg.successors(branch).to_vec(), BTreeSet::new());
    while let Some(node) = pending.pop() {
        if node != cfg.post_dominator(branch) && found.insert(node) {
            pending.extend(cfg.successors(node));
        }
    }
    found
}

/// Private arrays are slow enough without more of them. Inline assembly may ask for the block's
/// id, and a function that is not inlined may wait for another group.
fn may_be_interleaved(instruction: Value) -> bool {
    match instruction.opcode() {
        Some(Opcode::LLVMCall) => instruction.called_function().is_some_and(is_pure),
        opcode => opcode != Some(Opcode::LLVMAlloca),
    }
}

/// Whether it involves the other threads of the block or the warp.
fn is_collective(instruction: Value) -> bool {
    instruction.called_function().is_some_and(|callee| {
        // Sub-group functions have become intrinsics by now, except in tests that run this code on
        // the CPU.
        Primitive::of_function(callee).is_some_and(|it| it == Barrier || it.needs_sub_group())
            || callee.name().ends_with("sreg.laneid")
            || callee.is_intrinsic() && callee.has_attribute(Place::Function, "convergent")
    })
}

/// Whether doing it twice with the same operands is not the same as doing it once.
fn must_be_repeated(instruction: Value) -> bool {
    let is_access = instruction.is(Opcode::LLVMLoad) || instruction.is(Opcode::LLVMStore);
    instruction.is_atomic()
        || is_access && instruction.is_volatile()
        || instruction.called_function().is_some_and(Value::is_intrinsic)
            && instruction.has_side_effects()
}

fn has_lasting_effect(instruction: Value) -> bool {
    instruction.is(Opcode::LLVMStore) || must_be_repeated(instruction)
}
