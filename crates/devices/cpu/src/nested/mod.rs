//! Device-side enqueue.
//!
//! A launch and all its descendants are one [`Family`], which is the work of one team. Each thread
//! in it is a [`Member`] with a deque of tasks. It takes its own newest, so the order is depth
//! first and few children are pending, and steals the oldest of others when it has none.
//!
//! Nothing counts children to learn when the launch is over: that is when the last member leaves
//! the team. Any child still pending then waits for an event that nothing can set. A family owns
//! all its records and events, so stopping a failed one is just leaving it.

mod child;
mod deque;
mod events;
mod ledger;
mod member;
#[cfg(all(test, models))]
mod models;
mod recycle;
mod store;
mod task;

use std::num::NonZeroU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use crossbeam_utils::CachePadded;
use sluice_abi::launch::{Launch, Range};
use sluice_device::{ArgumentBlock, Error, KernelLaunch, Nested};
use sluice_sched::sync::{AtomicBool, AtomicU64, AtomicUsize, Mutex, MutexGuard};
use sluice_sched::{Completion, now};

use self::child::ChildRef;
use self::deque::Deque;
use self::events::Events;
use self::ledger::Ledger;
use self::member::{Habit, Member};
use self::recycle::Spares;
use self::store::{Shelf, Store};
use crate::module::CpuModule;
use crate::pool::{Pool, Role, SharedWork};
use crate::workspace::Workspace;

/// What a launch and its descendants share.
pub struct Family {
    pool: &'static Pool,
    module: Arc<CpuModule>,
    root: Root,
    nested: Arc<Nested>,
    seats: boxcar::Vec<Box<Seat>>,
    /// How many members have a task. It tells the others whether to wait for more.
    busy: CachePadded<AtomicUsize>,
    store: Store,
    events: Events,
    ledger: Ledger,
    /// Once this is set, members start nothing more, and running kernels end at their next call.
    failure: OnceLock<Error>,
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

/// A place for one member at a time.
#[derive(Default)]
struct Seat {
    tasks: CachePadded<Deque<u8>>,
    kit: CachePadded<Mutex<Kit>>,
    tally: CachePadded<ledger::Tally>,
}

/// What only the seat's member uses.
#[derive(Default)]
struct Kit {
    shelf: Shelf,
    spare_events: Spares<EventId>,
    /// Children that run with the task that was last taken, newest first.
    batch: Vec<ChildRef>,
    /// One for each kernel, as far as needed.
    habits: Vec<Habit>,
}

/// A place in a family's table of events, counted from 1 so that no handle is 0.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct EventId(NonZeroU32);

/// The launch has failed, so the caller should stop too.
struct Stopped;

impl Family {
    /// # Safety
    /// The launch must be valid, and so must every address among its arguments, for as long as any
    /// thread takes part.
    pub unsafe fn new(pool: &'static Pool, command: &KernelLaunch, nested: Arc<Nested>) -> Self {
        Self {
            pool,
            module: CpuModule::shared(command),
            root: Root {
                kernel: command.kernel,
                launch: command.launch,
                arguments: ArgumentBlock::from_slice(&command.arguments),
                local_bytes: command.local_bytes,
                started: now(),
                ended: AtomicU64::new(0),
            },
            seats: boxcar::Vec::new(),
            busy: CachePadded::default(),
            store: Store::default(),
            events: Events::new(),
            ledger: Ledger::new(nested.memory_cap),
            nested,
            failure: OnceLock::new(),
            has_cancelled_children: AtomicBool::new(false),
        }
    }

    fn seats(&self) -> impl Iterator<Item = &Seat> {
        self.seats.iter().map(|(_, seat)| &**seat)
    }

    fn take_seat(&self) -> (&Seat, MutexGuard<'_, Kit>) {
        loop {
            if let Some(taken) = self.seats().find_map(|s| Some((s, s.kit.try_lock().ok()?))) {
                return taken;
            }
            self.seats.push(Box::default());
        }
    }

    /// The context of a kernel over `range`.
    #[inline]
    fn launch(&self, range: Range) -> Launch {
        let Launch { default_queue, print_buffer, .. } = self.root.launch;
        Launch { print_buffer, ..Launch::new(range, default_queue) }
    }

    fn balance(&self) -> ledger::Balance {
        self.seats().map(|seat| &*seat.tally).collect()
    }

    fn name(&self) -> &str {
        &self.module.kernel(self.root.kernel).name
    }

    fn check(&self) -> Result<(), Stopped> {
        self.failure.get().map_or(Ok(()), |_| Err(Stopped))
    }

    /// Fails the whole launch. Only the first cause is reported.
    #[cold]
    fn stop(&self, cause: Error) -> Stopped {
        self.failure.get_or_init(|| cause);
        Stopped
    }
}

impl SharedWork for Family {
    fn helpers_wanted(&self) -> u64 {
        self.check().map_or(0, |()| self.seats().map(|seat| seat.tasks.len() as u64).sum())
    }

    fn participate(&self, role: Role, workspace: &mut Workspace) {
        let (seat, mut kit) = self.take_seat();
        let _ = Member::new(self, seat, &mut kit, workspace).work(role);
    }

    fn abort(&self, cause: &Error) {
        self.stop(cause.clone());
    }

    fn conclude(&self, completion: &Completion) -> Result<(), Error> {
        let balance = self.balance();
        self.ledger.report(&balance, &self.nested.counts);
        if completion.is_profiled() {
            completion.set_times(self.root.started, self.root.ended.load(Relaxed), now());
        }
        match self.failure.get() {
            Some(failure) => Err(failure.clone()),
            None if balance.pending > 0 => Err(Error::children_stuck(self.name())),
            None if self.has_cancelled_children.load(Relaxed) => {
                Err(Error::children_cancelled(self.name()))
            }
            None => Ok(()),
        }
    }
}
