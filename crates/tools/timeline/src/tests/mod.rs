//! Tests of the summary, the alignment of clocks and the layout of a timeline, on made-up
//! recordings whose times are known.
//!
//! A timeline, or *scene*, shows spans of time called *slices*. They lie on *tracks*, one for each
//! thread and several for each queue, in *lanes* within which none overlap.

mod files;
mod kernels;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sluice_record::trace::{
    Call, Child, ChildCounts, Command, CommandKind, Launch, Record, Sizes, Times,
};

use crate::process::CommandTimes;
use crate::scene::{Cause, Part, Place, Track};
use crate::summary::summary;
use crate::{Kernel, Process, Rank, Scene, Time};

const MS: Time = 1_000_000;
const NAMES: [&str; 5] =
    ["clEnqueueNDRangeKernel", "clEnqueueReadBuffer", "clFinish", "blur", "block"];
const LAUNCH: u32 = 1;
const READ: u32 = 2;
const FINISH: u32 = 3;
const BLUR: u32 = 4;
const BLOCK: u32 = 5;
/// The handle of the program of every launch.
const PROGRAM: u64 = 0x1000;

/// A process with an in-order queue 1 and an out-of-order queue 2.
struct Recording {
    records: Vec<Record<'static>>,
    commands: u64,
}

impl Recording {
    fn new() -> Self {
        let names = (1..).zip(NAMES).map(|(id, text)| Record::Name { id, text });
        let queues = [1, 2].map(|id| Record::Queue { id, device: "device", in_order: id == 1 });
        Self { records: names.chain(queues).collect(), commands: 0 }
    }

    fn call(&mut self, function: u32, [start, end]: [Time; 2], command: Option<u64>) {
        let (duration, waits) = (end - start, function == FINISH);
        let call =
            Call { thread: 7, function, start, duration, waits, was_preempted: false, command };
        self.records.push(Record::Call(call));
    }

    /// A non-blocking command of 1024 bytes or work-items. `call` has the start and end of its
    /// call, and `stamps` when it was queued, started and ended, by the device's clock.
    fn enqueue(&mut self, function: u32, queue: u32, call: [Time; 2], stamps: [Time; 3]) -> u64 {
        self.commands += 1;
        let id = self.commands;
        let (kind, name) = match function {
            LAUNCH => (CommandKind::Kernel, BLUR),
            _ => (CommandKind::Read, READ),
        };
        let sizes = Sizes { global: [1024, 1, 1], local: None };
        let launch = (function == LAUNCH).then_some(Launch { program: PROGRAM, sizes });
        let command =
            Command { id, queue, kind, name, size: 1024, wait_list: Vec::new().into(), launch };
        self.records.push(Record::Command(command));
        self.call(function, call, Some(id));
        self.records.push(Record::Times(Times { id, status: 0, stamps: Some(stamps) }));
        id
    }

    fn read(self) -> Process {
        Process::read(7, self.records.into_iter().map(Ok), 1000 * MS).unwrap()
    }

    fn scene(self, rank: Option<Rank>) -> Scene {
        let processes = vec![self.read()];
        let kernels = Kernel::all_in(&processes);
        Scene::of(processes, kernels, "program".into(), rank)
    }
}

fn track(scene: &Scene, place: Place) -> &Track {
    scene.tracks().find(|track| track.place == place).unwrap()
}

#[test]
fn the_summary_accounts_for_the_time() {
    let mut recording = Recording::new();
    recording.enqueue(LAUNCH, 1, [0, 10], [0, 0, 40 * MS]);
    recording.enqueue(READ, 2, [30 * MS, 60 * MS], [30 * MS, 30 * MS, 60 * MS]);
    recording.enqueue(LAUNCH, 1, [60 * MS, 62 * MS], [60 * MS, 80 * MS, 100 * MS]);
    recording.call(FINISH, [70 * MS, 100 * MS], None);
    recording.records.push(Record::ChildCounts(ChildCounts { id: 1, total: 9, peak: 4 }));
    recording.records.push(Record::Waiting { thread: 7, function: FINISH, start: 200 * MS });
    let expected = "\
5 calls and 3 commands in 1.00 s, by 1 process

Kernels                               count      total       mean    longest
  blur                                    2    60.0 ms    30.0 ms    40.0 ms

Transfers                             count      total       mean    longest      moved
  ReadBuffer                              1    30.0 ms    30.0 ms    30.0 ms   1.00 KiB

Overlap                               share      total
  kernels and transfers at once         10%    10.0 ms
  several of one sort                    0%       0 ns
  one kernel                            50%    50.0 ms
  one transfer                          20%    20.0 ms
  nothing                               20%    20.0 ms

The host waited in                    count      total       mean    longest
  clFinish, and never returned            1     800 ms     800 ms     800 ms
  clFinish, for blur                      1    30.0 ms    30.0 ms    30.0 ms

Non-blocking calls that blocked        count      total       mean    longest      moved
  clEnqueueReadBuffer, to its end          1    30.0 ms    30.0 ms    30.0 ms   1.00 KiB
  clEnqueueNDRangeKernel                   1    2.00 ms    2.00 ms    2.00 ms

Kernels enqueued 9 children, with at most 4 of one launch pending.
The timeline has 0 of them: it gets the first 200000 of each process on the CPU, and none on a GPU.
";
    let summary = summary(&[recording.read()], &[]);
    assert!(summary == expected, "{summary}");
}

#[test]
fn a_device_clock_is_followed_as_it_drifts() {
    for epoch in [1, 1 << 62] {
        let mut recording = Recording::new();
        // It runs one part in a thousand fast.
        let device_time = |host: Time| epoch + host + host / 1000;
        let calls: Vec<Time> = (100..200).map(|index| index * MS).collect();
        for &call in &calls {
            let stamps = [50, 10_000, 20_000].map(|delay| device_time(call + delay));
            recording.enqueue(LAUNCH, 1, [call, call + 100], stamps);
        }
        for (command, call) in recording.read().commands.iter().zip(calls) {
            assert!(command.times.unwrap().started.abs_diff(call + 10_000) <= 100);
        }
    }
}

#[test]
fn the_hosts_own_clock_is_left_alone_and_missing_stamps_are_mended() {
    let mut recording = Recording::new();
    recording.enqueue(LAUNCH, 1, [100, 200], [110, 300, 400]);
    recording.enqueue(LAUNCH, 2, [500, 600], [590, 0, 0]);
    let all_times: Vec<_> = recording.read().timed_commands().map(|(_, times)| times).collect();
    let times = |queued, started, ended| CommandTimes { queued, started, ended };
    assert_eq!(all_times, [times(110, 300, 400), times(590, 590, 590)]);
}

#[test]
fn lanes_never_overlap_and_a_backlog_takes_few() {
    let (mut random, mut recording) = (StdRng::seed_from_u64(1), Recording::new());
    for call in (0..2000).map(|index| index * 10) {
        let started = call + random.random_range(1..5000);
        let ended = started + random.random_range(0..200);
        recording.enqueue(LAUNCH, 2, [call, call + 5], [call, started, ended]);
    }
    let scene = recording.scene(None);
    for track in scene.tracks().filter(|track| track.title != "queue 1") {
        assert_eq!(track.lanes.iter().map(Vec::len).sum::<usize>(), 2000);
        for pair in track.lanes.iter().flat_map(|lane| lane.windows(2)) {
            let [one, next] = [0, 1].map(|index| scene.slices[pair[index] as usize]);
            assert!(one.start < one.end && one.end <= next.start, "{one:?} {next:?}");
        }
    }
    assert_eq!(track(&scene, Place::Queue(2, Part::Waiting)).lanes.len(), 8);
}

#[test]
fn children_go_below_their_parents_in_whatever_order_they_ended() {
    let mut recording = Recording::new();
    let command = recording.enqueue(LAUNCH, 1, [0, 10], [0, 10, 500]);
    for (id, parent) in [(3, 1), (2, 0), (1, 0)] {
        let (enqueued, started, ended) = (20 * id, 100 * id, 100 * id + 50);
        let child = Child {
            command,
            id,
            parent,
            enqueued,
            started,
            ended,
            items: id,
            thread: 8,
            name: BLOCK,
        };
        recording.records.push(Record::Child(child));
    }
    let scene = recording.scene(None);
    let items = |id: u32| scene.slices[id as usize].size;
    let generation =
        |number| track(&scene, Place::Queue(1, Part::Generation(number))).lanes.concat();
    assert!(generation(1).into_iter().map(items).eq([1, 2]));
    assert!(generation(2).into_iter().map(items).eq([3]));
    let arrows = scene.arrows.iter().filter(|arrow| arrow.cause == Cause::Child);
    assert!(arrows.map(|it| (items(it.from), items(it.to))).eq([(1024, 1), (1024, 2), (1, 3)]));
}

#[test]
fn the_pending_children_of_a_queues_launches_add_up() {
    let mut recording = Recording::new();
    let [a, b] = [0, 10].map(|call| recording.enqueue(LAUNCH, 2, [call, call + 5], [call, 20, 90]));
    for (command, time, count) in [(a, 30, 5), (a, 60, 0), (b, 40, 2), (b, 70, 0)] {
        recording.records.push(Record::Pending { command, time, count });
    }
    let scene = recording.scene(None);
    let samples = &track(&scene, Place::Queue(2, Part::PendingChildren)).samples;
    assert_eq!(samples, &[(30, 5), (40, 7), (60, 2), (70, 0)]);
}
