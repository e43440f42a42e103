//! Being forked at any moment.
//!
//! Invariant: a child never waits for a thread of its parent's, nor finds a value half changed.
//!
//! Whatever counts on threads is kept in a [`PerProcess`], and the child makes its own. Whatever it
//! inherits is changed under [`defer_forks`], or else is under a lock that can mend it.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64, Ordering};
use std::time::{Duration, Instant};
use std::{process, ptr, thread};

/// The application's own fork handlers may take locks that its other threads hold while they call
/// Sluice. So neither a fork nor a deferral waits for the other for longer than this.
const PATIENCE: Duration = Duration::from_secs(5);

/// The forks under way in the upper half, and the deferrals in the lower.
static GATE: AtomicU32 = AtomicU32::new(0);
const ONE_FORK: u32 = 1 << 16;

thread_local! {
    static OWN_DEFERRALS: Cell<u32> = const { Cell::new(0) };
    /// While this thread forks, the parent's process id. Fork handlers that the application
    /// registered earlier run meanwhile, in the child too.
    static FORKING_FROM: Cell<Option<u32>> = const { Cell::new(None) };
}

/// Tells a process from those that it was forked from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process(u32);

/// The forks under way in the upper half, and those that lie behind this process in the lower.
static FORKS: AtomicU64 = AtomicU64::new(0);
const ONE_UNDER_WAY: u64 = 1 << 32;

impl Process {
    /// This one. It costs one load.
    #[inline]
    pub fn current() -> Self {
        u32::try_from(FORKS.load(Ordering::Relaxed)).map_or_else(|_| Self::during_a_fork(), Self)
    }

    /// The caller may be the application's handler in the child, which runs before Sluice's own.
    #[cold]
    fn during_a_fork() -> Self {
        if FORKING_FROM.get().is_some_and(|parent| parent != process::id()) {
            become_child();
        }
        Self(FORKS.load(Ordering::Relaxed) as u32)
    }

    /// How many forks lie behind it.
    pub(crate) fn number(self) -> u32 {
        self.0
    }
}

/// A value that is made when it is first needed in each process, and never dropped.
pub struct PerProcess<T: 'static>(AtomicPtr<(Process, T)>, PhantomData<&'static T>);

impl<T> PerProcess<T> {
    /// Holds nothing yet.
    pub const fn empty() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()), PhantomData)
    }

    /// This process's value. Threads that race may each call `make`, but all get the same one.
    #[inline]
    pub fn get(&self, make: impl Fn() -> T) -> &'static T {
        loop {
            let held = self.0.load(Ordering::Acquire);
            // SAFETY: it is null, or was leaked below.
            if let Some((owner, value)) = unsafe { held.as_ref() }
                && *owner == Process::current()
            {
                return value;
            }
            let made = Box::into_raw(Box::new((Process::current(), make())));
            let _ = self.0.compare_exchange(held, made, Ordering::Release, Ordering::Relaxed);
        }
    }
}

/// Holds up other threads' forks until it is dropped.
pub struct Deferral(PhantomData<*const ()>);

/// Begins a short step that a child must find either done or not begun. It must not call the
/// application.
pub fn defer_forks() -> Deferral {
    let own = OWN_DEFERRALS.get();
    let enter =
        |gate| (gate < ONE_FORK || own > 0 || FORKING_FROM.get().is_some()).then(|| gate + 1);
    if !patiently(|| GATE.fetch_update(Ordering::Acquire, Ordering::Relaxed, enter).is_ok()) {
        GATE.fetch_add(1, Ordering::Acquire);
    }
    OWN_DEFERRALS.set(own + 1);
    Deferral(PhantomData)
}

impl Drop for Deferral {
    fn drop(&mut self) {
        OWN_DEFERRALS.set(OWN_DEFERRALS.get() - 1);
        GATE.fetch_sub(1, Ordering::Release);
    }
}

/// Like `get_or_init`, which a child would wait in for ever if the fork came during `make`.
#[inline]
pub fn fill_once<T>(cell: &OnceLock<T>, make: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let _deferral = defer_forks();
        cell.get_or_init(make)
    })
}

/// Repeats `attempt` until it succeeds or [`PATIENCE`] ends, and returns which.
fn patiently(attempt: impl Fn() -> bool) -> bool {
    let mut since = None;
    while !attempt() {
        if since.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
            return false;
        }
        thread::sleep(Duration::from_micros(50));
    }
    true
}

/// Takes note of the fork that made this process, unless that is done. It has one thread so far.
fn become_child() {
    if FORKING_FROM.take().is_some() {
        let earlier_forks = FORKS.load(Ordering::Relaxed) % ONE_UNDER_WAY;
        FORKS.store(earlier_forks + 1, Ordering::Relaxed);
        GATE.store(OWN_DEFERRALS.get(), Ordering::Relaxed);
    }
}

/// Runs when the library is loaded, so no fork is missed.
#[used]
#[unsafe(link_section = ".init_array")]
static WATCH_FORKS: extern "C" fn() = {
    extern "C" fn before() {
        FORKING_FROM.set(Some(process::id()));
        FORKS.fetch_add(ONE_UNDER_WAY, Ordering::Relaxed);
        // The gate shuts first, or busy threads would never all be outside at once.
        GATE.fetch_add(ONE_FORK, Ordering::Relaxed);
        patiently(|| GATE.load(Ordering::Acquire) % ONE_FORK == OWN_DEFERRALS.get());
    }
    extern "C" fn in_parent() {
        FORKING_FROM.set(None);
        FORKS.fetch_sub(ONE_UNDER_WAY, Ordering::Relaxed);
        GATE.fetch_sub(ONE_FORK, Ordering::Release);
    }
    extern "C" fn in_child() {
        become_child();
    }
    extern "C" fn watch() {
        // SAFETY: the handlers touch only statics.
        unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
    }
    watch
};
