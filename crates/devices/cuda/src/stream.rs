//! One CUDA stream, with a timeline semaphore that tells how far it has come.
//!
//! A *job* is a submitted OpenCL command, and those on a stream are numbered from 1. A *signal* is
//! an operation that stores the last number so far in the stream's counter, which is in pinned
//! memory. The host polls it, and other streams wait on it. A signal costs as much as a launch, so
//! only *urgent* jobs, whose end the host must see promptly, get their own. Where a kernel follows,
//! that stores the number as it starts, at next to no cost. A counter has only the
//! low 32 bits of a number, since wider stream operations are optional. A job is *retired* once the
//! host has seen the counter reach it.
//!
//! In a burst, kernels are numbered at once but collected into a *launch batch*, which goes to the
//! driver as one CUDA graph.
//!
//! Invariant: the jobs in the batch are the stream's last. The batch is flushed before anything
//! else is put on the stream, signals included.
//!
//! A job is *simple* if it is one CUDA launch (a `Grid`), as a small transfer may be, and needs no
//! other operation. Only those are batched. The `Launcher` decides which to batch, and caches graphs. `JobPools` hold the memory
//! and CUDA events that other jobs borrow. A `CurrentContext` is proof that the CUDA context is
//! current on this thread.

use std::collections::VecDeque;

use sluice_device::{Error, Job};
use smallvec::SmallVec;

use crate::context::{CurrentContext, StreamHandle};
use crate::driver::cuda;
use crate::in_flight::{InFlightJob, JobPools, Route};
use crate::launch::{Grid, Shape};
use crate::launcher::{BATCH_SIZE, Launcher};
use crate::library::{Status, library};
use crate::timing::{TimerWord, Timestamp};

/// A signal follows at least this often, so that a long stream is retired as it goes.
pub(crate) const MAX_UNSIGNALLED: u64 = 32;
/// With more jobs than this on a stream, another is likely to come before the GPU has done them.
const PIPELINE: usize = 4;
/// How many words a stream has for the times at which its kernels start and end. It has fewer than
/// half as many jobs.
pub(crate) const TIMER_WORDS: u64 = 1024;

pub(crate) struct Stream {
    handle: StreamHandle,
    /// The address of its counter.
    pub counter: u64,
    /// The address of its [`TIMER_WORDS`], which its jobs take in turn.
    timer_words: u64,
    /// Whether its last operation is the kernel of a simple job.
    ends_with_kernel: bool,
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
    pub fn new(
        current: &CurrentContext,
        counter: u64,
        timer_words: u64,
        can_overlap: bool,
    ) -> Result<Self, Error> {
        Ok(Self {
            handle: current.new_stream()?,
            counter,
            timer_words,
            ends_with_kernel: false,
            issued: 0,
            signalled: 0,
            jobs: VecDeque::new(),
            batch: Vec::new(),
            launcher: Launcher::new(can_overlap),
        })
    }

    /// The number of the last job that has been retired.
    pub fn retired(&self) -> u64 {
        self.issued - self.jobs.len() as u64
    }

    /// Where the times go at which the job with this number starts and ends.
    pub fn timer_words(&self, number: u64) -> [TimerWord; 2] {
        let word = |index| self.timer_words + index % TIMER_WORDS * size_of::<u64>() as u64;
        [0, 1].map(|end| TimerWord(word(2 * number + end)))
    }

    /// Flushes the batch. Returns the handle, on which an operation then follows every job so far.
    pub fn flush(&mut self, current: &CurrentContext) -> StreamHandle {
        self.flush_batch(current);
        // No kernel comes next to report it. If this fails, the thread that polls tries again.
        if self.jobs.back().is_some_and(InFlightJob::is_urgent) {
            let _ = self.write_signal(current);
        }
        self.ends_with_kernel = false;
        self.handle
    }

    /// Gives a job the next number, and puts it on the stream or in the batch.
    pub fn push(
        &mut self,
        current: &CurrentContext,
        job: Box<Job>,
        route: Route,
        pools: &mut JobPools,
    ) -> &mut InFlightJob {
        let mut in_flight = InFlightJob::new(job);
        let shape = in_flight.prepare_simple(current, route, &mut pools.slots);
        let ahead = self.jobs.len();
        let length = shape.and_then(|shape| self.launcher.batch_length(&shape, ahead));
        match (shape, length) {
            (None, _) => {
                let handle = self.flush(current);
                in_flight.issue(current, handle, route, pools);
            }
            // The failure of a kernel that is not batched must not spread to those that were.
            (_, None) => self.flush_batch(current),
            _ => {}
        }
        self.batch.extend(shape);
        let is_urgent = in_flight.is_urgent();
        let is_download = in_flight.downloaded().is_some();
        self.issued += 1;
        // A signal must not come before the job's times.
        let signals_itself = is_download && in_flight.copy.is_some() && !in_flight.is_timed();
        if let Some(copy) = in_flight.copy.as_mut().filter(|_| signals_itself) {
            copy.signal_at_end(self.counter, self.issued);
        }
        self.jobs.push_back(in_flight);
        // The application is likely to wait for a download.
        if is_download || length.is_none_or(|length| self.batch.len() >= length) {
            self.flush_batch(current);
            if signals_itself && self.ends_with_kernel {
                self.note_signal();
            }
            // If no kernel follows after all, a waiter or the thread that polls adds the signal.
            let is_left_to_next = self.ends_with_kernel && ahead >= PIPELINE;
            if !is_left_to_next && (is_urgent || self.issued - self.signalled >= MAX_UNSIGNALLED) {
                // If this fails, the thread that polls the streams tries again.
                let _ = self.write_signal(current);
            }
        }
        self.launcher.note_launch();
        self.jobs.back_mut().expect("a job was just added")
    }

    /// Gives the next number to a job that cannot run, but for which operations are on the stream.
    pub fn push_failed(
        &mut self,
        current: &CurrentContext,
        job: Box<Job>,
        error: &Error,
    ) -> &mut InFlightJob {
        self.flush(current);
        self.issued += 1;
        self.jobs.push_back(InFlightJob::new(job));
        // If this fails, the thread that polls the streams tries again.
        let _ = self.write_signal(current);
        let in_flight = self.jobs.back_mut().expect("a job was just added");
        in_flight.fail(error.clone());
        in_flight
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
            self.ends_with_kernel = false;
            self.note_signal();
        }
        Ok(())
    }

    /// Notes that the counter will reach the last job's number.
    fn note_signal(&mut self) {
        self.signalled = self.issued;
        if let Some(last) = self.jobs.back_mut() {
            last.is_signalled = true;
        }
    }

    fn flush_batch(&mut self, current: &CurrentContext) {
        if self.batch.is_empty() {
            return;
        }
        debug_assert!(self.batch.len() <= BATCH_SIZE.min(self.jobs.len()));
        let (first, end) = (self.jobs.len() - self.batch.len(), self.jobs.len());
        let result = self.launch_batched(current, first);
        let launched = result.as_ref().map_or_else(|(count, _)| first + count, |()| end);
        let (retired, signalled) = (self.retired(), self.signalled);
        for index in first..launched {
            if self.reports_previous(index, signalled) {
                (self.signalled, self.jobs[index - 1].is_signalled) =
                    (retired + index as u64, true);
            }
            if self.jobs[index].is_timed() {
                // A kernel ends as the next one in its batch starts.
                let [[start, own_end], [next, _]] =
                    [1, 2].map(|step| self.timer_words(retired + index as u64 + step));
                let stamps = [start, if index + 1 == end { own_end } else { next }];
                self.jobs[index].stamps.extend(stamps.map(Timestamp::Timer));
            }
        }
        self.ends_with_kernel = launched == end;
        match result {
            Ok(()) if self.jobs[end - 1].is_timed() => self.note_signal(),
            Ok(()) => {}
            // Jobs that depend on these and have already been started fail with them, since the
            // scheduler passes a failure on to dependent events.
            Err((_, error)) => {
                self.jobs.range_mut(launched..).for_each(|in_flight| in_flight.fail(error.clone()));
            }
        }
        self.batch.clear();
    }

    /// Whether the kernel of the job at `index` is to signal the end of the job before it, if the
    /// last signal before its batch was `signalled`.
    fn reports_previous(&self, index: usize, signalled: u64) -> bool {
        let number = self.retired() + index as u64;
        // Only a batch's first kernel is given this duty, so that the others' parameters can repeat.
        let is_overdue =
            index + self.batch.len() == self.jobs.len() && number >= signalled + MAX_UNSIGNALLED;
        index > 0 && number > signalled && (self.jobs[index - 1].is_urgent() || is_overdue)
    }

    /// Launches the jobs in the batch, from the index `first` on. If the last is timed, one more grid
    /// stores the time and a signal. An error comes with the number of grids that were launched.
    fn launch_batched(
        &mut self,
        current: &CurrentContext,
        first: usize,
    ) -> Result<(), (usize, Error)> {
        let mut grids = SmallVec::<[Grid; BATCH_SIZE + 1]>::new();
        let mut follows_timed = false;
        for (index, &shape) in (first..).zip(&self.batch) {
            let (job, previous) = (&self.jobs[index], self.retired() + index as u64);
            let mut grid = job.grid(shape);
            if job.is_timed() || follows_timed {
                grid.header.stamp_address = self.timer_words(previous + 1)[0].clear(current).0;
            }
            if self.reports_previous(index, self.signalled) {
                (grid.header.signal_address, grid.header.signal_value) = (self.counter, previous);
            }
            follows_timed = job.is_timed();
            grids.push(grid);
        }
        if let Some(last) = grids.last().filter(|_| follows_timed) {
            let end = self.timer_words(self.issued)[1].clear(current).0;
            grids.push(last.report_only(end, self.counter, self.issued));
        }
        let follows_kernel = first > 0 && self.ends_with_kernel;
        // SAFETY: `self.jobs` holds each job until the stream has finished it, and the timer words
        // and the counter last as long as the context.
        unsafe { self.launcher.launch(current, self.handle, &grids, follows_kernel) }
    }
}
