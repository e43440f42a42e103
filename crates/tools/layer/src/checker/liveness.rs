//! Tells whether any of the program's threads can make progress by itself, by sampling their
//! states.
//!
//! A thread is *stuck* if only another thread could wake it: it waits on a lock or the like, or for
//! a signal that nothing is going to send, with no time limit. If all are stuck, the program is in
//! deadlock. The threads are sampled one at a time, so callers compare the counts of *wakeups*
//! (voluntary context switches) between two samples, to be sure that none ran in between.
//!
//! A thread's [`Side`] says whose code it is running: the program's, the driver's within an OpenCL
//! call, or background work of the driver's or of the library that `sluice check` puts in front of
//! it. The `registry` records each thread's side.

use std::time::Duration;

use sluice_os::activity::{self, Wait, thread_ids, wakeups_if_stuck};
use sluice_os::clock;

use crate::thread::{Side, Thread, registry};

/// A `SIGALRM` that is further off is taken for a limit on the run's time, and not as a way to wake
/// a thread.
const LATEST_ALARM: Duration = Duration::from_secs(7);

/// What one thread is doing, and how much it has done so far.
#[derive(Clone, Copy)]
pub struct Activity {
    /// What it is blocked in, if anything.
    pub wait: Option<Wait>,
    pub is_in_opencl: bool,
    /// How many times it has blocked and been woken.
    pub wakeups: u64,
    /// Its CPU time, in nanoseconds.
    pub cpu_time: u64,
}

impl Activity {
    pub fn of(thread: u32) -> Self {
        Self {
            wait: activity::wait_of(thread),
            is_in_opencl: registry::side_of(thread) == Side::Driver,
            wakeups: activity::wakeups(thread).unwrap_or(0),
            cpu_time: clock::thread_cpu_time(thread),
        }
    }

    /// Whether it is in a sleep that nothing but time ends.
    pub fn is_asleep(&self) -> bool {
        self.wait == Some(Wait::Sleep)
    }

    /// Whether it is running, or waits for a lock, a semaphore or the like.
    pub fn is_running_or_awaiting_lock(&self) -> bool {
        matches!(self.wait, None | Some(Wait::Lock))
    }
}

/// If every thread of the program is stuck, returns the sum of their wakeups, which changes
/// whenever one of them runs. For a thread that is inside an OpenCL call, `is_stuck_in_call` is
/// asked, with its id.
///
/// A thread that sleeps, computes, reads, or waits with a time limit is not stuck. Nor is one of
/// which the system says nothing.
pub fn all_stuck(is_stuck_in_call: impl Fn(u32) -> bool) -> Option<u64> {
    // A signal handler may wake any thread.
    if activity::is_any_handler_due(LATEST_ALARM) {
        return None;
    }
    let mut wakeups = 0;
    for id in thread_ids()? {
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
    thread_ids().is_none_or(|ids| ids.into_iter().any(|id| id != own && can_go_on(id)))
}

/// Whether another of the program's threads is running, or waiting only for a processor.
pub fn is_another_running() -> bool {
    let own = Thread::current().id();
    let mut others = thread_ids().unwrap_or_default().into_iter().filter(|&id| id != own);
    others.any(|id| registry::side_of(id) != Side::Background && activity::is_running(id))
}
