//! Tells a thread that was awaiting a callback from one that only had other things to do.

use crate::host::process::{MILLISECOND, now};
use crate::thread::Thread;
use crate::thread::census::Activity;

/// An OpenCL call this soon after the callback is a reaction to it.
const PROMPT_REACTION: u64 = 15 * MILLISECOND;
/// It may take longer, if it has hardly gone on as before.
const SLOW_REACTION: u64 = 120 * MILLISECOND;
const FEW_NAPS: u64 = 3;
/// A thread that woke less often than this takes long naps.
const MANY_NAPS: u64 = 12;

/// The running of a callback that was let go, to which the program may react.
#[derive(Clone, Copy)]
pub enum Cue {
    None,
    Coming(Waiter),
    /// At this time, when the waiter was doing this.
    Given(Waiter, u64, Activity),
}

/// The thread that set a callback.
#[derive(Clone, Copy)]
pub struct Waiter {
    pub thread: u32,
    /// How often it woke while the callback was held.
    pub naps: u64,
}

impl Cue {
    /// The callback is about to run.
    pub fn give(&mut self) {
        if let Self::Coming(waiter) = *self {
            let activity = Activity::of(waiter.thread);
            *self = Self::Given(waiter, now(), activity);
        }
    }

    /// Whether a call at `time` answers it, and does not just end some work or sleep of its own.
    pub fn is_answered(self, time: u64) -> bool {
        let Self::Given(Waiter { thread, naps }, at, before) = self else { return false };
        if time < at + PROMPT_REACTION {
            true
        } else if before.is_asleep() && naps < MANY_NAPS {
            Thread::current().id() == thread && Activity::of(thread).wakings == before.wakings
        } else {
            time < at + SLOW_REACTION && {
                let after = Activity::of(thread);
                let has_run_on = after.time_run > before.time_run + PROMPT_REACTION;
                after.wakings <= before.wakings + FEW_NAPS
                    && !(before.system_call.is_none() && has_run_on)
            }
        }
    }
}
