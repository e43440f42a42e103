//! Device loss: giving up a GPU whose streams will not move again, after a fault or a panic.
//!
//! Invariant: every job (a submitted command) that the GPU had then ends, and each of their OpenCL
//! contexts gets one message.
//!
//! The `Engine` is the state of one GPU. A job is *retired* when it is taken off its stream, and is
//! *held back* while it waits for room on one. An `Outcome` is what must be done for a job once the
//! engine's lock is released. A job's `reporter` is its OpenCL context, which takes the message.
//! The *suspects* are the jobs that may have been running.

use std::sync::{Arc, MutexGuard};

use sluice_device::{Error, Job, KernelLaunch, Reporter, catch_panic};
use sluice_os::lock;

use super::{Engine, Outcome, State};
use crate::driver::{BEYOND_RECOVERY, DriverGuard};
use crate::in_flight::{InFlightJob, Retired};
use crate::streams::Streams;

impl Engine {
    /// Runs `body`, and returns whether it did not panic. After a panic, the record of what is on
    /// the streams may be wrong, and a job could be waited for in vain. So the GPU is given up.
    #[inline]
    pub fn give_up_on_panic(&'static self, body: impl FnOnce()) -> bool {
        let Err(cause) = catch_panic(body) else { return true };
        let _ = catch_panic(|| self.give_up(lock(&self.state), &cause));
        false
    }

    /// Marks the GPU as lost, and fails every job that is on a stream or waiting for one.
    #[cold]
    pub(super) fn give_up(&'static self, mut state: MutexGuard<State>, cause: &Error) {
        let mut outcomes = Vec::new();
        // What ended before the fault is not to blame.
        if let (Ok(current), Ok(guard)) = (self.context.enter(), DriverGuard::acquire()) {
            outcomes.extend(state.retire(&current, &guard));
        }
        let error = self.lost.get_or_init(|| blame(&state.streams, cause));

        let State { streams, held_back, operations, pools, .. } = &mut *state;
        // Kernels that enqueue children may be waiting for the host to give them memory, so refuse
        // them all.
        pools.stores.abandon();
        *operations = 0;
        let (mut told, mut silent) = (Vec::<Arc<dyn Reporter>>::new(), Vec::new());
        for job in streams.abandon().map(|in_flight| in_flight.job).chain(held_back.drain(..)) {
            if told.iter().any(|reporter| Arc::ptr_eq(reporter, &job.reporter)) {
                silent.push(*job);
            } else {
                told.push(job.reporter.clone());
                outcomes.push(Outcome::Retired(Retired::Ended(job, Err(error.clone()))));
            }
        }
        debug_assert!(held_back.is_empty() && streams.suspects().next().is_none());
        drop(told);
        self.unlock_and_apply(state, outcomes);
        for Job { command, uses, reporter, completion } in silent {
            drop((command, uses, reporter));
            completion.finish(Err(error.code()));
        }
    }
}

/// The driver does not say which kernel faulted, so this names those that may have been running.
fn blame(streams: &Streams, cause: &Error) -> Error {
    let mut names = Vec::new();
    for name in streams.suspects().filter_map(InFlightJob::launch).map(name) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    let place = if names.is_empty() {
        "a transfer".into()
    } else {
        format!("kernel {}", names.join(" or "))
    };
    let mut message = format!("the GPU stopped in {place}: {cause}");
    if !message.ends_with(BEYOND_RECOVERY) {
        message += "; Sluice cannot use it again until the process ends";
    }
    Error::OutOfResources(message)
}

fn name(launch: &KernelLaunch) -> String {
    let name = &launch.module.program().kernels[launch.kernel].name;
    if launch.nested.is_some() { format!("`{name}` or its children") } else { format!("`{name}`") }
}
