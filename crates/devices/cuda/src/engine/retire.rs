//! Taking the jobs that the GPU has passed off their streams.

use std::sync::atomic::Ordering;

use sluice_device::Error;
use sluice_sched::unless_held;
use smallvec::SmallVec;

use super::{Engine, Outcome, State};
use crate::context::Current;
use crate::driver::{self, BEYOND_RECOVERY, Pass};

/// The driver does not list every error that is final, so any counts as one after it has shown in
/// this many searches for faults in a row. They take a few seconds.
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
    /// Retires what the GPU has passed. This is cheap, and takes no lock, if that is nothing.
    pub(super) fn poll(&'static self) {
        let Ok(pass) = Pass::take() else { return };
        let Some(counters) = unless_held(self.counters.try_read()) else { return };
        let Some(sum) = counters.map(|counters| counters.sum(&pass)) else { return };
        if sum == self.counted.load(Ordering::Relaxed) {
            return;
        }
        // Sleeping on the lock would cost whoever is launching a system call.
        let Some(mut state) = unless_held(self.state.try_lock()) else { return };
        let Ok(current) = self.context.enter() else { return };
        self.counted.store(sum, Ordering::Relaxed);
        self.activity.fetch_add(1, Ordering::Relaxed);
        let mut outcomes: SmallVec<[Outcome; 1]> = state.retire(&current, &pass).collect();
        drop((current, counters, pass));
        self.issue_held_back(&mut state, &mut outcomes);
        self.leave(state, outcomes);
    }

    /// Makes sure that every job in flight will be reported, and serves nested launches. With
    /// `seek_faults`, also asks the driver whether the GPU has stopped.
    pub(super) fn tend(&'static self, seek_faults: bool) {
        let mut state = self.lock_eagerly();
        if state.operations > 0 {
            match self.try_tend(&mut state, seek_faults) {
                Ok(()) if seek_faults => state.failed_checks = 0,
                Ok(()) => {}
                Err(stall) if stall.is_final || state.failed_checks >= MOST_FAILED_CHECKS => {
                    return self.give_up(state, &stall.cause);
                }
                Err(_) => state.failed_checks += u32::from(seek_faults),
            }
        }
        // A job may be waiting for a `printf` buffer, which comes back only after retiring.
        if !state.held_back.is_empty() {
            let mut outcomes = Vec::new();
            self.issue_held_back(&mut state, &mut outcomes);
            self.leave(state, outcomes);
        }
    }

    fn try_tend(&self, state: &mut State, seek_faults: bool) -> Result<(), Stall> {
        let current = self.enter()?;
        if state.supplies.stores.answer_requests() {
            self.activity.fetch_add(1, Ordering::Relaxed);
        }
        let signalled = state.streams.signal_all(&current);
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
        current: &Current,
        pass: &Pass,
    ) -> impl Iterator<Item = Outcome> {
        let Self { streams, supplies, operations, .. } = self;
        streams.retire(pass).map(move |flight| {
            *operations -= flight.operations;
            Outcome::Landed(flight.land(current, supplies))
        })
    }
}
