//! The graph of commands and events: readiness, failure, callbacks and waiting.
//!
//! Each command is a node, known by its [`Event`]. Queue order, barriers and wait lists are all
//! edges. No thread belongs to the graph: whichever thread ends a command starts those that it
//! made ready, by giving each one's [`Work`] a [`Completion`].
//!
//! A device that keeps its own order, as a GPU does with streams, need not wait for an end. Once it
//! says that a command is [issued](Event::issued), successors in the same [`Domain`] start at
//! once, and are told which [`Fence`]s to stay behind. They still end only after it does.

#![cfg_attr(models, allow(dead_code, reason = "the simulation replaces the system"))]

mod backlog;
mod brief_lock;
mod callbacks;
mod clock;
mod event;
mod failure;
mod fork;
mod fork_safe;
mod host_writes;
#[cfg(all(test, models))]
mod models;
mod notifications;
mod process;
mod profile;
mod queue;
mod recent;
mod status;
pub mod sync;

pub use brief_lock::{BriefGuard, BriefLock};
pub use callbacks::{Callbacks, Errand, Reservation};
pub use event::node::HostWrite;
pub use event::{Completion, Event};
pub use failure::Failure;
pub use fork::{Deferral, Process, defer_forks, fill_once};
pub use fork_safe::ForkSafe;
pub use host_writes::Ancestors;
pub use notifications::{await_notifications, await_own_notifications, notify};
pub use process::{IDLE_LIFE, spawn_scoped};
pub use profile::{Profile, Witness};
pub use queue::{Placement, Queue};
pub use status::{Stage, Status};
pub use sync::{PerProcess, now, spawn};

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

/// Names a device that can order its issued commands without the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Domain(pub u32);

/// A point in a device's own order. Only that device knows what the number means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fence(pub u64);

/// Takes a lock even if a thread panicked under it: stranding every waiter would be worse.
pub fn lock<T: ?Sized>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// The guard from a `try_lock` or the like, unless the lock is held. As with [`lock`], an earlier
/// panic does not count: a thread that polls the lock would do so for ever.
#[inline]
pub fn unless_held<G>(attempt: std::sync::TryLockResult<G>) -> Option<G> {
    match attempt {
        Ok(guard) => Some(guard),
        Err(std::sync::TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        Err(std::sync::TryLockError::WouldBlock) => None,
    }
}
