//! The process's clock, its forks and its exit.
//!
//! Invariant: a forked child never uses what its parent's other threads may have been changing.
//! It starts afresh with each [`PerProcess`] value, and leaks the parent's.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};
use std::sync::{Mutex, Once, OnceLock};
use std::time::Duration;

use super::thread::{Side, Thread};
use crate::lock;

/// How many forks lie between the first process and this one.
static GENERATION: AtomicU32 = AtomicU32::new(0);

/// Nanoseconds of `CLOCK_MONOTONIC`.
pub fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it fills `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Prepares for `fork`. Handlers that are registered later run outside these.
pub fn follow_forks() {
    static DONE: Once = Once::new();
    extern "C" fn in_child() {
        GENERATION.fetch_add(1, Ordering::Relaxed);
        Thread::current().forked();
    }
    // SAFETY: both only register handlers, which last as long as the process.
    DONE.call_once(|| unsafe {
        dlmalloc::enable_alloc_after_fork();
        libc::pthread_atfork(None, None, Some(in_child));
    });
}

/// A value that each process makes for itself, when it first needs it.
pub struct PerProcess<T>(AtomicPtr<(u32, OnceLock<T>)>, PhantomData<T>);

impl<T: Default> PerProcess<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()), PhantomData)
    }

    pub fn get(&'static self) -> &'static T {
        loop {
            let (seen, generation) =
                (self.0.load(Ordering::Acquire), GENERATION.load(Ordering::Relaxed));
            // SAFETY: it is null, or a box that is never freed.
            match unsafe { seen.as_ref() } {
                Some((made_in, value)) if *made_in == generation => {
                    return value.get_or_init(T::default);
                }
                _ => follow_forks(),
            }
            let fresh = Box::leak(Box::new((generation, OnceLock::new())));
            // Whichever thread wins, the next turn finds its value.
            let _ = self.0.compare_exchange(seen, fresh, Ordering::AcqRel, Ordering::Relaxed);
        }
    }
}

/// The process's one repeated task, until it exits.
static TASK: PerProcess<Mutex<Option<fn() -> Duration>>> = PerProcess::new();

/// Runs `task` on a thread of its own, again after each pause that it returns, and once more as the
/// process exits. That is before the driver, which was loaded earlier, takes itself apart.
pub fn repeat(task: fn() -> Duration) -> Option<std::thread::Thread> {
    extern "C" fn at_exit() {
        Thread::current().visit(Side::Driver, || lock(TASK.get()).take().map(|task| task()));
    }
    *lock(TASK.get()) = Some(task);
    // SAFETY: it only registers a function, which lasts as long as the process.
    unsafe { libc::atexit(at_exit) };
    let run = || {
        Thread::current().belong_to_driver();
        let turn = || lock(TASK.get()).as_ref().map(|task| task());
        while let Some(pause) = turn() {
            std::thread::park_timeout(pause);
        }
    };
    let spawn = || std::thread::Builder::new().name("sluice-layer".into()).spawn(run);
    with_signals_blocked(spawn).ok().map(|handle| handle.thread().clone())
}

/// A thread that `body` starts takes none of the program's signals.
fn with_signals_blocked<R>(body: impl FnOnce() -> R) -> R {
    // SAFETY: an empty set is all zeros, and each call only reads and fills the sets.
    unsafe {
        let (mut all, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut before);
        let result = body();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        result
    }
}
