//! Retiring jobs (submitted commands): taking those that the GPU has finished off their streams,
//! and detecting a GPU that has stopped.
//!
//! Each stream counts its finished jobs in pinned memory. A poll compares the sum of those counters
//! with the last that it saw, and does more only if that has changed.
//!
//! The `Engine` is the state of one GPU. An `Outcome` is what must be done for a job once the
//! engine's lock is released. Jobs are *held back* while there is no room for them on a stream. To
//! *give up* the GPU is to fail all its jobs and take no more. A `DriverGuard` keeps NVIDIA's
//! driver from tearing itself down at process exit.

use std::sync::MutexGuard;
use std::sync::atomic::Ordering;

use sluice_device::Error;
use sluice_os::unless_held;
use smallvec::SmallVec;

use super::{Engine, Outcome, State};
use crate::context::CurrentContext;
use crate::driver::{self, BEYOND_RECOVERY, DriverGuard};
use crate::streams::Flush;

/// The driver does not list every error that is final, so any error counts as final once this many
/// checks for a fault in a row have met one. That takes a few seconds.
const MOST_FAILED_CHECKS: u32 = 1500;

/// Why the streams cannot be relied on to report their jobs.
struct Stall {
    cause: Error,
    is_final: bool,
}

impl From<Error> for Stall {
    fn from(cause: Error) -> Self {
        Self { is_final: driver::is_final(&cause), cause }
    }
}

impl Engine {
    /// Retires what the GPU has finished. This is cheap, and takes no lock, if that is nothing.
    pub(super) fn poll(&'static self) {
        let Ok(guard) = DriverGuard::acquire() else { return };
        let Some(counters) = unless_held(self.counters.try_read()) else { return };
        let Some(sum) = counters.map(|counters| counters.sum(&guard)) else { return };
        if sum == self.counter_sum.load(Ordering::Relaxed) {
            return;
        }
        // Sleeping on the lock would cost whoever is launching a system call.
        let Some(mut state) = unless_held(self.state.try_lock()) else { return };
        let Ok(current) = self.context.enter() else { return };
        self.counter_sum.store(sum, Ordering::Relaxed);
        self.activity.fetch_add(1, Ordering::Relaxed);
        let mut outcomes: SmallVec<[Outcome; 1]> = state.retire(&current, &guard).collect();
        drop((current, counters, guard));
        self.issue_held_back(&mut state, &mut outcomes);
        self.unlock_and_apply(state, outcomes);
    }

    /// Does the periodic work: sends launches that were being batched, has each stream's counter
    /// brought up to its last job, and gives memory to kernels that need it for their children.
    /// With `seek_faults`, it also asks the driver whether the GPU has stopped.
    pub(super) fn service(
        &'static self,
        mut state: MutexGuard<State>,
        flush: Flush,
        seek_faults: bool,
    ) {
        if state.operations > 0 {
            match self.try_service(&mut state, flush, seek_faults) {
                Ok(()) if seek_faults => state.failed_checks = 0,
                Ok(()) => {}
                Err(stall) if stall.is_final || state.failed_checks >= MOST_FAILED_CHECKS => {
                    return self.give_up(state, &stall.cause);
                }
                Err(_) => state.failed_checks += u32::from(seek_faults),
            }
        }
        // A job may be waiting for a `printf` buffer, which comes back only after retiring, or for
        // the end of a pause.
        if !state.held_back.is_empty() {
            let mut outcomes = Vec::new();
            self.issue_held_back(&mut state, &mut outcomes);
            self.unlock_and_apply(state, outcomes);
        }
    }

    fn try_service(&self, state: &mut State, flush: Flush, seek_faults: bool) -> Result<(), Stall> {
        let current = self.enter()?;
        if state.pools.stores.answer_requests() {
            self.activity.fetch_add(1, Ordering::Relaxed);
        }
        let signalled = state.streams.signal(&current, flush);
        if (seek_faults || signalled.is_err())
            && let Some(status) = state.streams.fault(&current)
        {
            let message = format!("{}; {BEYOND_RECOVERY}", driver::describe(status));
            return Err(Stall {
                cause: Error::OutOfResources(message),
                is_final: status.is_sticky(),
            });
        }
        Ok(signalled?)
    }
}

impl State {
    pub(super) fn retire(
        &mut self,
        current: &CurrentContext,
        guard: &DriverGuard,
    ) -> impl Iterator<Item = Outcome> {
        let Self { streams, pools, operations, .. } = self;
        streams.retire(guard).map(move |in_flight| {
            *operations -= in_flight.operations;
            Outcome::Retired(in_flight.retire(current, pools))
        })
    }
}
