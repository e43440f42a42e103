//! Pauses and resumes the trapping of a thread's accesses, as it goes between the program's code
//! and that of the layer, the driver or the C library.
//!
//! A *watch* is the host memory of an unfinished transfer, and a thread is *active* while it runs
//! the program's code under watch. It is *paused* while it runs other code, in the state `Watching`
//! while its accesses trap, and in `SystemCallsOnly` while only its system calls do. Traps are
//! slow, so each thread has a *quota* of their number, and a *budget* of time. Two things can race
//! with a change of state:
//!
//! - The thread's own signal handler may change the state too. So changes are compare-and-swaps,
//!   and the caller chooses again if one fails.
//! - Another thread may add a watch. It raises a count, and then signals each thread that is
//!   listening. A thread starts to listen, and then reads the count. So one sees the other.
//!
//! The *layer* is the library that `sluice check` preloads. A watch is *armed* if accesses to it
//! are to trap, which is by protection keys (`Keys`) or else by single-stepping. The count of
//! watches ever armed is the *generation*, and the signal that announces one is a *request*.
//! `dispatch` is Linux's syscall user dispatch, and a *gap* tells the user that something went
//! unchecked.

use super::switch::{start_traps, stop_traps};
use super::{AccessTrap, Attachment, MOST_TRAPS};
use crate::linux::dispatch;
use crate::linux::signals::critical::Section;
use crate::thread::status::State;
use crate::watch::{self, Keys, TOO_SLOW, budget};

impl AccessTrap {
    /// The thread, which is not active, has called OpenCL.
    pub fn begin_call(&self) {
        // Threads that call OpenCL share one budget, which other threads cannot use up.
        self.budget.set(&budget::CALLERS);
        self.reset_trap_count();
    }

    /// The driver is about to call the program.
    pub fn begin_callback(&self) {
        self.reset_trap_count();
        if let Some(Attachment { virtual_signals, .. }) = self.attachment()
            && self.status.state() == State::Paused
        {
            virtual_signals.unblock_traps();
        }
    }

    /// Gives a thread that is not active a new quota of traps, and clears its breakpoints.
    pub fn reset_trap_count(&self) {
        self.traps.set(0);
        self.idle_calls.set(0);
        // The program's signal handlers are deferred while the list of breakpoints changes.
        let _section = Section::enter();
        self.breakpoints.take();
    }

    /// The state in which a paused thread is to run the program's code.
    ///
    /// The budget of time is tested here only before the first trap of a quota. After that, each
    /// trap tests it as it is charged.
    pub fn choose_state(&self) -> State {
        let generation = watch::generation();
        if self.generation_seen.replace(generation) != generation {
            self.reset_trap_count();
        }
        if self.traps.get() >= MOST_TRAPS {
            State::SystemCallsOnly
        } else if !watch::is_any_armed() {
            // Closed keys cost nothing while no page is tagged, but stepping does.
            if Keys::get().is_some() { State::Watching } else { State::SystemCallsOnly }
        } else if self.traps.get() > 0 || self.budget.get().has_time() {
            State::Watching
        } else {
            self.traps.set(MOST_TRAPS);
            watch::report_gap(TOO_SLOW);
            State::SystemCallsOnly
        }
    }

    /// Goes from `Paused` to `state`. Returns false if a signal or a new watch came in between, so
    /// that the thread must choose again. If `state` is `Watching`, the caller must then call
    /// [`start_traps`].
    pub fn resume(&self, state: State) -> bool {
        if state == State::SystemCallsOnly && !dispatch::is_available() {
            // Nothing would trap, so the thread gets the program's own signal mask and stack back.
            self.detach();
            self.mark_unwatched();
            return true;
        }
        if !self.status.change_state(State::Paused, state) {
            return false;
        }
        if state == State::SystemCallsOnly {
            // A handler may have looked at newer watches since the choice was made.
            let is_current = self.listen_for_watches() && !self.should_watch();
            if !is_current {
                self.pause();
            }
            return is_current;
        }
        true
    }

    /// Goes to `InLibrary`, for a function of the C library that is known to need no watching.
    ///
    /// Neither this nor [`leave_library`](Self::leave_library) takes a lock or pauses the thread,
    /// so a handler that interrupts them is watched, and may leave by `siglongjmp`.
    pub fn enter_library(&self) {
        let state = self.status.state();
        if matches!(state, State::Watching | State::SystemCallsOnly)
            && self.traps.get() < MOST_TRAPS
            && self.status.change_state(state, State::InLibrary)
        {
            self.status.refuse_requests();
            stop_traps();
        }
    }

    /// Goes from `InLibrary` back to watching, unless a signal handler has changed the state since.
    pub fn leave_library(&self) {
        let status = &self.status;
        let must_trap = if Keys::get().is_some() || !dispatch::is_available() {
            status.change_state(State::InLibrary, State::Watching);
            status.state() == State::Watching
        } else {
            // Stepping is slow, so it starts only if there is, or may be, something to watch.
            status.change_state(State::InLibrary, State::SystemCallsOnly);
            status.state() == State::SystemCallsOnly
                && (!self.listen_for_watches() || self.should_watch())
                && status.change_state(State::SystemCallsOnly, State::Watching)
        };
        if must_trap {
            start_traps(status);
        }
    }

    /// Whether there is memory to watch, and the thread has not used up its quota of traps.
    pub(super) fn should_watch(&self) -> bool {
        watch::is_any_armed() && self.traps.get() < MOST_TRAPS
    }

    /// Lets other threads signal this one when they add a watch. Returns false if one has been
    /// added since [`choose_state`](Self::choose_state), for which no signal may come.
    pub(super) fn listen_for_watches(&self) -> bool {
        self.status.accept_requests();
        watch::generation() == self.generation_seen.get()
    }

    /// Stops every trap but the breakpoints.
    pub fn pause(&self) {
        if self.interrupt().is_active() {
            stop_traps();
        }
    }

    /// Goes to `Paused` if the thread is active, and leaves the processor's traps as they are.
    /// Returns the state that it was in.
    pub fn interrupt(&self) -> State {
        let mut state = self.status.state();
        while state.is_active() && !self.status.change_state(state, State::Paused) {
            state = self.status.state();
        }
        self.status.refuse_requests();
        state
    }
}
