//! Events, as the application sees them. Every command is a *node* of the scheduler's dependency
//! graph, and an event wraps that node in a handle. A command has one only if the application asks
//! for it.
//!
//! A command's failure passes to the later commands of its queue until the application *knows* of
//! it, from a call or a callback. If only callbacks were told, it is *hidden*, and the queue's next
//! blocking call still returns it. `acknowledge` records that a call returns it.
//!
//! A *notification* is a callback that belongs to no event, such as a context's error callback. It
//! runs on another thread, and `await_notifications` gives those that are pending a limited time to
//! return.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use opencl_sys::{CL_COMMAND_USER, CL_COMPLETE, CL_QUEUED, CL_RUNNING, CL_SUBMITTED};
use sluice_device::{ChildCounts, Nested};
use sluice_os::SpinLock;
use sluice_sched::{
    Completion, CompletionHook, Failure, Profile, Reservation, Stage, Status, await_notifications,
};

use crate::error::failure_error;
use crate::{Context, Error, Header, Queue, Result, require};

/// A command that is in its queue.
pub struct Enqueued {
    pub(crate) node: sluice_sched::Event,
    /// The state of device-side enqueue, if the command is a kernel that enqueues others.
    pub(crate) nested: Option<Arc<Nested>>,
}

/// A `cl_event`.
#[repr(C)]
pub struct Event {
    /// Its handle.
    pub header: Header,
    pub(crate) node: sluice_sched::Event,
    origin: Origin,
}

/// Where an event comes from. A user event holds its `Completion`, the one object that can end its
/// node, until the application sets it.
enum Origin {
    Command { queue: Arc<Queue>, kind: u32, nested: Option<Arc<Nested>> },
    User { context: Arc<Context>, completion: SpinLock<Option<Box<Completion>>> },
}

impl Event {
    /// The event of a command. `kind` is its `cl_command_type`.
    pub fn of_command(command: Enqueued, queue: Arc<Queue>, kind: u32) -> Arc<Self> {
        Self::new(command.node, Origin::Command { queue, kind, nested: command.nested })
    }

    /// A user event.
    pub fn user(context: Arc<Context>) -> Arc<Self> {
        let (node, completion) = sluice_sched::Event::manual();
        Self::new(
            node,
            Origin::User { context, completion: SpinLock::new(Some(completion.into())) },
        )
    }

    fn new(node: sluice_sched::Event, origin: Origin) -> Arc<Self> {
        Arc::new(Self { header: Header::default(), node, origin })
    }

    /// Its context.
    pub fn context(&self) -> &Arc<Context> {
        match &self.origin {
            Origin::Command { queue, .. } => queue.context(),
            Origin::User { context, .. } => context,
        }
    }

    /// Its queue, unless it is a user event.
    pub fn queue(&self) -> Option<&Arc<Queue>> {
        match &self.origin {
            Origin::Command { queue, .. } => Some(queue),
            Origin::User { .. } => None,
        }
    }

    /// Its `cl_command_type`.
    pub fn kind(&self) -> u32 {
        match self.origin {
            Origin::Command { kind, .. } => kind,
            Origin::User { .. } => CL_COMMAND_USER,
        }
    }

    /// Its execution status, for the application, which then knows of any failure.
    pub fn report_status(&self) -> i32 {
        let status = self.node.report_status();
        if let Status::Failed(_) = status {
            await_notifications();
        }
        status_code(status)
    }

    /// Its times, once it is complete, if its queue records them.
    pub fn profile(&self) -> Result<Profile> {
        let is_complete = self.node.status() == Status::Reached(Stage::Ended);
        require(is_complete, Error::ProfilingInfoNotAvailable)?;
        self.node.profile().ok_or(Error::ProfilingInfoNotAvailable)
    }

    /// One of the counts of the child kernels that its command enqueued, once that has ended.
    pub fn child_count(&self, which: fn(&ChildCounts) -> &AtomicU64) -> Result<u64> {
        require(self.node.is_ended(), Error::InvalidOperation)?;
        Ok(match &self.origin {
            Origin::Command { nested: Some(it), .. } => which(&it.counts).load(Ordering::Relaxed),
            _ => 0,
        })
    }

    /// Ends a user event, with `CL_COMPLETE` or a negative error code.
    pub fn set_status(&self, status: i32) -> Result<()> {
        let Origin::User { completion, .. } = &self.origin else { return Err(Error::InvalidEvent) };
        // The status is `CL_COMPLETE` or an error.
        require(status <= CL_COMPLETE, Error::InvalidValue)?;
        // It can be set only once. Taking the completion is one store, so a forked child that
        // inherits the lock has nothing to repair.
        let completion = completion.lock(|_| ()).take().ok_or(Error::InvalidOperation)?;
        match status {
            CL_COMPLETE => completion.finish(Ok(())),
            code => completion.cancel(code),
        };
        Ok(())
    }

    /// Says that the application has let go of it. If it is a user event that was never set,
    /// nothing can set it now. So it fails, which frees the callbacks and commands that wait for
    /// it.
    #[inline]
    pub fn abandon(&self) {
        let Origin::User { completion, .. } = &self.origin else { return };
        let unset = completion.lock(|_| ()).take();
        if let Some(completion) = unset {
            completion.abandon().hand_over_and_wait();
        }
    }

    /// Calls `callback` with the status, when `status` is reached or the command fails.
    pub fn on(&self, status: i32, callback: impl FnOnce(i32) + Send + 'static) -> Result<()> {
        let stage = match status {
            CL_SUBMITTED => Stage::Submitted,
            CL_RUNNING => Stage::Running,
            CL_COMPLETE => Stage::Ended,
            _ => return Err(Error::InvalidValue),
        };
        // The thread that will run the callback is started now, while failing is still possible.
        let thread = Reservation::for_event().map_err(|_| Error::OutOfResources)?;
        let due = self.node.on(stage, move |status| {
            if let Status::Failed(_) = status {
                // The context's callback hears why first.
                await_notifications();
            }
            callback(status_code(status));
            drop(thread);
        });
        // If the status has been reached already, `due` holds the callback, and an idle thread of
        // the device may be the quickest to run it.
        if !due.is_empty()
            && let Some(queue) = self.queue()
        {
            queue.device().backend.call_back(due);
        }
        Ok(())
    }

    /// Waits for all of `events` to end.
    pub fn wait_all(events: &[Arc<Self>]) -> Result<()> {
        let context = events.first().ok_or(Error::InvalidValue)?.context();
        events.iter().try_for_each(|event| context.require_same(event.context()))?;
        let mut result = Ok(());
        // Lists tend to be in the order of enqueueing, so this way the thread sleeps only once.
        for event in events.iter().rev() {
            let device = event.queue().map_or_else(|| context.platform.host(), |it| it.device());
            if device.wait(&event.node).is_err() {
                event.node.acknowledge();
                result = Err(Error::FailedDependency);
            }
            // An earlier failure in its queue that only callbacks were told of counts too.
            if event.node.take_hidden_failure().is_some() {
                result = Err(Error::FailedDependency);
            }
        }
        await_notifications();
        result
    }
}

/// The hook that tells the process's observer, such as `sluice trace`, the times and the outcome of
/// the command being enqueued. `None` if no observer wants those.
#[inline]
pub(crate) fn completion_hook() -> Option<CompletionHook> {
    fn tell(id: u64, profile: &Profile, failure: Option<Failure>) {
        let status = status_code(failure.map_or(Status::Reached(Stage::Ended), Status::Failed));
        if let Some(ended) = sluice_device::observer().and_then(|observer| observer.ended) {
            ended(id, status, &[profile.queued, profile.started, profile.completed]);
        }
    }
    let observer = sluice_device::observer().filter(|observer| observer.ended.is_some())?;
    Some(CompletionHook { id: (observer.command)(), call: tell })
}

fn status_code(status: Status) -> i32 {
    match status {
        Status::Reached(Stage::Queued) => CL_QUEUED,
        Status::Reached(Stage::Submitted) => CL_SUBMITTED,
        Status::Reached(Stage::Running) => CL_RUNNING,
        Status::Reached(Stage::Ended) => CL_COMPLETE,
        Status::Failed(Failure::Code(code)) => code,
        Status::Failed(failure) => failure_error(failure) as i32,
    }
}
