//! Traps one thread's accesses to watched memory, as a debugger's watchpoints do.
//!
//! A *watch* is the host memory of a non-blocking transfer that may still be running. The *layer*,
//! the library that `sluice check` preloads, reports a program that writes such memory, or reads
//! what the transfer is to fill. The thread's accesses are caught in one of three ways:
//!
//! 1. **Protection keys** (x86's PKU), where there are any. The pages of each watch carry a key
//!    that this thread closes, so it runs at full speed until it touches one. The faulting
//!    instruction is decoded, and is then run by a single step with the key open.
//! 2. **Single-stepping** of every instruction while there is a watch, where there are no keys.
//! 3. **Hardware breakpoints**, which cover only a few words. A trap takes microseconds, so after
//!    too many the thread falls back on these, until its next OpenCL call, the next watch, or the
//!    exit of the loop that made the traps.
//!
//! System calls are caught too, by Linux's **syscall user dispatch**, since they also touch memory.
//! In every case the program's instructions and calls run as they would have, on the real memory,
//! and a mistake is reported only if the bytes of a watch are touched, and not for other data on
//! their pages.
//!
//! The thread moves between the [`State`](super::status::State)s like this:
//!
//! ```text
//!   Detached --attach--> Paused --resume--> Watching <--traps--> Stepping
//!      |     <--detach--        <--pause---   or SystemCallsOnly
//!      v                                        |   ^
//!   Unwatched <--the layer gives up-------------+   +--a call that waits--> InLibrary
//! ```
//!
//! In `Paused` it runs the layer's or the driver's code. In `Watching` its accesses and system
//! calls trap, and in `SystemCallsOnly` only the calls do. Nothing traps for one instruction in
//! `Stepping`, or for one function of the C library in `InLibrary`. `Unwatched` is `Detached` while
//! running the program's code. It is *attached* in all but `Detached` and `Unwatched`, and *active*
//! if it is attached and not `Paused`. Where another thread could start a transfer, this one stays
//! attached at all times, so that it notices a new watch whatever it is doing. If it is in a system
//! call, the call ends in a trap. If it is running the program's code, its keys are closed already,
//! which costs nothing until a page is given one. Without keys, such code might never trap, as in a
//! busy-wait loop, so the thread that adds the watch interrupts this one with a signal.
//!
//! `attach` and `transitions` have the changes of state that ordinary code makes. `traps` is where
//! the signal handler comes in, and it calls on `misuse`, `system_calls` and `fallback`.
//!
//! Invariant: while the thread is attached, its [`VirtualSignals`] are installed, which hide the
//! layer's signal mask and alternate stack from the program. While it is active, it holds no lock
//! that the signal handler needs.

mod access;
mod attach;
mod breakpoints;
mod fallback;
mod loop_exit;
mod misuse;
mod switch;
mod system_calls;
mod transitions;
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

use super::stacks::Stacks;
use super::status::Status;
use crate::watch::budget::{self, Budget};

/// The thread's quota of traps, which starts anew at each OpenCL call and each new watch.
const MOST_TRAPS: u32 = 50_000;

/// One thread's means of trapping. Only that thread and its signal handler use it.
pub struct AccessTrap {
    status: Arc<Status>,
    stacks: Rc<Stacks>,
    /// The allowance of time that its traps are charged to. It starts as `budget::OTHERS`, shared
    /// by the threads that have never called OpenCL. Those that have share `budget::CALLERS`.
    budget: Cell<&'static Budget>,
    /// How much of [`MOST_TRAPS`] is used. At that number, the thread has fallen back on
    /// breakpoints.
    traps: Cell<u32>,
    /// The system calls in a row that have trapped while no memory was being watched.
    idle_calls: Cell<u32>,
    /// How many watches had been armed (set to trap) when the thread last chose its state.
    generation_seen: Cell<u64>,
    /// The hardware breakpoints that are set.
    breakpoints: RefCell<Vec<Breakpoint>>,
    loops: LoopFinder,
    /// The instruction after the loop that used up the traps, if a breakpoint is on it.
    loop_exit: Cell<Option<u64>>,
    /// Made at the first attempt to attach. It holds `None` if there was no memory for it.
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
}
