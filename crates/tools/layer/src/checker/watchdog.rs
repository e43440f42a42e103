//! The checker's watchdog thread, which notices that the program has stalled.
//!
//! It samples the program's threads, and times how long all have been blocked with none waking. To
//! expose a missing `clFlush`, the checker *holds* an unflushed command's callbacks back from the
//! driver. After a short stall this thread releases them, since the program must be awaiting one.
//! After a long stall it reports a deadlock on a user event, and ends the process.

use std::sync::Mutex;
use std::time::Duration;

use sluice_os::{PerProcess, activity, clock, lock, this_process};

use super::{Checker, State, liveness};
use crate::{MILLISECOND, background};

/// How often it looks for held callbacks that are due.
const PERIOD: Duration = Duration::from_millis(10);
/// How often it samples the program's threads.
const SAMPLING_PERIOD: u64 = 50 * MILLISECOND;
/// How long no thread must have woken, for the program to be awaiting a callback that is held.
const AWAITING_TIME: u64 = 100 * MILLISECOND;
/// The same for a deadlock, which ends the program.
const DEADLOCK_TIME: u64 = 1500 * MILLISECOND;
/// The exit status of a process that is ended, as for Sluice's own errors.
const ENDED: i32 = 125;

/// What the watchdog saw in its last sample of the threads.
#[derive(Default)]
struct Stall {
    /// When the threads were last sampled.
    looked_at: u64,
    /// The sum of the threads' wakeups and the time of the program's last call, and since when both
    /// have been the same.
    unchanged: Option<((u64, u64), u64)>,
}

impl Checker {
    pub(super) fn start_watchdog(&self) {
        self.watchdog.call_once(|| background::repeat(PERIOD, || Self::get().check_for_stall()));
    }

    fn check_for_stall(&'static self) {
        let stalled_for = self.stalled_for();
        // Even flushed commands' callbacks are held for a short delay, which gives a thread that
        // fails to wait for one the time to make its mistake.
        let delay = self.state().flushes.delay;
        let ended_delay = delay.filter(|delay| delay.is_over());
        let mut state = self.state();
        let State { flushes, order, waits, .. } = &mut *state;
        flushes.delay.take_if(|delay| Some(*delay) == ended_delay);
        // A callback is due once its command is flushed, and overdue once it has been held too
        // long.
        let mut due = flushes.due(order, false);
        due.extend(flushes.overdue(order, stalled_for > AWAITING_TIME));
        if stalled_for > DEADLOCK_TIME && waits.may_be_deadlock(order) {
            waits.reported = waits.reported.or_else(|| waits.report(order));
            // An alarm that is far off is most likely a limit on the run's time, so the deadlock is
            // reported. But its handler might wake a thread, so the process is not ended.
            if waits.reported.is_some() && !activity::is_alarm_handler_due() {
                // SAFETY: all the program's threads are blocked.
                unsafe { this_process::exit_from_deadlock(ENDED) };
            }
        }
        drop(state);
        if !due.is_empty() {
            // Some drivers would run a callback within the call that registers it.
            background::spawn(|| self.release_callbacks(due));
        }
    }

    /// How long no thread has been able to go on, in nanoseconds. It is 0 if the next sample is not
    /// due yet.
    fn stalled_for(&self) -> u64 {
        // A forked child gets a value of its own.
        static STALL: PerProcess<Mutex<Stall>> = PerProcess::for_preloaded_code();
        let (mut stall, time) = (lock(STALL.get_or_default()), clock::monotonic());
        if time < stall.looked_at + SAMPLING_PERIOD {
            return 0;
        }
        stall.looked_at = time;
        let state = self.state();
        let matters = state.flushes.holds_any() || state.waits.may_be_deadlock(&state.order);
        let (stuck, last_call) = (state.waits.stuck_threads(), state.flushes.last_call());
        drop(state);
        // The sum of the threads' voluntary context switches, if each can be woken only by another.
        // `stuck` lists those that wait inside OpenCL for an unset user event.
        let wakeups = if matters { liveness::all_stuck(|id| stuck.contains(&id)) } else { None };
        let Some(wakeups) = wakeups else {
            stall.unchanged = None;
            return 0;
        };
        let seen = (wakeups, last_call);
        let since = match stall.unchanged {
            Some((before, since)) if before == seen => since,
            _ => time,
        };
        stall.unchanged = Some((seen, since));
        time - since
    }
}
