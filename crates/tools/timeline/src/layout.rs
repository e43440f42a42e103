//! Lays out what a traced process did as a timeline.
//!
//! Each call, command, callback and child kernel becomes a *slice*, a span of time. Slices go on
//! *tracks*: one for each host thread, and for each queue one for what ran, one for what waited,
//! and one for each generation of the *children* that its kernels enqueued on the device. *Arrows*
//! join a slice to what it caused. A track is split into *lanes*, rows in which no slices overlap.
//! A process's tracks make a *panel*, and the whole timeline is a [`Scene`].
//!
//! A `Place` identifies a track, and a `Run` is one use of `sluice trace`, with its `Rank` if it
//! was part of an MPI job.

use std::collections::{BTreeMap, HashMap};

use sluice_record::trace::{CommandId, CommandKind, NameId};

use crate::clock::{by_wall_clock, now};
use crate::kernels::{Kernel, Launch};
use crate::process::{Command, CommandTimes, Process};
use crate::scene::{
    Arrow, Category, Cause, Panel, Part, Place, Rank, Run, Scene, Slice, SliceId, Track, UNFINISHED,
};
use crate::summary::summary;
use crate::{Time, lanes};

/// Generations of children from this one on share a track.
const LAST_GENERATION: u32 = 6;
/// A backlog may be a million deep, so only this many commands are shown waiting at once.
const WAITING_LANES: usize = 8;
const MOST_LANES: usize = 256;

impl Scene {
    /// Lays out the processes of a `command` that has just ended, one below another. They
    /// launched these `kernels`.
    pub fn of(
        processes: Vec<Process>,
        kernels: Vec<Kernel>,
        command: String,
        rank: Option<Rank>,
    ) -> Self {
        let summary = summary(&processes, &kernels);
        let mut run = Run { command, rank, summary, panels: Vec::new(), kernels };
        let mut scene = Self::default();
        for process in &processes {
            let (members, events) = Default::default();
            let first_name = scene.names.len() as u32;
            let builder = Builder { scene: &mut scene, process, first_name, members, events };
            run.panels.push(builder.build());
        }
        scene.origin = scene.slices.iter().map(|slice| slice.queued).min().unwrap_or_else(now);
        scene.start = by_wall_clock(scene.origin);
        scene.runs.push(run);
        scene
    }
}

/// Adds one process to a scene.
struct Builder<'a> {
    scene: &'a mut Scene,
    process: &'a Process,
    /// Where the process's names start among the scene's.
    first_name: u32,
    /// The slices of each track.
    members: BTreeMap<Place, Vec<SliceId>>,
    /// The slice of each command and user event.
    events: HashMap<CommandId, SliceId>,
}

impl Builder<'_> {
    fn build(mut self) -> Panel {
        let process = self.process;
        self.scene.names.extend(process.names.iter().cloned());
        let first_call = self.scene.slices.len() as SliceId;
        self.add_calls();
        self.add_user_events();
        self.add_commands(first_call);
        self.add_callbacks();
        self.add_children();

        // A queue's first track heads its others, even if nothing ran.
        for &queue in process.queues.keys() {
            self.members.entry(Place::Queue(queue, Part::Running)).or_default();
        }
        let mut tracks = pending_children(process);
        for (place, members) in self.members {
            let is_waiting = matches!(place, Place::UserEvents | Place::Queue(_, Part::Waiting));
            let most = if is_waiting { WAITING_LANES } else { MOST_LANES };
            let lanes = lanes::assign(&mut self.scene.slices, members, most);
            tracks.push(Track { lanes, ..Track::new(process, place) });
        }
        tracks.sort_by_key(|track| (track.place != Place::Thread(process.id), track.place));
        Panel { process: process.id, program: process.program.clone(), tracks }
    }

    fn add(&mut self, place: Place, slice: Slice) -> SliceId {
        let id = self.scene.slices.len() as SliceId;
        self.scene.slices.push(slice);
        self.members.entry(place).or_default().push(id);
        id
    }

    fn add_name(&mut self, text: &str) -> u32 {
        self.scene.names.push(text.to_owned());
        self.scene.names.len() as u32 - 1
    }

    fn add_launch(&mut self, command: &Command) -> Option<u32> {
        self.scene.launches.push(Launch::of(command, self.process)?);
        Some(self.scene.launches.len() as u32 - 1)
    }

    fn add_arrow(&mut self, from: Option<SliceId>, to: SliceId, cause: Cause) {
        self.scene.arrows.extend(from.map(|from| Arrow { from, to, cause }));
    }

    fn add_calls(&mut self) {
        for (index, call) in self.process.calls.iter().enumerate() {
            let category = if call.waits { Category::Wait } else { Category::Call };
            let name = self.first_name + call.function;
            let slice = Slice {
                command: call.command.unwrap_or(0),
                status: if index < self.process.returned_calls { 0 } else { UNFINISHED },
                ..Slice::new(category, name, call.start, call.start + call.duration)
            };
            self.add(Place::Thread(call.thread), slice);
        }
    }

    fn add_user_events(&mut self) {
        let name = self.add_name("user event");
        for (&command, event) in &self.process.user_events {
            let (end, status) = event.set.unwrap_or((self.process.program_end, UNFINISHED));
            let slice = Slice::new(Category::UserEvent, name, event.made, end);
            let id = self.add(Place::UserEvents, Slice { command, status, ..slice });
            self.events.insert(command, id);
        }
    }

    fn add_commands(&mut self, first_call: SliceId) {
        let process = self.process;
        let mut labels: HashMap<NameId, u32> = HashMap::new();
        let mut launches = HashMap::new();
        for command in &process.commands {
            let name = labels.entry(command.name);
            let name = *name.or_insert_with(|| self.add_name(command.label(process)));
            let launch =
                *launches.entry(command.likeness()).or_insert_with(|| self.add_launch(command));
            let id = self.add_command(command, name, launch);
            self.events.insert(command.id, id);
            self.add_arrow(command.call.map(|call| first_call + call), id, Cause::Enqueue);
        }
        for command in &process.commands {
            for event in process.wait_list(command) {
                let (from, to) = (self.events.get(event).copied(), self.events[&command.id]);
                self.add_arrow(from, to, Cause::Dependency);
            }
        }
    }

    /// Returns the slice in which it ran, or else the one in which it waited.
    fn add_command(&mut self, command: &Command, name: u32, launch: Option<u32>) -> SliceId {
        let program_end = self.process.program_end;
        let call = command.call.map(|call| self.process.calls[call as usize].start);
        let CommandTimes { queued, started, ended } = command.times.unwrap_or_else(|| {
            let queued = call.unwrap_or(program_end);
            let started = if command.status.is_some() { queued } else { program_end };
            CommandTimes { queued, started, ended: started }
        });
        let waiting = Slice {
            command: command.id,
            status: command.status.unwrap_or(UNFINISHED),
            ..Slice::new(Category::Queued, name, queued, started)
        };
        let place = |part| Place::Queue(command.queue, part);
        if command.status.is_none() {
            return self.add(place(Part::Waiting), waiting);
        }
        if started > queued {
            self.add(place(Part::Waiting), Slice { status: 0, ..waiting });
        }
        let (category, size) = match command.kind {
            CommandKind::Kernel => (Category::Kernel, command.size),
            _ if command.is_transfer() => (Category::Transfer, command.size),
            _ => (Category::Command, 0),
        };
        self.add(
            place(Part::Running),
            Slice { start: started, end: ended, category, size, launch, ..waiting },
        )
    }

    fn add_callbacks(&mut self) {
        let name = self.add_name("callback");
        for callback in &self.process.callbacks {
            let slice = Slice::new(Category::Callback, name, callback.start, callback.end);
            let command = callback.command;
            let id = self.add(Place::Thread(callback.thread), Slice { command, ..slice });
            self.add_arrow(self.events.get(&command).copied(), id, Cause::Callback);
        }
    }

    fn add_children(&mut self) {
        let process = self.process;
        for descendants in process.children.chunk_by(|one, next| one.command == next.command) {
            let Some(launch) = process.command(descendants[0].command) else { continue };
            // A parent is enqueued before its children, and so comes first.
            let mut known = HashMap::from([(0, (self.events[&launch.id], 0))]);
            for child in descendants {
                let parent = known.get(&child.parent).copied();
                let generation = parent.map_or(0, |(_, generation)| generation) + 1;
                let name = self.first_name + child.name;
                let slice = Slice {
                    queued: child.enqueued.min(child.started),
                    command: launch.id,
                    size: child.items,
                    ..Slice::new(Category::Child, name, child.started, child.ended)
                };
                let part = Part::Generation(generation.min(LAST_GENERATION));
                let id = self.add(Place::Queue(launch.queue, part), slice);
                self.add_arrow(parent.map(|(parent, _)| parent), id, Cause::Child);
                known.insert(child.id, (id, generation));
            }
        }
    }
}

/// For each queue, the sum of its launches' pending children.
fn pending_children(process: &Process) -> Vec<Track> {
    let mut samples: Vec<_> = process.pending.iter().collect();
    samples.sort_by_key(|sample| sample.time);
    let (mut tracks, mut counts) = (BTreeMap::new(), HashMap::new());
    for sample in samples {
        let Some(launch) = process.command(sample.command) else { continue };
        let place = Place::Queue(launch.queue, Part::PendingChildren);
        let track = tracks.entry(place).or_insert_with(|| Track::new(process, place));
        let sum = track.samples.last().map_or(0, |&(_, sum)| sum);
        let before = counts.insert(launch.id, sample.count).unwrap_or(0);
        track.samples.push((sample.time, sum - before + sample.count));
    }
    tracks.into_values().collect()
}

impl Slice {
    /// Viewers treat a slice of no length as something else, so it gets a nanosecond.
    fn new(category: Category, name: u32, start: Time, end: Time) -> Self {
        let end = end.max(start + 1);
        Self {
            start,
            end,
            queued: start,
            command: 0,
            size: 0,
            name,
            launch: None,
            status: 0,
            category,
        }
    }
}

impl Track {
    fn new(process: &Process, place: Place) -> Self {
        let title = match place {
            Place::Thread(thread) if thread == process.id => "main thread".into(),
            Place::Thread(thread) => format!("thread {thread}"),
            Place::UserEvents => "user events".into(),
            Place::Queue(id, Part::Running) => format!("queue {id}"),
            Place::Queue(_, Part::Generation(1)) => "children".into(),
            Place::Queue(_, Part::Generation(LAST_GENERATION)) => "later generations".into(),
            Place::Queue(_, Part::Generation(number)) => format!("generation {number}"),
            Place::Queue(_, Part::PendingChildren) => "pending children".into(),
            Place::Queue(_, Part::Waiting) => "waiting".into(),
        };
        let detail = match place {
            Place::Queue(id, Part::Running) => process.queues[&id].device.clone(),
            _ => String::new(),
        };
        Self { place, title, detail, lanes: Vec::new(), samples: Vec::new() }
    }
}
