//! Handles a system call that syscall user dispatch has caught, inside the layer's signal handler.
//!
//! The call's buffers are checked against the *watches*, the host memory of unfinished transfers.
//! Then one of three things happens. A call that concerns signals is emulated, since the layer has
//! changed the thread's mask and alternate stack. For one that starts a thread or a program, this
//! thread is detached (`Unwatched`). Any other runs as it is, by a single step with all traps off
//! (`Stepping`).
//!
//! The *layer* is the library that `sluice check` preloads, to report uses of a watch that come too
//! soon. To *detach* a thread gives it back the program's own mask and stack, and ends its traps.
//! In the state `Paused` it runs the layer's or the OpenCL driver's code, and nothing traps.

use libc::{REG_EFL, REG_R11, REG_RAX, REG_RCX, REG_RDI, REG_RIP, REG_RSI, REG_RSP};

use super::{AccessTrap, Attachment, access};
use crate::linux::dispatch::PR_SET_SYSCALL_USER_DISPATCH;
use crate::linux::signals::frame::Context;
use crate::thread::registry;
use crate::thread::status::State;
use crate::watch;

/// A thread is detached after so many system calls in a row with no memory to watch. One that may
/// have to watch another thread's transfers stays attached for longer.
const MOST_IDLE_CALLS: u32 = 64;
const MOST_IDLE_CALLS_IF_CONCURRENT: u32 = 50_000;
/// The length of the `syscall` instruction.
pub(super) const SYSCALL_INSTRUCTION_BYTES: u64 = 2;

impl AccessTrap {
    /// The next instruction is a system call. Returns the state to go on in.
    pub(super) fn system_call(
        &self,
        Attachment { virtual_signals, .. }: &Attachment,
        context: &mut Context,
    ) -> State {
        let number = context.get(REG_RAX) as i64;
        if self.should_watch() {
            self.report(&access::of_system_call(&context.registers), context);
            // Once the thread's allowance of traps is spent, only hardware breakpoints watch its
            // accesses.
            if !self.pay_for_trap() {
                self.fall_back_on_breakpoints(None);
            }
        } else if self.has_idled_too_long(number) {
            return State::Unwatched;
        }

        // A call that concerns signals is emulated, and the instruction is skipped.
        if let Some(outcome) = virtual_signals.emulate(number, context) {
            let next = context.get(REG_RIP) + SYSCALL_INSTRUCTION_BYTES;
            context.set(REG_RAX, outcome.err().unwrap_or(0) as u64);
            context.set(REG_RIP, next);
            // A real `syscall` leaves its return address and the flags in these.
            context.set(REG_RCX, next);
            context.set(REG_R11, context.get(REG_EFL));
            return self.choose_state();
        }
        let [first, second] = [REG_RDI, REG_RSI].map(|register| context.get(register));
        match number {
            // One of the program's handlers returns. This handler's return does that for it.
            libc::SYS_rt_sigreturn => {
                // SAFETY: the program's call would have had the kernel take the same context.
                *context = unsafe { (context.get(REG_RSP) as *const Context).read_unaligned() };
                virtual_signals.install_in(context);
                // The flag says that the program's handler had interrupted the layer or the driver.
                if context.is_in_call == 0 {
                    return self.choose_state();
                }
                State::Paused
            }
            // A new thread, process or program must inherit the program's own signals.
            libc::SYS_clone
            | libc::SYS_clone3
            | libc::SYS_fork
            | libc::SYS_vfork
            | libc::SYS_execve
            | libc::SYS_execveat => State::Unwatched,
            // The program wants syscall user dispatch for itself.
            libc::SYS_prctl if first as i32 == PR_SET_SYSCALL_USER_DISPATCH => State::Unwatched,
            // These change or move pages, which must not keep the protection keys by which the
            // layer traps accesses. So the watches on them stop trapping.
            libc::SYS_mprotect | libc::SYS_pkey_mprotect | libc::SYS_mremap => {
                watch::disarm(&(first..first.saturating_add(second)));
                State::Stepping
            }
            _ => State::Stepping,
        }
    }

    /// Counts a system call that trapped with no memory to watch. Returns whether the thread should
    /// detach, since such traps only slow it.
    fn has_idled_too_long(&self, call: i64) -> bool {
        let is_concurrent = registry::is_concurrent();
        // A pool's thread waits by this call alone, and so would never be attached again.
        if is_concurrent && call == libc::SYS_futex {
            return false;
        }
        self.idle_calls.set(self.idle_calls.get() + 1);
        self.idle_calls.get()
            > if is_concurrent { MOST_IDLE_CALLS_IF_CONCURRENT } else { MOST_IDLE_CALLS }
    }
}
