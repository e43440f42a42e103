//! Putting jobs on streams, or holding them back.

use std::sync::atomic::Ordering;

use sluice_device::{Error, Job};

use super::{Engine, Outcome, State};
use crate::context::Current;
use crate::flight::{self, Landing};
use crate::stream::MAX_UNSIGNALLED;

/// Well below the 1,024 or so operations that the driver queues before a launch waits.
const MAX_OPERATIONS: usize = 256;
/// Further room, only for jobs near the front of a stream, so that a backlog holds up no others.
const RESERVED_OPERATIONS: usize = 128;
/// How many held-back jobs are looked at. None of them waits for another, so any may go first.
const REACH: usize = 16;

impl State {
    fn can_issue(&self, job: &Job) -> bool {
        self.pauses == 0
            && self.supplies.print_buffers.has_room_for(job)
            && (self.operations < MAX_OPERATIONS
                || self.operations < MAX_OPERATIONS + RESERVED_OPERATIONS
                    && self.streams.has_short_way(job.completion.after()))
    }
}

impl Engine {
    pub fn submit(&'static self, job: Job) {
        let mut state = self.lock_eagerly();
        let outcome = if state.can_issue(&job) || self.lost.get().is_some() {
            self.issue(&mut state, job)
        } else {
            // If there is no thread to be had, whoever waits for the job issues it.
            let _ = self.attend(&state);
            state.held_back.push_back(job);
            None
        };
        let is_long_burst = state.operations > 2 * MAX_UNSIGNALLED as usize;
        self.leave(state, outcome);
        self.attendant.wake();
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
            state.held_back.iter().take(REACH).position(|it| state.can_issue(it))
            && let Some(job) = state.held_back.remove(index)
        {
            outcomes.extend(self.issue(state, job));
        }
    }

    fn issue(&'static self, state: &mut State, job: Job) -> Option<Outcome> {
        let after = job.completion.after();
        if flight::needs_staging(&job) && after.iter().all(|&at| state.streams.has_retired(at)) {
            return Some(Outcome::Landed(Landing::ToStage(job)));
        }
        let (current, stream, waits) = match self.prepare(state, &job) {
            Ok(prepared) => prepared,
            Err(error) => return Some(Outcome::Landed(Landing::Over(job, Err(error)))),
        };
        job.completion.running();
        let flight = state.streams.get(stream).push(&current, job, &mut state.supplies);
        flight.operations += waits;
        state.operations += flight.operations;
        let event = flight.needs_no_host().then(|| flight.job.completion.event().clone());
        self.is_wanted_soon.fetch_or(flight.is_urgent(), Ordering::Relaxed);
        let fence = state.streams.last(stream);
        self.activity.fetch_add(1, Ordering::Relaxed);
        event.map(|event| Outcome::Issued(event, fence))
    }

    fn prepare(
        &'static self,
        state: &mut State,
        job: &Job,
    ) -> Result<(Current, usize, usize), Error> {
        let current = self.enter()?;
        self.attend(state)?;
        let (stream, waits) = state.streams.behind(&current, job.completion.after())?;
        if job.completion.is_profiled() && state.operations == 0 {
            state.supplies.clock.calibrate(&current, state.streams.get(stream).end(&current))?;
        }
        Ok((current, stream, waits))
    }
}
