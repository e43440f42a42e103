//! Model-based testing of the order of commands: random dependency graphs on several queues,
//! checked against a model that runs the same commands one at a time.
//!
//! A command waits for each earlier one that it conflicts with, unless the two are in order
//! already, perhaps through a marker, a barrier or other commands. So any legal schedule gives the
//! model's result, and a driver that ignores a dependency may give another.
//!
//! A *gate* is a user event that holds commands back. In some graphs one gate fails. The model
//! knows which commands that *dooms*: they must fail and change nothing, and the rest must run. The
//! graph either gives that event an error, or releases it unset, so that only a callback hears of
//! the failure, which is then *hidden*. In the second case, the next blocking call of a queue with
//! a command that is doomed, or follows one that is, must return it. No later call returns that
//! failure again.
//!
//! Graphs on several threads wait for one another, through queues that they share and through the
//! [`CommonBuffer`], which they all update in turn. No thread blocks while it has a user event to
//! set, so they cannot deadlock.

mod actions;
mod expected;

use std::ops::Range;
use std::sync::Mutex;

use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};

use self::actions::{Action, CommonBuffer, MIX};
use self::expected::Expected;
use crate::sys::*;
use crate::{Buffer, Cl, Event, Kernel, Program, Queue};

/// At most 128, so that a set of commands is one number.
const COMMANDS: usize = 120;
const BUFFERS: usize = 3;
/// Each buffer has this many parts, which commands may use independently.
const PARTS: usize = 4;

/// Runs random graphs on all of a context's devices. Any number of threads may use it at once.
pub struct Graphs<'a> {
    cl: &'a Cl,
    factor: u32,
    program: Program,
    shared_queues: [QueueModel; 2],
    common: Mutex<CommonBuffer>,
}

impl<'a> Graphs<'a> {
    /// Builds their kernel. Each `factor` gives a different program.
    pub fn new(cl: &'a Cl, factor: u32) -> Self {
        let program = cl.program(MIX, &format!("-D FACTOR={factor}u"));
        let shared_queues =
            [true, false].map(|is_in_order| QueueModel::new(cl, cl.device, is_in_order));
        Self { cl, factor, program, shared_queues, common: Mutex::new(CommonBuffer::new(cl)) }
    }

    /// Runs one graph, and panics if it goes wrong.
    pub fn check(&self, seed: u64) {
        let mut graph = Graph::new(self, seed);
        for _ in 0..COMMANDS {
            graph.add_command();
            graph.act_as_the_host();
        }
        graph.end(seed);
    }
}

/// Some parts of one buffer.
#[derive(Clone)]
struct Span {
    buffer: usize,
    parts: Range<usize>,
}

impl Span {
    fn overlaps(&self, other: &Self) -> bool {
        let (a, b) = (&self.parts, &other.parts);
        self.buffer == other.buffer && a.start < b.end && b.start < a.end
    }
}

/// A set of commands, as bits.
type Set = u128;

struct Command {
    event: Event,
    reads: Option<Span>,
    writes: Option<Span>,
    /// Itself, and all that are sure to end before it starts.
    ancestry: Set,
    is_doomed: bool,
    queue_index: usize,
}

impl Command {
    fn wait(&self) {
        if self.is_doomed { _ = self.event.wait_for_failure() } else { self.event.wait() }
    }
}

/// A queue, and the order that it gives to commands.
#[derive(Clone)]
struct QueueModel {
    queue: Queue,
    is_in_order: bool,
    /// The commands that every later one in this queue runs after.
    passed: Set,
    /// The commands that a marker with no wait list runs after.
    all: Set,
}

impl QueueModel {
    fn new(cl: &Cl, device: cl_device_id, is_in_order: bool) -> Self {
        let flags = if is_in_order { 0 } else { CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE };
        Self { queue: cl.queue_on(device, flags), is_in_order, passed: 0, all: 0 }
    }
}

struct Graph<'a> {
    shared: &'a Graphs<'a>,
    kernel: Kernel,
    random: StdRng,
    part_size: usize,
    buffers: Vec<Buffer<u32>>,
    model: Vec<Vec<u32>>,
    queues: Vec<QueueModel>,
    commands: Vec<Command>,
    closed_gates: Vec<Event>,
    /// The user event that is going to fail.
    bad_gate: Option<Event>,
    /// The commands that wait for it, however indirectly. Until it fails, a command that follows
    /// one of these in a queue joins the set.
    behind_bad_gate: Set,
    /// Whether it has failed, and only callbacks know.
    is_failure_hidden: bool,
    /// What host memory and callbacks must find, which is checked at the end.
    expected: Expected,
}

impl<'a> Graph<'a> {
    fn new(shared: &'a Graphs, seed: u64) -> Self {
        let (cl, mut random) = (shared.cl, StdRng::seed_from_u64(seed));
        let steps = match random.random_range(0..500) {
            0 => 6000,
            1..20 => 1500,
            other => 1 + other % 9,
        };
        let part_size = cl.sub_buffer_step() * steps;
        let model: Vec<_> = (0..BUFFERS).map(|n| vec![n as u32; PARTS * part_size]).collect();
        let devices = cl.devices.iter().cycle().take(random.random_range(2..6));
        let mut queues: Vec<_> =
            devices.map(|&device| QueueModel::new(cl, device, random.random_bool(0.5))).collect();
        // A failure in a shared queue would reach other graphs.
        let bad_gate = random.random_bool(0.25).then(|| cl.gate());
        if bad_gate.is_none() {
            queues.extend(shared.shared_queues.iter().filter(|_| random.random_bool(0.3)).cloned());
        }
        Self {
            shared,
            kernel: shared.program.kernel("run"),
            random,
            part_size,
            buffers: model.iter().map(|values| cl.buffer(values)).collect(),
            model,
            queues,
            commands: Vec::new(),
            closed_gates: Vec::new(),
            bad_gate,
            behind_bad_gate: 0,
            is_failure_hidden: false,
            expected: Expected::new(),
        }
    }

    /// Between commands, the host may open a gate, fail one, or wait for a command.
    fn act_as_the_host(&mut self) {
        if self.random.random_bool(0.15) {
            self.closed_gates.shuffle(&mut self.random);
            self.closed_gates.pop().inspect(|gate| gate.open());
        }
        if self.behind_bad_gate != 0 && self.random.random_bool(0.05) {
            self.fail_bad_gate();
        }
        let may_block = self.closed_gates.is_empty() && self.behind_bad_gate == 0;
        if may_block && self.random.random_bool(0.05) {
            let command = self.commands.choose(&mut self.random).unwrap();
            // Whether another wait would return a hidden failure depends on what has ended.
            if command.is_doomed || !self.is_failure_hidden {
                command.wait();
                self.is_failure_hidden = false;
            }
        }
    }

    fn fail_bad_gate(&mut self) {
        let Some(gate) = self.bad_gate.take() else { return };
        if self.random.random_bool(0.5) {
            gate.set(-1);
        } else {
            self.expected.callback(&gate, |status| status == CL_OUT_OF_RESOURCES);
            self.is_failure_hidden = true;
        }
        self.behind_bad_gate = 0;
    }

    fn end(mut self, seed: u64) {
        self.fail_bad_gate();
        self.closed_gates.iter().rev().for_each(Event::open);
        for (index, model) in self.queues.iter().enumerate() {
            let commands = self.commands.iter().enumerate();
            let followed = || commands.clone().filter(|(at, _)| model.all >> at & 1 == 1);
            let must_fail = followed().any(|(_, it)| it.is_doomed);
            // An out-of-order queue passes the failure on from any later command, if the doomed one
            // happens to have ended by then.
            let may_fail = followed().any(|(_, it)| !self.queues[it.queue_index].is_in_order);
            let result = call!(clFinish(model.queue.0));
            let fails = self.is_failure_hidden && (must_fail || may_fail && result != CL_SUCCESS);
            self.is_failure_hidden &= !fails;
            let expected = if fails { CL_OUT_OF_RESOURCES } else { CL_SUCCESS };
            assert_eq!(result, expected, "seed {seed}, queue {index}");
        }

        for (index, command) in self.commands.iter().enumerate() {
            let status = end_status(command.is_doomed);
            assert_eq!(command.event.status(), status, "seed {seed}, command {index}");
        }
        self.expected.check(seed);
        for (index, buffer) in self.buffers.iter().enumerate() {
            let values = self.shared.cl.read(buffer);
            assert!(values == self.model[index], "seed {seed}, buffer {index}");
        }
    }

    fn add_command(&mut self) {
        let action = *Action::CHOICES.choose(&mut self.random).unwrap();
        let (from, to) = self.disjoint_spans();
        let (reads, writes) = (action.reads().then_some(&from), action.writes().then_some(&to));
        let queue_index = self.random.random_range(0..self.queues.len());
        let (listed_ancestry, listed) = self.wait_list(queue_index, reads, writes);

        let mut is_doomed = listed.iter().any(|&index| self.commands[index].is_doomed);
        let mut waits: Vec<_> = listed.iter().map(|&i| self.commands[i].event.clone()).collect();
        if self.random.random_bool(0.1) {
            self.closed_gates.push(self.shared.cl.gate());
            waits.extend(self.closed_gates.last().cloned());
        }
        if let Some(gate) = self.bad_gate.as_ref().filter(|_| self.random.random_bool(0.03)) {
            waits.push(gate.clone());
            is_doomed = true;
        }
        let QueueModel { passed, all, .. } = self.queues[queue_index];
        let follows_all = waits.is_empty() && matches!(action, Action::Marker | Action::Barrier);
        let in_queue = if follows_all { all } else { passed };
        is_doomed |= in_queue & self.behind_bad_gate != 0;

        let after: Vec<_> = waits.iter().collect();
        // This enqueues the command, and applies it to the model unless it is doomed.
        let event = self.perform(action, queue_index, [&from, &to], &after, is_doomed);
        if self.random.random_bool(0.2) {
            self.expected.callback(&event, move |status| status == end_status(is_doomed));
        }

        let own = 1 << self.commands.len();
        if is_doomed && self.bad_gate.is_some() {
            self.behind_bad_gate |= own;
        }
        // A doomed command still ends after its predecessors in its queue, but may fail before the
        // rest of its wait list has ended.
        let ancestry = own | in_queue | if is_doomed { 0 } else { listed_ancestry };
        let QueueModel { is_in_order, passed, all, .. } = &mut self.queues[queue_index];
        *all |= ancestry;
        if *is_in_order || action == Action::Barrier {
            *passed |= ancestry;
        }
        let [reads, writes] = [reads, writes].map(|span| span.filter(|_| !is_doomed).cloned());
        self.commands.push(Command { event, reads, writes, ancestry, is_doomed, queue_index });
    }

    /// Two spans of one length.
    fn disjoint_spans(&mut self) -> (Span, Span) {
        let length = self.random.random_range(1..=PARTS);
        let mut span = || {
            let start = self.random.random_range(0..=PARTS - length);
            Span { buffer: self.random.random_range(0..BUFFERS), parts: start..start + length }
        };
        std::iter::repeat_with(|| (span(), span())).find(|(a, b)| !a.overlaps(b)).unwrap()
    }

    /// What a new command follows, and the shortest wait list that makes it so, plus now and then
    /// an event that it does not need.
    fn wait_list(
        &mut self,
        queue_index: usize,
        reads: Option<&Span>,
        writes: Option<&Span>,
    ) -> (Set, Vec<usize>) {
        let overlap = |a: Option<&Span>, b: &Option<Span>| {
            a.zip(b.as_ref()).is_some_and(|(a, b)| a.overlaps(b))
        };
        let (mut ancestry, mut listed) = (self.queues[queue_index].passed, Vec::new());
        for (index, earlier) in self.commands.iter().enumerate().rev() {
            let conflicts = overlap(writes, &earlier.writes)
                || overlap(writes, &earlier.reads)
                || overlap(reads, &earlier.writes);
            if (conflicts && ancestry >> index & 1 == 0) || self.random.random_bool(0.005) {
                ancestry |= earlier.ancestry;
                listed.push(index);
            }
        }
        (ancestry, listed)
    }
}

fn end_status(is_doomed: bool) -> cl_int {
    if is_doomed { CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST } else { CL_COMPLETE }
}
