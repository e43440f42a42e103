//! The part of a thread's record that other threads may read, and the handshake by which they make
//! it notice a new *watch*: host memory of an unfinished transfer, whose accesses it must trap.
//!
//! A thread in the state `SystemCallsOnly`, whose memory accesses do not trap, may spin in the
//! program's code without ever trapping. So the thread that adds a watch sends it a signal, called
//! a *request*. But a signal would interrupt a system call with `EINTR`, which the program could
//! see. The handshake prevents that:
//!
//! ```text
//!   REFUSING -> ACCEPTING    by the thread, when it is ready for a request
//!   ACCEPTING -> SENDING     by the one sender that wins the exchange
//!   SENDING -> SENT          by that sender, once the signal is pending
//!   ACCEPTING -> REFUSING    by the thread
//!   SENT -> REFUSING         by the thread, once it has handled or discarded the signal
//! ```
//!
//! Invariant: a request is sent only while the thread accepts one, and the thread takes any that is
//! on its way before it makes a system call or enters the driver.
//!
//! The *layer* is the library that `sluice check` preloads between the program and its OpenCL
//! driver, to catch uses of a watch that come too soon.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU16};

use crate::linux::{process, signals};

/// The signal that carries a request. If the kernel merges a real fault with a pending request, the
/// fault is not lost, since its instruction runs again.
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

/// Which of a thread's actions trap into the layer's signal handler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// Its signal mask and alternate stack are the program's own, and nothing traps.
    Detached,
    /// As `Detached`, but it is running the program's code, and so may use watched memory unseen.
    Unwatched,
    /// It is ready for traps, but is running the layer's or the driver's code.
    Paused,
    /// Its system calls trap, but its memory accesses do not, unless they hit a hardware
    /// breakpoint.
    SystemCallsOnly,
    /// Its system calls trap, and so do its accesses to watched memory.
    Watching,
    /// Nothing traps until one instruction, which may be a system call, has run.
    Stepping,
    /// Nothing traps until a function of the C library returns, which waits or wakes another
    /// thread.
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

    /// Whether the layer has taken over the thread's signal mask and alternate stack.
    pub fn is_attached(self) -> bool {
        !matches!(self, Self::Detached | Self::Unwatched)
    }

    /// Whether the thread is running the program's code under watch.
    pub fn is_active(self) -> bool {
        matches!(self, Self::SystemCallsOnly | Self::Watching | Self::Stepping | Self::InLibrary)
    }

    /// How the state is stored. The low byte is the *selector* of syscall user dispatch, which the
    /// kernel reads to decide whether a system call traps. So one store changes both.
    pub const fn word(self) -> u16 {
        (self as u16) << 8 | matches!(self, Self::SystemCallsOnly | Self::Watching) as u16
    }
}

const REFUSING: u8 = 0;
const ACCEPTING: u8 = 1;
const SENDING: u8 = 2;
const SENT: u8 = 3;

/// What other threads may read of a thread.
#[derive(Default)]
pub struct Status {
    side: AtomicU8,
    /// Only the thread changes it, but also in its signal handler.
    state: AtomicU16,
    /// The step that the handshake for a request has reached.
    request: AtomicU8,
}

impl Status {
    /// The offset of the state's [word](State::word), for assembly code.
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

    /// The address of the byte that tells the kernel whether this thread's system calls trap.
    pub fn selector(&self) -> *const u8 {
        self.state.as_ptr().cast()
    }

    /// Signals the thread, whose id is `id`, to look at the watches again, if it accepts requests.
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
