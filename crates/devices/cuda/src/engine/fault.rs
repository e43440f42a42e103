//! Giving up a GPU whose streams will not move again.
//!
//! Invariant: every job that it had then ends, and each of their contexts gets one message.

use std::sync::{Arc, MutexGuard};

use sluice_device::{Error, Job, KernelLaunch, Reporter, catch_panic};
use sluice_sched::lock;

use super::{Engine, Outcome, State};
use crate::driver::{BEYOND_RECOVERY, Pass};
use crate::flight::{Flight, Landing};
use crate::streams::Streams;

impl Engine {
    /// Runs `body`, and returns whether it did not panic. After a panic, the record of what is on the
    /// streams may be wrong, and a job could be waited for in vain. So the GPU is given up.
    #[inline]
    pub fn give_up_on_panic(&'static self, body: impl FnOnce()) -> bool {
        let Err(cause) = catch_panic(body) else { return true };
        let _ = catch_panic(|| self.give_up(lock(&self.state), &cause));
        false
    }

    #[cold]
    pub(super) fn give_up(&'static self, mut state: MutexGuard<State>, cause: &Error) {
        let mut outcomes = Vec::new();
        // What ended before the fault is not to blame.
        if let (Ok(current), Ok(pass)) = (self.context.enter(), Pass::take()) {
            outcomes.extend(state.retire(&current, &pass));
        }
        let error = self.lost.get_or_init(|| blame(&state.streams, cause));

        let State { streams, held_back, operations, supplies, .. } = &mut *state;
        supplies.stores.abandon();
        *operations = 0;
        let (mut told, mut silent) = (Vec::<Arc<dyn Reporter>>::new(), Vec::<Job>::new());
        for job in streams.abandon().map(|flight| flight.job).chain(held_back.drain(..)) {
            if told.iter().any(|reporter| Arc::ptr_eq(reporter, &job.reporter)) {
                silent.push(job);
            } else {
                told.push(job.reporter.clone());
                outcomes.push(Outcome::Landed(Landing::Over(job, Err(error.clone()))));
            }
        }
        drop(told);
        self.leave(state, outcomes);
        for Job { command, uses, reporter, completion } in silent {
            drop((command, uses, reporter));
            completion.finish(Err(error.code()));
        }
    }
}

/// The driver does not say which kernel faulted, so this names those that may have been running.
fn blame(streams: &Streams, cause: &Error) -> Error {
    let mut names = Vec::new();
    for name in streams.suspects().filter_map(Flight::launch).map(name) {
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
