//! Seeded random graphs of commands, against a model that runs them one at a time.
//!
//! A command waits for each earlier one that it conflicts with, unless the two are in order
//! already, perhaps through a marker, a barrier or other commands. So any legal schedule gives the
//! model's result, and any edge that is dropped may not.

use std::ops::Range;

use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use sluice_tests::sys::*;
use sluice_tests::{Buffer, Cl, Devices, Event, Host, Kernel, Queue, setting, test};

use crate::transfers::sub_buffer_step;

/// At most 128, so that a set of commands is one number.
const COMMANDS: usize = 120;
const BUFFERS: usize = 3;
/// Each buffer has this many parts, which commands may use independently.
const PARTS: usize = 4;

const MIX: &str = "kernel void run(global const uint *from, global uint *to, uint salt) {
    size_t i = get_global_id(0);
    to[i] = to[i] * 31 + (from[get_global_size(0) - 1 - i] ^ salt);
}";

test!(match_the_serial_model);
test!(match_the_serial_model.only(Devices::Both));
fn match_the_serial_model(cl: &Cl) {
    let kernel = cl.kernel(MIX);
    for seed in 0..60 {
        Graph::new(cl, &kernel, seed).check(seed);
    }
}

test!(match_it_on_one_thread.only(Devices::Cpu).with(&[(setting::THREADS, "1")]));
fn match_it_on_one_thread(cl: &Cl) {
    match_the_serial_model(cl);
}

test!(match_it_on_many_threads.only(Devices::Cpu).with(&[(setting::THREADS, "12")]));
fn match_it_on_many_threads(cl: &Cl) {
    match_the_serial_model(cl);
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

#[derive(Clone, Copy, PartialEq)]
enum Action {
    Write,
    Read,
    Fill,
    Copy,
    Launch,
    Marker,
    Barrier,
}

/// A set of commands, as bits.
type Set = u128;

struct Command {
    event: Event,
    reads: Option<Span>,
    writes: Option<Span>,
    /// Itself, and all that are sure to end before it starts.
    ancestry: Set,
}

struct Lane {
    queue: Queue,
    is_in_order: bool,
    /// What every later command follows.
    passed: Set,
    /// What a marker with no wait list follows.
    all: Set,
}

struct Graph<'a> {
    cl: &'a Cl,
    kernel: &'a Kernel,
    random: StdRng,
    part_size: usize,
    buffers: Vec<Buffer<u32>>,
    model: Vec<Vec<u32>>,
    lanes: Vec<Lane>,
    commands: Vec<Command>,
    closed_gates: Vec<Event>,
    reads: Vec<(Host<u32>, Vec<u32>)>,
}

impl<'a> Graph<'a> {
    fn new(cl: &'a Cl, kernel: &'a Kernel, seed: u64) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let part_size =
            sub_buffer_step(cl) * if seed % 20 == 19 { 1500 } else { 1 + seed as usize % 9 };
        let model: Vec<_> = (0..BUFFERS).map(|n| vec![n as u32; PARTS * part_size]).collect();
        let lane = |&device| {
            let is_in_order = random.random_bool(0.5);
            let flags = if is_in_order { 0 } else { CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE };
            Lane { queue: cl.queue_on(device, flags), is_in_order, passed: 0, all: 0 }
        };
        Self {
            lanes: cl.devices.iter().cycle().take(2 + seed as usize % 4).map(lane).collect(),
            buffers: model.iter().map(|values| cl.buffer(values)).collect(),
            cl,
            kernel,
            random,
            part_size,
            model,
            commands: Vec::new(),
            closed_gates: Vec::new(),
            reads: Vec::new(),
        }
    }

    fn check(mut self, seed: u64) {
        for _ in 0..COMMANDS {
            self.add_command();
            if self.random.random_bool(0.15) {
                self.closed_gates.shuffle(&mut self.random);
                self.closed_gates.pop().inspect(|gate| gate.open());
            }
            if self.closed_gates.is_empty() && self.random.random_bool(0.05) {
                self.commands.choose(&mut self.random).unwrap().event.wait();
            }
        }
        self.closed_gates.iter().rev().for_each(Event::open);
        self.lanes.iter().for_each(|lane| lane.queue.finish());

        assert!(self.commands.iter().all(|command| command.event.status() == CL_COMPLETE));
        for (index, (host, expected)) in self.reads.iter().enumerate() {
            assert!(host.get() == *expected, "seed {seed}, read {index}");
        }
        for (index, buffer) in self.buffers.iter().enumerate() {
            assert!(self.cl.read(buffer) == self.model[index], "seed {seed}, buffer {index}");
        }
    }

    fn add_command(&mut self) {
        use Action::*;
        let actions = [Write, Read, Read, Fill, Copy, Launch, Launch, Launch, Marker, Barrier];
        let action = *actions.choose(&mut self.random).unwrap();
        let (from, to) = self.disjoint_spans();
        let reads = matches!(action, Read | Copy | Launch).then(|| from.clone());
        let writes = matches!(action, Write | Fill | Copy | Launch).then(|| to.clone());
        let lane = self.random.random_range(0..self.lanes.len());

        let (mut ancestry, mut waits) = self.dependencies(lane, reads.as_ref(), writes.as_ref());
        if self.random.random_bool(0.1) {
            self.closed_gates.push(self.cl.gate());
            waits.extend(self.closed_gates.last().cloned());
        }
        if waits.is_empty() && matches!(action, Marker | Barrier) {
            ancestry |= self.lanes[lane].all;
        }
        let event = self.perform(action, lane, &from, &to, &waits.iter().collect::<Vec<_>>());

        ancestry |= 1 << self.commands.len();
        let lane = &mut self.lanes[lane];
        lane.all |= ancestry;
        if lane.is_in_order || action == Barrier {
            lane.passed |= ancestry;
        }
        self.commands.push(Command { event, reads, writes, ancestry });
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

    /// What a new command follows, and the shortest wait list that makes it so, plus a stray or two.
    fn dependencies(
        &mut self,
        lane: usize,
        reads: Option<&Span>,
        writes: Option<&Span>,
    ) -> (Set, Vec<Event>) {
        let meet = |a: Option<&Span>, b: &Option<Span>| {
            a.zip(b.as_ref()).is_some_and(|(a, b)| a.overlaps(b))
        };
        let (mut ancestry, mut waits) = (self.lanes[lane].passed, Vec::new());
        for (index, earlier) in self.commands.iter().enumerate().rev() {
            let conflicts = meet(writes, &earlier.writes)
                || meet(writes, &earlier.reads)
                || meet(reads, &earlier.writes);
            if (conflicts && ancestry >> index & 1 == 0) || self.random.random_bool(0.005) {
                ancestry |= earlier.ancestry;
                waits.push(earlier.event.clone());
            }
        }
        (ancestry, waits)
    }

    /// Enqueues the command, and applies it to the model.
    fn perform(
        &mut self,
        action: Action,
        lane: usize,
        from: &Span,
        to: &Span,
        after: &[&Event],
    ) -> Event {
        let elements =
            |span: &Span| span.parts.start * self.part_size..span.parts.end * self.part_size;
        let (read, written, salt) = (elements(from), elements(to), self.random.random::<u32>());
        let (source, target) = (&self.buffers[from.buffer], &self.buffers[to.buffer]);
        let input = self.model[from.buffer][read.clone()].to_vec();
        let (output, queue) =
            (&mut self.model[to.buffer][written.clone()], &self.lanes[lane].queue);
        match action {
            Action::Write => {
                output.iter_mut().zip(0..).for_each(|(value, index)| *value = salt ^ index);
                queue.write(target, written.start, Host::new(&*output), after)
            }
            Action::Read => {
                let host = Host::new(vec![0; input.len()]);
                self.reads.push((host, input));
                queue.read(source, read.start, host, after)
            }
            Action::Fill => {
                output.fill(salt);
                queue.fill(target, written, &[salt], after)
            }
            Action::Copy => {
                output.copy_from_slice(&input);
                queue.copy((source, read.start), (target, written.start), input.len(), after)
            }
            Action::Launch => {
                for (value, other) in output.iter_mut().zip(input.iter().rev()) {
                    *value = value.wrapping_mul(31).wrapping_add(other ^ salt);
                }
                let (source, target) = (source.part(read), target.part(written));
                queue.launch(self.kernel.args(&[&source, &target, &salt]), input.len(), after)
            }
            Action::Marker => queue.marker(after),
            Action::Barrier => queue.barrier(after),
        }
    }
}
