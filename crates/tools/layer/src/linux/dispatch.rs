//! Linux's syscall user dispatch, which turns a thread's system calls into `SIGSYS` while a byte of
//! its memory, the *selector*, is set.
//!
//! The layer, which `sluice check` loads into the user's program, bars access to some pages with
//! protection keys, to trap the program's uses of them. But a system call on such a page would fail
//! with `EFAULT` if it were not caught first. Catching calls also shows when a thread wakes, and
//! what the program does with its signals.

use std::sync::LazyLock;

use super::signals::frame;

pub const PR_SET_SYSCALL_USER_DISPATCH: i32 = 59;

/// Set in the environment, it has the layer do without, as it must before Linux 5.11.
const WITHOUT_DISPATCH: &str = "SLUICE_LAYER_WITHOUT_DISPATCH";

/// Whether the kernel has it. The first call must come before any thread has switched it on.
pub fn is_available() -> bool {
    static IS_AVAILABLE: LazyLock<bool> =
        LazyLock::new(|| std::env::var_os(WITHOUT_DISPATCH).is_none() && switch_off());
    *IS_AVAILABLE
}

/// Has this thread's calls raise the signal while `*selector` is 1. Returns whether they will.
///
/// # Safety
/// The selector must last until [`switch_off`], and never be on a page with a protection key.
pub unsafe fn switch_on(selector: *const u8) -> bool {
    // Without this exemption, returning from the signal's handler would raise it again.
    let exempt = frame::sigreturn_code();
    let bytes = exempt.end - exempt.start;
    // SAFETY: the caller vouches for it.
    unsafe { libc::prctl(PR_SET_SYSCALL_USER_DISPATCH, 1u64, exempt.start, bytes, selector) == 0 }
}

/// Lets this thread's system calls run as usual. Returns whether the kernel knows the request.
pub fn switch_off() -> bool {
    // SAFETY: it takes no pointer.
    unsafe { libc::prctl(PR_SET_SYSCALL_USER_DISPATCH, 0u64, 0u64, 0u64, 0u64) == 0 }
}
