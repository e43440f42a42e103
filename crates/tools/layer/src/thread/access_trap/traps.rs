//! Handles one trap of a watched thread, inside the layer's signal handler.
//!
//! A *watch* is the host memory of a transfer that may still be running. With protection keys, an
//! access to a page of one takes two traps. At the page fault, the instruction is checked against
//! the watches, and the thread returns with the key open and the trap flag set. At the step's trap,
//! the key is closed again. Without keys, each instruction is checked at the step before it.
//!
//! Every path pauses the thread, chooses its next [`State`], and ends by editing the saved context,
//! so that the handler's return puts the processor in that state. In `Watching` its accesses trap,
//! in `SystemCallsOnly` only its system calls do, and in `Stepping` one instruction runs freely. It
//! is *attached* while the layer has replaced its signal mask and alternate stack.
//!
//! The *layer* is the library that `sluice check` preloads, to report uses of a watch that come too
//! soon. A thread is *active* while it is attached and runs the program's code. Nothing traps in
//! `InLibrary`, during a wait in the C library, or in `Unwatched`, which is not attached and is
//! reported to the user as a *gap* in the check. A watch is *armed* if accesses to it are to trap.

use libc::REG_RIP;

use super::system_calls::SYSCALL_INSTRUCTION_BYTES;
use super::{AccessTrap, Attachment, MOST_TRAPS};
use crate::linux::dispatch;
use crate::linux::signals::frame::Context;
use crate::thread::status::State;
use crate::watch::{self, Keys};

/// Why the layer's handler was run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trap {
    /// The thread touched a page whose protection key it has closed.
    ClosedPage,
    /// Syscall user dispatch caught a system call, which has not been made.
    SystemCall,
    /// The trap flag was set, and one instruction has run.
    Step,
    /// A hardware breakpoint on this address was hit.
    Breakpoint { address: u64 },
    /// Another thread has added a watch, and has signalled this one to notice it.
    Request,
}

/// Sets the trap flag and the protection keys in a saved `context`, as `state` needs them.
pub fn set_traps(context: &mut Context, state: State) {
    let is_watching = state == State::Watching;
    context.set_stepping(state == State::Stepping || is_watching && Keys::get().is_none());
    if let Some(keys) = Keys::get() {
        keys.set_on_return(context, is_watching);
    }
}

impl AccessTrap {
    /// Deals with one trap, and leaves `context` ready for the handler's return.
    pub fn handle(&self, trap: Trap, context: &mut Context) {
        // This pauses the thread, and gives the state that it was in.
        let before = self.interrupt();
        if trap == Trap::SystemCall {
            // Go back to the `syscall` instruction, so that it can run again.
            context.set(REG_RIP, context.get(REG_RIP) - SYSCALL_INSTRUCTION_BYTES);
        }
        let Some(attachment) = self.attachment().filter(|_| before.is_active()) else {
            return set_traps(context, before);
        };
        let next = match trap {
            Trap::Step | Trap::ClosedPage | Trap::Request if before == State::InLibrary => before,
            Trap::SystemCall => self.system_call(attachment, context),
            Trap::Breakpoint { address } if self.loop_exit.get() == Some(address) => {
                self.at_loop_exit()
            }
            Trap::Breakpoint { address } => {
                self.at_breakpoint(address, context.get(REG_RIP));
                before
            }
            Trap::Request => self.choose_state(),
            Trap::Step if before == State::Stepping => {
                if watch::is_any_armed() {
                    self.budget.get().pay_for_trap();
                }
                self.choose_state()
            }
            Trap::Step | Trap::ClosedPage => {
                let next = self.inspect(attachment, context);
                return self.continue_in(context, next);
            }
        };
        // Where every instruction is stepped, the next one runs before the next trap.
        let is_unseen = next == State::Watching && Keys::get().is_none();
        let next = if is_unseen { self.inspect(attachment, context) } else { next };
        self.continue_in(context, next);
    }

    /// Puts the program's own signal mask and alternate stack into `context`.
    pub fn restore_programs_signals(&self, context: &mut Context) {
        if let Some(Attachment { virtual_signals, .. }) = self.attachment() {
            virtual_signals.uninstall_in(context);
        }
    }

    /// Goes on from a context that [`restore_programs_signals`](Self::restore_programs_signals) has
    /// changed. An instruction that was about to be stepped traps anew.
    pub fn continue_after_signal(&self, context: &mut Context, state: State) {
        if let Some(Attachment { virtual_signals, .. }) = self.attachment() {
            virtual_signals.install_in(context);
        }
        self.continue_in(context, if state.is_active() { self.choose_state() } else { state });
    }

    /// Leaves a paused thread in `state` when the handler returns to `context`.
    fn continue_in(&self, context: &mut Context, mut state: State) {
        // In this state only a signal tells the thread of a new watch. If one was added before the
        // thread began to accept such signals, it chooses again.
        while state == State::SystemCallsOnly
            && dispatch::is_available()
            && !self.listen_for_watches()
        {
            self.status.refuse_requests();
            state = self.choose_state();
        }
        if state == State::SystemCallsOnly && !dispatch::is_available() {
            state = State::Unwatched;
        }
        if !state.is_attached() {
            self.restore_programs_signals(context);
        }
        set_traps(context, state);
        self.status.set_state(state);
        if state == State::Unwatched {
            self.breakpoints.take();
            watch::report_gap(watch::THREAD_UNWATCHED);
        }
    }

    /// Charges a trap, and with keys the step that follows it, to the thread's quota and its budget
    /// of time. Returns whether both allow more.
    pub(super) fn pay_for_trap(&self) -> bool {
        self.traps.set(self.traps.get().saturating_add(1 + u32::from(Keys::get().is_some())));
        self.budget.get().pay_for_trap() && self.traps.get() < MOST_TRAPS
    }

    /// Decodes the next instruction, and reports any watch that it misuses. Returns the state to
    /// run it in.
    fn inspect(&self, attachment: &Attachment, context: &mut Context) -> State {
        let is_system_call = self.budget.get().timed(|| {
            // SAFETY: the context is the one that the kernel saved for this signal.
            let accesses = unsafe { attachment.decoder.borrow_mut().accesses(&context.registers) };
            if let Some(accesses) = &accesses {
                self.report(accesses, context);
            }
            accesses.is_none()
        });
        if is_system_call {
            return self.system_call(attachment, context);
        }
        self.loops.note(&context.registers, self.traps.get());
        if !self.pay_for_trap() {
            self.fall_back_on_breakpoints(self.loops.next_exit())
        } else if Keys::get().is_some() {
            State::Stepping
        } else {
            self.choose_state()
        }
    }
}
