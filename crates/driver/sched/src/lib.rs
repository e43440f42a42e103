//! The dependency graph of commands and events: readiness, failure, callbacks and waiting.
//!
//! Each command is a node, known by its [`Event`]. Queue order, barriers and wait lists are all
//! edges, and a command starts when its count of unfinished predecessors reaches zero. No thread
//! belongs to the graph: whichever thread ends a command starts those that it made ready, by giving
//! each one's [`Work`] a [`Completion`], the one object that can end its event.
//!
//! A device that orders commands itself, as a GPU does with streams, need not wait for a command to
//! end before it takes the next. Once it says that a command is [*issued*](Event::issued), which
//! means put in that order, successors for the same device (the same [`Domain`]) start at once, and
//! are told which [`Fence`]s to stay behind. They still end only after it does.

mod back_pressure;
mod callbacks;
mod event;
mod failure;
mod host_writes;
mod in_callback;
#[cfg(all(test, models))]
mod models;
mod notifications;
mod profile;
mod queue;
mod recent;
mod status;

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

pub use callbacks::{Callbacks, DeferredCallback, Reservation};
pub use event::node::HostWrite;
pub use event::{Completion, Event};
pub use failure::Failure;
pub use host_writes::Ancestors;
pub use notifications::{await_notifications, await_own_notifications, notify};
pub use profile::{CompletionHook, Profile};
pub use queue::{Placement, Queue};
pub use status::{Stage, Status};

/// A command that has not started. It is dropped instead if something it waits for fails.
pub trait Work: Send + 'static {
    /// Hands the command to whatever runs it. This is called on any thread, the application's
    /// included, with no lock held. It must not wait for other commands.
    fn start(self, completion: Completion);
}

/// The work of a marker or barrier, which only waits.
#[derive(Debug)]
pub struct NoWork;

impl Work for NoWork {
    fn start(self, completion: Completion) {
        completion.finish(Ok(()));
    }
}

/// Names a device that can order its issued commands without the host. No two devices have the
/// same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Domain(u32);

impl Domain {
    /// A domain that differs from every other in the process.
    pub fn unique() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

/// A point in a device's own order. Only that device knows what the number means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fence(pub u64);
