//! How many of the pool's threads are awake, and how many of those are looking for work.
//!
//! The counts are four 16-bit fields of one atomic word, so that one load decides whether to wake
//! another thread. A *worker* is a thread of the pool's own. A *waiter* is a thread of the
//! application that runs commands while it blocks in a call such as `clFinish`.

use std::sync::atomic::Ordering::SeqCst;

use sluice_os::sync::AtomicU64;

/// A count of each kind of thread, or a change to those counts.
#[derive(Clone, Copy)]
pub struct ThreadCounts(u64);

impl ThreadCounts {
    const BITS: u32 = 16;

    /// The change when a worker that is awake starts or stops looking for work.
    pub const SEARCHING: Self = Self(1);
    /// The change when a worker wakes up to look for work, or gives up and sleeps.
    pub const SEARCHING_WORKER: Self = Self(1 << Self::BITS | Self::SEARCHING.0);
    /// One waiter.
    pub const WAITER: Self = Self(1 << (2 * Self::BITS));
    /// One waiter, and one more in the running total of [arrivals](Self::waiter_arrivals).
    pub const NEW_WAITER: Self = Self(1 << (3 * Self::BITS) | Self::WAITER.0);

    /// Workers that will look for work again before they do anything long.
    pub fn searching(self) -> usize {
        self.field(0)
    }

    /// Workers that are neither asleep nor in a callback. Searching ones are among them.
    pub fn workers(self) -> usize {
        self.field(1)
    }

    /// Workers and waiters: the threads that take up a core.
    pub fn awake(self) -> usize {
        self.workers() + self.field(2)
    }

    /// How many waiters have ever come. It wraps around.
    pub fn waiter_arrivals(self) -> usize {
        self.field(3)
    }

    fn field(self, index: u32) -> usize {
        (self.0 >> (index * Self::BITS)) as usize % (1 << Self::BITS)
    }
}

/// The pool's current [`ThreadCounts`].
#[derive(Default)]
pub struct AtomicThreadCounts(AtomicU64);

impl AtomicThreadCounts {
    pub fn get(&self) -> ThreadCounts {
        ThreadCounts(self.0.load(SeqCst))
    }

    pub fn add(&self, change: ThreadCounts) {
        self.0.fetch_add(change.0, SeqCst);
    }

    /// Returns the new counts.
    pub fn remove(&self, change: ThreadCounts) -> ThreadCounts {
        let before = ThreadCounts(self.0.fetch_sub(change.0, SeqCst));
        debug_assert!((0..3).all(|index| before.field(index) >= change.field(index)));
        ThreadCounts(before.0 - change.0)
    }

    /// Makes the change if `allows` holds for the current counts, in one atomic step. Returns
    /// whether it did.
    pub fn add_if(&self, change: ThreadCounts, allows: impl Fn(ThreadCounts) -> bool) -> bool {
        self.0
            .fetch_update(SeqCst, SeqCst, |now| allows(ThreadCounts(now)).then(|| now + change.0))
            .is_ok()
    }
}
