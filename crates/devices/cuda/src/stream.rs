//! One CUDA stream, and how far it has come.
//!
//! The jobs on a stream are numbered from 1. A *signal* is an operation that stores the last
//! number so far in the stream's counter, which is in pinned memory. The host polls it, and other
//! streams wait on it. A signal costs as much as a launch, so not every job gets its own.
//! A counter has only the low 32 bits of a number, since wider stream operations are optional.
//!
//! Invariant: the jobs that wait for a convoy are the stream's last. They are sent on before
//! anything else is put on the stream, signals included.

use std::collections::VecDeque;

use sluice_device::{Error, Job};

use crate::context::{Current, StreamHandle};
use crate::driver::cuda;
use crate::flight::{self, Flight, Supplies};
use crate::launch::{Grid, Shape};
use crate::launcher::{CONVOY, Launcher};
use crate::library::{Status, library};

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
            launcher: Launcher::new(),
        })
    }

    /// The number of the last job that has been retired.
    pub fn retired(&self) -> u64 {
        self.issued - self.flights.len() as u64
    }

    /// The handle, on which an operation would now follow every job so far.
    pub fn end(&mut self, current: &Current) -> StreamHandle {
        self.send_waiting(current);
        self.handle
    }

    /// Gives a job the next number, and puts it on the stream or lets it wait for a convoy.
    pub fn push(&mut self, current: &Current, job: Job, supplies: &mut Supplies) -> &mut Flight {
        let grid = flight::plain_grid(&job);
        let waits =
            grid.is_some_and(|grid| self.launcher.should_wait(&grid.shape, self.flights.len()));
        let flight = if waits {
            self.waiting.extend(grid.map(|grid| grid.shape));
            Flight::plain(job, Ok(()))
        } else {
            let handle = self.end(current);
            match grid {
                Some(grid) => {
                    // SAFETY: the flight holds the job until the stream has passed it.
                    let launched = unsafe { self.launcher.launch(current, handle, grid) };
                    Flight::plain(job, launched)
                }
                None => Flight::depart(current, handle, job, supplies),
            }
        };
        let is_urgent = flight.is_urgent();
        self.issued += 1;
        self.flights.push_back(flight);
        let is_overdue = is_urgent || self.issued - self.signalled >= MAX_UNSIGNALLED;
        match self.waiting.len() {
            // If this fails, `Engine::tend` tries again.
            0 | CONVOY.. if is_overdue => drop(self.signal(current)),
            CONVOY.. => self.send_waiting(current),
            _ => {}
        }
        self.launcher.rest();
        self.flights.back_mut().expect("a flight was just added")
    }

    /// Makes sure that the counter will reach the last job's number.
    pub fn signal(&mut self, current: &Current) -> Result<(), Error> {
        self.send_waiting(current);
        self.write_signal(current)
    }

    /// The driver's status for what has been sent.
    pub fn query(&self, _: &Current) -> Status {
        // SAFETY: the stream lasts as long as the context.
        unsafe { (library().cuStreamQuery)(self.handle.0) }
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
            let (stream, number) = (self.handle.0, self.issued as u32);
            // SAFETY: the stream and its counter last as long as the context. With no flags, the
            // stream's earlier writes are visible before this one.
            unsafe { cuda!(cuStreamWriteValue32_v2(stream, self.counter, number, 0))? };
            self.signalled = self.issued;
            if let Some(last) = self.flights.back_mut() {
                last.is_signalled = true;
            }
        }
        Ok(())
    }

    fn send_waiting(&mut self, current: &Current) {
        if self.waiting.is_empty() {
            return;
        }
        // Jobs that have been started behind these fail with them, through the graph of events.
        if let Err((first, error)) = self.launch_waiting(current) {
            self.flights.range_mut(first..).for_each(|flight| flight.fail(error.clone()));
        }
        self.waiting.clear();
        if self.flights.back().is_some_and(Flight::is_urgent) {
            // If this fails, `Engine::tend` tries again.
            let _ = self.write_signal(current);
        }
    }

    /// Launches the jobs that wait. As it starts, each reports the end of the one before it if
    /// that is urgent, which is far cheaper than a signal between them. An error comes with the
    /// index of the first flight that was not launched.
    fn launch_waiting(&mut self, current: &Current) -> Result<(), (usize, Error)> {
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
            if self.waiting.len() == CONVOY
                && self.launcher.launch_convoy(current, self.handle, grids.clone())
            {
                return Ok(());
            }
            (first..).zip(grids).try_for_each(|(index, grid)| {
                self.launcher.launch(current, self.handle, grid).map_err(|error| (index, error))
            })
        }
    }
}
