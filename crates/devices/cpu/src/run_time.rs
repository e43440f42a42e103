//! An estimate of how long a kernel has run in all, from which the core decides that it is hot.
//!
//! Reading the clock twice would add a twentieth to the cost of the shortest launches, so those are
//! sampled. Threads may lose each other's updates, which only makes the estimate a little low.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use crossbeam_utils::CachePadded;
use sluice_device::RunTime;
use sluice_os::now;

/// A launch is timed about once in so long. That is also how often the totals change, and each
/// change costs the thread that enqueues launches a cache miss.
const SAMPLING_NANOS: u64 = 50_000;
/// The most launches that one stands for, since later ones may be much longer.
const LONGEST_PERIOD: u64 = 64;

#[derive(Default)]
pub struct Stopwatch {
    /// The nanoseconds and the work-items.
    totals: CachePadded<[AtomicU64; 2]>,
    /// How many more launches go untimed. Each launch writes it, so it has its own cache line.
    untimed: CachePadded<AtomicU32>,
}

impl Stopwatch {
    #[inline]
    pub fn total(&self) -> RunTime {
        let [nanos, items] = self.totals.each_ref().map(|total| total.load(Relaxed));
        RunTime { nanos, items }
    }

    /// Counts a launch that was timed anyway.
    pub fn add(&self, RunTime { nanos, items }: RunTime) {
        for (total, more) in self.totals.iter().zip([nanos, items]) {
            total.store(total.load(Relaxed).saturating_add(more), Relaxed);
        }
    }

    /// Runs and counts a launch of so many work-items.
    #[inline]
    pub fn measure(&self, items: u64, launch: impl FnOnce()) {
        if let Some(left) = self.untimed.load(Relaxed).checked_sub(1) {
            self.untimed.store(left, Relaxed);
            return launch();
        }
        let started = now();
        launch();
        let nanos = (now() - started).max(1);
        let period = (SAMPLING_NANOS / nanos).clamp(1, LONGEST_PERIOD);
        self.untimed.store(period as u32 - 1, Relaxed);
        self.add(RunTime { nanos: nanos * period, items: items.saturating_mul(period) });
    }
}
