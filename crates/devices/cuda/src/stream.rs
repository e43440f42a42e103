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
//! A job is *simple* if it is one CUDA launch (a `Grid`) and needs nothing else, and only those are
//! batched. The `Launcher` decides which to batch, and caches graphs. `JobPools` hold the memory
//! and CUDA events that other jobs borrow. A `CurrentContext` is proof that the CUDA context is
//! current on this thread.

use std::collections::VecDeque;

use sluice_device::{Error, Job};
use smallvec::SmallVec;

use crate::context::{CurrentContext, StreamHandle};
use crate::driver::cuda;
use crate::in_flight::{InFlightJob, JobPools, Route};
use crate::launch::Shape;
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
    /// Whether the GPU can overlap a kernel's launch with the end of the one before it.
    can_overlap: bool,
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
            can_overlap,
            ends_with_kernel: false,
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
        job: Job,
        route: Route,
        pools: &mut JobPools,
    ) -> &mut InFlightJob {
        let mut in_flight = InFlightJob::new(job);
        let shape = in_flight.prepare_simple(current, route, &mut pools.slots);
        let ahead = self.jobs.len();
        let is_urgent_copy = in_flight.copy.is_some() && in_flight.is_urgent();
        let waits =
            !is_urgent_copy && shape.is_some_and(|shape| self.launcher.should_wait(&shape, ahead));
        match shape {
            // The failure of a kernel that is not batched must not spread to those that were.
            Some(_) if !waits => self.flush_batch(current),
            Some(_) => {}
            None => {
                let handle = self.flush(current);
                in_flight.issue(current, handle, route, pools);
            }
        }
        self.batch.extend(shape);
        let is_urgent = in_flight.is_urgent();
        self.issued += 1;
        // A signal must not come before the job's times.
        let signals_itself = is_urgent_copy && !in_flight.is_timed();
        if let Some(copy) = in_flight.copy.as_mut().filter(|_| signals_itself) {
            copy.signal_at_end(self.counter, self.issued);
        }
        self.jobs.push_back(in_flight);
        if !waits || self.batch.len() == BATCH_SIZE {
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
        job: Job,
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
        let (launched, result) = self.launch_batched(current, first);
        // Jobs that depend on these and have already been started fail with them, since the
        // scheduler passes a failure on to dependent events.
        if let Err(error) = result {
            self.jobs.range_mut(launched..).for_each(|in_flight| in_flight.fail(error.clone()));
        }
        self.ends_with_kernel = launched == end;
        let (retired, signalled) = (self.retired(), self.signalled);
        for index in first..launched {
            if self.reports_previous(index, signalled) {
                (self.signalled, self.jobs[index - 1].is_signalled) =
                    (retired + index as u64, true);
            }
            if self.jobs[index].is_timed() {
                // A kernel ends as the next one in its batch starts.
                let [[start, end], [next, _]] =
                    [1, 2].map(|step| self.timer_words(retired + index as u64 + step));
                let end = if index + 1 == launched { end } else { next };
                self.jobs[index].stamps.extend([start, end].map(Timestamp::Timer));
            }
        }
        if launched > first && self.jobs[launched - 1].is_timed() {
            self.report_end(current, launched - 1, self.batch[launched - 1 - first]);
        }
        self.batch.clear();
    }

    /// Follows the last kernel that was launched, which is the job's at `index` and has this `shape`,
    /// with a grid that stores the time and a signal. If this fails, the job seems to end when it is
    /// retired.
    fn report_end(&mut self, current: &CurrentContext, index: usize, shape: Shape) {
        let [_, end] = self.timer_words(self.retired() + index as u64 + 1);
        let grid = self.jobs[index].grid(shape);
        let grid = grid.report_only(end.clear(current).0, self.counter, self.issued);
        // SAFETY: it writes only the word and the counter, which last as long as the context.
        if unsafe { grid.launch(current, self.handle, self.can_overlap) }.is_ok() {
            self.note_signal();
        }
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

    /// Launches the jobs in the batch, from the index `first` on. Gives the index of the first that
    /// was not launched, and why if there is one.
    fn launch_batched(
        &mut self,
        current: &CurrentContext,
        first: usize,
    ) -> (usize, Result<(), Error>) {
        let (retired, end) = (self.retired(), self.jobs.len());
        let headers = (first..end).map(|index| {
            let is_timed = |index: usize| index >= first && self.jobs[index].is_timed();
            let number = retired + index as u64 + 1;
            let stamps = is_timed(index) || index.checked_sub(1).is_some_and(is_timed);
            let stamp = if stamps { self.timer_words(number)[0].clear(current).0 } else { 0 };
            let signal =
                if self.reports_previous(index, self.signalled) { self.counter } else { 0 };
            (stamp, signal)
        });
        let headers: SmallVec<[_; BATCH_SIZE]> = headers.collect();
        let Self { jobs, batch, launcher, handle, .. } = self;
        let grids = (first..end).map(|index| {
            let mut grid = jobs[index].grid(batch[index - first]);
            (grid.header.stamp_address, grid.header.signal_address) = headers[index - first];
            if grid.header.signal_address != 0 {
                grid.header.signal_value = retired + index as u64;
            }
            grid
        });
        if batch.len() == BATCH_SIZE
            // SAFETY: `self.jobs` holds each job until the stream has finished it.
            && unsafe { launcher.launch_batch(current, *handle, grids.clone()) }
        {
            return (end, Ok(()));
        }
        for (index, grid) in (first..).zip(grids) {
            let follows_kernel = index > first || index > 0 && self.ends_with_kernel;
            let may_overlap = self.can_overlap && follows_kernel;
            // SAFETY: as above.
            if let Err(error) = unsafe { launcher.launch(current, *handle, grid, may_overlap) } {
                return (index, Err(error));
            }
        }
        (end, Ok(()))
    }
}
