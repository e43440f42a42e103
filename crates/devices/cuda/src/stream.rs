//! One CUDA stream, with a timeline semaphore that tells how far it has come.
//!
//! A *job* is a submitted OpenCL command, and those on a stream are numbered from 1. A *signal* is
//! an operation that stores the last number so far in the stream's counter, which is in pinned
//! memory. The host polls it, and other streams wait on it. A signal costs as much as a launch, so
//! only *urgent* jobs, whose end the host must see promptly, get their own. A counter has only the
//! low 32 bits of a number, since wider stream operations are optional. A job is *retired* once the
//! host has seen the counter reach it.
//!
//! In a burst, kernels are numbered at once but collected into a *launch batch*, which goes to the
//! driver as one CUDA graph.
//!
//! Invariant: the jobs in the batch are the stream's last. The batch is flushed before anything
//! else is put on the stream, signals included.
//!
//! A job is *simple* if it is one CUDA launch (a `Grid`) and needs nothing else, and only those are
//! batched. The `Launcher` decides which to batch, and caches graphs. `JobPools` hold the memory
//! and CUDA events that other jobs borrow. A `CurrentContext` is proof that the CUDA context is
//! current on this thread.

use std::collections::VecDeque;

use sluice_device::{Error, Job};

use crate::context::{CurrentContext, StreamHandle};
use crate::driver::cuda;
use crate::in_flight::{self, InFlightJob, JobPools};
use crate::launch::{Grid, Shape};
use crate::launcher::{BATCH_SIZE, Launcher};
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
    pub jobs: VecDeque<InFlightJob>,
    /// The launch configurations of the last of them, which are in the batch and not yet launched.
    batch: Vec<Shape>,
    pub launcher: Launcher,
}

impl Stream {
    pub fn new(current: &CurrentContext, counter: u64) -> Result<Self, Error> {
        Ok(Self {
            handle: current.new_stream()?,
            counter,
            issued: 0,
            signalled: 0,
            jobs: VecDeque::new(),
            batch: Vec::new(),
            launcher: Launcher::new(),
        })
    }

    /// The number of the last job that has been retired.
    pub fn retired(&self) -> u64 {
        self.issued - self.jobs.len() as u64
    }

    /// Flushes the batch. Returns the handle, on which an operation then follows every job so far.
    pub fn flush(&mut self, current: &CurrentContext) -> StreamHandle {
        self.flush_batch(current);
        self.handle
    }

    /// Gives a job the next number, and puts it on the stream or in the batch.
    pub fn push(
        &mut self,
        current: &CurrentContext,
        job: Job,
        pools: &mut JobPools,
    ) -> &mut InFlightJob {
        let grid = in_flight::simple_grid(&job);
        let waits =
            grid.is_some_and(|grid| self.launcher.should_wait(&grid.shape, self.jobs.len()));
        let in_flight = if waits {
            self.batch.extend(grid.map(|grid| grid.shape));
            InFlightJob::simple(job, Ok(()))
        } else {
            let handle = self.flush(current);
            match grid {
                Some(grid) => {
                    // SAFETY: `self.jobs` holds the job until the stream has finished it.
                    let launched = unsafe { self.launcher.launch(current, handle, grid) };
                    InFlightJob::simple(job, launched)
                }
                None => InFlightJob::issue(current, handle, job, pools),
            }
        };
        let is_urgent = in_flight.is_urgent();
        self.issued += 1;
        self.jobs.push_back(in_flight);
        let is_overdue = is_urgent || self.issued - self.signalled >= MAX_UNSIGNALLED;
        match self.batch.len() {
            // If this fails, the thread that polls the streams tries again.
            0 | BATCH_SIZE.. if is_overdue => drop(self.signal(current)),
            BATCH_SIZE.. => self.flush_batch(current),
            _ => {}
        }
        self.launcher.note_launch();
        self.jobs.back_mut().expect("a job was just added")
    }

    /// Makes sure that the counter will reach the last job's number.
    pub fn signal(&mut self, current: &CurrentContext) -> Result<(), Error> {
        self.flush_batch(current);
        self.write_signal(current)
    }

    /// The driver's status for what has been sent.
    pub fn query(&self, _: &CurrentContext) -> Status {
        // SAFETY: the stream lasts as long as the context.
        unsafe { (library().cuStreamQuery)(self.handle.0) }
    }

    /// The jobs that may have been running, if the counter has stopped.
    pub fn suspects(&self) -> impl Iterator<Item = &InFlightJob> {
        let signalled = self.jobs.iter().position(|in_flight| in_flight.is_signalled);
        self.jobs.iter().take(signalled.map_or(usize::MAX, |index| index + 1))
    }

    /// Takes every job in flight, since none will finish.
    pub fn abandon(&mut self) -> impl Iterator<Item = InFlightJob> {
        self.batch.clear();
        self.jobs.drain(..)
    }

    fn write_signal(&mut self, _: &CurrentContext) -> Result<(), Error> {
        debug_assert!(self.batch.is_empty(), "a signal would overtake the batch");
        if self.signalled < self.issued {
            let (stream, number) = (self.handle.0, self.issued as u32);
            // SAFETY: the stream and its counter last as long as the context. With no flags, the
            // stream's earlier writes are visible before this one.
            unsafe { cuda!(cuStreamWriteValue32_v2(stream, self.counter, number, 0))? };
            self.signalled = self.issued;
            if let Some(last) = self.jobs.back_mut() {
                last.is_signalled = true;
            }
        }
        Ok(())
    }

    fn flush_batch(&mut self, current: &CurrentContext) {
        if self.batch.is_empty() {
            return;
        }
        // Jobs that depend on these and have already been started fail with them, since the
        // scheduler passes a failure on to dependent events.
        if let Err((first, error)) = self.launch_batched(current) {
            self.jobs.range_mut(first..).for_each(|in_flight| in_flight.fail(error.clone()));
        }
        self.batch.clear();
        if self.jobs.back().is_some_and(InFlightJob::is_urgent) {
            // If this fails, the thread that polls the streams tries again.
            let _ = self.write_signal(current);
        }
    }

    /// Launches the jobs in the batch. As it starts, each reports the end of the one before it if
    /// that is urgent, which is far cheaper than a signal between them. An error comes with the
    /// index of the first job that was not launched.
    fn launch_batched(&mut self, current: &CurrentContext) -> Result<(), (usize, Error)> {
        let (jobs, counter, retired) = (&self.jobs, self.counter, self.retired());
        debug_assert!(self.batch.len() <= BATCH_SIZE.min(jobs.len()));
        let first = jobs.len() - self.batch.len();
        let grid = |index: usize| -> Grid {
            let launch = jobs[index].launch().expect("only launches wait");
            let mut grid = Grid::new(launch, self.batch[index - first]);
            if index > first && jobs[index - 1].is_urgent() {
                grid.header.signal_address = counter;
                grid.header.signal_value = retired + index as u64;
            }
            grid
        };
        let grids = (first..jobs.len()).map(grid);
        // SAFETY: `self.jobs` holds each job until the stream has finished it.
        unsafe {
            if self.batch.len() == BATCH_SIZE
                && self.launcher.launch_batch(current, self.handle, grids.clone())
            {
                return Ok(());
            }
            (first..).zip(grids).try_for_each(|(index, grid)| {
                self.launcher.launch(current, self.handle, grid).map_err(|error| (index, error))
            })
        }
    }
}
