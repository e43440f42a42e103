//! Reachability between the instructions of one function, forwards and backwards.

use std::collections::{HashMap, HashSet, VecDeque};

use super::barriers::is_barrier;
use crate::ir::Value;

/// Whether a path may pass a barrier of the work-group.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Barriers {
    Pass,
    Stop,
}

/// The control-flow graph with an instruction at each node.
#[derive(Default)]
pub struct Paths {
    successors: HashMap<Value, Vec<Value>>,
    predecessors: HashMap<Value, Vec<Value>>,
    barriers: HashSet<Value>,
}

impl Paths {
    pub fn of(function: Value) -> Self {
        let mut paths = Self::default();
        for from in function.instructions() {
            let targets = || from.block().successors().iter().filter_map(|it| it.first()).collect();
            let next = from.next().map_or_else(targets, |next| vec![next]);
            next.iter().for_each(|&to| paths.predecessors.entry(to).or_default().push(from));
            paths.successors.insert(from, next);
            paths.barriers.extend(is_barrier(from).then_some(from));
        }
        paths
    }

    /// What can run after one of `starts`. A barrier that stops a path is still on it.
    pub fn after(&self, starts: Vec<Value>, barriers: Barriers) -> HashSet<Value> {
        self.search(&self.successors, starts, barriers).collect()
    }

    /// What can run before one of `starts`.
    pub fn before(&self, starts: Vec<Value>, barriers: Barriers) -> HashSet<Value> {
        self.search(&self.predecessors, starts, barriers).collect()
    }

    /// Whether one of `ends` can run after one of `starts`, with no barrier between.
    pub fn leads_to(&self, starts: Vec<Value>, ends: &[Value]) -> bool {
        self.search(&self.successors, starts, Barriers::Stop).any(|it| ends.contains(&it))
    }

    /// A breadth-first search, so that what is near is found soon.
    fn search<'a>(
        &'a self,
        edges: &'a HashMap<Value, Vec<Value>>,
        starts: Vec<Value>,
        barriers: Barriers,
    ) -> impl Iterator<Item = Value> + 'a {
        let next = move |from: &Value| edges.get(from).into_iter().flatten().copied();
        let (mut work, mut seen): (VecDeque<_>, _) =
            (starts.iter().flat_map(next).collect(), HashSet::new());
        std::iter::from_fn(move || {
            let found = std::iter::from_fn(|| work.pop_front()).find(|&it| seen.insert(it))?;
            if barriers == Barriers::Pass || !self.barriers.contains(&found) {
                work.extend(next(&found));
            }
            Some(found)
        })
    }
}
