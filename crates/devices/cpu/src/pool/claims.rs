//! Deals out a range of numbers among threads.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use sluice_sched::sync::AtomicU64;

/// Each chunk is a fixed share of what is left. Early ones are large, so there are few claims, and
/// late ones are small, so threads finish together.
pub struct Claims {
    next: AtomicU64,
    end: u64,
    /// A chunk is what is left, shifted right by this.
    shift: u32,
}

impl Claims {
    pub fn new(count: u64, cores: usize) -> Self {
        let shift = (4 * cores).next_power_of_two().ilog2();
        Self { next: AtomicU64::new(0), end: count, shift }
    }

    /// How many numbers are unclaimed.
    pub fn left(&self) -> u64 {
        self.end.saturating_sub(self.next.load(Relaxed))
    }

    /// Numbers that no other call gets.
    pub fn next(&self) -> Option<Range<u64>> {
        self.take(self.left().div_ceil(1 << self.shift))
    }

    /// The same, but `size` of them if there are as many.
    pub fn take(&self, size: u64) -> Option<Range<u64>> {
        if size == 0 {
            return None;
        }
        let start = self.next.fetch_add(size, Relaxed);
        (start < self.end).then(|| start..self.end.min(start + size))
    }

    /// Withdraws the rest.
    pub fn cancel(&self) {
        self.next.fetch_max(self.end, Relaxed);
    }
}
