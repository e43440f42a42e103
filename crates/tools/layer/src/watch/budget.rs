//! A token bucket that bounds the time spent on trapping the program's memory accesses.
//!
//! `sluice check` traps accesses to the host memory of unfinished transfers, to catch uses that
//! come too soon. The bucket holds nanoseconds. It starts full, refills at a fixed share of the
//! time that passes, and is charged for each trap. While it is empty, transfers are not trapped,
//! and the user is told that the check has a gap.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU64};

use sluice_os::clock;

use crate::MILLISECOND;

/// The bucket's capacity.
const ALLOWANCE: i64 = 1500 * MILLISECOND as i64;
/// It refills by one part in this many of the time that passes.
const SHARE: u64 = 4;
/// This many transfers from each call site get at least `FIRST_ALLOWANCE`, whatever others have
/// spent.
const FIRST_TRANSFERS: u32 = 2;
const FIRST_ALLOWANCE: i64 = 20 * MILLISECOND as i64;
/// Trapping does not start with less than this.
const LEAST_ALLOWANCE: i64 = 2 * MILLISECOND as i64;
/// About what Linux takes to deliver a signal, which a handler cannot time.
const TRAP_COST: i64 = 5_000;

/// For the threads that call OpenCL.
pub static CALLERS: Budget = Budget::new();
/// For the other threads, so that a thread pool which spins cannot use up the callers' time.
pub static OTHERS: Budget = Budget::new();

/// One bucket, in nanoseconds. Threads update it with no lock, and a race only blurs the count.
pub struct Budget {
    left: AtomicI64,
    /// When it was last refilled.
    refilled_at: AtomicU64,
}

/// Whether to trap accesses for a call site's transfer of this `number`, counted from 1. It starts
/// to refuse a little before the bucket is empty, to leave time for those already being trapped.
pub fn allows_transfer(number: u32) -> bool {
    if number <= FIRST_TRANSFERS {
        CALLERS.left.fetch_max(FIRST_ALLOWANCE, Relaxed);
        OTHERS.left.fetch_max(FIRST_ALLOWANCE, Relaxed);
    }
    CALLERS.left() > FIRST_ALLOWANCE / 2
}

impl Budget {
    const fn new() -> Self {
        Self { left: AtomicI64::new(ALLOWANCE), refilled_at: AtomicU64::new(0) }
    }

    /// Refills the bucket, and returns what it holds.
    fn left(&self) -> i64 {
        let time = clock::monotonic();
        let earned = time.saturating_sub(self.refilled_at.swap(time, Relaxed)) / SHARE;
        let left = (self.left.load(Relaxed) + earned as i64).min(ALLOWANCE);
        self.left.store(left, Relaxed);
        left
    }

    /// Whether there is enough to start on. Starting and stopping have costs of their own.
    pub fn has_time(&self) -> bool {
        self.left() > LEAST_ALLOWANCE
    }

    /// Pays for one signal. Returns whether there is time for more.
    pub fn pay_for_trap(&self) -> bool {
        self.left.fetch_sub(TRAP_COST, Relaxed) > TRAP_COST
    }

    /// Runs `work`, and charges the time that it takes.
    pub fn timed<R>(&self, work: impl FnOnce() -> R) -> R {
        let start = clock::monotonic();
        let result = work();
        // Anything longer most likely means that the thread was preempted, which is not charged.
        self.left.fetch_sub((clock::monotonic() - start).min(MILLISECOND) as i64, Relaxed);
        result
    }
}
