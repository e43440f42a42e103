//! The commands that the host can enqueue.
//!
//! Each method of [`Request`] checks its arguments, finds the addresses of its buffers in the
//! device's memory, and pushes a [`Pending`] command on the event graph. With it go its *accesses*:
//! the ranges of memory objects that it reads or writes. Which of those bytes must first migrate
//! from another memory is decided only when the command becomes ready.
//!
//! A command also declares what host memory it may write. A later write command that depends on it
//! can then tell whether its own source is safe to copy at the call. Its [`Placement`] says how it
//! is ordered among the other commands of its queue.
//!
//! The *event graph* is the scheduler's graph of commands and their dependencies. `Enqueued` is a
//! command that is in it, as a `node`. `Work` is what a node does when it starts, and `Ancestors`
//! describes what a new node has to wait for. A memory's copy of some bytes is *current* if it
//! holds their latest values.

mod image;
mod launch;
mod layout;
mod mapping;
mod pending;
mod svm;
mod transfer;
mod write;

use std::sync::Arc;

use sluice_device::{Command, Memory, Region};
use sluice_sched::{Ancestors, HostWrite, NoWork, Placement, Work, await_notifications};

use crate::context::memory::{Access, Accesses};
use crate::error::failure_error;
use crate::event::completion_hook;
use crate::index::MemoryIndex;
use crate::{Enqueued, Error, Event, Mem, Queue, Result};
pub use image::Pixels;
pub use launch::NdRange;
pub use layout::Layout;

use pending::{Action, Pending};

/// A host queue and a wait list that fit together, about to be given a command.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    queue: &'a Queue,
    wait_list: &'a [Arc<Event>],
    is_watched: bool,
    is_blocking: bool,
    host_write: HostWrite,
}

impl Queue {
    /// Begins a command that waits for `wait_list`. It is watched if the application will have its
    /// event, or block on it.
    pub fn after<'a>(
        &'a self,
        wait_list: &'a [Arc<Event>],
        is_watched: bool,
    ) -> Result<Request<'a>> {
        self.require_on_host()?;
        wait_list.iter().try_for_each(|event| self.context().require_same(event.context()))?;
        let host_write = HostWrite::Nothing;
        Ok(Request { queue: self, wait_list, is_watched, is_blocking: false, host_write })
    }

    /// Waits for one of its commands, on behalf of a blocking call.
    pub fn wait(&self, command: &Enqueued) -> Result<()> {
        let Enqueued { node, .. } = command;
        let result = self.device().wait(node).map_err(|failure| {
            // This call returns the failure, so the queue may take new work and no later call need
            // return it.
            node.acknowledge();
            failure_error(failure)
        });
        // An earlier failure in this queue that only callbacks were told of fails this call too.
        let hidden = node.take_hidden_failure();
        // The context's error callback should have run by the time that the call returns.
        await_notifications();
        result.and(hidden.map_or(Ok(()), |_| Err(Error::FailedDependency)))
    }
}

impl Request<'_> {
    /// Says whether the application's call will wait for the command.
    pub fn blocking(self, is_blocking: bool) -> Self {
        Self { is_blocking, ..self }
    }

    /// Waits for the wait list, or for all earlier commands if that is empty.
    pub fn marker(self) -> Enqueued {
        self.push(NoWork, self.marker_placement())
    }

    /// A marker that all later commands wait for.
    pub fn barrier(self) -> Enqueued {
        self.push(NoWork, Placement { holds_later: true, ..self.marker_placement() })
    }

    fn marker_placement(self) -> Placement {
        let mut placement = self.queue.placement();
        placement.follows_earlier |= self.wait_list.is_empty();
        placement
    }

    /// A command that does nothing, but has an event like any other.
    fn nothing(self) -> Enqueued {
        self.push(NoWork, self.queue.placement())
    }

    /// A command for the queue's device. Every address in it is the application's, or lies within
    /// `accesses`.
    fn run(self, command: Command, accesses: Accesses) -> Enqueued {
        self.push(self.pending(command, accesses), self.device_placement())
    }

    #[inline]
    fn pending(self, command: Command, accesses: Accesses) -> Pending {
        let (backend, reporter) = (self.queue.device().backend, self.queue.context().clone());
        let action = Action::Run { backend, command, reporter };
        Pending { memory: self.queue.memory, accesses: accesses.into(), action }
    }

    /// The placement of a command for the device. A device that keeps commands in order itself, as
    /// on a GPU's stream, has a *domain*. It is given a command as soon as it has taken that
    /// command's predecessors, before they end.
    fn device_placement(self) -> Placement {
        Placement { domain: self.queue.device().backend.domain(), ..self.queue.placement() }
    }

    /// For a command during which any host memory may change.
    fn writing_anywhere(self) -> Self {
        Self { host_write: HostWrite::Anywhere, ..self }
    }

    /// For a command that writes no host memory but the `size` bytes at `address`.
    fn writing(self, address: u64, size: u64) -> Self {
        match self.host_write {
            HostWrite::Nothing => {
                Self { host_write: HostWrite::Between(address, address + size), ..self }
            }
            _ => self.writing_anywhere(),
        }
    }

    /// For a command that writes `target` at `region`, which may be the application's own memory.
    fn writing_to(self, region: &Region, target: &Access) -> Self {
        if region.memory == Memory::Host && target.mem.storage.borrowed.is_some() {
            self.writing(region.address, target.range.end - target.range.start)
        } else {
            self
        }
    }

    /// A command that only makes `accesses` current in `memory`.
    fn fetch(self, memory: MemoryIndex, accesses: Accesses) -> Enqueued {
        self.push(
            Pending { memory, accesses: accesses.into(), action: Action::None },
            self.queue.placement(),
        )
    }

    #[inline]
    fn push(self, work: impl Work, placement: Placement) -> Enqueued {
        self.push_with(placement, |_| work)
    }

    fn push_with<W: Work>(
        self,
        placement: Placement,
        make: impl FnOnce(&Ancestors) -> W,
    ) -> Enqueued {
        let (watched, hook) = (self.is_watched, completion_hook());
        // Only the application's event, or the hook through which a tracer hears of the command's
        // end, could ask for its times.
        let profiled = placement.profiled && watched || hook.is_some();
        let placement =
            Placement { watched, profiled, hook, host_write: self.host_write, ..placement };
        let wait_list = self.wait_list.iter().map(|event| &event.node);
        Enqueued { node: self.queue.commands.push_with(make, placement, wait_list), nested: None }
    }

    fn require_own(self, mem: &Mem) -> Result<()> {
        self.queue.context().require_same(mem.context())
    }
}
