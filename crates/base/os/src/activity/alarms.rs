//! Asks Linux whether a signal is on its way that could wake a blocked thread: from an alarm, a
//! timer or a child process. If one is, a program whose threads all wait may not be in deadlock.

use std::time::Duration;

/// Whether `SIGALRM` has been asked for, at whatever time, and will run a handler.
pub fn is_alarm_handler_due() -> bool {
    next_alarm().is_some() && is_caught(libc::SIGALRM)
}

/// Whether the process has arranged for a signal whose handler may wake any thread: from a timer, a
/// child that may end, or an alarm that comes sooner than `latest_alarm` from now.
pub fn is_any_handler_due(latest_alarm: Duration) -> bool {
    next_alarm().is_some_and(|left| left < latest_alarm) && is_caught(libc::SIGALRM)
        || has_timers()
        || has_children() && is_caught(libc::SIGCHLD)
}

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

/// Whether a handler takes the signal.
pub fn is_caught(signal: i32) -> bool {
    // SAFETY: zeros are valid for the action, which the call only fills.
    let handler = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction
    };
    ![libc::SIG_DFL, libc::SIG_IGN].contains(&handler)
}

/// Whether there is a timer from `timer_create` that is running.
pub fn has_timers() -> bool {
    let is_running = |id: u64| {
        // SAFETY: zeros are valid for the timer, which the call only fills.
        let left = unsafe {
            let mut timer: libc::itimerspec = std::mem::zeroed();
            libc::syscall(libc::SYS_timer_gettime, id, &raw mut timer);
            timer.it_value
        };
        (left.tv_sec, left.tv_nsec) != (0, 0)
    };
    // Linux numbers a process's timers from 0, and not every kernel lists them.
    const FIRST_IDS: std::ops::Range<u64> = 0..64;
    let list = std::fs::read_to_string("/proc/self/timers").unwrap_or_default();
    let listed = list.lines().filter_map(|line| line.strip_prefix("ID: ")?.parse().ok());
    listed.chain(FIRST_IDS).any(is_running)
}

/// Whether the process has a child that it has not reaped.
pub fn has_children() -> bool {
    let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
    // SAFETY: it only fills the description, for which zeros are valid, and reaps no child.
    unsafe { libc::waitid(libc::P_ALL, 0, &mut std::mem::zeroed(), options) == 0 }
}
