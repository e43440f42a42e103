//! Taking jobs off streams: those that the GPU has passed, or all of them after a fault.

use std::sync::atomic::Ordering;

use cudarc::driver::sys;
use sluice_device::{Command, Error, Job};
use smallvec::SmallVec;

use super::{Engine, Outcome, State};
use crate::driver::{self, Pass};
use crate::flight::{Flight, Landing};
use crate::streams::Streams;

impl Engine {
    /// Retires what the GPU has passed. This is cheap, and takes no lock, if that is nothing.
    pub fn poll(&'static self) {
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
        let State { streams, supplies, operations, .. } = &mut *state;
        let land = |flight: Flight| {
            *operations -= flight.operations;
            Outcome::Landed(flight.land(&current, supplies))
        };
        let mut outcomes: SmallVec<[Outcome; 1]> = streams.retire(&pass).map(land).collect();
        drop((current, pass));
        self.issue_held_back(&mut state, &mut outcomes);
        self.leave(state, outcomes);
    }

    /// Makes sure that every job in flight will be reported, and serves nested launches. With
    /// `seek_faults`, also asks the driver whether the GPU has stopped.
    pub fn tend(&'static self, seek_faults: bool) {
        let mut state = self.lock_eagerly();
        let Err(error) = self.try_tend(&mut state, seek_faults) else { return };
        let State { streams, held_back, .. } = &mut *state;
        let jobs = streams.abandon().map(|flight| flight.job).chain(held_back.drain(..));
        let mut jobs: Vec<Job> = jobs.collect();
        state.operations = 0;
        state.lost = Some(error.clone());
        // One message is enough for one fault.
        let first = (!jobs.is_empty()).then(|| jobs.remove(0));
        self.leave(state, first.map(|job| Outcome::Landed(Landing::Over(job, Err(error.clone())))));
        jobs.into_iter().for_each(|job| drop(job.completion.finish(Err(error.code()))));
    }

    fn try_tend(&self, state: &mut State, seek_faults: bool) -> Result<(), Error> {
        let current = self.context.enter()?;
        let State { streams, supplies, .. } = state;
        for run in streams.flights().filter_map(Flight::nested_run) {
            if supplies.stores.serve(&current, run) {
                self.activity.fetch_add(1, Ordering::Relaxed);
            }
        }
        let signalled = streams.signal_all(&current);
        let fault = (seek_faults || signalled.is_err()).then(|| streams.fault(&current)).flatten();
        fault.map_or(signalled, |status| Err(fault_error(streams, status)))
    }
}

/// The driver does not say which kernel faulted, so this names those in flight.
fn fault_error(streams: &mut Streams, status: sys::CUresult) -> Error {
    let mut names: Vec<String> = Vec::new();
    for flight in streams.flights() {
        if let Command::Launch(launch) = &flight.job.command {
            let name = format!("`{}`", launch.module.program().kernels[launch.kernel].name);
            if !names.contains(&name) {
                names.push(name);
            }
        }
    }
    let place = if names.is_empty() {
        "a transfer".into()
    } else {
        format!("kernel {}", names.join(" or "))
    };
    Error::OutOfResources(format!(
        "the GPU stopped in {place}: {}; CUDA cannot recover until the process ends",
        driver::describe(status)
    ))
}
