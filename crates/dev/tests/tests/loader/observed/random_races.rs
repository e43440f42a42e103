//! Differential testing of the race detector for child kernels. A random script tells a tree of
//! kernels what to enqueue and which events to wait for. The host builds the script's
//! happens-before graph, and picks one write and one read. The detector must report a race exactly
//! if neither can be reached from the other in that graph.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sluice_abi::observe::Kind;
use sluice_tests::sys::*;
use sluice_tests::{Cl, Devices, test};

use super::{PRELUDE, start_checking, take_findings};

const KERNELS: usize = 12;
const MOST_STEPS: usize = 16;

// What a step of a script does, as `INTERPRETER` numbers it. A step of 0 ends a kernel.
const WRITE: i32 = 1;
const READ: i32 = 2;
const ENQUEUE_NOW: i32 = 3;
const ENQUEUE_LATER: i32 = 4;
const MARKER: i32 = 5;
const CREATE_EVENT: i32 = 6;
const SET_EVENT: i32 = 7;
/// It does nothing, unless it is picked to become the write or the read.
const NOTHING: i32 = 8;

/// Each kernel is one work-item that follows its part of a script. It has four slots for events,
/// which start as copies of its parent's. A step is four numbers: an action, the index of the child
/// to enqueue, the slot for the action's event, and a mask of the slots to wait for. `NOW` and
/// `LATER` are the flags not to wait and to wait for the parent kernel.
const INTERPRETER: &str = "
    typedef struct { ulong at[4]; } Events;
    void follow(global const int4 *script, global int *out, int self, Events events) {
        for (global const int4 *next = script + 16 * self; next->x != 0; next++) {
            int what = next->x, child = next->y, place = next->z, count = 0;
            clk_event_t waits[4], *own = (clk_event_t *)events.at;
            for (int i = 0; i < 4; i++)
                if (next->w >> i & 1) waits[count++] = own[i];
            if (what == 1) out[0] = 1;
            if (what == 2) out[1 + self] = out[0];
            if (what == 3 || what == 4)
                enqueue_kernel(Q, what == 3 ? NOW : LATER, ONE, count, count ? waits : NULL,
                               own + place, ^{ follow(script, out, child, events); });
            if (what == 5) enqueue_marker(Q, count, waits, own + place);
            if (what == 6) own[place] = create_user_event();
            if (what == 7) set_user_event_status(own[place], CL_COMPLETE);
        }
    }
    kernel void run(global const int4 *script, global int *out) {
        follow(script, out, 0, (Events){{0}});
    }";

/// A script, and its happens-before graph, whose nodes are called *moments*.
struct Scenario {
    random: StdRng,
    script: Vec<[i32; 4]>,
    kernels: usize,
    /// The moments that come straight before each one.
    before: Vec<Vec<usize>>,
    /// Each access that the script may make: its step, its kernel and its moment.
    accesses: Vec<(usize, usize, usize)>,
    /// Each marker, and the completion of the kernel that enqueues it.
    markers: Vec<(usize, usize)>,
}

impl Scenario {
    fn moment(&mut self, after: &[usize]) -> usize {
        self.before.push(after.to_vec());
        self.before.len() - 1
    }

    /// Adds a kernel that starts at `now`. Returns the moment at which its descendants have ended.
    /// A user event is set by its maker, and waited for only by later enqueues, so none is stuck.
    fn kernel(&mut self, mut now: usize, mut events: [Option<usize>; 4]) -> usize {
        let own = self.kernels;
        self.kernels += 1;
        let (end, complete) = (self.moment(&[]), self.moment(&[]));
        let (mut step, mut unset) = (own * MOST_STEPS, None);
        for left in (0..self.random.random_range(2..MOST_STEPS / 2)).rev() {
            let place = self.random.random_range(0..3);
            let is_listed = |i: &usize| events[*i].is_some() && self.random.random_bool(0.6);
            let listed: Vec<_> = (0..4).filter(is_listed).collect();
            let mask = listed.iter().map(|i| 1 << i).sum();
            let waits: Vec<_> = listed.iter().filter_map(|&i| events[i]).collect();
            now = self.moment(&[now]);
            let mut what = self.random.random_range(READ..NOTHING);
            if left == 0 && unset.is_some() {
                what = SET_EVENT;
            }
            let child = self.kernels as i32;
            match (what, unset) {
                (ENQUEUE_NOW | ENQUEUE_LATER, _) if self.kernels < KERNELS => {
                    let start = self.moment(
                        &[&waits[..], &[if what == ENQUEUE_NOW { now } else { end }]].concat(),
                    );
                    let done = self.kernel(start, events);
                    self.before[complete].push(done);
                    events[place] = Some(done);
                }
                (MARKER, _) if mask != 0 => {
                    let marker = self.moment(&[&waits[..], &[now]].concat());
                    self.markers.push((marker, complete));
                    events[place] = Some(marker);
                }
                (CREATE_EVENT, None) if left > 0 => {
                    unset = Some(self.moment(&[]));
                    events[3] = unset;
                }
                (SET_EVENT, Some(event)) => (_, unset) = (self.before[event].push(now), None),
                _ => {
                    self.accesses.push((step, own, now));
                    what = NOTHING;
                }
            }
            self.script[step] =
                [what, child, if what < CREATE_EVENT { place as i32 } else { 3 }, mask];
            step += 1;
        }
        self.before[end].push(now);
        self.before[complete].push(end);
        complete
    }

    fn is_race(&self, one: usize, other: usize) -> bool {
        !self.precedes(one, other) && !self.precedes(other, one)
    }

    fn precedes(&self, earlier: usize, later: usize) -> bool {
        let (mut seen, mut work) = (vec![false; self.before.len()], vec![later]);
        while let Some(moment) = work.pop() {
            if !std::mem::replace(&mut seen[moment], true) {
                work.extend(&self.before[moment]);
            }
        }
        seen[earlier]
    }
}

test!(a_write_and_a_read_race_exactly_if_nothing_orders_them.only(Devices::Cpu));
fn a_write_and_a_read_race_exactly_if_nothing_orders_them(cl: &Cl) {
    start_checking(cl);
    let _queue = cl.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT);
    let (kernel, out) =
        (cl.kernel(&[PRELUDE, INTERPRETER].concat()), cl.zeroed::<i32>(1 + KERNELS));
    let mut verdicts = [0; 2];
    for seed in 0..2000 {
        let (random, script) = (StdRng::seed_from_u64(seed), vec![[0; 4]; KERNELS * MOST_STEPS]);
        let mut scenario = Scenario {
            random,
            script,
            kernels: 0,
            before: vec![vec![]],
            accesses: vec![],
            markers: vec![],
        };
        scenario.kernel(0, [None; 4]);
        let count = scenario.accesses.len();
        let mut pick =
            || scenario.accesses.get(scenario.random.random_range(0..count.max(1))).copied();
        let Some((write, read)) = pick().zip(pick()).filter(|(one, other)| one.1 != other.1) else {
            continue;
        };
        (scenario.script[write.0][0], scenario.script[read.0][0]) = (WRITE, READ);
        let is_race = scenario.is_race(write.2, read.2);
        // Drivers differ in whether a kernel's event waits for its markers.
        for (marker, complete) in std::mem::take(&mut scenario.markers) {
            scenario.before[complete].push(marker);
        }
        if is_race != scenario.is_race(write.2, read.2) {
            continue;
        }
        cl.run(kernel.args(&[&cl.buffer(&scenario.script), &out]), 1);
        let is_found = take_findings().iter().any(|finding| finding.kind == Kind::ChildResultRace);
        assert_eq!(is_found, is_race, "seed {seed}");
        verdicts[usize::from(is_race)] += 1;
    }
    assert!(verdicts.iter().all(|&count| count > 200), "{verdicts:?}");
}
