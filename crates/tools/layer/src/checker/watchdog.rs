//! The checker's own thread, which notices that a program has stalled.

use std::sync::Mutex;
use std::time::Duration;

use super::{Checker, State};
use crate::host::alarms;
use crate::host::process::{self, MILLISECOND, PerProcess, now};
use crate::lock;
use crate::thread::{background, liveness};

const PERIOD: Duration = Duration::from_millis(10);
/// How often it looks at the program's threads.
const SAMPLING_PERIOD: u64 = 50 * MILLISECOND;
/// How long no thread must have woken, for the program to be awaiting a callback that is held.
const AWAITING_TIME: u64 = 100 * MILLISECOND;
/// The same for a deadlock, which ends the program.
const DEADLOCK_TIME: u64 = 1500 * MILLISECOND;
/// The exit status of a process that is ended, as for Sluice's own errors.
const ENDED: i32 = 125;

#[derive(Default)]
struct Stall {
    looked_at: u64,
    /// The census and the program's last call, which have been the same since this time.
    unchanged: Option<((u64, u64), u64)>,
}

impl Checker {
    pub(super) fn start_watchdog(&self) {
        self.watchdog.call_once(|| background::repeat(PERIOD, || Self::get().check_for_stall()));
    }

    fn check_for_stall(&'static self) {
        let stalled_for = self.stalled_for();
        let delay = self.state().flushes.delay;
        let ended_delay = delay.filter(|delay| delay.is_over());
        let mut state = self.state();
        let State { flushes, order, waits, .. } = &mut *state;
        flushes.delay.take_if(|delay| Some(*delay) == ended_delay);
        let mut due = flushes.due(order, false);
        due.extend(flushes.overdue(order, stalled_for > AWAITING_TIME));
        if stalled_for > DEADLOCK_TIME && waits.may_be_deadlock(order) {
            waits.reported = waits.reported.or_else(|| waits.report(order));
            // A late alarm is most likely a limit on the run's time, but its handler may wake a thread.
            if waits.reported.is_some() && !alarms::is_alarm_awaited() {
                process::end(ENDED);
            }
        }
        drop(state);
        if !due.is_empty() {
            // Some drivers would run a callback within the call that registers it.
            background::spawn(|| self.release_callbacks(due));
        }
    }

    /// How long no thread has been able to go on, if it is time to look. Otherwise 0.
    fn stalled_for(&self) -> u64 {
        static STALL: PerProcess<Mutex<Stall>> = PerProcess::new();
        let (mut stall, time) = (lock(STALL.get()), now());
        if time < stall.looked_at + SAMPLING_PERIOD {
            return 0;
        }
        stall.looked_at = time;
        let state = self.state();
        let matters = state.flushes.holds_any() || state.waits.may_be_deadlock(&state.order);
        let (stuck, last_call) = (state.waits.stuck_threads(), state.flushes.last_call());
        drop(state);
        let total_wakeups =
            matters.then(|| liveness::all_stuck(|thread| stuck.contains(&thread))).flatten();
        let seen = total_wakeups.map(|wakeups| (wakeups, last_call));
        stall.unchanged =
            seen.map(|seen| stall.unchanged.filter(|it| it.0 == seen).unwrap_or((seen, time)));
        stall.unchanged.map_or(0, |(_, since)| time - since)
    }
}
