//! Partial linearisation (Moll and Hack, PLDI 2018): the order in which a SIMD vector of work-items
//! goes through a function's blocks.
//!
//! The nodes of the control-flow graph are numbered in topological order. At a divergent branch,
//! the lanes that take the later side are *deferred*, and the vector always goes to the earliest
//! node at which lanes may be deferred. So a divergent branch runs one side and then the other,
//! while a uniform one stays a branch. A node that has no lanes is skipped together with all that
//! it dominates.
//!
//! A *node* of the control-flow graph is a basic block, the one exit, or a loop's `end`, which
//! stands for its back edge. A loop's nodes are numbered from its `header` to its `end`.

use std::collections::BTreeSet;

use crate::cpu::analysis::{Cfg, Divergence, Node};

/// What a vector does at one node.
#[derive(Clone, Debug, Default)]
pub struct NodePlan {
    /// The node whose mask this one has whenever it runs. That of the entry is the function's.
    pub mask: Node,
    /// Where to go instead if no lane has come, unless some must have.
    pub skip: Option<Node>,
    /// Where to go afterwards: for each side of a uniform branch, or else once. The end of a loop
    /// goes back to its header instead.
    pub next: Vec<Node>,
}

/// The plan for each node.
pub fn linearise(cfg: &Cfg, divergence: &Divergence) -> Vec<NodePlan> {
    let mut lineariser = Lineariser {
        deferred: vec![BTreeSet::new(); cfg.nodes().len()],
        may_be_empty: vec![false; cfg.nodes().len()],
    };
    let mut plans: Vec<NodePlan> = Vec::new();
    for node in cfg.nodes() {
        let mut plan = NodePlan { mask: node, ..NodePlan::default() };
        let mut deferred = std::mem::take(&mut lineariser.deferred[node]);
        let looped = cfg.loop_at(node).filter(|looped| divergence.is_divergent(looped.end));
        let parent = cfg.dominator(node);
        if let Some(looped) = looped.filter(|looped| looped.header == node) {
            deferred.extend(cfg.successors(looped.end));
        } else if !divergence.is_under_divergent_control(node) {
            plan.mask = 0;
        } else if cfg.is_post_dominated_by(parent, node) {
            plan.mask = plans[parent].mask;
        } else {
            plan.mask = common_mask(cfg, divergence, &plans, node).unwrap_or(node);
            if lineariser.may_be_empty[node] && !deferred.is_empty() {
                plan.skip = Some(lineariser.next_node(deferred.clone(), None));
            }
        }

        let successors = cfg.successors(node);
        if cfg.block(node).is_some() && divergence.is_divergent(node) {
            deferred.extend(successors);
            plan.next.push(lineariser.next_node(deferred, None));
        } else if cfg.block(node).is_some() {
            plan.next.extend(
                successors.iter().map(|&to| lineariser.next_node(deferred.clone(), Some(to))),
            );
        }
        plans.push(plan);
    }
    plans
}

/// The mask of the predecessors of `node`, if they share one and none ends in a divergent branch.
fn common_mask(cfg: &Cfg, divergence: &Divergence, plans: &[NodePlan], node: Node) -> Option<Node> {
    let before = cfg.predecessors(node);
    let mut masks =
        before.iter().filter(|&&from| cfg.block(from).is_some()).map(|&from| plans[from].mask);
    let first = masks.next()?;
    let whole = !before.iter().any(|&from| divergence.is_divergent(from));
    (whole && masks.all(|mask| mask == first)).then_some(first)
}

struct Lineariser {
    /// For each node, the later ones at which lanes may be deferred when it is reached.
    deferred: Vec<BTreeSet<Node>>,
    may_be_empty: Vec<bool>,
}

impl Lineariser {
    /// The earliest of `deferred` and `taken`, the node that the running lanes all go to.
    fn next_node(&mut self, mut deferred: BTreeSet<Node>, taken: Option<Node>) -> Node {
        deferred.extend(taken);
        let next = deferred.pop_first().expect("the lanes are somewhere");
        self.may_be_empty[next] |= taken != Some(next);
        self.deferred[next].append(&mut deferred);
        next
    }
}
