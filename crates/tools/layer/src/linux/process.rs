//! Yielding and fork handling for the layer, a library that is preloaded into the user's program.
//! It replaces some of the C library's functions, and has an allocator of its own.

use std::sync::Once;

/// Lets another thread run, without going through the layer's own `sched_yield`.
pub fn yield_now() {
    // SAFETY: it has no arguments.
    unsafe { libc::syscall(libc::SYS_sched_yield) };
}

/// Makes the layer's allocator and its per-process values (statics that each process makes anew)
/// usable in a forked child. Fork handlers that are registered after this call may use both.
pub fn follow_forks() {
    static DONE: Once = Once::new();
    DONE.call_once(|| {
        // SAFETY: it only registers handlers, once, and they last as long as the process.
        unsafe { dlmalloc::enable_alloc_after_fork() };
        sluice_os::track_forks();
    });
}
