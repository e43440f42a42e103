//! A command's profiling times, as `clGetEventProfilingInfo` gives them, and a hook through which a
//! tracer gets them.

use sluice_os::now;

use crate::Failure;

/// The times of one command, in nanoseconds on the clock of [`now`], in the order of these fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Profile {
    /// It was enqueued.
    pub queued: u64,
    /// It was handed to its device.
    pub submitted: u64,
    /// It began to run.
    pub started: u64,
    /// It stopped running.
    pub ended: u64,
    /// The child kernels that it enqueued, and theirs, had all ended too.
    pub completed: u64,
}

/// A function that is given a command's times and outcome, before anything else can see that it has
/// ended.
#[derive(Clone, Copy, Debug)]
pub struct CompletionHook {
    /// The hook's own number for the command, which is passed back to it.
    pub id: u64,
    /// It is called under the command's lock, so it must be brief and must not call into this
    /// crate's dependency graph of commands and events.
    pub call: fn(id: u64, &Profile, Option<Failure>),
}

/// What is kept only for a profiled command.
pub(crate) struct Timing {
    pub profile: Profile,
    pub hook: Option<CompletionHook>,
}

impl Timing {
    pub fn begin(hook: Option<CompletionHook>) -> Box<Self> {
        Box::new(Self { profile: Profile { queued: now(), ..Profile::default() }, hook })
    }
}

impl Profile {
    /// Fills in what the device did not report. Times converted from a device's own clock may be
    /// slightly off, so they are also put in order.
    pub(crate) fn close(&mut self) {
        if self.ended == 0 {
            self.ended = now();
        }
        self.submitted = self.submitted.max(self.queued);
        self.started = self.started.max(self.submitted);
        self.ended = self.ended.max(self.started);
        self.completed = self.completed.max(self.ended);
    }
}
