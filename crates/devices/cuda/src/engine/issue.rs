//! Issuing jobs (commands that are ready to run) to CUDA streams, with back-pressure.
//!
//! A launch blocks in the driver once the driver's queue is full. So the operations in flight are
//! counted, and beyond a limit jobs are held back in a queue here, to be issued as earlier ones
//! finish. They are also held back until their module can be loaded, if they need a `printf` buffer
//! and none is free, or if they use host memory that a download in flight is to fill.
//!
//! The `Engine` is the state of one GPU. A job is *retired* once the host has seen its stream
//! finish it. The *progress thread* polls for that. A *fence* is a job's position on a stream, and
//! `job.completion.after()` gives the fences of the predecessors that may not have ended. A job is
//! *urgent* if the host must see its end promptly. A *drain* empties the GPU so that modules can be
//! loaded, and `lost` is set once the GPU has been given up after a fault.

use std::borrow::Cow;
use std::sync::atomic::Ordering;

use sluice_device::{Command, Error, Job, Memory, Transfer};

use super::loading::unloaded_module;
use super::{Engine, Outcome, State};
use crate::context::CurrentContext;
use crate::in_flight::{self, InFlightJob, Retired, Route};
use crate::stream::MAX_UNSIGNALLED;
use crate::textures::GpuTextures;
use crate::{copy, copy_kernel};

/// Well below the 1,024 or so operations that the driver queues before a launch waits.
const MAX_OPERATIONS: usize = 256;
/// Further room, only for jobs near the front of a stream, so that a backlog holds up no others.
const RESERVED_OPERATIONS: usize = 128;
/// How many held-back jobs are looked at. None of them waits for another, so any may go first.
const LOOKAHEAD: usize = 16;

impl State {
    fn can_issue(&self, job: &Job) -> bool {
        if self.operations > 0 && (self.is_paused() || unloaded_module(job).is_some())
            || !self.pools.print_buffers.has_room_for(job)
            || self.awaits_download(job)
        {
            return false;
        }
        if self.operations < MAX_OPERATIONS {
            return true;
        }
        self.operations < MAX_OPERATIONS + RESERVED_OPERATIONS
            && self.streams.has_short_queue(job.completion.after())
    }

    /// Whether `job` reads or writes host memory that a download in flight is to fill. The host does
    /// its part of a small upload as that is issued, and of a small download as that is retired, so
    /// the stream's order does not cover them.
    #[inline]
    fn awaits_download(&self, job: &Job) -> bool {
        let Command::Transfer(Transfer { source, target, extent }) = job.command else {
            return false;
        };
        let ends = [source, target].into_iter().filter(|end| end.memory == Memory::Host);
        ends.map(|end| copy::span(end, extent)).any(|own| {
            let mut filled = self.streams.jobs().filter_map(InFlightJob::downloaded);
            filled.any(|other| own.start < other.end && other.start < own.end)
        })
    }

    /// Brings the textures of `job` up to date, on the `stream` that it is about to be put on.
    /// Returns how many copies that took.
    #[inline]
    fn refresh_textures(
        &mut self,
        current: &CurrentContext,
        stream: usize,
        job: &Job,
    ) -> Result<usize, Error> {
        textures_of(job).filter(|it| it.is_stale()).try_fold(0, |copies, textures| {
            let handle = self.streams.get(stream).flush(current);
            // SAFETY: the job holds the image, and its stream waits for its predecessors.
            unsafe { textures.refresh(current, handle, self.streams.next(stream)) }
                .map(|()| copies + 1)
        })
    }
}

impl Engine {
    /// The job is boxed since it is large, and is moved a dozen times before it ends.
    pub fn submit(&'static self, job: Box<Job>) {
        let mut state = self.spin_then_lock();
        self.advance_drain(&mut state);
        let outcome = if state.can_issue(&job) || self.lost.get().is_some() {
            self.issue(&mut state, job)
        } else {
            // If there is no thread to be had, whoever waits for the job issues it.
            let _ = self.ensure_progress_thread(&state);
            if unloaded_module(&job).is_some() {
                state.start_drain();
            }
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
        self.advance_drain(state);
        outcomes.extend(state.take_for_spare().map(Outcome::ToSpare));
        while let Some(index) =
            state.held_back.iter().take(LOOKAHEAD).position(|it| state.can_issue(it))
            && let Some(job) = state.held_back.remove(index)
        {
            outcomes.extend(self.issue(state, job));
        }
    }

    /// Puts a job on a stream. Returns what must be done for it once the engine's lock is released.
    fn issue(&'static self, state: &mut State, job: Box<Job>) -> Option<Outcome> {
        let after = job.completion.after();
        let route = match &job.command {
            Command::Transfer(transfer) => self.host_memory.route(transfer),
            _ => Route::Stream,
        };
        // A large transfer is done by other threads, and needs a stream only to wait for
        // predecessors.
        if route == Route::Staging && after.iter().all(|&at| state.streams.has_retired(at)) {
            return Some(Outcome::Retired(Retired::ToStage(job)));
        }
        let (current, stream, waits) = match self.prepare(state, &job) {
            Ok(prepared) => prepared,
            Err(error) => return Some(Outcome::Retired(Retired::Ended(job, Err(error)))),
        };
        debug_assert!(self.progress_thread.is_running(), "a job in flight needs the thread");
        job.completion.running();
        let refreshed = state.refresh_textures(&current, stream, &job);
        let route = self.refine_route(state, &current, stream, &job, route);
        let in_flight = match refreshed {
            Ok(_) => state.streams.get(stream).push(&current, job, route, &mut state.pools),
            Err(ref error) => state.streams.get(stream).push_failed(&current, job, error),
        };
        in_flight.operations += waits + refreshed.unwrap_or(0);
        state.operations += in_flight.operations;
        // Successors may follow it on the GPU at once, unless the host has to complete its work.
        let event = in_flight.needs_no_host().then(|| in_flight.job.completion.event().clone());
        let is_urgent = in_flight.is_urgent() || self.has_urgent_job.load(Ordering::Relaxed);
        // In a burst the submitting thread soon ends the jobs itself, and the progress thread would
        // only contend with it for the lock.
        self.has_urgent_job
            .store(is_urgent && !state.streams.is_one_burst(stream), Ordering::Relaxed);
        let fence = state.streams.last(stream);
        self.activity.fetch_add(1, Ordering::Relaxed);
        event.map(|event| Outcome::Issued(event, fence))
    }

    /// Gives a job's copy or its timing to kernels, where they can do it sooner than the stream's
    /// other operations. Such a kernel could be kept waiting by those of other streams.
    #[inline]
    fn refine_route(
        &'static self,
        state: &mut State,
        current: &CurrentContext,
        stream: usize,
        job: &Job,
        route: Route,
    ) -> Route {
        let is_alone = state.streams.is_alone(stream);
        let can_time = is_alone && state.pools.clock.knows_timer();
        match &job.command {
            Command::Launch(_) if can_time => Route::SelfTimed,
            Command::Transfer(transfer) if route != Route::Staging => {
                let is_able = is_alone && (can_time || !job.completion.is_profiled());
                let Some(unit) = copy_kernel::unit(transfer) else { return route };
                let kernel = self.want_copy_kernel(state, current).filter(|_| is_able);
                kernel.map_or(route, |kernel| Route::CopyKernel(kernel, unit))
            }
            _ => route,
        }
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
        if let Some(module) = unloaded_module(job) {
            module.load(&current)?;
        }
        let mut after = Cow::Borrowed(job.completion.after());
        // Another stream may still be filling the array of a texture.
        for fence in textures_of(job).filter_map(GpuTextures::fence) {
            after.to_mut().push(fence);
        }
        let (index, waits) = state.streams.choose(&current, &after)?;
        // Relating the GPU's clock to the host's waits for the stream, so it needs an idle GPU.
        if job.completion.is_profiled() && state.operations == 0 {
            let reader = in_flight::only_grid(job)
                .or_else(|| Some(self.want_copy_kernel(state, &current)?.empty_grid()));
            let (stream, clock) = (state.streams.get(index), &mut state.pools.clock);
            if clock.is_stale(reader.is_some()) {
                let (handle, [word, _]) = (stream.flush(&current), stream.timer_words(0));
                clock.calibrate(&current, handle, reader.map(|grid| (grid, word)))?;
            }
        }
        Ok((current, index, waits))
    }
}

fn textures_of(job: &Job) -> impl Iterator<Item = &GpuTextures> {
    let textures = match &job.command {
        Command::Launch(launch) => launch.textures.as_deref(),
        _ => None,
    };
    textures.into_iter().flat_map(|all| &all.0).map(|textures| GpuTextures::of(&**textures))
}
