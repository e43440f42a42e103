//! Watches a thread by hardware breakpoints alone, once it has used up its quota of traps.
//!
//! A *watch* is host memory that an unfinished transfer reads (its *source*) or fills (its
//! *target*). Trapping each access to its pages is too slow for a loop that works on data nearby.
//! So breakpoints go on a few words of the newest watches, and one on the loop's exit, where full
//! trapping starts again. This runs inside the layer's signal handler.
//!
//! The *quota* limits the number of traps between OpenCL calls, and the *budget* their time. Where
//! breakpoints cannot cover a watch, the user is told of a *gap* in the check.
//!
//! A *misuse* is a write to a watch, or a read of a target, which `sluice check` reports. `table()`
//! lists the watches, and one is *armed* if accesses to it are to trap. In the state `Watching` a
//! thread's accesses trap, and in `SystemCallsOnly` only its system calls do, by Linux's syscall
//! user dispatch (`dispatch`).

use super::access::may_read_past_data;
use super::misuse::report_each;
use super::{AccessTrap, MOST_TRAPS, breakpoints};
use crate::linux::dispatch;
use crate::thread::status::State;
use crate::watch::report::Use;
use crate::watch::{self, Role, TOO_SLOW, Watch, table};

/// How many more traps there may be after a loop that made too many.
const FURTHER_TRAPS: u32 = 4_000;

impl AccessTrap {
    /// Ends the trapping of accesses, and sets breakpoints on the watches and on `loop_exit`.
    /// Returns the state to go on in.
    pub(super) fn fall_back_on_breakpoints(&self, loop_exit: Option<u64>) -> State {
        self.traps.set(MOST_TRAPS);
        self.loop_exit.set(loop_exit);
        self.breakpoints.take();
        if dispatch::is_available() {
            let uncovered = |watch: &Watch| watch.report_gap(TOO_SLOW);
            let set = || breakpoints::set(loop_exit, &table().watches, uncovered);
            self.breakpoints.replace(self.budget.get().timed(set));
        } else {
            watch::report_gap(TOO_SLOW);
        }
        State::SystemCallsOnly
    }

    /// The loop that used up the traps has ended. Traps accesses again, if there is time for that.
    pub(super) fn at_loop_exit(&self) -> State {
        if !watch::is_any_armed() || !self.budget.get().has_time() {
            return self.fall_back_on_breakpoints(None);
        }
        self.breakpoints.take();
        self.traps.set(MOST_TRAPS - FURTHER_TRAPS);
        State::Watching
    }

    /// The instruction that ends at `after` has touched the word at `address`.
    pub(super) fn at_breakpoint(&self, address: u64, after: u64) {
        // The C library's string functions load whole vectors, and so may read past their data.
        // SAFETY: the thread has just run the instruction that holds this byte.
        let may_be_overread = unsafe { may_read_past_data(after - 1) };
        let misuse = |watch: &Watch| {
            let is_hit = watch.region.first_within(&(address..address + 1)).is_some();
            // The breakpoint may be another watch's, on the same bytes, and so have seen a read.
            (is_hit && !(may_be_overread && watch.role == Role::Target)).then_some(Use::Touch)
        };
        // If a target is on these bytes, only targets are reported, and otherwise only sources.
        let is_filled =
            table().watches.iter().any(|it| it.role == Role::Target && misuse(it).is_some());
        report_each(
            |watch| misuse(watch).filter(|_| is_filled == (watch.role == Role::Target)),
            true,
        );
        // Left in place, it would trap on every later use.
        self.breakpoints.take();
        if self.budget.get().pay_for_trap() {
            self.breakpoints.replace(breakpoints::set(
                self.loop_exit.get(),
                &table().watches,
                |_| {},
            ));
        } else {
            watch::report_gap(TOO_SLOW);
        }
    }
}
