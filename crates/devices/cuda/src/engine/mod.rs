//! The engine of one GPU: the state behind its asynchronous submission queue, under one lock.
//!
//! A *job* is an OpenCL command that is ready to run, with its event. It is *issued* when it is put
//! on a CUDA stream, is then *in flight*, and is *retired* when the host has seen that the stream
//! has finished it.
//!
//! Invariant: [`Engine::submit`] never waits for a kernel.
//!
//! The driver makes a launch wait when its queue is full, and the loading of a module wait for
//! running kernels. In both cases the engine applies back-pressure: it holds jobs back in a queue of its
//! own, so that nobody makes the waiting call under the lock. Jobs are ended outside the lock,
//! because ending one submits its successors.
//!
//! The exception is a launch for which the driver enlarges the threads' stacks, or any launch under
//! `CUDA_LAUNCH_BLOCKING=1`. Those wait under the lock, so no kernel may ever wait for the lock.

mod allocation;
mod fault;
mod issue;
mod lifetime;
mod loading;
mod own_kernel;
mod progress;
mod retire;
mod spare;
mod staging;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, RwLock};

use crossbeam_utils::CachePadded;
use sluice_device::{Error, Job};
use sluice_os::lock;
use sluice_sched::{Event, Fence};

pub(crate) use self::lifetime::Lease;
use self::loading::Drain;
use self::loading::Garbage;
use self::own_kernel::{CopyCode, Readiness};
use self::progress::ProgressThread;
use self::spare::Spares;
use self::staging::StagingThreads;
use crate::context::{Context, CurrentContext};
use crate::host_memory::HostMemory;
use crate::in_flight::{JobPools, Retired};
use crate::memory::MemoryPool;
use crate::streams::{Counters, Streams};
use crate::svm_arena::SvmArena;
use crate::{Description, driver};

/// How often the lock is tried before a thread blocks on it.
const LOCK_TRIES: u32 = 100;

pub(crate) struct Engine {
    pub description: &'static Description,
    context: &'static Context,
    /// How many OpenCL contexts, allocations and modules are keeping the GPU started.
    leases: AtomicUsize,
    is_started: AtomicBool,
    /// Held while the GPU is started or stopped.
    starting: Mutex<()>,
    /// Device memory for buffers.
    pool: MemoryPool,
    /// Device memory for shared virtual memory.
    svm_arena: SvmArena,
    /// Host memory for mapped buffers.
    host_memory: HostMemory,
    /// Held while dropped memory is given back.
    freeing: Mutex<()>,
    /// How many of the application's threads are polling the streams while they wait for an event.
    polling_waiters: AtomicUsize,
    /// The threads that do large transfers, through pinned buffers.
    staging: StagingThreads,
    /// The machine code of the kernel that does small transfers.
    copy_code: CopyCode,
    /// Further CUDA contexts, for first launches that cannot wait for the GPU to be idle.
    spares: Spares,
    /// Each stream's count of finished jobs. It is present while the GPU is started, and kept apart
    /// from `state` so that polling needs no exclusive lock.
    counters: RwLock<Option<Counters>>,
    state: Mutex<State>,
    /// The sum of the counters when jobs were last retired.
    counter_sum: AtomicU64,
    /// Grows with each job issued or retired. The progress thread keeps reading it.
    activity: CachePadded<AtomicU64>,
    /// Whether any job is in flight or held back.
    is_busy: AtomicBool,
    /// Whether any job since the GPU was last idle has had to be reported promptly.
    has_urgent_job: AtomicBool,
    /// The thread that polls the counters, and retires jobs.
    progress_thread: ProgressThread,
    /// Why the GPU takes no more work. It is set under the lock.
    lost: OnceLock<Error>,
}

struct State {
    streams: Streams,
    /// The pinned memory, CUDA events and device memory that jobs borrow while in flight.
    pools: JobPools,
    /// The kernel that does small transfers.
    copy_kernel: Readiness,
    /// How many entries of the driver's queue the jobs in flight take.
    operations: usize,
    /// Jobs that have been submitted, and cannot be issued yet.
    held_back: VecDeque<Box<Job>>,
    /// Present while some of those wait for the GPU to be idle, so that their code can be loaded.
    drain: Option<Drain>,
    /// How many jobs are in spare contexts.
    spare_launches: usize,
    /// False once making one of those has failed.
    may_use_spares: bool,
    /// What has been dropped, and waits for the GPU to be idle.
    garbage: Vec<Garbage>,
    /// How many times in a row the driver has been asked whether the GPU has stopped, and has given
    /// an error that might be temporary.
    failed_checks: u32,
}

impl State {
    fn new(context: &'static Context) -> Self {
        Self {
            streams: Streams::default(),
            pools: JobPools::new(context),
            copy_kernel: Readiness::Wanted(0),
            operations: 0,
            held_back: VecDeque::new(),
            drain: None,
            spare_launches: 0,
            may_use_spares: true,
            garbage: Vec::new(),
            failed_checks: 0,
        }
    }
}

/// What is done for a job after the lock is released.
enum Outcome {
    /// The job is on a stream at this position, so its successors on this GPU may be issued behind
    /// it.
    Issued(Event, Fence),
    /// The job has left its stream, or never reached one.
    Retired(Retired),
    /// The job is to run in a spare context.
    ToSpare(Box<Job>),
}

impl Engine {
    /// An engine that is not started. It lasts as long as the process.
    pub fn new(description: &'static Description) -> &'static Self {
        let context = Box::leak(Box::default());
        Box::leak(Box::new(Self {
            description,
            context,
            leases: AtomicUsize::new(0),
            is_started: AtomicBool::new(false),
            starting: Mutex::default(),
            pool: MemoryPool::default(),
            svm_arena: SvmArena::default(),
            host_memory: HostMemory::default(),
            freeing: Mutex::default(),
            polling_waiters: AtomicUsize::new(0),
            staging: StagingThreads::default(),
            copy_code: CopyCode::default(),
            spares: Spares::default(),
            counters: RwLock::default(),
            state: Mutex::new(State::new(context)),
            counter_sum: AtomicU64::new(0),
            activity: CachePadded::default(),
            is_busy: AtomicBool::new(false),
            has_urgent_job: AtomicBool::new(false),
            progress_thread: ProgressThread::new(),
            lost: OnceLock::new(),
        }))
    }

    /// Makes the context current, unless the GPU takes no more work.
    pub fn enter(&self) -> Result<CurrentContext, Error> {
        match self.lost.get() {
            Some(error) => Err(error.clone()),
            None => self.context.enter(),
        }
    }

    /// Spins briefly before it blocks. The lock is held for a driver call or two, which is less
    /// than a sleep would cost.
    fn spin_then_lock(&self) -> MutexGuard<'_, State> {
        for _ in 0..LOCK_TRIES {
            if let Ok(state) = self.state.try_lock() {
                return state;
            }
            progress::pause();
        }
        lock(&self.state)
    }

    /// Releases the lock, then acts on `outcomes`.
    fn unlock_and_apply(
        &'static self,
        state: MutexGuard<State>,
        outcomes: impl IntoIterator<Item = Outcome>,
    ) {
        let is_busy = state.operations > 0 || !state.held_back.is_empty();
        self.is_busy.store(is_busy, Ordering::Release);
        if !is_busy {
            self.has_urgent_job.store(false, Ordering::Relaxed);
        }
        drop(state);
        for outcome in outcomes {
            match outcome {
                Outcome::Issued(event, fence) => drop(event.issued(fence)),
                Outcome::Retired(Retired::Ended(job, result)) => finish(*job, result),
                Outcome::Retired(Retired::ToStage(job)) => self.staging.accept(self, *job),
                Outcome::ToSpare(job) => self.run_in_spare(*job),
            }
        }
    }
}

/// Ends a job. Callbacks go to their own thread, where a slow one cannot stall the GPU.
#[inline]
pub(crate) fn finish(job: Job, result: Result<(), Error>) {
    match result {
        // Work that is pending at exit is not worth a warning. Its failure is also delayed for a
        // while, in which the process usually ends, so that the application does not take it for a
        // real one.
        Err(error) if driver::is_exiting() => {
            driver::wait_out_exit();
            job.completion.finish(Err(error.code()));
        }
        result => drop(job.finish(result)),
    }
}
