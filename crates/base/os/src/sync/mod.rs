//! Atomics, locks, threads and the clock, for code that is model-checked.
//!
//! In an ordinary build these are other names for the usual things, and cost nothing. Under `--cfg
//! models` they are simulated instead, so that the model checker `loom` can run the same code in
//! every interleaving of its threads.
//!
//! `now` reads a monotonic clock, `sleep_while` and `wake_all` are a futex's wait and wake, `lock`
//! takes a mutex even if it is poisoned, and a `PerProcess` is a lazily made value that a forked
//! child makes again.

#[cfg(models)]
mod simulated;

#[cfg(not(models))]
pub use real::*;
#[cfg(models)]
pub use simulated::*;

#[cfg(not(models))]
mod real {
    pub(crate) use std::cell::UnsafeCell;
    pub use std::sync::atomic::{
        AtomicBool, AtomicI64, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize,
    };
    pub use std::sync::{Condvar, Mutex, MutexGuard, RwLock};
    pub use std::time::Instant;
    pub use std::{thread, thread_local};

    pub use crate::clock::now;
    pub use crate::futex::{sleep_while, wake_all};
    pub use crate::mutex::lock;
    pub use crate::per_process::PerProcess;
    pub use crate::thread::spawn;
}
