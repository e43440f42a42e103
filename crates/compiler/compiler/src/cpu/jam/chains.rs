//! Finds *chains*: loops in which each look-up in a table gives the index of the next, as in a
//! cipher, a checksum or a state machine. One work-item spends such a loop waiting for its loads.
//!
//! A *node* of the control-flow graph is a basic block, the one exit, or a loop's `end`, which
//! stands for its back edge. A loop's nodes are numbered from its `header` to its `end`.

use std::collections::HashSet;

use crate::cfg::{Cfg, Loop, Node};
use crate::cpu::analysis::Shape;
use crate::cpu::cost::{is_computed, weight};
use crate::cpu::legality::Analysis;
use crate::cpu::pointers::{is_own_memory, origin};
use crate::cpu::target::Target;
use crate::cpu::widen::{Cover, is_wide_access};
use crate::ir::{Opcode, Value, space};

/// With more instructions than this for each look-up, vector code wins in spite of its gathers.
const MOST_WORK_PER_LOOK_UP: f64 = 8.0;

/// The chains of a kernel that consists mostly of them.
pub struct Chains {
    /// Their loops' headers.
    pub headers: Vec<Node>,
    /// The most values that one carries from each iteration to the next, for each work-item.
    pub carried: usize,
    /// Whether all their tables are of a kind that stays in the cache.
    pub are_cached: bool,
}

impl Chains {
    pub fn of(target: &Target, Analysis { cfg, divergence }: &Analysis) -> Option<Self> {
        let varies = |found: Value| divergence.shape(found) == Shape::Varying;
        let mut chains = Self { headers: Vec::new(), carried: 0, are_cached: true };
        let mut gathers = HashSet::new();
        for looped in cfg.loops() {
            let mut accesses = look_ups(cfg, looped);
            accesses.retain(|&(_, access)| {
                access.address().is_some_and(varies)
                    && !is_wide_access(access, divergence, target.layout)
                    && Cover::of(access, divergence, target.layout).is_none()
            });
            if accesses.is_empty()
                || (looped.header..=looped.end).any(|node| divergence.is_divergent(node))
                || cfg.enclosing_loops(looped.header).any(|it| divergence.is_divergent(it.end))
            {
                continue;
            }
            let carried = cfg.header(looped).phis().into_iter().filter(|&phi| varies(phi)).count();
            chains.headers.push(looped.header);
            chains.carried = chains.carried.max(carried);
            chains.are_cached &= accesses.iter().filter_map(|it| it.1.address()).all(is_cached);
            gathers.extend(accesses);
        }
        let work = cfg.instructions().filter(|&(_, found)| varies(found) && is_computed(found));
        let work: f64 = work.map(|(node, _)| weight(cfg, node)).sum();
        let gathered: f64 = gathers.iter().map(|&(node, _)| weight(cfg, node)).sum();
        (gathered > 0.0 && work <= MOST_WORK_PER_LOOK_UP * gathered).then_some(chains)
    }
}

/// The accesses in a loop whose addresses depend on what an earlier iteration has loaded.
pub fn look_ups(cfg: &Cfg, looped: &Loop) -> Vec<(Node, Value)> {
    let blocks = (looped.header..looped.end).filter_map(|node| Some((node, cfg.block(node)?)));
    let body: Vec<_> = blocks
        .flat_map(|(node, block)| block.instructions().into_iter().map(move |it| (node, it)))
        .collect();
    let dependents = |mut found: HashSet<Value>| {
        for &(_, instruction) in &body {
            if instruction.operands().iter().any(|operand| found.contains(operand)) {
                found.insert(instruction);
            }
        }
        found
    };
    let loaded =
        dependents(body.iter().map(|it| it.1).filter(|it| it.is(Opcode::LLVMLoad)).collect());
    let mut states = cfg.header(looped).phis();
    states.retain(|phi| phi.operands().iter().any(|next| loaded.contains(next)));
    let by_state = dependents(states.into_iter().collect());
    let is_look_up = |found: Value| found.address().is_some_and(|it| by_state.contains(&it));
    body.iter().copied().filter(|&(_, found)| is_look_up(found)).collect()
}

fn is_cached(pointer: Value) -> bool {
    is_own_memory(pointer) || origin(pointer).ty().address_space() == space::CONSTANT
}
