//! Tells an OpenCL call that was slow from one whose thread was only preempted, by the thread's CPU
//! time and its count of voluntary context switches. `sluice trace` uses it so as not to blame a
//! driver for blocking when the machine was only busy.

use std::cell::Cell;

use sluice_os::{activity, clock};

/// The system is asked at most this often, in nanoseconds, on each thread.
const PERIOD: u64 = 500_000;

#[derive(Clone, Copy)]
struct Usage {
    taken_at: u64,
    /// Nanoseconds on a processor.
    busy: u64,
    /// The count of voluntary context switches.
    sleeps: u64,
}

thread_local! {
    /// The last reading. No real count of switches equals the one that it starts with.
    static LAST: Cell<Usage> = const { Cell::new(Usage { taken_at: 0, busy: 0, sleeps: u64::MAX }) };
}

/// Whether this thread is known to have been ready, but not running, for most of a call that has
/// just ended. Each call must be reported, since that keeps the last reading fresh.
pub fn was_preempted(start: u64, end: u64) -> bool {
    let before = LAST.get();
    if end - before.taken_at < PERIOD {
        return false;
    }
    let (busy, sleeps) = (clock::own_cpu_time(), activity::own_wakeups());
    LAST.set(Usage { taken_at: end, busy, sleeps });
    // It never blocked, and yet it ran for under half of the call.
    sleeps == before.sleeps && busy.wrapping_sub(before.busy) < (end - start) / 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_neither_used_nor_slept_was_lost() {
        const SECOND: u64 = 1_000_000_000;
        let call = |index| was_preempted(index * SECOND, (index + 1) * SECOND);
        assert!(!call(0), "nothing is known yet");
        assert!((1..10).any(call));
        std::thread::sleep(std::time::Duration::from_millis(1));
        assert!(!call(10));
    }
}
