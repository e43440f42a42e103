//! What a timeline shows: tracks of slices, and arrows between slices.

use serde::Serialize;
use sluice_record::trace::{CommandId, ThreadId};

use crate::Time;

/// An index into [`Scene::slices`].
pub(crate) type SliceId = u32;

/// A timeline, ready to be written.
#[derive(Default)]
pub struct Scene {
    /// The time of the first slice.
    pub(crate) origin: Time,
    pub(crate) names: Vec<String>,
    pub(crate) slices: Vec<Slice>,
    pub(crate) arrows: Vec<Arrow>,
    pub(crate) panels: Vec<Panel>,
}

/// The tracks of one process.
pub(crate) struct Panel {
    pub process: u32,
    pub program: String,
    pub tracks: Vec<Track>,
}

pub(crate) struct Track {
    pub place: Place,
    pub title: String,
    /// A queue's device.
    pub detail: String,
    /// Each is in order of time, with no overlaps.
    pub lanes: Vec<Vec<SliceId>>,
    /// A count that changes at these times, in a track that has no lanes.
    pub samples: Vec<(Time, u64)>,
}

/// Which track. The order here is the order on the page.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Place {
    Thread(ThreadId),
    UserEvents,
    Queue(u32, Part),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Part {
    Running,
    Generation(u32),
    PendingChildren,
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
    /// 0, an error code or [`UNFINISHED`].
    pub status: i32,
    pub category: Category,
}

/// The status of what had not ended when the program did.
pub(crate) const UNFINISHED: i32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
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

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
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
