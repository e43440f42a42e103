//! Issuing jobs (commands that are ready to run) to CUDA streams, with back-pressure.
//!
//! A launch blocks in the driver once the driver's queue is full. So the operations in flight are
//! counted, and beyond a limit jobs are held back in a queue here, to be issued as earlier ones
//! finish. They are also held back while a module is loaded, or if they need a `printf` buffer and
//! none is free.
//!
//! The `Engine` is the state of one GPU. A job is *retired* once the host has seen its stream
//! finish it. The *progress thread* polls for that. A *fence* is a job's position on a stream, and
//! `job.completion.after()` gives the fences of the predecessors that may not have ended. A job is
//! *urgent* if the host must see its end promptly. `pauses` counts the module loads that hold jobs
//! back, and `lost` is set once the GPU has been given up after a fault.

use std::sync::atomic::Ordering;

use sluice_device::{Error, Job};

use super::{Engine, Outcome, State};
use crate::context::CurrentContext;
use crate::in_flight::{self, Retired};
use crate::stream::MAX_UNSIGNALLED;

/// Well below the 1,024 or so operations that the driver queues before a launch waits.
const MAX_OPERATIONS: usize = 256;
/// Further room, only for jobs near the front of a stream, so that a backlog holds up no others.
const RESERVED_OPERATIONS: usize = 128;
/// How many held-back jobs are looked at. None of them waits for another, so any may go first.
const LOOKAHEAD: usize = 16;

impl State {
    fn can_issue(&self, job: &Job) -> bool {
        if self.pauses > 0 || !self.pools.print_buffers.has_room_for(job) {
            return false;
        }
        if self.operations < MAX_OPERATIONS {
            return true;
        }
        self.operations < MAX_OPERATIONS + RESERVED_OPERATIONS
            && self.streams.has_short_queue(job.completion.after())
    }
}

impl Engine {
    pub fn submit(&'static self, job: Job) {
        let mut state = self.spin_then_lock();
        let outcome = if state.can_issue(&job) || self.lost.get().is_some() {
            self.issue(&mut state, job)
        } else {
            // If there is no thread to be had, whoever waits for the job issues it.
            let _ = self.ensure_progress_thread(&state);
            state.held_back.push_back(job);
            None
        };
        // A thread that keeps submitting also ends the jobs that have finished meanwhile. A stream
        // reports its progress about once in `MAX_UNSIGNALLED` jobs, or more often.
        let is_long_burst = state.operations > 2 * MAX_UNSIGNALLED as usize;
        self.unlock_and_apply(state, outcome);
        self.progress_thread.wake();
        if is_long_burst {
            self.poll();
        }
    }

    pub(super) fn issue_held_back(
        &'static self,
        state: &mut State,
        outcomes: &mut impl Extend<Outcome>,
    ) {
        while let Some(index) =
            state.held_back.iter().take(LOOKAHEAD).position(|it| state.can_issue(it))
            && let Some(job) = state.held_back.remove(index)
        {
            outcomes.extend(self.issue(state, job));
        }
    }

    /// Puts a job on a stream. Returns what must be done for it once the engine's lock is released.
    fn issue(&'static self, state: &mut State, job: Job) -> Option<Outcome> {
        let after = job.completion.after();
        // A large transfer is done by other threads, and needs a stream only to wait for
        // predecessors.
        if in_flight::needs_staging(&job) && after.iter().all(|&at| state.streams.has_retired(at)) {
            return Some(Outcome::Retired(Retired::ToStage(job)));
        }
        let (current, stream, waits) = match self.prepare(state, &job) {
            Ok(prepared) => prepared,
            Err(error) => return Some(Outcome::Retired(Retired::Ended(job, Err(error)))),
        };
        debug_assert!(self.progress_thread.is_running(), "a job in flight needs the thread");
        job.completion.running();
        let in_flight = state.streams.get(stream).push(&current, job, &mut state.pools);
        in_flight.operations += waits;
        state.operations += in_flight.operations;
        // Successors may follow it on the GPU at once, unless the host has to complete its work.
        let event = in_flight.needs_no_host().then(|| in_flight.job.completion.event().clone());
        self.has_urgent_job.fetch_or(in_flight.is_urgent(), Ordering::Relaxed);
        let fence = state.streams.last(stream);
        self.activity.fetch_add(1, Ordering::Relaxed);
        event.map(|event| Outcome::Issued(event, fence))
    }

    /// Chooses the job's stream and makes it wait for the job's predecessors. Returns the context,
    /// the stream's index and the number of waits that were put on it.
    fn prepare(
        &'static self,
        state: &mut State,
        job: &Job,
    ) -> Result<(CurrentContext, usize, usize), Error> {
        let current = self.enter()?;
        self.ensure_progress_thread(state)?;
        let (stream, waits) = state.streams.choose(&current, job.completion.after())?;
        // Relating the GPU's clock to the host's waits for the stream, so it needs an idle GPU.
        if job.completion.is_profiled() && state.operations == 0 {
            state.pools.clock.calibrate(&current, state.streams.get(stream).flush(&current))?;
        }
        Ok((current, stream, waits))
    }
}
