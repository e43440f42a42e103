//! The signals that the process has arranged to get, which could wake a thread.

use std::time::Duration;

/// How long it is until `SIGALRM` comes, if it has been asked for.
pub fn next_alarm() -> Option<Duration> {
    // SAFETY: zeros are valid for the timer, which the call only fills.
    let libc::timeval { tv_sec, tv_usec } = unsafe {
        let mut timer: libc::itimerval = std::mem::zeroed();
        libc::syscall(libc::SYS_getitimer, libc::ITIMER_REAL, &raw mut timer);
        timer.it_value
    };
    Some(Duration::new(tv_sec as u64, tv_usec as u32 * 1000)).filter(|left| !left.is_zero())
}

/// Whether a handler takes `SIGALRM`, which otherwise only ends the process.
pub fn is_alarm_caught() -> bool {
    // SAFETY: zeros are valid for the action, which the call only fills.
    let handler = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGALRM, std::ptr::null(), &mut action);
        action.sa_sigaction
    };
    ![libc::SIG_DFL, libc::SIG_IGN].contains(&handler)
}

/// Whether there may be a timer from `timer_create`.
pub fn has_timers() -> bool {
    !std::fs::read("/proc/self/timers").is_ok_and(|list| list.is_empty())
}

pub fn has_children() -> bool {
    let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
    // SAFETY: it only fills the description, for which zeros are valid, and reaps no child.
    unsafe { libc::waitid(libc::P_ALL, 0, &mut std::mem::zeroed(), options) == 0 }
}
