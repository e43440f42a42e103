//! Estimates how long a variant has run, from which the core tells whether it is hot.
//!
//! Timing a launch costs the GPU a few microseconds. So only one launch is timed in each stretch of
//! them, and it stands for all of that stretch.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use sluice_device::RunTime;

/// About how long a stretch runs for.
const STRETCH_NANOS: u64 = 8_000_000;
/// The length of the first stretch. A kernel that is launched less often is never timed.
const FIRST_STRETCH: u64 = 3;
/// Two timestamps are at least this far apart.
const LEAST_NANOS: u64 = 2_000;

/// It is changed only under the engine's lock.
#[derive(Default)]
pub(crate) struct Sampler {
    nanos: AtomicU64,
    items: AtomicU64,
    /// How many launches the present stretch has had.
    launches: AtomicU64,
    /// How many it is to have, or 0 for the first.
    length: AtomicU64,
}

impl Sampler {
    /// Counts a launch. If it is to be timed, this gives how many launches it stands for.
    #[inline]
    pub fn count_launch(&self) -> Option<u64> {
        let (launches, length) = (self.launches.load(Relaxed) + 1, self.length.load(Relaxed));
        if launches < if length == 0 { FIRST_STRETCH } else { length } {
            self.launches.store(launches, Relaxed);
            return None;
        }
        self.launches.store(0, Relaxed);
        // A deep queue may hold many launches before the first time is known.
        self.length.store((8 * launches).min(STRETCH_NANOS / LEAST_NANOS), Relaxed);
        Some(launches)
    }

    /// Adds a stretch of `launches`, of which the one that was timed had so many `items`.
    pub fn record(&self, launches: u64, nanos: u64, items: u64) {
        self.nanos.fetch_add(nanos.saturating_mul(launches), Relaxed);
        self.items.fetch_add(items.saturating_mul(launches), Relaxed);
        self.length.store((STRETCH_NANOS / nanos.max(LEAST_NANOS)).max(1), Relaxed);
    }

    pub fn run_time(&self) -> RunTime {
        RunTime { nanos: self.nanos.load(Relaxed), items: self.items.load(Relaxed) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 10,000 launches are timed, and the estimate of their time.
    fn sample(nanos: u64) -> (usize, u64) {
        let sampler = Sampler::default();
        let stretches = (0..10_000).filter_map(|_| sampler.count_launch());
        let timed = stretches.inspect(|&launches| sampler.record(launches, nanos, 1)).count();
        (timed, sampler.run_time().nanos)
    }

    #[test]
    fn short_launches_are_seldom_timed_and_long_ones_always() {
        assert_eq!(sample(8_000), (10, 9_003 * 8_000));
        assert_eq!(sample(20_000_000), (9_998, 10_000 * 20_000_000));
    }
}
