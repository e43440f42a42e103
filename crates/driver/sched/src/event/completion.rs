//! The handle through which a device reports a command's progress, and ends its event.
//!
//! Methods that change the event's status return the application's [`Callbacks`] that are then due.
//! Each started command has one `Completion`, which cannot be cloned. Finishing consumes it, and
//! dropping it unfinished fails the event. So a command lost to an error or a panic still wakes its
//! waiters.
//!
//! A `Cause` is one original failure, shared by all the commands that fail because of it. It passes
//! to the later commands of a queue until the application has learnt of it, which `acknowledge`
//! records. `walk::finish` ends the event, and passes the outcome to its successors.

use std::sync::Arc;

use sluice_os::now;

use super::node::{Fences, Phase};
use super::{Completion, Event, walk};
use crate::failure::Cause;
use crate::profile::Timing;
use crate::{Callbacks, CompletionHook, Failure, Fence, Stage};

impl Completion {
    pub(super) fn new(event: Event, after: Fences) -> Self {
        Self { event, after, is_finished: false }
    }

    /// The command's event.
    pub fn event(&self) -> &Event {
        &self.event
    }

    /// The fences of predecessors that were *issued* (put in the device's own order, such as a
    /// stream) and may not have ended. The device must run this command after them. Empty unless
    /// the command has a [`Domain`](crate::Domain), which only a device with such an order has. A
    /// *fence* is a number that names a point in that order.
    pub fn after(&self) -> &[Fence] {
        &self.after
    }

    /// Whether anyone will ask for this command's times.
    pub fn is_profiled(&self) -> bool {
        self.event.0.attributes.profiled
    }

    /// The function through which a tracer gets the command's times at its end, if there is one.
    pub fn completion_hook(&self) -> Option<CompletionHook> {
        self.event.0.state().timing.as_ref()?.hook
    }

    /// Whether the command's own end matters to anyone. If not, a device may report it together
    /// with later ones.
    pub fn is_watched(&self) -> bool {
        self.event.0.attributes.watched
    }

    /// Says that the command has begun to run, or will as soon as its issued predecessors end. Its
    /// event says so only once theirs have.
    pub fn running(&self) -> Callbacks {
        let mut due = Callbacks::default();
        let mut state = self.event.0.state();
        if let Some(timing) = &mut state.timing {
            timing.profile.started = now();
        }
        if state.waits.unended == 0 {
            self.event.0.reach(Stage::Running, &mut state, &mut due);
        } else {
            state.phase = Phase::RunningNext;
        }
        due
    }

    /// Gives exact times, on the clock of [`now`]. `completed` is when the kernels that the command
    /// enqueued had ended too. Without them, the command ran from [`running`](Self::running) to
    /// [`finish`](Self::finish).
    pub fn set_times(&self, started: u64, ended: u64, completed: u64) {
        if let Some(Timing { profile, .. }) = self.event.0.state().timing.as_deref_mut() {
            (profile.started, profile.ended, profile.completed) = (started, ended, completed);
        }
    }

    /// Ends the command, with success or an error code, and starts whatever that makes ready.
    pub fn finish(self, result: Result<(), i32>) -> Callbacks {
        self.end(result.err().map(|code| (Failure::Code(code), Arc::new(Cause::new()))))
    }

    /// Fails the command at the application's own request, so that its queues take new work.
    pub fn cancel(self, code: i32) -> Callbacks {
        let cause = Cause::new();
        cause.acknowledge();
        self.end(Some((Failure::Code(code), Arc::new(cause))))
    }

    /// Fails the command, as dropping this would.
    pub fn abandon(self) -> Callbacks {
        self.end(Some((Failure::Abandoned, Arc::new(Cause::new()))))
    }

    fn end(mut self, failure: Option<(Failure, Arc<Cause>)>) -> Callbacks {
        self.is_finished = true;
        walk::finish(&self.event, failure)
    }
}

impl Drop for Completion {
    fn drop(&mut self) {
        if !self.is_finished {
            walk::finish(&self.event, Some((Failure::Abandoned, Arc::new(Cause::new()))));
        }
    }
}
