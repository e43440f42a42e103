//! One CUDA stream, and how far it has come.
//!
//! The jobs on a stream are numbered from 1. A *signal* is an operation that stores the last
//! number so far in the stream's counter, which is in pinned memory. The host polls it, and other
//! streams wait on it. A signal costs as much as a launch, so not every job gets its own.
//!
//! Invariant: the jobs that wait for a convoy are the stream's last. They are sent on before
//! anything else is put on the stream, signals included.

use std::collections::VecDeque;

use cudarc::driver::sys;
use sluice_device::{Error, Job};

use crate::context::{Current, StreamHandle};
use crate::driver::cuda;
use crate::flight::{self, Flight, Supplies};
use crate::launch::{Grid, Shape};
use crate::launcher::{CONVOY, Launcher};

/// A signal follows at least this often, so that a long stream is retired as it goes.
pub(crate) const MAX_UNSIGNALLED: u64 = 32;

pub(crate) struct Stream {
    handle: StreamHandle,
    /// The address of its counter.
    pub counter: u64,
    /// The number of the last job.
    pub issued: u64,
    /// The number in the last signal.
    pub signalled: u64,
    /// The jobs that have not been retired, oldest first.
    pub flights: VecDeque<Flight>,
    /// The shapes of the last of them, which wait for a convoy.
    waiting: Vec<Shape>,
    /// Why some of those could not be sent. Their successors have been started, so it takes no more.
    broken: Option<Error>,
    pub launcher: Launcher,
}

impl Stream {
    pub fn new(current: &Current, counter: u64) -> Result<Self, Error> {
        Ok(Self {
            handle: current.new_stream()?,
            counter,
            issued: 0,
            signalled: 0,
            flights: VecDeque::new(),
            waiting: Vec::new(),
            broken: None,
            launcher: Launcher::new(),
        })
    }

    /// The number of the last job that has been retired.
    pub fn retired(&self) -> u64 {
        self.issued - self.flights.len() as u64
    }

    /// The handle, on which an operation would now follow every job so far.
    pub fn end(&mut self, current: &Current) -> Result<StreamHandle, Error> {
        self.send_waiting(current).map(|()| self.handle)
    }

    /// Gives a job the next number, and puts it on the stream or lets it wait for a convoy.
    pub fn push(&mut self, current: &Current, job: Job, supplies: &mut Supplies) -> &mut Flight {
        let grid = flight::plain_grid(&job);
        let waits = self.broken.is_none()
            && grid.is_some_and(|grid| self.launcher.should_wait(&grid.shape, self.flights.len()));
        let flight = if waits {
            self.waiting.extend(grid.map(|grid| grid.shape));
            Flight::plain(job, Ok(()))
        } else {
            match (self.end(current), grid) {
                (Ok(handle), Some(grid)) => {
                    // SAFETY: the flight holds the job until the stream has passed it.
                    let launched = unsafe { self.launcher.launch(current, handle, grid) };
                    Flight::plain(job, launched)
                }
                (Ok(handle), None) => Flight::depart(current, handle, job, supplies),
                (Err(error), _) => Flight::plain(job, Err(error)),
            }
        };
        let is_urgent = flight.is_urgent();
        self.issued += 1;
        self.flights.push_back(flight);
        let is_overdue = is_urgent || self.issued - self.signalled >= MAX_UNSIGNALLED;
        // If this fails, so will the next signal, which `Engine::tend` reports.
        let _ = match self.waiting.len() {
            0 | CONVOY.. if is_overdue => self.signal(current),
            CONVOY.. => self.send_waiting(current),
            _ => Ok(()),
        };
        self.launcher.rest();
        self.flights.back_mut().expect("a flight was just added")
    }

    /// Makes sure that the counter will reach the last job's number.
    pub fn signal(&mut self, current: &Current) -> Result<(), Error> {
        self.send_waiting(current)?;
        self.write_signal(current)
    }

    /// The driver's status for what has been sent.
    pub fn query(&self, _: &Current) -> sys::CUresult {
        // SAFETY: streams live for ever.
        unsafe { sys::cuStreamQuery(self.handle.0) }
    }

    /// The jobs that may have been running, if the counter has stopped.
    pub fn suspects(&self) -> impl Iterator<Item = &Flight> {
        let signalled = self.flights.iter().position(|flight| flight.is_signalled);
        self.flights.iter().take(signalled.map_or(usize::MAX, |index| index + 1))
    }

    /// Takes every job in flight, since none will be passed.
    pub fn abandon(&mut self) -> impl Iterator<Item = Flight> {
        self.waiting.clear();
        self.flights.drain(..)
    }

    fn write_signal(&mut self, _: &Current) -> Result<(), Error> {
        if self.signalled < self.issued {
            // SAFETY: streams and counters live for ever. With no flags, the stream's earlier
            // writes are visible before this one.
            unsafe { cuda!(cuStreamWriteValue64_v2(self.handle.0, self.counter, self.issued, 0))? };
            self.signalled = self.issued;
            if let Some(last) = self.flights.back_mut() {
                last.is_signalled = true;
            }
        }
        Ok(())
    }

    fn send_waiting(&mut self, current: &Current) -> Result<(), Error> {
        if !self.waiting.is_empty() {
            self.broken = self.launch_waiting(current).err();
            self.waiting.clear();
        }
        self.broken.clone().map_or(Ok(()), Err)
    }

    /// Launches the jobs that wait. As it starts, each reports the end of the one before it if
    /// that is urgent, which is far cheaper than a signal between them.
    fn launch_waiting(&mut self, current: &Current) -> Result<(), Error> {
        let (flights, counter, retired) = (&self.flights, self.counter, self.retired());
        let first = flights.len() - self.waiting.len();
        let grid = |index: usize| -> Grid {
            let launch = flights[index].launch().expect("only launches wait");
            let mut grid = Grid::new(launch, self.waiting[index - first]);
            if index > first && flights[index - 1].is_urgent() {
                grid.header.signal_address = counter;
                grid.header.signal_value = retired + index as u64;
            }
            grid
        };
        let grids = (first..flights.len()).map(grid);
        // SAFETY: each flight holds its job until the stream has passed it.
        unsafe {
            if self.waiting.len() == CONVOY {
                self.launcher.launch_convoy(current, self.handle, grids)?;
            } else {
                for grid in grids {
                    self.launcher.launch(current, self.handle, grid)?;
                }
            }
        }
        if flights.back().is_some_and(Flight::is_urgent) {
            self.write_signal(current)
        } else {
            Ok(())
        }
    }
}
