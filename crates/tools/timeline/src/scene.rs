//! The model of a timeline, called a *scene*, which both file formats write down.
//!
//! A scene has a *run* for each use of `sluice trace`, and a run has a *panel* for each process. A
//! panel's *tracks* each show a thread or a part of a queue. A track has *lanes*, rows of *slices*
//! that do not overlap, or else *samples* of a counter. A slice is a span of time, such as a call
//! or a command, and an *arrow* joins one to another that it caused.
//!
//! The names of what is serialised here are part of the file formats.

use serde::{Deserialize, Serialize};
use sluice_record::trace::{CommandId, ThreadId};

use crate::Time;
use crate::kernels::{self, Detail, Kernel, Launch};

/// An index into [`Scene::slices`].
pub(crate) type SliceId = u32;

/// A timeline, ready to be written.
#[derive(Default)]
pub struct Scene {
    /// The time of the first slice.
    pub(crate) origin: Time,
    /// The same moment by the wall clock, in nanoseconds since 1970.
    pub(crate) start: u64,
    pub(crate) names: Vec<String>,
    /// What kernels' slices say of their launches. Those that are alike share an entry.
    pub(crate) launches: Vec<Launch>,
    pub(crate) slices: Vec<Slice>,
    pub(crate) arrows: Vec<Arrow>,
    /// There are several once timelines have been merged.
    pub(crate) runs: Vec<Run>,
}

impl Scene {
    /// Where the time went in each run, as text.
    pub fn summary(&self) -> String {
        let headed = |run: &Run| match self.runs.len() {
            1 => run.summary.clone(),
            _ => format!("{}: {}", run.name(), run.summary),
        };
        Vec::from_iter(self.runs.iter().map(headed)).join("\n")
    }

    /// All that is known of each kernel, as text. The summary has only the start of this.
    pub(crate) fn kernels_text(&self) -> String {
        let mut lines = Vec::new();
        for run in self.runs.iter().filter(|run| !run.kernels.is_empty()) {
            lines.extend((self.runs.len() > 1).then(|| run.name()));
            lines.extend(kernels::text(&run.kernels, Detail::FULL));
        }
        lines.join("\n")
    }

    /// Each process, with its run, in the order of the page.
    pub(crate) fn panels(&self) -> impl Iterator<Item = (&Run, &Panel)> {
        self.runs.iter().flat_map(|run| run.panels.iter().map(move |panel| (run, panel)))
    }

    pub(crate) fn tracks(&self) -> impl Iterator<Item = &Track> {
        self.runs.iter().flat_map(Run::tracks)
    }
}

/// What one `sluice trace` saw.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Run {
    pub command: String,
    pub rank: Option<Rank>,
    pub summary: String,
    pub panels: Vec<Panel>,
    /// The first release wrote none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kernels: Vec<Kernel>,
}

impl Run {
    pub fn name(&self) -> String {
        match &self.rank {
            Some(rank) => format!("rank {}", rank.index),
            None => format!("`{}`", self.command),
        }
    }

    /// What to call one of its processes.
    pub fn title_of(&self, panel: &Panel) -> String {
        match &self.rank {
            Some(Rank { index, machine, .. }) => {
                format!("rank {index} on {machine}: {}", panel.program)
            }
            None => panel.program.clone(),
        }
    }

    pub fn tracks(&self) -> impl Iterator<Item = &Track> {
        self.panels.iter().flat_map(|panel| &panel.tracks)
    }

    pub fn tracks_mut(&mut self) -> impl Iterator<Item = &mut Track> {
        self.panels.iter_mut().flat_map(|panel| &mut panel.tracks)
    }
}

/// A run's part in an MPI job.
#[derive(Clone, Serialize, Deserialize)]
pub struct Rank {
    pub(crate) index: usize,
    pub(crate) count: usize,
    machine: String,
}

impl Rank {
    /// The rank with this `index` among `count`, which runs on this machine.
    pub fn here(index: usize, count: usize) -> Self {
        let machine = sluice_os::machine::host_name();
        Self { index, count, machine }
    }
}

/// The tracks of one process.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Panel {
    pub process: u32,
    pub program: String,
    pub tracks: Vec<Track>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Track {
    pub place: Place,
    pub title: String,
    /// A queue's device.
    pub detail: String,
    /// Each is in order of time, with no overlaps.
    #[serde(skip)]
    pub lanes: Vec<Vec<SliceId>>,
    /// A count that changes at these times, in a track that has no lanes.
    #[serde(skip)]
    pub samples: Vec<(Time, u64)>,
}

/// Which track. The order here is the order on the page.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Place {
    Thread(ThreadId),
    UserEvents,
    Queue(u32, Part),
}

/// Which of a queue's tracks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Part {
    Running,
    /// The child kernels at this depth, counted from 1.
    Generation(u32),
    /// The count of children that have been enqueued and have not ended.
    PendingChildren,
    /// Commands that have been enqueued and have not started.
    Waiting,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Slice {
    pub start: Time,
    pub end: Time,
    /// When a command or a child was enqueued, or else the same as `start`.
    pub queued: Time,
    /// The command that it is or concerns, or 0.
    pub command: CommandId,
    /// Work-items or bytes, as its category says, or 0.
    pub size: u64,
    /// An index into [`Scene::names`].
    pub name: u32,
    /// For a kernel, an index into [`Scene::launches`].
    pub launch: Option<u32>,
    /// 0, an error code or [`UNFINISHED`].
    pub status: i32,
    pub category: Category,
}

/// The status of what had not ended when the program did.
pub(crate) const UNFINISHED: i32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Category {
    Call,
    Wait,
    Callback,
    UserEvent,
    Queued,
    Kernel,
    Transfer,
    /// Any other command, such as a marker.
    Command,
    Child,
}

impl Category {
    /// In the order of their numbers.
    pub const ALL: [Self; 9] = {
        use Category::*;
        [Call, Wait, Callback, UserEvent, Queued, Kernel, Transfer, Command, Child]
    };
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Arrow {
    pub from: SliceId,
    pub to: SliceId,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cause {
    /// From an event in a wait list to the command that has the list.
    Dependency,
    /// From a call to the command that it enqueued.
    Enqueue,
    /// From a command to a callback on its event.
    Callback,
    /// From a kernel to a child that it enqueued.
    Child,
}

impl Cause {
    /// In the order of their numbers.
    pub const ALL: [Self; 4] = [Self::Dependency, Self::Enqueue, Self::Callback, Self::Child];
}
