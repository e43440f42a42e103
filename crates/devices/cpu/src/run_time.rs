//! An estimate of how long a kernel has run in all, from which the core decides that it is hot.
//!
//! Reading the clock twice would add a twentieth to the cost of the shortest launches, so those are
//! sampled. Threads may lose each other's updates, which only makes the estimate a little low.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use sluice_os::now;

/// Of launches that are shorter than this, one in [`SAMPLING_PERIOD`] is timed.
const SAMPLED_NANOS: u64 = 10_000;
const SAMPLING_PERIOD: u32 = 16;

#[derive(Default)]
pub struct RunTime {
    nanos: AtomicU64,
    /// How many more launches go untimed.
    untimed: AtomicU32,
}

impl RunTime {
    pub fn nanos(&self) -> u64 {
        self.nanos.load(Relaxed)
    }

    /// Counts a launch that was timed anyway.
    pub fn add(&self, nanos: u64) {
        self.nanos.store(self.nanos() + nanos, Relaxed);
    }

    /// Runs and counts a launch.
    #[inline]
    pub fn measure(&self, launch: impl FnOnce()) {
        if let Some(left) = self.untimed.load(Relaxed).checked_sub(1) {
            self.untimed.store(left, Relaxed);
            return launch();
        }
        let started = now();
        launch();
        let nanos = now() - started;
        let launches = if nanos < SAMPLED_NANOS { SAMPLING_PERIOD } else { 1 };
        self.untimed.store(launches - 1, Relaxed);
        self.add(nanos * u64::from(launches));
    }
}
