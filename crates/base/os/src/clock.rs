//! The system's clocks, each read in nanoseconds.

use std::sync::OnceLock;

use crate::fill_once;

/// The [`monotonic`] clock, counted from the first call. It is never 0, so that 0 can stand for a
/// time that is not known. The driver's profiling times and device timers all use it.
pub fn now() -> u64 {
    static ORIGIN: OnceLock<u64> = OnceLock::new();
    // `fill_once` is a `get_or_init` that a `fork` on another thread cannot leave half done.
    let origin = *fill_once(&ORIGIN, monotonic);
    monotonic().saturating_sub(origin) + 1
}

/// A clock that never goes back, and that all the processes of a machine share. A signal handler
/// may read it.
#[inline]
pub fn monotonic() -> u64 {
    read(libc::CLOCK_MONOTONIC)
}

/// The time since 1970. It jumps when the date is set.
pub fn wall() -> u64 {
    read(libc::CLOCK_REALTIME)
}

/// The processor time that all of this process's threads have used.
pub fn process_cpu_time() -> u64 {
    read(libc::CLOCK_PROCESS_CPUTIME_ID)
}

/// The processor time that the calling thread has used.
pub fn own_cpu_time() -> u64 {
    read(libc::CLOCK_THREAD_CPUTIME_ID)
}

/// The processor time that the thread with this id has used, or 0 if this process has no such
/// thread.
pub fn thread_cpu_time(thread: u32) -> u64 {
    // Linux numbers a thread's clock with the complement of its id, above three bits that say
    // "of one thread" (4) and "as the scheduler counts" (2).
    read(!(thread as libc::clockid_t) << 3 | 6)
}

#[inline]
fn read(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes only `time`, and leaves even that alone if there is no such clock.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
