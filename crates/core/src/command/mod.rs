//! The commands that the host can enqueue.
//!
//! Each method of [`Request`] checks its arguments, finds the addresses of its buffers in the
//! device's memory, and pushes a [`Pending`] command. Which bytes must first move there is decided
//! only when the command becomes ready.

mod image;
mod launch;
mod layout;
mod mapping;
mod pending;
mod shared;
mod transfer;

use std::sync::Arc;

use sluice_sched::{NoWork, Placement, Work};

use crate::context::memory::{Access, Accesses};
use crate::error::failure_error;
use crate::event::witness;
use crate::{Enqueued, Event, Mem, Queue, Result};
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
        Ok(Request { queue: self, wait_list, is_watched })
    }

    /// Waits for one of its commands, on behalf of a blocking call.
    pub fn wait(&self, command: &Enqueued) -> Result<()> {
        self.device().wait(&command.node).map_err(|failure| {
            command.node.acknowledge();
            failure_error(failure)
        })
    }
}

impl Request<'_> {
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
    fn run(self, command: sluice_device::Command, accesses: Accesses) -> Enqueued {
        let (device, reporter) = (self.queue.device(), self.queue.context().clone());
        let action = Action::Run { device, command, reporter };
        let placement = Placement { domain: device.backend.domain(), ..self.queue.placement() };
        self.push(Pending { place: self.queue.place, accesses: accesses.into(), action }, placement)
    }

    /// A command that only makes `accesses` current at `place`.
    fn fetch(self, place: usize, accesses: Accesses) -> Enqueued {
        self.push(
            Pending { place, accesses: accesses.into(), action: Action::None },
            self.queue.placement(),
        )
    }

    fn push(self, work: impl Work, placement: Placement) -> Enqueued {
        let (watched, witness) = (self.is_watched, witness());
        // With no event and no witness, nothing could ask for its times.
        let profiled = placement.profiled && watched || witness.is_some();
        let placement = Placement { watched, profiled, witness, ..placement };
        let wait_list = self.wait_list.iter().map(|event| &event.node);
        Enqueued { node: self.queue.commands.push(work, placement, wait_list), nested: None }
    }

    fn require_own(self, mem: &Mem) -> Result<()> {
        self.queue.context().require_same(mem.context())
    }
}
