//! How many threads are at work, in one word, so that one load decides whether to wake another.

use std::sync::atomic::Ordering::SeqCst;

use sluice_sched::sync::AtomicU64;

/// A count of each kind of thread, or a change to those counts.
#[derive(Clone, Copy)]
pub struct Census(u64);

impl Census {
    const BITS: u32 = 16;

    /// A worker's being on the lookout for work.
    pub const SEARCH: Self = Self(1);
    /// A worker that is awake, and searching.
    pub const SEARCHING_WORKER: Self = Self(1 << Self::BITS | Self::SEARCH.0);
    /// A thread of the application that helps while it waits.
    pub const WAITER: Self = Self(1 << (2 * Self::BITS));
    /// A waiter's arrival, which also counts as one more visit.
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
    pub fn visits(self) -> usize {
        self.field(3)
    }

    fn field(self, index: u32) -> usize {
        (self.0 >> (index * Self::BITS)) as usize % (1 << Self::BITS)
    }
}

/// The pool's current [`Census`].
#[derive(Default)]
pub struct AtomicCensus(AtomicU64);

impl AtomicCensus {
    pub fn get(&self) -> Census {
        Census(self.0.load(SeqCst))
    }

    pub fn add(&self, change: Census) {
        self.0.fetch_add(change.0, SeqCst);
    }

    /// Returns the new counts.
    pub fn remove(&self, change: Census) -> Census {
        Census(self.0.fetch_sub(change.0, SeqCst) - change.0)
    }

    /// Returns whether `allows` held, and so the change was made.
    pub fn add_if(&self, change: Census, allows: impl Fn(Census) -> bool) -> bool {
        self.0
            .fetch_update(SeqCst, SeqCst, |now| allows(Census(now)).then(|| now + change.0))
            .is_ok()
    }
}
