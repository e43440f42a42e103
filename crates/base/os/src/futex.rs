//! Futexes: a thread sleeps on a word of memory until another thread of its process wakes it.

use std::sync::atomic::AtomicU32;
use std::time::Duration;

use rustix::thread::futex::{self, Flags, Timespec};

/// Sleeps if `word` holds `value`, until [`wake_all`], a signal or the end of `limit`. The caller
/// is not told which, and must look at the word again.
pub fn sleep_while(word: &AtomicU32, value: u32, limit: Option<Duration>) {
    let limit = limit.map(|limit| Timespec {
        tv_sec: limit.as_secs() as i64,
        tv_nsec: limit.subsec_nanos().into(),
    });
    let _ = futex::wait(word, Flags::PRIVATE, value, limit.as_ref());
}

/// Wakes the threads that sleep on `word`.
pub fn wake_all(word: &AtomicU32) {
    let _ = futex::wake(word, Flags::PRIVATE, i32::MAX as u32);
}
