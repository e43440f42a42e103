//! The way of a vector through the blocks: partial linearisation (Moll and Hack, PLDI 2018).
//!
//! A vector always goes to the earliest node at which lanes may be waiting. So a divergent branch
//! runs one side and then the other, while a uniform one stays a branch. A node that has no lanes
//! is skipped together with all that it dominates.

use std::collections::BTreeSet;

use crate::cpu::analysis::{Flow, Node, Spread};

/// What a vector does at one node.
#[derive(Clone, Debug, Default)]
pub struct Stop {
    /// The node whose mask this one has whenever it runs. That of the entry is the function's.
    pub mask: Node,
    /// Where to go instead if no lane has come, unless some must have.
    pub skip: Option<Node>,
    /// Where to go afterwards: for each side of a uniform branch, or else once. The end of a loop
    /// goes back to its header instead.
    pub next: Vec<Node>,
}

/// The stop for each node.
pub fn route(flow: &Flow, spread: &Spread) -> Vec<Stop> {
    let mut router = Router {
        waiting: vec![BTreeSet::new(); flow.nodes().len()],
        may_be_empty: vec![false; flow.nodes().len()],
    };
    let mut stops: Vec<Stop> = Vec::new();
    for node in flow.nodes() {
        let mut stop = Stop { mask: node, ..Stop::default() };
        let mut waiting = std::mem::take(&mut router.waiting[node]);
        let looped = flow.loop_at(node).filter(|looped| spread.parts(looped.end));
        let parent = flow.parent(node);
        if let Some(looped) = looped.filter(|looped| looped.header == node) {
            waiting.extend(flow.successors(looped.end));
        } else if !spread.is_partial(node) {
            stop.mask = 0;
        } else if flow.always_reaches(parent, node) {
            stop.mask = stops[parent].mask;
        } else {
            stop.mask = common_mask(flow, spread, &stops, node).unwrap_or(node);
            if router.may_be_empty[node] && !waiting.is_empty() {
                stop.skip = Some(router.go(waiting.clone(), None));
            }
        }

        let successors = flow.successors(node);
        if flow.block(node).is_some() && spread.parts(node) {
            waiting.extend(successors);
            stop.next.push(router.go(waiting, None));
        } else if flow.block(node).is_some() {
            stop.next.extend(successors.iter().map(|&to| router.go(waiting.clone(), Some(to))));
        }
        stops.push(stop);
    }
    stops
}

/// The mask of all that come before `node`, if they share one and pass it on whole.
fn common_mask(flow: &Flow, spread: &Spread, stops: &[Stop], node: Node) -> Option<Node> {
    let before = flow.predecessors(node);
    let mut masks =
        before.iter().filter(|&&from| flow.block(from).is_some()).map(|&from| stops[from].mask);
    let first = masks.next()?;
    let whole = !before.iter().any(|&from| spread.parts(from));
    (whole && masks.all(|mask| mask == first)).then_some(first)
}

struct Router {
    /// For each node, the later ones at which lanes may be waiting when it is reached.
    waiting: Vec<BTreeSet<Node>>,
    may_be_empty: Vec<bool>,
}

impl Router {
    /// The earliest of `waiting` and `taken`, the node that the running lanes all go to.
    fn go(&mut self, mut waiting: BTreeSet<Node>, taken: Option<Node>) -> Node {
        waiting.extend(taken);
        let next = waiting.pop_first().expect("the lanes are somewhere");
        self.may_be_empty[next] |= taken != Some(next);
        self.waiting[next].append(&mut waiting);
        next
    }
}
