//! Lets the application call `fork` at any moment.
//!
//! Invariant: a child never waits for a thread of its parent's, nor finds a value half changed.
//!
//! Handlers that are registered with `pthread_atfork` give two means to that end:
//!
//! - A generation count. It rises by one in each child, so [`Process::current`] tells the child
//!   that some state was made, or some lock taken, by an ancestor.
//! - A gate, which is a readers-writer lock that prefers writers. A thread that changes what a
//!   child will inherit holds it as a reader, through [`defer_forks`], and a fork takes it as a
//!   writer.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::time::{Duration, Instant};
use std::{process, thread};

/// The longest that either side waits at the gate, after which it goes ahead. The application's own
/// fork handlers may take locks that its other threads hold while they call Sluice, and with no
/// limit that would be a deadlock.
const TIMEOUT: Duration = Duration::from_secs(5);

/// Counts the forks under way in its upper half, and the live [`ForkGuard`]s in its lower.
static GATE: AtomicU32 = AtomicU32::new(0);
const ONE_FORK: u32 = 1 << 16;

/// Counts the forks under way in its upper half. The lower half is this process's generation.
static FORKS: AtomicU64 = AtomicU64::new(0);
const ONE_UNDER_WAY: u64 = 1 << 32;

thread_local! {
    /// How many of the live [`ForkGuard`]s are this thread's.
    static OWN_GUARDS: Cell<u32> = const { Cell::new(0) };
    /// The parent's process id, while this thread is between the first and the last of this
    /// module's fork handlers. Those that the application registered earlier run meanwhile, in the
    /// child too, and may call Sluice.
    static FORKING_FROM: Cell<Option<u32>> = const { Cell::new(None) };
}

/// Tells a process from those that it was forked from. Unlike an id, it needs no system call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process(u32);

impl Process {
    /// This one. It costs one load, unless a fork is under way.
    #[inline]
    pub fn current() -> Self {
        match u32::try_from(FORKS.load(Ordering::Relaxed)) {
            Ok(generation) => Self(generation),
            Err(_) => Self::during_a_fork(),
        }
    }

    /// The current process while a fork is under way. The caller may be one of the application's
    /// fork handlers in the child, which can run before this module's has raised the generation.
    #[cold]
    fn during_a_fork() -> Self {
        if FORKING_FROM.get().is_some_and(|parent| parent != process::id()) {
            become_child();
        }
        Self::as_last_recorded()
    }

    /// This one, except that a new child counts as its parent until this module's handler has run
    /// there. It is always one load, so a signal handler may call it.
    #[inline]
    pub(crate) fn as_last_recorded() -> Self {
        Self(FORKS.load(Ordering::Relaxed) as u32)
    }

    /// How many forks lie between it and the process that loaded this code.
    #[inline]
    pub fn generation(self) -> u32 {
        self.0
    }
}

/// Holds up other threads' forks until it is dropped. It cannot leave its thread.
pub struct ForkGuard(PhantomData<*const ()>);

/// Begins a short step that a child must find either done or not begun. The step must not call the
/// application.
pub fn defer_forks() -> ForkGuard {
    let own = OWN_GUARDS.get();
    // The gate is shut while a fork is under way. A thread passes it even then if it has a guard
    // already, which the fork is waiting for, or if it is itself forking.
    let enter =
        |gate| (gate < ONE_FORK || own > 0 || FORKING_FROM.get().is_some()).then(|| gate + 1);
    if !poll(|| GATE.fetch_update(Ordering::Acquire, Ordering::Relaxed, enter).is_ok()) {
        GATE.fetch_add(1, Ordering::Acquire);
    }
    OWN_GUARDS.set(own + 1);
    ForkGuard(PhantomData)
}

impl Drop for ForkGuard {
    fn drop(&mut self) {
        OWN_GUARDS.set(OWN_GUARDS.get() - 1);
        let before = GATE.fetch_sub(1, Ordering::Release);
        debug_assert!(!before.is_multiple_of(ONE_FORK), "the gate counts every live guard");
    }
}

/// Like `get_or_init`, which a child would wait in for ever if the fork came during `make`.
#[inline]
pub fn fill_once<T>(cell: &OnceLock<T>, make: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let _guard = defer_forks();
        cell.get_or_init(make)
    })
}

/// Repeats `attempt` until it succeeds or [`TIMEOUT`] has passed, and returns whether it succeeded.
fn poll(attempt: impl Fn() -> bool) -> bool {
    let mut since = None;
    while !attempt() {
        if since.get_or_insert_with(Instant::now).elapsed() > TIMEOUT {
            return false;
        }
        thread::sleep(Duration::from_micros(50));
    }
    true
}

/// Registers the fork handlers, unless that is done. It happens by itself when this code is loaded.
/// Only code that can run before its library's constructors, as a preloaded `free` can, needs to
/// call it.
pub extern "C" fn track_forks() {
    static IS_TRACKING: AtomicBool = AtomicBool::new(false);
    if !IS_TRACKING.swap(true, Ordering::Relaxed) {
        // SAFETY: the handlers touch only statics, and the C library forgets them if this code is
        // unloaded.
        unsafe { libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(become_child)) };
    }
}

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = track_forks;

extern "C" fn before_fork() {
    FORKING_FROM.set(Some(process::id()));
    FORKS.fetch_add(ONE_UNDER_WAY, Ordering::Relaxed);
    // The gate shuts first, or busy threads would never all be outside at once.
    GATE.fetch_add(ONE_FORK, Ordering::Relaxed);
    poll(|| GATE.load(Ordering::Acquire) % ONE_FORK == OWN_GUARDS.get());
}

extern "C" fn in_parent() {
    FORKING_FROM.set(None);
    FORKS.fetch_sub(ONE_UNDER_WAY, Ordering::Relaxed);
    GATE.fetch_sub(ONE_FORK, Ordering::Release);
}

/// Starts the next generation and opens the gate, unless that is done. The child has only one
/// thread so far.
extern "C" fn become_child() {
    if FORKING_FROM.take().is_some() {
        let parents_generation = FORKS.load(Ordering::Relaxed) % ONE_UNDER_WAY;
        FORKS.store(parents_generation + 1, Ordering::Relaxed);
        GATE.store(OWN_GUARDS.get(), Ordering::Relaxed);
    }
}
