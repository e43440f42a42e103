//! Delay injection, which gives a thread that fails to wait the time to make its mistake.
//!
//! `sluice check` reports a thread that uses a command's host memory before the command is known to
//! be complete. It cannot see how host threads synchronise, so once one thread has learnt of a
//! completion, it assumes that all have. A callback, or another thread's wait, that merely happened
//! to come first would then hide a race. So the first few callbacks and waits are delayed.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use sluice_os::clock;

use super::liveness;
use crate::MILLISECOND;

/// A delay lasts this long at least, and longer only while another thread is still running.
const LEAST_DELAY: u64 = 15 * MILLISECOND;
/// It ends once the process has used this much CPU time.
const MOST_CPU_TIME: u64 = 150 * MILLISECOND;
/// How many waits are delayed after a thread starts, and for how many threads.
const DELAYED_WAITS: u32 = 3;
const MOST_THREADS: u32 = 4;

/// How many threads the program has started.
static THREADS: AtomicU32 = AtomicU32::new(0);
/// How many more waits are to be delayed.
static DELAYS_LEFT: AtomicU32 = AtomicU32::new(0);

/// The program has started a thread.
pub fn thread_started() {
    if THREADS.fetch_add(1, Relaxed) < MOST_THREADS {
        DELAYS_LEFT.store(DELAYED_WAITS, Relaxed);
    }
}

/// Whether the wait that is ending is to be delayed. If so, it counts as one of those few.
pub fn should_delay_wait() -> bool {
    DELAYS_LEFT.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok()
}

/// Sleeps for one [`Delay`].
pub fn delay_this_thread() {
    let delay = Delay::begin();
    while !delay.is_over() {
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// One delay. Its upper limit is in CPU time, so that a busy machine does not cut it short.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Delay {
    start: u64,
    cpu_time: u64,
}

impl Delay {
    pub fn begin() -> Self {
        Self { start: clock::monotonic(), cpu_time: clock::process_cpu_time() }
    }

    pub fn is_over(self) -> bool {
        clock::monotonic() - self.start > LEAST_DELAY
            && (clock::process_cpu_time() - self.cpu_time > MOST_CPU_TIME
                || !liveness::is_another_running())
    }
}
