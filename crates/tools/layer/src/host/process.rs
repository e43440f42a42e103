//! The program's process: its threads, its forks and its exit.

use std::os::unix::fs::MetadataExt;
use std::sync::Once;

use sluice_os::Process;

/// Nanoseconds in a millisecond.
pub const MILLISECOND: u64 = 1_000_000;

/// Lets another thread run, without going through the layer's own `sched_yield`.
pub fn yield_now() {
    // SAFETY: it has no arguments.
    unsafe { libc::syscall(libc::SYS_sched_yield) };
}

const THREADS: &str = "/proc/self/task";

pub fn thread_ids() -> Option<Vec<u32>> {
    let entries = std::fs::read_dir(THREADS).ok()?;
    entries.map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect()
}

/// It is 0 if the system does not say.
pub fn thread_count() -> usize {
    // A directory has a link from its parent, one from itself, and one from each directory in it.
    std::fs::metadata(THREADS).map_or(0, |it| it.nlink().saturating_sub(2) as usize)
}

/// Whether the program that it runs began in another process.
pub fn is_forked() -> bool {
    Process::current().generation() > 0
}

/// Makes the layer's allocator and its per-process values usable in a forked child. Fork handlers
/// that are registered after this call may use both.
pub fn follow_forks() {
    static DONE: Once = Once::new();
    DONE.call_once(|| {
        // SAFETY: it only registers handlers, once, and they last as long as the process.
        unsafe { dlmalloc::enable_alloc_after_fork() };
        sluice_os::track_forks();
    });
}

/// Ends the process at once. Its other threads must all be blocked.
pub fn end(status: i32) -> ! {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
        fn fflush_unlocked(stream: *mut libc::FILE) -> i32;
    }
    // SAFETY: no other thread is running, though one may hold the stream's lock.
    unsafe {
        fflush_unlocked(stdout);
        libc::_exit(status)
    }
}
