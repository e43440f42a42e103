//! Device-side enqueue, scheduled by work stealing.
//!
//! A kernel that the host launches, the *root*, and all its descendants are one [`NestedLaunch`].
//! Any idle thread of the pool may join it as a [`NestedWorker`], which has a deque of tasks. As in
//! Cilk, a worker takes its own newest task, so the order is depth first and few children are
//! pending. When it has none, it steals the oldest of another worker's.
//!
//! Nothing counts children to detect termination. A worker leaves only when it has no task and
//! finds none, so the launch is over when the last has left. Any child still pending then waits for
//! an event that nothing can set. The launch owns the memory of all its children and events, so the
//! workers of one that has failed can simply leave.
//!
//! A *task* is a child to start, some work-groups of a child to run, or a list of children whose
//! parent has ended. The pool sees a launch as `SharedWork`, a command that several threads work
//! on. The thread that started it has the `Role` of leader, and runs the root. Each thread brings a
//! `Workspace`, the local and private memory for its work-groups.

mod allocator;
mod child;
mod deque;
mod events;
mod free_list;
#[cfg(all(test, models))]
mod models;
mod task;
mod usage;
mod worker;

use std::num::NonZeroU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use crossbeam_utils::CachePadded;
use sluice_abi::launch::{Launch, Range};
use sluice_device::{ArgumentBlock, Error, KernelLaunch, Module, Nested};
use sluice_os::now;
use sluice_os::sync::{AtomicBool, AtomicU64, AtomicUsize, Mutex, MutexGuard};
use sluice_sched::Completion;

use self::allocator::{Allocator, ThreadCache};
use self::child::Child;
use self::deque::Deque;
use self::events::Events;
use self::free_list::LocalFreeList;
use self::usage::Usage;
use self::worker::{KernelProfile, NestedWorker};
use crate::module::CpuModule;
use crate::pool::{Pool, Role, SharedWork};
use crate::workspace::Workspace;

/// A launch of the host's and all its descendants: the state that their threads share.
pub struct NestedLaunch {
    pool: &'static Pool,
    module: Arc<CpuModule>,
    root: Root,
    /// The device queues, the cap on memory for pending children, and the counts to report.
    config: Arc<Nested>,
    /// One for each worker that has been here at the same time. The list only grows.
    slots: boxcar::Vec<Box<WorkerSlot>>,
    /// How many workers have a task. It tells the others whether to wait for more.
    busy_workers: CachePadded<AtomicUsize>,
    /// The device queues on which a parent may run small children itself.
    inline_queues: [u64; 2],
    /// Memory for the records that describe pending children.
    allocator: Allocator,
    events: Events,
    /// How many children are pending, and how much memory they take.
    usage: Usage,
    /// Once this is set, workers start nothing more, and running kernels end at their next call of
    /// `enqueue_kernel` or the like.
    failure: OnceLock<Error>,
    /// Whether some child did not run because an event that it waited for had failed.
    has_cancelled_children: AtomicBool,
}

/// The launch that the host made.
struct Root {
    kernel: usize,
    launch: Launch,
    arguments: ArgumentBlock,
    local_bytes: u32,
    started: u64,
    /// When its own work-items had all ended.
    ended: AtomicU64,
}

/// The deque and other state of one worker. When that leaves, the next thread to join takes them
/// over.
#[derive(Default)]
struct WorkerSlot {
    tasks: CachePadded<Deque<u8>>,
    /// The slot belongs to whichever thread holds this lock.
    state: CachePadded<Mutex<WorkerState>>,
    /// This worker's part of the exact counts of pending children and their memory.
    shard: CachePadded<usage::Shard>,
}

/// The part of a slot that other workers never look at.
#[derive(Default)]
struct WorkerState {
    /// Free memory for the records of children.
    cache: ThreadCache,
    free_events: LocalFreeList<EventId>,
    /// Children that run with the task that was last taken, newest first.
    batch: Vec<Child>,
    /// Continuations that wait for this worker to run out of other tasks.
    yielded: Vec<Child>,
    /// How each kernel has lately behaved, by its index in the program. It grows as needed.
    profiles: Vec<KernelProfile>,
}

/// A place in a launch's table of events, counted from 1 so that no handle is 0.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct EventId(NonZeroU32);

/// The launch has failed, so the caller should stop too.
struct Stopped;

impl NestedLaunch {
    /// # Safety
    /// The launch must be valid, and so must every address among its arguments, for as long as any
    /// thread takes part.
    pub unsafe fn new(pool: &'static Pool, command: &KernelLaunch, config: Arc<Nested>) -> Self {
        // An observer must see each child.
        let mut inline_queues = [0; 2];
        if CpuModule::of(command).intercepted.is_none() {
            let default = command.launch.default_queue;
            let other = config.queues.iter().copied().find(|&queue| queue != default);
            inline_queues = [default, other.unwrap_or(0)];
        }
        Self {
            pool,
            inline_queues,
            module: CpuModule::shared(command),
            root: Root {
                kernel: command.kernel,
                launch: command.launch,
                arguments: ArgumentBlock::from_slice(&command.arguments),
                local_bytes: command.local_bytes,
                started: now(),
                ended: AtomicU64::new(0),
            },
            slots: boxcar::Vec::new(),
            busy_workers: CachePadded::default(),
            allocator: Allocator::default(),
            events: Events::new(),
            usage: Usage::new(config.memory_cap),
            config,
            failure: OnceLock::new(),
            has_cancelled_children: AtomicBool::new(false),
        }
    }

    fn slots(&self) -> impl Iterator<Item = &WorkerSlot> {
        self.slots.iter().map(|(_, slot)| &**slot)
    }

    fn take_free_slot(&self) -> (&WorkerSlot, MutexGuard<'_, WorkerState>) {
        loop {
            if let Some(taken) = self.slots().find_map(|s| Some((s, s.state.try_lock().ok()?))) {
                return taken;
            }
            self.slots.push(Box::default());
        }
    }

    /// What the work-item functions of a kernel over `range` read. All else is inherited from the
    /// root.
    #[inline]
    fn launch_context(&self, range: Range) -> Launch {
        let Launch { default_queue, print_buffer, .. } = self.root.launch;
        Launch { print_buffer, ..Launch::new(range, default_queue) }
    }

    fn exact_usage(&self) -> usage::ExactUsage {
        self.slots().map(|slot| &*slot.shard).collect()
    }

    fn name(&self) -> &str {
        &self.module.kernel(self.root.kernel).name
    }

    /// Returns an error once the launch has failed.
    fn check(&self) -> Result<(), Stopped> {
        if self.failure.get().is_some() { Err(Stopped) } else { Ok(()) }
    }

    /// Fails the whole launch. Only the first cause is reported.
    #[cold]
    fn stop(&self, cause: Error) -> Stopped {
        self.failure.get_or_init(|| cause);
        Stopped
    }
}

impl SharedWork for NestedLaunch {
    fn helpers_wanted(&self) -> u64 {
        if self.check().is_err() {
            return 0;
        }
        self.slots().map(|slot| slot.tasks.len() as u64).sum()
    }

    fn participate(&self, role: Role, workspace: &mut Workspace) {
        let (slot, mut state) = self.take_free_slot();
        let _ = NestedWorker::new(self, slot, &mut state, workspace).work(role);
    }

    fn abort(&self, cause: &Error) {
        self.stop(cause.clone());
    }

    /// Reports the launch's counts, times and result, once every thread has left. `completion` is
    /// the device's handle on the event of the host's command.
    fn conclude(&self, completion: &Completion) -> Result<(), Error> {
        let exact_usage = self.exact_usage();
        self.usage.report(&exact_usage, &self.config.counts);
        if completion.is_profiled() {
            completion.set_times(self.root.started, self.root.ended.load(Relaxed), now());
        }
        match self.failure.get() {
            Some(failure) => Err(failure.clone()),
            None if exact_usage.pending > 0 => {
                Err(Error::children_stuck(self.name(), self.module.program()))
            }
            None if self.has_cancelled_children.load(Relaxed) => {
                Err(Error::children_cancelled(self.name()))
            }
            None => Ok(()),
        }
    }
}
