//! What threads meet through, for code that is model-checked.
//!
//! These are other names for the usual things, and cost nothing. Under `--cfg models` they are
//! simulated instead, so that `loom` can run the same code in every order that threads could.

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
    pub use crate::fork::PerProcess;
    pub use crate::lock;
    pub use crate::process::spawn;
    pub(crate) use crate::process::{sleep_while, wake_all};
}
