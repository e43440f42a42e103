//! Tells a thread that was awaiting a callback from one that only had other things to do.

use crate::host::process::{MILLISECOND, now};
use crate::thread::Thread;
use crate::thread::liveness::Activity;

/// An OpenCL call this soon after the callback is a reaction to it.
const PROMPT_REACTION: u64 = 15 * MILLISECOND;
/// It may take longer, if it has hardly gone on as before.
const SLOW_REACTION: u64 = 120 * MILLISECOND;
const FEW_WAKEUPS: u64 = 3;
/// A thread that woke less often than this takes long naps.
const MANY_WAKEUPS: u64 = 12;

/// The running of a callback that was let go, to which the program may react.
#[derive(Clone, Copy)]
pub enum Reaction {
    None,
    Released(Waiter),
    /// At this time, when the waiter was doing this.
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
            *self = Self::Started(waiter, now(), activity);
        }
    }

    /// Whether a call at `time` answers it, and does not just end some work or sleep of its own.
    pub fn is_shown_by_call(self, time: u64) -> bool {
        let Self::Started(Waiter { thread, wakeups }, at, before) = self else { return false };
        if time < at + PROMPT_REACTION {
            true
        } else if before.is_asleep() && wakeups < MANY_WAKEUPS {
            Thread::current().id() == thread && Activity::of(thread).wakeups == before.wakeups
        } else {
            time < at + SLOW_REACTION && {
                let after = Activity::of(thread);
                let has_run_on = after.time_run > before.time_run + PROMPT_REACTION;
                after.wakeups <= before.wakeups + FEW_WAKEUPS
                    && !(before.system_call.is_none() && has_run_on)
            }
        }
    }
}
