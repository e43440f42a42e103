//! The process's *observer*: a table of callbacks that hear what happens inside kernels. The
//! loader layer behind `sluice check` and `sluice trace` installs it.

use std::ops::Range;
use std::sync::OnceLock;

use sluice_abi::observe::Observer;

static OBSERVER: OnceLock<Observer> = OnceLock::new();

/// The observer, if there is one.
#[inline]
pub fn observer() -> Option<&'static Observer> {
    OBSERVER.get()
}

/// Installs the observer for good. Returns false if there is one already.
pub fn observe(observer: Observer) -> bool {
    OBSERVER.set(observer).is_ok()
}

/// What only an observer needs to know of a launch.
#[derive(Debug)]
pub struct Observed {
    /// Who is told.
    pub observer: &'static Observer,
    /// The id by which the observer knows the launch.
    pub command: u64,
    /// For each argument, the size of its buffer or its local memory, if it has either.
    pub sizes: Vec<Option<u64>>,
    /// The context's allocations of shared virtual memory (SVM).
    pub svm: Vec<Range<u64>>,
    /// The handle and the size of each live device queue.
    pub queues: Vec<(u64, u32)>,
}
