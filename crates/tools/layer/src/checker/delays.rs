//! Gives a thread that fails to wait the time to make its mistake.
//!
//! What one thread learns, all are taken to know. So a callback, or another thread's wait, that
//! merely happened to come first would hide a race. The first few of each therefore come late.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use crate::host::process::{MILLISECOND, now, time_run};
use crate::thread::liveness;

/// How late they come: this at least, and longer only while some thread has yet to come to rest.
const LEAST_DELAY: u64 = 15 * MILLISECOND;
const MOST_DELAY: u64 = 150 * MILLISECOND;
/// How many waits are late after a thread starts, and for how many threads.
const DELAYED_WAITS: u32 = 3;
const MOST_THREADS: u32 = 4;

static THREADS: AtomicU32 = AtomicU32::new(0);
static DELAYS_LEFT: AtomicU32 = AtomicU32::new(0);

/// The program has started a thread.
pub fn thread_started() {
    if THREADS.fetch_add(1, Relaxed) < MOST_THREADS {
        DELAYS_LEFT.store(DELAYED_WAITS, Relaxed);
    }
}

/// Whether this wait is to [`delay_this_thread`].
pub fn should_delay_wait() -> bool {
    DELAYS_LEFT.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok()
}

pub fn delay_this_thread() {
    let delay = Delay::begin();
    while !delay.is_over() {
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Its limit is in time run, so that a busy machine does not cut it short.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Delay {
    start: u64,
    time_run: u64,
}

impl Delay {
    pub fn begin() -> Self {
        Self { start: now(), time_run: time_run() }
    }

    pub fn is_over(self) -> bool {
        now() - self.start > LEAST_DELAY
            && (time_run() - self.time_run > MOST_DELAY || !liveness::is_another_running())
    }
}
