//! A heuristic that tells a thread which was awaiting a callback from one that only had other
//! things to do.
//!
//! The checker has held back the callback of a command that was never flushed, and has at last
//! released it. If the thread that set it then calls OpenCL promptly, it was awaiting the callback,
//! and would have hung on a driver that needs the flush.
//!
//! An `Activity` is a sample of a thread's state: what it is blocked in, its CPU time, and its
//! *wakeups*, the number of times that it has blocked and been woken.

use sluice_os::clock;

use crate::MILLISECOND;
use crate::checker::liveness::Activity;
use crate::thread::Thread;

/// An OpenCL call this soon after the callback is a reaction to it.
const PROMPT_REACTION: u64 = 15 * MILLISECOND;
/// So is a call this soon, if the thread has hardly woken or run in between.
const SLOW_REACTION: u64 = 120 * MILLISECOND;
const FEW_WAKEUPS: u64 = 3;
/// A thread that woke less often than this while the callback was held takes long sleeps. A call of
/// its own is a reaction if it comes as the current sleep ends.
const MANY_WAKEUPS: u64 = 12;

/// How far the test for a reaction to one callback has got.
#[derive(Clone, Copy)]
pub enum Reaction {
    /// No reaction is looked for.
    None,
    /// The callback has been given to the driver, and has not run yet.
    Released(Waiter),
    /// It began to run at this time, when the waiter was doing this.
    Started(Waiter, u64, Activity),
}

/// The thread that set a callback.
#[derive(Clone, Copy)]
pub struct Waiter {
    pub thread: u32,
    /// How often it woke while the callback was held.
    pub wakeups: u64,
}

impl Reaction {
    /// The callback is about to run.
    pub fn callback_starts(&mut self) {
        if let Self::Released(waiter) = *self {
            let activity = Activity::of(waiter.thread);
            *self = Self::Started(waiter, clock::monotonic(), activity);
        }
    }

    /// Whether an OpenCL call at `time` is a reaction to the callback, and not just the end of some
    /// work or sleep of the thread's own.
    pub fn is_shown_by_call(self, time: u64) -> bool {
        let Self::Started(Waiter { thread, wakeups }, at, before) = self else { return false };
        if time < at + PROMPT_REACTION {
            true
        } else if before.is_asleep() && wakeups < MANY_WAKEUPS {
            Thread::current().id() == thread && Activity::of(thread).wakeups == before.wakeups
        } else if time < at + SLOW_REACTION {
            let after = Activity::of(thread);
            let has_kept_computing =
                before.wait.is_none() && after.cpu_time > before.cpu_time + PROMPT_REACTION;
            after.wakeups <= before.wakeups + FEW_WAKEUPS && !has_kept_computing
        } else {
            false
        }
    }
}
