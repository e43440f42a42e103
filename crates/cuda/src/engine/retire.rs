//! Taking the jobs that the GPU has passed off their streams.

use std::sync::atomic::Ordering;

use sluice_device::Error;
use smallvec::SmallVec;

use super::{Engine, Outcome, State};
use crate::context::Current;
use crate::driver::Pass;
use crate::flight::Flight;

impl Engine {
    /// Retires what the GPU has passed. This is cheap, and takes no lock, if that is nothing.
    pub(super) fn poll(&'static self) {
        let Ok(pass) = Pass::take() else { return };
        let sum = self.counters.sum(&pass);
        if sum == self.counted.load(Ordering::Relaxed) {
            return;
        }
        // Sleeping on the lock would cost whoever is launching a system call.
        let Ok(mut state) = self.state.try_lock() else { return };
        let Ok(current) = self.context.enter() else { return };
        self.counted.store(sum, Ordering::Relaxed);
        self.activity.fetch_add(1, Ordering::Relaxed);
        let mut outcomes: SmallVec<[Outcome; 1]> = state.retire(&current, &pass).collect();
        drop((current, pass));
        self.issue_held_back(&mut state, &mut outcomes);
        self.leave(state, outcomes);
    }

    /// Makes sure that every job in flight will be reported, and serves nested launches. With
    /// `seek_faults`, also asks the driver whether the GPU has stopped.
    pub(super) fn tend(&'static self, seek_faults: bool) {
        let mut state = self.lock_eagerly();
        if let Err(cause) = self.try_tend(&mut state, seek_faults) {
            self.give_up(state, &cause);
        }
    }

    fn try_tend(&self, state: &mut State, seek_faults: bool) -> Result<(), Error> {
        let current = self.enter()?;
        let State { streams, supplies, .. } = state;
        for run in streams.flights().filter_map(Flight::nested_run) {
            if supplies.stores.serve(&current, run) {
                self.activity.fetch_add(1, Ordering::Relaxed);
            }
        }
        let signalled = streams.signal_all(&current);
        let fault = (seek_faults || signalled.is_err()).then(|| streams.fault(&current)).flatten();
        fault.map_or(signalled, Err)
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
