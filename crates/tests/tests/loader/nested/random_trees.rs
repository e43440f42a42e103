//! Seeded random trees of children, with flags, events, markers and user events. The order in
//! which their work-items ran must be one that the tree allows.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use sluice_tests::sys::*;
use sluice_tests::{Cl, Devices, setting, test};

use super::limits::counts;

const MAX_CHILDREN: usize = 6;
const NO_WAIT: usize = 0;
const WAIT_KERNEL: usize = 1;

#[derive(Clone, Debug, Default)]
struct Node {
    width: usize,
    group: usize,
    flags: usize,
    children: std::ops::Range<usize>,
    waits: usize,
    has_event: bool,
    waits_through_marker: bool,
    waits_for_gate: bool,
}

impl Node {
    fn random(random: &mut StdRng, elder_siblings: &[Node]) -> Self {
        let awaited = |(_, sibling): &(usize, &Node)| sibling.has_event && random.random_bool(0.4);
        Self {
            waits: elder_siblings.iter().enumerate().filter(awaited).map(|(i, _)| 1 << i).sum(),
            width: *[1, 1, 1, 2, 7, 33, 100, 1500].choose(random).unwrap(),
            group: *[0, 0, 1, 16, 50].choose(random).unwrap(),
            flags: *[NO_WAIT, NO_WAIT, WAIT_KERNEL].choose(random).unwrap(),
            children: 0..0,
            has_event: random.random_bool(0.6),
            waits_through_marker: random.random_bool(0.3),
            waits_for_gate: random.random_bool(0.2),
        }
    }

    /// As the kernel's `Node`.
    fn encode(&self) -> Vec<i32> {
        let Self { width, group, flags, ref children, waits, .. } = *self;
        let numbers = [width, group, flags, children.start, children.len(), waits];
        let choices = [self.has_event, self.waits_through_marker, self.waits_for_gate];
        numbers.map(|n| n as i32).into_iter().chain(choices.map(i32::from)).collect()
    }
}

/// A parent comes before its children, which are consecutive.
fn random_tree(seed: u64) -> Vec<Node> {
    let mut random = StdRng::seed_from_u64(seed);
    let mut nodes = vec![Node::random(&mut random, &[])];
    let mut leaves = vec![0];
    // Growing only the newest leaves makes a deep tree, and growing any makes a bushy one.
    let reach = *[2, 10, usize::MAX].choose(&mut random).unwrap();
    while nodes.len() < 300 {
        let choice = random.random_range(leaves.len().saturating_sub(reach)..leaves.len());
        let (parent, first) = (leaves.remove(choice), nodes.len());
        for _ in 0..random.random_range(1..=MAX_CHILDREN) {
            leaves.push(nodes.len());
            nodes.push(Node::random(&mut random, &nodes[first..]));
        }
        nodes[parent].children = first..nodes.len();
    }
    nodes
}

fn check_order(nodes: &[Node], traces: &[[i32; 4]], seed: u64) {
    // When each node and all its descendants had ended.
    let mut completed = vec![0; nodes.len()];
    for (index, node) in nodes.iter().enumerate().rev() {
        let [items, _, ended, gate_opened] = traces[index];
        assert_eq!(items as usize, node.width, "seed {seed}, node {index}");
        completed[index] = node.children.clone().map(|c| completed[c]).fold(ended, i32::max);
        for child in node.children.clone() {
            let Node { flags, waits, waits_for_gate, .. } = nodes[child];
            let siblings = node.children.clone().enumerate().filter(|(i, _)| waits >> i & 1 == 1);
            let mut awaited = (siblings.map(|(_, sibling)| completed[sibling]))
                .chain((flags == WAIT_KERNEL).then_some(ended))
                .chain(waits_for_gate.then_some(gate_opened));
            let [_, started, ..] = traces[child];
            assert!(awaited.all(|tick| tick < started), "seed {seed}: {child} {:?}", nodes[child]);
        }
    }
}

test!(run_in_an_allowed_order);
fn run_in_an_allowed_order(cl: &Cl) {
    let _children = cl.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT);
    let kernel = cl.kernel(include_str!("random_trees.cl"));
    for seed in 0..100 {
        let nodes = random_tree(seed);
        let table = cl.buffer(&nodes.iter().flat_map(Node::encode).collect::<Vec<_>>());
        let traces = cl.buffer(&vec![[0, i32::MAX, 0, 0]; nodes.len()]);
        let event = cl.queue.launch(kernel.args(&[&table, &traces]), nodes[0].width, &[]);
        check_order(&nodes, &cl.read(&traces), seed);
        let [total, peak, refused] = counts(&event);
        assert_eq!((total, refused), (nodes.len() as u64 - 1, 0), "seed {seed}");
        assert!((1..=total).contains(&peak), "seed {seed}");
    }
}

test!(do_so_on_one_thread.only(Devices::Cpu).with(&[(setting::THREADS, "1")]));
fn do_so_on_one_thread(cl: &Cl) {
    run_in_an_allowed_order(cl);
}

test!(do_so_on_many_threads.only(Devices::Cpu).with(&[(setting::THREADS, "12")]));
fn do_so_on_many_threads(cl: &Cl) {
    run_in_an_allowed_order(cl);
}
