//! Linux's syscall user dispatch, which turns a thread's system calls into `SIGSYS`.
//!
//! A call on a closed page would otherwise fail. It also shows when a thread wakes, and what the
//! program does with its signals.

use std::sync::LazyLock;

use super::signals::frame;

pub const PR_SET_SYSCALL_USER_DISPATCH: i32 = 59;

/// Set in the environment, it has the layer do without, as it must before Linux 5.11.
const WITHOUT_DISPATCH: &str = "SLUICE_LAYER_WITHOUT_DISPATCH";

/// The first call must come before any thread has switched it on.
pub fn is_available() -> bool {
    static IS_AVAILABLE: LazyLock<bool> =
        LazyLock::new(|| std::env::var_os(WITHOUT_DISPATCH).is_none() && switch_off());
    *IS_AVAILABLE
}

/// Has this thread's calls raise the signal while `*selector` is 1. Returns whether they will.
///
/// # Safety
/// The selector must last until [`switch_off`], and never be on a tagged page.
pub unsafe fn switch_on(selector: *const u8) -> bool {
    let exempt = frame::sigreturn_code();
    let bytes = exempt.end - exempt.start;
    // SAFETY: the caller vouches for it.
    unsafe { libc::prctl(PR_SET_SYSCALL_USER_DISPATCH, 1u64, exempt.start, bytes, selector) == 0 }
}

pub fn switch_off() -> bool {
    // SAFETY: it takes no pointer.
    unsafe { libc::prctl(PR_SET_SYSCALL_USER_DISPATCH, 0u64, 0u64, 0u64, 0u64) == 0 }
}
