//! Tells from `/proc` whether any of the program's threads can make progress by itself.
//!
//! A thread is *stuck* if only another thread could wake it: it waits on a private futex, or for a
//! signal that nothing is going to send, with no time limit. If all are stuck, the program is in
//! deadlock. The threads are sampled one at a time, so callers compare the counts of *wakeups*
//! (voluntary context switches) between two samples, to be sure that none ran in between.

use std::fs;
use std::time::Duration;

use libc::{SIGALRM, SIGCHLD};
use sluice_os::clock;

use super::{Side, Thread, registry};
use crate::host::{alarms, pages, process};

/// A `SIGALRM` that is further off is taken for a limit on the run's time, and not as a way to wake
/// a thread.
const LATEST_ALARM: Duration = Duration::from_secs(7);
const NO_TIME_LIMIT: u64 = 0;

/// What one thread is doing, and how much it has done so far.
#[derive(Clone, Copy)]
pub struct Activity {
    /// The number of the system call in which it is blocked, if any.
    pub system_call: Option<i64>,
    pub is_in_opencl: bool,
    /// How many times it has blocked and been woken.
    pub wakeups: u64,
    /// Its CPU time, in nanoseconds.
    pub time_run: u64,
}

impl Activity {
    pub fn of(thread: u32) -> Self {
        Self {
            system_call: system_call(thread).map(|(number, _)| number),
            is_in_opencl: registry::side_of(thread) == Side::Driver,
            wakeups: wakeups(thread).unwrap_or(0),
            time_run: clock::thread_cpu_time(thread),
        }
    }

    /// Whether it is in a sleep that nothing but time ends.
    pub fn is_asleep(&self) -> bool {
        matches!(self.system_call, Some(libc::SYS_nanosleep | libc::SYS_clock_nanosleep))
    }

    /// Whether it is running, or waits for a lock, a semaphore or the like.
    pub fn is_running_or_on_futex(&self) -> bool {
        matches!(self.system_call, None | Some(libc::SYS_futex))
    }
}

/// If every thread of the program is stuck, returns the sum of their wakeups, which changes
/// whenever one of them runs. For a thread that is inside an OpenCL call, `is_stuck_in_call` is
/// asked, with its id.
///
/// A thread that sleeps, computes, reads, or waits with a time limit is not stuck. Nor is one of
/// which the system says nothing.
pub fn all_stuck(is_stuck_in_call: impl Fn(u32) -> bool) -> Option<u64> {
    // A handler may wake any thread.
    if alarms::next_alarm().is_some_and(|left| left < LATEST_ALARM) && alarms::is_caught(SIGALRM)
        || alarms::has_timers()
        || alarms::has_children() && alarms::is_caught(SIGCHLD)
    {
        return None;
    }
    let mut wakeups = 0;
    for id in process::thread_ids()? {
        match registry::side_of(id) {
            Side::Background => {}
            Side::Driver if is_stuck_in_call(id) => {}
            Side::Driver => return None,
            Side::Program | Side::Callback => wakeups += wakeups_if_stuck(id)?,
        }
    }
    Some(wakeups)
}

/// Whether any of the program's threads, other than the one with the id `own`, is not stuck.
pub fn can_another_proceed(own: u32) -> bool {
    let can_go_on = |id| match registry::side_of(id) {
        Side::Background => false,
        Side::Driver => true,
        Side::Program | Side::Callback => wakeups_if_stuck(id).is_none(),
    };
    process::thread_ids().is_none_or(|ids| ids.into_iter().any(|id| id != own && can_go_on(id)))
}

/// Whether another of the program's threads is running, or waiting only for a processor.
pub fn is_another_running() -> bool {
    let own = Thread::current().id();
    let is_running = |id| status(id, "State:").is_some_and(|state| state.starts_with('R'));
    let mut others = process::thread_ids().unwrap_or_default().into_iter().filter(|&id| id != own);
    others.any(|id| registry::side_of(id) != Side::Background && is_running(id))
}

/// The thread's count of wakeups, or `None` if it is not stuck.
fn wakeups_if_stuck(id: u32) -> Option<u64> {
    // A main thread that has called `pthread_exit` stays listed.
    if status(id, "State:")?.starts_with('Z') {
        return Some(0);
    }
    let is_stuck = match system_call(id)? {
        (libc::SYS_futex, [address, operation, _, NO_TIME_LIMIT]) => {
            // Another process could wake a futex in a shared mapping.
            let is_private = |permissions: String| !permissions.ends_with('s');
            operation & libc::FUTEX_PRIVATE_FLAG as u64 != 0
                || pages::permissions(|range, _| range.contains(&address)).is_some_and(is_private)
        }
        (libc::SYS_pause | libc::SYS_rt_sigsuspend, _) => {
            !is_signal_coming(alarms::is_caught(SIGALRM))
        }
        (libc::SYS_rt_sigtimedwait, [_, _, NO_TIME_LIMIT, _]) => !is_signal_coming(true),
        _ => false,
    };
    if is_stuck { wakeups(id) } else { None }
}

/// Whether the program has arranged for a signal, or another of its processes may send one. One
/// from outside cannot be foreseen.
fn is_signal_coming(takes_alarm: bool) -> bool {
    takes_alarm && alarms::next_alarm().is_some()
        || alarms::has_timers()
        || alarms::has_children()
        || process::is_forked()
}

fn wakeups(id: u32) -> Option<u64> {
    status(id, "voluntary_ctxt_switches:")?.parse().ok()
}

/// The system call in which a thread is blocked, and its first arguments.
fn system_call(id: u32) -> Option<(i64, [u64; 4])> {
    let call = fs::read_to_string(format!("/proc/self/task/{id}/syscall")).ok()?;
    let mut words = call.split(' ');
    let number = words.next()?.parse().ok()?;
    let mut argument = || u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok();
    Some((number, [argument()?, argument()?, argument()?, argument()?]))
}

/// One field of the thread's `status` file.
fn status(id: u32, field: &str) -> Option<String> {
    let bytes = fs::read(format!("/proc/self/task/{id}/status")).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    text.lines().find_map(|line| Some(line.strip_prefix(field)?.trim().to_owned()))
}
