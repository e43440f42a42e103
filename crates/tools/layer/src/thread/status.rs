//! What other threads may know of a thread, and how they ask it to start watching.
//!
//! A thread that is `SystemCallsOnly` runs the program's code with nothing to stop it, so a signal must
//! tell it of a new watch. But a signal would cut a system call short, which the program could see.
//!
//! Invariant: a request is sent only while the thread accepts one, and the thread takes any that is
//! on its way before it makes a system call or enters the driver.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU16};

use crate::host::{process, signals};

/// A real fault that is merged with a pending request is not lost, since it happens again.
pub const REQUEST_SIGNAL: i32 = libc::SIGSEGV;

/// Whose code a thread is running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The program's.
    Program,
    /// The program's, called by the driver.
    Callback,
    /// The driver's or the layer's, called by the program.
    Driver,
    /// The driver's or the layer's, on a thread of their own.
    Background,
}

impl Side {
    const ALL: [Self; 4] = [Self::Program, Self::Callback, Self::Driver, Self::Background];

    pub fn is_programs(self) -> bool {
        matches!(self, Self::Program | Self::Callback)
    }
}

/// How closely a thread is watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// Its signal mask and alternate stack are the program's own, and nothing traps.
    Detached,
    /// The same, but the program's code goes on, and may use memory unseen.
    Unwatched,
    /// It is ready for traps, but is running the layer's or the driver's code.
    Paused,
    /// Its system calls trap.
    SystemCallsOnly,
    /// Its uses of watched memory trap too.
    Watching,
    /// Nothing traps until one instruction, which may be a system call, has run.
    Stepping,
    /// Nothing traps until a function of the C library returns, which waits or wakes another thread.
    InLibrary,
}

impl State {
    const ALL: [Self; 7] = [
        Self::Detached,
        Self::Unwatched,
        Self::Paused,
        Self::SystemCallsOnly,
        Self::Watching,
        Self::Stepping,
        Self::InLibrary,
    ];

    pub fn is_attached(self) -> bool {
        !matches!(self, Self::Detached | Self::Unwatched)
    }

    /// Whether the thread is on the program's side, and will not run the program's code unseen.
    pub fn is_active(self) -> bool {
        matches!(self, Self::SystemCallsOnly | Self::Watching | Self::Stepping | Self::InLibrary)
    }

    /// The low byte is the selector of the system calls' dispatch, so that both change at once.
    pub const fn word(self) -> u16 {
        (self as u16) << 8 | matches!(self, Self::SystemCallsOnly | Self::Watching) as u16
    }
}

const REFUSING: u8 = 0;
const ACCEPTING: u8 = 1;
const SENDING: u8 = 2;
const SENT: u8 = 3;

#[derive(Default)]
pub struct Status {
    side: AtomicU8,
    /// Only the thread changes it, but also in its signal handler.
    state: AtomicU16,
    request: AtomicU8,
}

impl Status {
    /// Where it has its state's [word](State::word).
    pub const STATE_OFFSET: usize = std::mem::offset_of!(Self, state);

    pub fn side(&self) -> Side {
        Side::ALL[self.side.load(Relaxed) as usize]
    }

    /// Returns the side that it was on.
    pub fn set_side(&self, side: Side) -> Side {
        let before = self.side();
        self.side.store(side as u8, Relaxed);
        before
    }

    pub fn state(&self) -> State {
        State::ALL[(self.state.load(SeqCst) >> 8) as usize]
    }

    pub fn set_state(&self, state: State) {
        self.state.store(state.word(), SeqCst);
    }

    /// Returns false, and changes nothing, if a signal handler has changed the state first.
    pub fn change_state(&self, from: State, to: State) -> bool {
        self.state.compare_exchange(from.word(), to.word(), SeqCst, SeqCst).is_ok()
    }

    pub fn selector(&self) -> *const u8 {
        self.state.as_ptr().cast()
    }

    /// Asks the thread, which has this id, to look at the watches again, if it needs asking.
    pub fn request(&self, id: u32) {
        if self.request.compare_exchange(ACCEPTING, SENDING, SeqCst, SeqCst).is_ok() {
            signals::send(id, REQUEST_SIGNAL);
            self.request.store(SENT, SeqCst);
        }
    }

    pub fn is_requested(&self) -> bool {
        self.request.load(SeqCst) >= SENDING
    }

    pub fn accept_requests(&self) {
        let _ = self.request.compare_exchange(REFUSING, ACCEPTING, SeqCst, SeqCst);
    }

    /// Once it has returned, no request's signal will come. System calls must not be trapping.
    pub fn refuse_requests(&self) {
        while self.request.load(SeqCst) != REFUSING {
            match self.request.compare_exchange(ACCEPTING, REFUSING, SeqCst, SeqCst) {
                Err(SENDING) => process::yield_now(),
                Err(SENT) => {
                    signals::discard(REQUEST_SIGNAL);
                    self.request.store(REFUSING, SeqCst);
                }
                _ => {}
            }
        }
    }
}
