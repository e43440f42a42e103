//! Simulated synchronisation for model checking: that of the `loom` crate, with what it lacks.
//!
//! A *model* is a small test with several threads. `loom` runs it many times, each a *run* with
//! another interleaving. A run's threads are coroutines on one real thread, so plain thread-local
//! values here belong to the whole run.

#![allow(missing_docs, reason = "most items stand for those of the same name in `std`")]

mod atomic;
mod memory;
pub mod thread;
mod time;

pub use loom::sync::atomic::{AtomicI64, AtomicPtr, AtomicU32};
pub use loom::sync::{Mutex, MutexGuard, RwLock};

pub use self::atomic::{AtomicBool, AtomicU64, AtomicUsize};
pub(crate) use self::memory::UnsafeCell;
pub use self::memory::{Local, PerProcess, Probe, loom_thread_local};
pub use self::thread::{Condvar, let_time_pass, sleep_while, spawn, wake_all};
pub use self::time::{Instant, now};
pub use crate::simulated_thread_local as thread_local;

/// Checks `model` in every run that interrupts threads at most `preemptions` times, or as often as
/// `LOOM_MAX_PREEMPTIONS` says. It fails on a panic, on a data race, or if all threads sleep.
pub fn check(preemptions: usize, model: impl Fn() + Send + Sync + 'static) {
    let mut checker = loom::model::Builder::new();
    checker.preemption_bound.get_or_insert(preemptions);
    checker.max_branches = 10_000;
    checker.check(move || {
        time::reset();
        memory::reset();
        thread::reset();
        model();
        loom::stop_exploring();
        thread::retire_all();
        memory::drop_values();
    });
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a panic ends the model")
}
