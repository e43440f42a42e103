//! Bounds the time that watching takes, at an allowance and then a share of the run.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU64};

use crate::host::process::{MILLISECOND, now};

const ALLOWANCE: i64 = 1500 * MILLISECOND as i64;
/// One part in so many.
const SHARE: u64 = 4;
/// Each site's first transfers are watched for at least this long, whatever others have spent.
const FIRST_TRANSFERS: u32 = 2;
const FIRST_ALLOWANCE: i64 = 20 * MILLISECOND as i64;
const LEAST_ALLOWANCE: i64 = 2 * MILLISECOND as i64;
/// About what the system takes over a signal, which a handler cannot time.
const TRAP: i64 = 5_000;

/// For the threads that call OpenCL.
pub static CALLERS: Budget = Budget::new();
/// For the others, lest a pool whose threads spin use up the callers' time.
pub static OTHERS: Budget = Budget::new();

/// In nanoseconds. Races between threads only blur it.
pub struct Budget {
    left: AtomicI64,
    topped_up: AtomicU64,
}

/// Whether to guard a site's transfer of this number. It keeps back enough to see that through.
pub fn allows_transfer(number: u32) -> bool {
    if number <= FIRST_TRANSFERS {
        CALLERS.left.fetch_max(FIRST_ALLOWANCE, Relaxed);
        OTHERS.left.fetch_max(FIRST_ALLOWANCE, Relaxed);
    }
    CALLERS.left() > FIRST_ALLOWANCE / 2
}

impl Budget {
    const fn new() -> Self {
        Self { left: AtomicI64::new(ALLOWANCE), topped_up: AtomicU64::new(0) }
    }

    fn left(&self) -> i64 {
        let time = now();
        let earned = time.saturating_sub(self.topped_up.swap(time, Relaxed)) / SHARE;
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
        self.left.fetch_sub(TRAP, Relaxed) > TRAP
    }

    pub fn timed<R>(&self, work: impl FnOnce() -> R) -> R {
        let start = now();
        let result = work();
        // A thread that was not running has cost nothing.
        self.left.fetch_sub((now() - start).min(MILLISECOND) as i64, Relaxed);
        result
    }
}
