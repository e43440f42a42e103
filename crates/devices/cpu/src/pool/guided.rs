//! Guided self-scheduling, as in OpenMP's `schedule(guided)`.
//!
//! Threads take chunks of a loop's iterations from one atomic counter. Each chunk is a fixed share
//! of what remains. Early chunks are large, so the counter is seldom touched, and late ones are
//! small, so the threads finish together.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use sluice_os::sync::AtomicU64;

/// The iterations `0..count` of a loop, each of which goes to exactly one thread.
pub struct GuidedSchedule {
    next: AtomicU64,
    end: u64,
    /// A chunk is what is left, shifted right by this.
    shift: u32,
}

impl GuidedSchedule {
    pub fn new(count: u64, cores: usize) -> Self {
        let shift = (4 * cores).next_power_of_two().ilog2();
        Self { next: AtomicU64::new(0), end: count, shift }
    }

    /// How many iterations no thread has taken.
    pub fn remaining(&self) -> u64 {
        self.end.saturating_sub(self.next.load(Relaxed))
    }

    /// Takes the next chunk.
    pub fn next(&self) -> Option<Range<u64>> {
        self.take(self.remaining().div_ceil(1 << self.shift))
    }

    /// Takes a chunk of `size` iterations, or all that remain if that is fewer.
    pub fn take(&self, size: u64) -> Option<Range<u64>> {
        if size == 0 {
            return None;
        }
        let start = self.next.fetch_add(size, Relaxed);
        (start < self.end).then(|| start..self.end.min(start + size))
    }

    /// Gives out no more chunks.
    pub fn cancel(&self) {
        self.next.fetch_max(self.end, Relaxed);
    }
}
