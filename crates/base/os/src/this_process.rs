//! The calling process's parent, and a way to end the process when its threads are in deadlock.

/// The id of the process that started this one.
pub fn parent_id() -> u32 {
    std::os::unix::process::parent_id()
}

/// Flushes C's `stdout` without taking its lock, which a blocked thread may hold, and ends the
/// process without running its exit handlers.
///
/// # Safety
/// No other thread may be writing to `stdout`, as is so if all are blocked.
pub unsafe fn exit_from_deadlock(status: i32) -> ! {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
        fn fflush_unlocked(stream: *mut libc::FILE) -> i32;
    }
    // SAFETY: the caller vouches that nothing else is using the stream.
    unsafe {
        fflush_unlocked(stdout);
        libc::_exit(status)
    }
}
