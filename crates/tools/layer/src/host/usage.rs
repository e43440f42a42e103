//! Tells an OpenCL call that was slow from one whose thread was only preempted, by the thread's CPU
//! time and its count of voluntary context switches.

use std::cell::Cell;

/// The system is asked at most this often, in nanoseconds, on each thread.
const PERIOD: u64 = 500_000;

#[derive(Clone, Copy)]
struct Usage {
    taken_at: u64,
    /// Nanoseconds on a processor.
    busy: u64,
    /// The count of voluntary context switches.
    sleeps: i64,
}

thread_local! {
    static LAST: Cell<Usage> = const { Cell::new(Usage { taken_at: 0, busy: 0, sleeps: -1 }) };
}

/// Whether this thread is known to have been ready, but not running, for most of a call that has
/// just ended. Each call must be reported, since that keeps the last reading fresh.
pub fn was_preempted(start: u64, end: u64) -> bool {
    let before = LAST.get();
    if end - before.taken_at < PERIOD {
        return false;
    }
    let busy = sluice_os::clock::own_cpu_time();
    // SAFETY: zeros are a valid `rusage`, and the call only fills it.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_THREAD, &mut usage);
        usage
    };
    LAST.set(Usage { taken_at: end, busy, sleeps: usage.ru_nvcsw });
    usage.ru_nvcsw == before.sleeps && busy.wrapping_sub(before.busy) < (end - start) / 2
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
