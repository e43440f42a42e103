//! Random testing of device-side enqueue. A table describes a tree of child kernels, with their
//! flags, events, markers, user events and waits, and `tree.cl` runs it.
//!
//! Each work-item takes *ticks* from one atomic counter, a logical clock. The host then checks that
//! no child started before what it had to wait for had ended.

use std::sync::OnceLock;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::sys::*;
use crate::{Buffer, Cl, Program, Queue};

const MAX_CHILDREN: usize = 6;
const NO_WAIT: usize = 0;
const WAIT_KERNEL: usize = 1;
const WAIT_WORK_GROUP: usize = 2;

/// How the work-item that enqueues a node's children then waits for them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Join {
    #[default]
    None,
    /// With `wait_for_children_sluice`.
    Children,
    /// With `wait_for_events_sluice`, for each that has an event.
    Events,
    /// It polls memory until each has started.
    Polling,
}

/// The builds of the kernel, which trees take in turn. Only the first has no waits.
const BUILDS: [&str; 3] = ["", "-DWAITS", "-DWAITS -DIN_GROUPS"];

/// One launch in the tree.
#[derive(Clone, Debug, Default)]
struct Node {
    /// The global size.
    width: usize,
    /// The local size, or 0 to leave it to the device.
    group: usize,
    flags: usize,
    children: std::ops::Range<usize>,
    /// A bit for each earlier sibling whose event it waits for.
    waits: usize,
    has_event: bool,
    waits_through_marker: bool,
    /// Whether it waits for the *gate*, a user event that its parent sets after the last enqueue.
    waits_for_gate: bool,
    /// Whether each of its work-items also enqueues a *leaf*, a child that the table does not list.
    has_leaves: bool,
    join: Join,
}

/// The counts and ticks that the kernel records for one node, laid out as its `Trace`.
type Trace = [i32; 8];

impl Node {
    fn random(random: &mut StdRng, earlier_siblings: &[Node]) -> Self {
        let awaited = |(_, sibling): &(usize, &Node)| sibling.has_event && random.random_bool(0.4);
        Self {
            waits: earlier_siblings.iter().enumerate().filter(awaited).map(|(i, _)| 1 << i).sum(),
            width: *[1, 1, 1, 2, 7, 33, 100, 1500].choose(random).unwrap(),
            group: *[0, 0, 1, 16, 50].choose(random).unwrap(),
            flags: *[NO_WAIT, NO_WAIT, NO_WAIT, WAIT_KERNEL, WAIT_KERNEL, WAIT_WORK_GROUP]
                .choose(random)
                .unwrap(),
            children: 0..0,
            has_event: random.random_bool(0.6),
            waits_through_marker: random.random_bool(0.3),
            waits_for_gate: random.random_bool(0.2),
            has_leaves: random.random_bool(0.1),
            join: Join::None,
        }
    }

    fn leaves(&self) -> usize {
        if self.has_leaves { self.width } else { 0 }
    }

    /// Its entry in the table, laid out as the kernel's `Node`.
    fn encode(&self) -> Vec<i32> {
        let Self { width, group, flags, ref children, waits, .. } = *self;
        let numbers = [width, group, flags, children.start, children.len(), waits];
        let choices =
            [self.has_event, self.waits_through_marker, self.waits_for_gate, self.has_leaves];
        let numbers = numbers.map(|n| n as i32).into_iter();
        numbers.chain(choices.map(i32::from)).chain([self.join as i32]).collect()
    }
}

/// A parent comes before its children, which are consecutive.
fn random_tree(seed: u64, has_joins: bool) -> Vec<Node> {
    let mut random = StdRng::seed_from_u64(seed);
    let mut nodes = vec![Node::random(&mut random, &[])];
    let mut tips = vec![0];
    // A tip is a node that has no children yet.
    // Growing only the newest tips makes a deep tree, and growing any makes a bushy one.
    let reach = *[1, 2, 10, usize::MAX].choose(&mut random).unwrap();
    let size = if random.random_bool(0.02) { 4000 } else { 300 };
    while nodes.len() < size {
        let choice = random.random_range(tips.len().saturating_sub(reach)..tips.len());
        let (parent, first) = (tips.remove(choice), nodes.len());
        for _ in 0..random.random_range(1..=MAX_CHILDREN) {
            tips.push(nodes.len());
            nodes.push(Node::random(&mut random, &nodes[first..]));
        }
        nodes[parent].children = first..nodes.len();
        if has_joins && random.random_bool(0.5) {
            let joins = [Join::Children, Join::Children, Join::Events, Join::Polling];
            nodes[parent].join = *joins.choose(&mut random).unwrap();
            // A child that waited for its parent's end could never be waited for.
            nodes[first..].iter_mut().for_each(|child| child.flags = NO_WAIT);
        }
    }
    nodes
}

fn check_order(nodes: &[Node], traces: &[Trace], seed: u64) {
    // When each node and all its descendants had ended.
    let mut completed = vec![0; nodes.len()];
    for (index, node) in nodes.iter().enumerate().rev() {
        let [items, _, ended, gate_opened, leaves, leaves_ended, joined, _] = traces[index];
        let counts = (items as usize, leaves as usize);
        assert_eq!(counts, (node.width, node.leaves()), "seed {seed}, node {index}");
        let descendants = node.children.clone().map(|child| completed[child]);
        completed[index] = descendants.fold(ended.max(leaves_ended), i32::max);
        for child in node.children.clone() {
            let Node { flags, waits, waits_for_gate, .. } = nodes[child];
            let siblings = node.children.clone().enumerate().filter(|(i, _)| waits >> i & 1 == 1);
            // The work-item that enqueues opens the gate before its group ends.
            let mut awaited = (siblings.map(|(_, sibling)| completed[sibling]))
                .chain((flags == WAIT_KERNEL).then_some(ended))
                .chain((waits_for_gate || flags == WAIT_WORK_GROUP).then_some(gate_opened));
            let [_, started, ..] = traces[child];
            assert!(awaited.all(|tick| tick < started), "seed {seed}: {child} {:?}", nodes[child]);
            let seen = match node.join {
                Join::Children => Some(completed[child]),
                Join::Events => nodes[child].has_event.then_some(completed[child]),
                Join::Polling => Some(started),
                Join::None => None,
            };
            assert!(seen.is_none_or(|tick| tick < joined), "seed {seed}: {index} {node:?}");
        }
    }
}

/// Runs random trees on a context's first device. Any number of threads may use it at once.
pub struct Trees<'a> {
    cl: &'a Cl,
    /// One for each of [`BUILDS`], once a tree has needed it.
    programs: [OnceLock<Program>; 3],
    /// The default device queue, which must exist while the kernels enqueue.
    _children: Queue,
}

impl<'a> Trees<'a> {
    /// Makes the device queue that they need.
    pub fn new(cl: &'a Cl) -> Self {
        Self {
            cl,
            programs: Default::default(),
            _children: cl.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT),
        }
    }

    /// Runs one tree, and panics if it goes wrong. Returns how many children it had.
    pub fn check(&self, seed: u64) -> u64 {
        let build = seed as usize % BUILDS.len();
        let (cl, nodes) = (self.cl, random_tree(seed, build > 0));
        let options = format!("-cl-std=CL2.0 {}", BUILDS[build]);
        let program =
            self.programs[build].get_or_init(|| cl.program(include_str!("tree.cl"), &options));
        let (kernel, queue) = (program.kernel("run"), cl.new_queue(0));
        let table = cl.buffer(&nodes.iter().flat_map(Node::encode).collect::<Vec<_>>());
        let traces: Buffer<Trace> = cl.buffer(&vec![[0, i32::MAX, 0, 0, 0, 0, 0, 0]; nodes.len()]);
        let event = queue.launch(kernel.args(&[&table, &traces]), nodes[0].width, &[]);
        check_order(&nodes, &queue.fetch(&traces).expect("clEnqueueReadBuffer"), seed);

        let children = nodes.len() - 1 + nodes.iter().map(Node::leaves).sum::<usize>();
        // Sluice's extension counts the children: enqueued in all, pending at the peak, and
        // refused.
        let [total, peak, refused] = event.child_counts();
        assert_eq!((total, refused), (children as u64, 0), "seed {seed}");
        assert!((1..=total).contains(&peak), "seed {seed}");
        total
    }
}
