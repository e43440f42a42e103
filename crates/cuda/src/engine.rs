//! A started GPU: putting jobs on its streams, and taking them off.
//!
//! Invariant: [`Engine::submit`] never waits for a kernel.
//!
//! The driver makes a launch wait in two cases: when its queue is full, and while a module is
//! being loaded or unloaded, which itself waits for running kernels. In both, jobs are held back
//! here, and nobody calls the driver under the lock. Jobs are ended outside the lock, because
//! that submits their successors.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::thread::Thread;

use cudarc::driver::sys;
use sluice_device::{Command, Error, Job};
use sluice_sched::{Event, Fence, lock};

use crate::context::{Context, Current};
use crate::driver::{self, Pass};
use crate::flight::{self, Flight, Landing, Supplies};
use crate::memory::Pool;
use crate::mirror::Mirrors;
use crate::module::ModuleHandle;
use crate::staging::Stagers;
use crate::stream::{Counters, Streams};
use crate::{Description, progress};

/// Well below the 1,024 or so operations that the driver queues before a launch waits.
const MAX_OPERATIONS: usize = 256;
/// Further room, only for jobs near the front of a stream, so that a backlog holds up no others.
const RESERVED_OPERATIONS: usize = 128;
/// How many held-back jobs are looked at. None of them waits for another, so any may go first.
const REACH: usize = 16;
/// A signal follows at least this often, so that a long stream is retired as it goes.
const MAX_UNSIGNALLED: u64 = 32;
const LOCK_TRIES: u32 = 100;

pub(crate) struct Engine {
    pub description: &'static Description,
    pub context: Context,
    pub pool: Pool,
    pub mirrors: Mirrors,
    /// How many waiting threads are polling.
    pub helpers: AtomicUsize,
    stagers: Stagers,
    counters: Counters,
    state: Mutex<State>,
    /// The sum of the counters when jobs were last retired.
    counted: AtomicU64,
    /// Grows with each job issued or retired.
    activity: AtomicU64,
    /// Whether any job is in flight or held back.
    is_busy: AtomicBool,
    /// Whether any job since the GPU was last idle has had to be reported promptly.
    is_wanted_soon: AtomicBool,
    thread: OnceLock<Thread>,
}

struct State {
    streams: Streams,
    supplies: Supplies,
    operations: usize,
    held_back: VecDeque<Job>,
    /// How many module loads and unloads are under way.
    pauses: usize,
    to_unload: Vec<ModuleHandle>,
    /// Why the GPU takes no more work.
    lost: Option<Error>,
}

/// What is done for a job after the lock is released.
#[expect(clippy::large_enum_variant, reason = "boxing would cost each job an allocation")]
enum Outcome {
    Issued(Event, Fence),
    Landed(Landing),
}

impl State {
    fn can_issue(&self, job: &Job) -> bool {
        self.pauses == 0
            && (self.operations < MAX_OPERATIONS
                || self.operations < MAX_OPERATIONS + RESERVED_OPERATIONS
                    && self.streams.has_short_way(job.completion.after()))
    }
}

impl Engine {
    pub fn start(description: &'static Description) -> Result<&'static Self, Error> {
        let context = Context::retain(description.handle)?;
        let current = context.enter()?;
        let counters = Counters::new(&current)?;
        let engine: &'static Self = Box::leak(Box::new(Self {
            description,
            pool: Pool::new(&current, description.handle)?,
            context,
            mirrors: Mirrors::default(),
            helpers: AtomicUsize::new(0),
            stagers: Stagers::default(),
            counters,
            state: Mutex::new(State {
                streams: Streams::new(counters),
                supplies: Supplies::default(),
                operations: 0,
                held_back: VecDeque::new(),
                pauses: 0,
                to_unload: Vec::new(),
                lost: None,
            }),
            counted: AtomicU64::new(0),
            activity: AtomicU64::new(0),
            is_busy: AtomicBool::new(false),
            is_wanted_soon: AtomicBool::new(false),
            thread: OnceLock::new(),
        }));
        let thread = sluice_sched::spawn("sluice-gpu", move || progress::run(engine))
            .map_err(|error| Error::OutOfResources(format!("cannot start a thread: {error}")))?;
        engine.thread.get_or_init(|| thread);
        Ok(engine)
    }

    pub fn submit(&'static self, job: Job) {
        let mut state = self.lock_eagerly();
        let outcome = if state.lost.is_some() || state.can_issue(&job) {
            self.issue(&mut state, job)
        } else {
            state.held_back.push_back(job);
            None
        };
        let is_long_burst = state.operations > 2 * MAX_UNSIGNALLED as usize;
        self.leave(state, outcome);
        self.wake();
        if is_long_burst {
            self.poll();
        }
    }

    /// The lock is held for a driver call or two, which is less than a sleep would cost.
    fn lock_eagerly(&self) -> MutexGuard<'_, State> {
        for _ in 0..LOCK_TRIES {
            if let Ok(state) = self.state.try_lock() {
                return state;
            }
            progress::pause();
        }
        lock(&self.state)
    }

    fn issue(&self, state: &mut State, job: Job) -> Option<Outcome> {
        let after = job.completion.after();
        if flight::needs_staging(&job) && after.iter().all(|&at| state.streams.has_retired(at)) {
            return Some(Outcome::Landed(Landing::ToStage(job)));
        }
        let (current, stream, waits) = match self.prepare(state, &job) {
            Ok(prepared) => prepared,
            Err(error) => return Some(Outcome::Landed(Landing::Over(job, Err(error)))),
        };
        job.completion.running();
        let handle = state.streams.handle(stream);
        let mut flight = Flight::depart(&current, handle, job, &mut state.supplies);
        flight.operations += waits;
        let event = flight.needs_no_host().then(|| flight.job.completion.event().clone());
        let is_urgent = event.is_none() || flight.job.completion.is_watched();
        state.operations += flight.operations;
        self.is_wanted_soon.fetch_or(is_urgent, Ordering::Relaxed);
        let fence = state.streams.push(stream, flight);
        if is_urgent || state.streams.unsignalled(stream) >= MAX_UNSIGNALLED {
            // If this fails, so will the next try, which `tend` reports.
            let _ = state.streams.signal(&current, stream);
        }
        self.activity.fetch_add(1, Ordering::Relaxed);
        event.map(|event| Outcome::Issued(event, fence))
    }

    fn prepare(&self, state: &mut State, job: &Job) -> Result<(Current, usize, usize), Error> {
        if let Some(error) = &state.lost {
            return Err(error.clone());
        }
        let current = self.context.enter()?;
        let (stream, waits) = state.streams.behind(&current, job.completion.after())?;
        if job.completion.is_profiled() && state.operations == 0 {
            state.supplies.clock.calibrate(&current, state.streams.handle(stream))?;
        }
        Ok((current, stream, waits))
    }

    /// Releases the lock, then acts on `outcomes`.
    fn leave(&'static self, state: MutexGuard<State>, outcomes: impl IntoIterator<Item = Outcome>) {
        let is_busy = state.operations > 0 || !state.held_back.is_empty();
        self.is_busy.store(is_busy, Ordering::Release);
        if !is_busy {
            self.is_wanted_soon.store(false, Ordering::Relaxed);
        }
        drop(state);
        for outcome in outcomes {
            match outcome {
                Outcome::Issued(event, fence) => drop(event.issued(fence)),
                Outcome::Landed(Landing::Over(job, result)) => finish(job, result),
                Outcome::Landed(Landing::ToStage(job)) => self.stagers.accept(self, job),
            }
        }
    }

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
        let mut passed = Vec::new();
        state.streams.retire(&pass, &mut passed);
        let mut outcomes = Vec::with_capacity(passed.len());
        for flight in passed {
            state.operations -= flight.operations;
            outcomes.push(Outcome::Landed(flight.land(&current, &mut state.supplies)));
        }
        drop((current, pass));
        self.issue_held_back(&mut state, &mut outcomes);
        self.leave(state, outcomes);
    }

    fn issue_held_back(&self, state: &mut State, outcomes: &mut Vec<Outcome>) {
        while let Some(index) =
            state.held_back.iter().take(REACH).position(|it| state.can_issue(it))
            && let Some(job) = state.held_back.remove(index)
        {
            outcomes.extend(self.issue(state, job));
        }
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
        let State { streams, supplies, pauses, .. } = state;
        for run in streams.flights().filter_map(Flight::nested_run) {
            if supplies.stores.serve(&current, run) {
                self.activity.fetch_add(1, Ordering::Relaxed);
            }
        }
        if *pauses > 0 {
            return Ok(());
        }
        let signalled = streams.signal_all(&current);
        let fault = (seek_faults || signalled.is_err()).then(|| streams.fault(&current)).flatten();
        fault.map_or(signalled, |status| Err(fault_error(streams, status)))
    }

    /// Runs a driver call that waits for running kernels, while jobs are held back.
    pub fn with_issue_paused<T>(
        &'static self,
        call: impl FnOnce(&Current) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let current = self.context.enter()?;
        let mut state = lock(&self.state);
        state.streams.signal_all(&current)?;
        state.pauses += 1;
        drop(state);
        let result = call(&current);
        drop(current);

        let mut outcomes = Vec::new();
        let mut state = lock(&self.state);
        state.pauses -= 1;
        self.issue_held_back(&mut state, &mut outcomes);
        self.leave(state, outcomes);
        self.wake();
        result
    }

    pub fn unload_when_idle(&self, module: ModuleHandle) {
        lock(&self.state).to_unload.push(module);
        self.wake();
    }

    /// Gives back dropped memory, and dropped modules if that would not wait.
    pub fn collect_garbage(&'static self) {
        let mut state = lock(&self.state);
        if state.pauses > 0 {
            return;
        }
        let modules =
            if state.operations == 0 { std::mem::take(&mut state.to_unload) } else { Vec::new() };
        if !modules.is_empty()
            && let Ok(_current) = self.context.enter()
        {
            for module in modules {
                // SAFETY: each launch held its module, and the lock keeps the GPU idle.
                unsafe { sys::cuModuleUnload(module.0) };
            }
        }
        drop(state);
        if (self.pool.has_released() || self.mirrors.has_released())
            && let Ok(current) = self.context.enter()
        {
            self.pool.free_released(&current);
            self.mirrors.free_released(&current);
        }
    }

    pub fn is_busy(&self) -> bool {
        self.is_busy.load(Ordering::Acquire)
    }

    /// Whether the progress thread should poll even though others are active. Jobs are retired
    /// most cheaply by a thread that waits for them, or that made them and is making more.
    pub fn needs_polling(&self) -> bool {
        self.is_wanted_soon.load(Ordering::Relaxed) && self.helpers.load(Ordering::Relaxed) == 0
    }

    pub fn activity(&self) -> u64 {
        self.activity.load(Ordering::Relaxed)
    }

    /// Rouses the progress thread. This makes a system call only if it is asleep.
    pub fn wake(&self) {
        if let Some(thread) = self.thread.get() {
            thread.unpark();
        }
    }
}

/// Ends a job. Callbacks go to their own thread, where a slow one cannot stall the GPU.
pub(crate) fn finish(job: Job, result: Result<(), Error>) {
    match result {
        // Work that is pending at exit is not worth a warning.
        Err(error) if driver::is_exiting() => {
            driver::wait_out_exit();
            job.completion.finish(Err(error.code()));
        }
        result => drop(job.finish(result)),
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
