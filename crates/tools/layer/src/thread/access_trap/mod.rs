//! How one thread's instructions are watched.
//!
//! With [`Keys`], the thread runs freely until it touches a page of a watch or makes a system call.
//! That one instruction is inspected, and then run by a single step with the pages open. Without
//! keys, every instruction is stepped while there is a watch. Either way the program's instructions
//! and calls run as they would have, on the real memory, and a finding needs a watch's very bytes.
//!
//! Where another thread could start a transfer, this one stays ready for that at all times. So it is
//! watched however it waits: a system call ends in a trap, closed keys cost nothing until a page is
//! tagged, and without keys a request's signal stops a thread that spins.
//!
//! A trap takes microseconds. After too many, the thread falls back on breakpoints until its next
//! OpenCL call, the next watch, or the end of the loop that made the traps.
//!
//! Invariant: while its [`State`] is attached, the thread wears its [`VirtualSignals`]. While that is
//! active, it is in no critical [`Section`].

mod access;
mod breakpoints;
mod loop_exit;
mod switch;
mod traps;
mod virtual_signals;

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use access::AccessDecoder;
use breakpoints::Breakpoint;
use loop_exit::LoopFinder;
pub use switch::{start_traps, stop_traps};
pub use traps::{Trap, set_traps};
use virtual_signals::VirtualSignals;

use super::registry;
use super::stacks::Stacks;
use super::status::{State, Status};
use crate::host::dispatch;
use crate::host::signals::critical::Section;
use crate::host::signals::{self, actions};
use crate::watch::budget::{self, Budget};
use crate::watch::{self, Keys, TOO_SLOW};

/// The most traps between one OpenCL call, or one new watch, and the next.
const MOST_TRAPS: u32 = 50_000;

pub struct AccessTrap {
    status: Arc<Status>,
    stacks: Rc<Stacks>,
    budget: Cell<&'static Budget>,
    traps: Cell<u32>,
    /// The system calls in a row that have trapped while no memory was being watched.
    idle_calls: Cell<u32>,
    /// How many watches had begun when the thread last looked.
    generation_seen: Cell<u64>,
    breakpoints: RefCell<Vec<Breakpoint>>,
    loops: LoopFinder,
    /// The instruction that one of the breakpoints is on.
    loop_exit: Cell<Option<u64>>,
    attachment: OnceCell<Option<Attachment>>,
}

/// What only a thread that has been attached needs.
struct Attachment {
    virtual_signals: VirtualSignals,
    decoder: RefCell<AccessDecoder>,
}

impl AccessTrap {
    pub fn new(status: Arc<Status>, stacks: Rc<Stacks>) -> Self {
        Self {
            status,
            stacks,
            budget: Cell::new(&budget::OTHERS),
            traps: Cell::new(0),
            idle_calls: Cell::new(0),
            generation_seen: Cell::new(0),
            breakpoints: RefCell::default(),
            loops: LoopFinder::default(),
            loop_exit: Cell::new(None),
            attachment: OnceCell::new(),
        }
    }

    fn attachment(&self) -> Option<&Attachment> {
        self.attachment.get()?.as_ref()
    }

    /// Whether a thread that runs the program's code has reason to be attached.
    pub fn is_needed() -> bool {
        watch::is_any_armed() || registry::is_concurrent() && dispatch::is_available()
    }

    /// Makes a detached thread a paused one, whose signals go to `handler`. Returns whether it could.
    pub fn attach(&self, id: u32, handler: u64) -> bool {
        // SAFETY: it has no arguments.
        let is_child_of_vfork = unsafe { libc::gettid() } as u32 != id;
        if is_child_of_vfork {
            return false;
        }
        let make_attachment = || {
            Some(Attachment {
                virtual_signals: VirtualSignals::new()?,
                decoder: RefCell::default(),
            })
        };
        let Some(Attachment { virtual_signals, .. }) = self.attachment.get_or_init(make_attachment)
        else {
            return false;
        };
        watch::exempt_control_block(id);
        signals::with_all_blocked(|mask| {
            actions::take_over(handler);
            // SAFETY: the selector is in the layer's own memory, and `thread_ending` switches this off.
            let is_ready = (!dispatch::is_available()
                || unsafe { dispatch::switch_on(self.status.selector()) })
                && virtual_signals.install(mask);
            if is_ready {
                self.idle_calls.set(0);
                self.status.set_state(State::Paused);
            }
            is_ready
        })
    }

    /// Makes a paused thread a detached one.
    pub fn detach(&self) {
        let Some(Attachment { virtual_signals, .. }) = self.attachment() else {
            return self.status.set_state(State::Detached);
        };
        signals::with_all_blocked(|mask| {
            self.breakpoints.take();
            if self.status.state().is_attached() {
                virtual_signals.uninstall(mask);
            }
            self.status.set_state(State::Detached);
        });
    }

    /// Says that a detached thread goes on with the program's code.
    pub fn mark_unwatched(&self) {
        self.status.change_state(State::Detached, State::Unwatched);
    }

    /// The thread, which is not active, is about to end.
    pub fn thread_ending(&self, id: u32) {
        if self.attachment().is_some() {
            self.detach();
            dispatch::switch_off();
            watch::forget_control_block(id);
        }
    }

    /// The thread, which is not active, has called OpenCL.
    pub fn begin_call(&self) {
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

    /// Gives a thread that is not active a new share of traps.
    pub fn reset_trap_count(&self) {
        self.traps.set(0);
        self.idle_calls.set(0);
        let _section = Section::enter();
        self.breakpoints.take();
    }

    /// The state in which a paused thread is to run the program's code. Once it has begun on a share
    /// of traps, they tell it when its time is up.
    pub fn choose_state(&self) -> State {
        let generation = watch::generation();
        if self.generation_seen.replace(generation) != generation {
            self.reset_trap_count();
        }
        if self.traps.get() >= MOST_TRAPS {
            State::SystemCallsOnly
        } else if !watch::is_any_armed() {
            if Keys::get().is_some() { State::Watching } else { State::SystemCallsOnly }
        } else if self.traps.get() > 0 || self.budget.get().has_time() {
            State::Watching
        } else {
            self.traps.set(MOST_TRAPS);
            watch::report_gap(TOO_SLOW);
            State::SystemCallsOnly
        }
    }

    /// Goes from `Paused` to that state. Returns false if the thread must choose again. If it is
    /// `Watching`, the caller must [`start_traps`].
    pub fn resume(&self, state: State) -> bool {
        if state == State::SystemCallsOnly && !dispatch::is_available() {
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

    /// Spares the thread the traps of a library function that is known to need no watching.
    ///
    /// Neither this nor [`leave_library`](Self::leave_library) takes a lock or pauses the thread, so
    /// a handler that interrupts them is watched, and may leave by `siglongjmp`.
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

    /// A handler may have changed the state meanwhile.
    pub fn leave_library(&self) {
        let status = &self.status;
        let must_trap = if Keys::get().is_some() || !dispatch::is_available() {
            status.change_state(State::InLibrary, State::Watching);
            status.state() == State::Watching
        } else {
            status.change_state(State::InLibrary, State::SystemCallsOnly);
            status.state() == State::SystemCallsOnly
                && (!self.listen_for_watches() || self.should_watch())
                && status.change_state(State::SystemCallsOnly, State::Watching)
        };
        if must_trap {
            start_traps(status);
        }
    }

    /// Whether there is memory to watch, and the thread has not given up on it.
    fn should_watch(&self) -> bool {
        watch::is_any_armed() && self.traps.get() < MOST_TRAPS
    }

    /// Asks to be told of the next watch. Returns false if one has begun since the last choice.
    fn listen_for_watches(&self) -> bool {
        self.status.accept_requests();
        watch::generation() == self.generation_seen.get()
    }

    /// Stops every trap but the breakpoints.
    pub fn pause(&self) {
        if self.interrupt().is_active() {
            stop_traps();
        }
    }

    /// Makes an active thread a paused one. Returns the state that it was in.
    pub fn interrupt(&self) -> State {
        let mut state = self.status.state();
        while state.is_active() && !self.status.change_state(state, State::Paused) {
            state = self.status.state();
        }
        self.status.refuse_requests();
        state
    }
}
