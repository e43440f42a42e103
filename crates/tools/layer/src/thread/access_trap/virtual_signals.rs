//! Virtualises a thread's signal mask and alternate stack, so that the program cannot tell that the
//! layer has changed them.
//!
//! The layer, a library that `sluice check` preloads, traps a thread's uses of memory through the
//! signals in [`TRAPS`]: `SIGSEGV`, `SIGSYS` and `SIGTRAP`. So that thread must never block those,
//! and must take them on the layer's alternate stack. What the program has asked for is kept here
//! instead, and its calls of `sigprocmask`, `sigaltstack` and `sigaction` are emulated from that.

use std::cell::Cell;
use std::ptr::null_mut;

use libc::{
    REG_R10, REG_RDI, REG_RDX, REG_RSI, REG_RSP, SIG_BLOCK, SIG_SETMASK, SIG_UNBLOCK, stack_t,
};

use crate::linux::signals::actions::{self, Action};
use crate::linux::signals::frame::{self, Context, NO_STACK, SS_AUTODISARM};
use crate::linux::signals::{self, MASK_BYTES, Mask, TRAPS, system_call};
use crate::thread::stacks::Stack;

const SIGNAL_STACK_BYTES: usize = 1 << 20;

/// A system call's result, or its negated error number.
type Outcome = Result<(), i64>;

/// One thread's signal state, as the program believes it to be.
pub struct VirtualSignals {
    /// Where the layer's handler runs, since the thread's own stack may be short, or barred by a
    /// protection key.
    own_stack: Stack,
    /// Those of the [`TRAPS`] that the program believes blocked.
    blocked: Cell<Mask>,
    programs_stack: Cell<stack_t>,
}

impl VirtualSignals {
    pub fn new() -> Option<Self> {
        let own_stack = Stack::new(SIGNAL_STACK_BYTES)?;
        Some(Self { own_stack, blocked: Cell::new(0), programs_stack: Cell::new(NO_STACK) })
    }

    /// Linux lets a handler's return change the alternate stack only if that is disarmed.
    fn own_stack(&self) -> stack_t {
        let ss_sp = self.own_stack.addresses().start as _;
        stack_t { ss_sp, ss_flags: SS_AUTODISARM, ss_size: SIGNAL_STACK_BYTES }
    }

    /// Switches to the layer's alternate stack, and unblocks the [`TRAPS`] in `mask`, which the
    /// thread is about to get. It fails inside a handler that runs on the program's alternate
    /// stack.
    pub fn install(&self, mask: &mut Mask) -> bool {
        // SAFETY: the stack lasts until `uninstall`, and the call fills the old one.
        let is_set =
            unsafe { libc::sigaltstack(&self.own_stack(), self.programs_stack.as_ptr()) } == 0;
        if is_set {
            self.blocked.set(*mask & TRAPS);
            *mask &= !TRAPS;
        }
        is_set
    }

    /// Undoes [`install`](Self::install).
    pub fn uninstall(&self, mask: &mut Mask) {
        // SAFETY: it is the stack that the program gave.
        unsafe { libc::sigaltstack(self.programs_stack.as_ptr(), null_mut()) };
        *mask |= self.blocked.take();
    }

    /// Unblocks the [`TRAPS`] again, since a driver may have blocked them after `install`.
    pub fn unblock_traps(&self) {
        self.blocked.set(self.blocked.get() | signals::change_mask(SIG_UNBLOCK, TRAPS) & TRAPS);
    }

    /// As `install`, but inside a signal handler, for the code that goes on from `context`.
    pub fn install_in(&self, context: &mut Context) {
        self.blocked.set(context.mask & TRAPS);
        context.mask &= !TRAPS;
        let programs = std::mem::replace(&mut context.stack, self.own_stack());
        if programs.ss_sp != context.stack.ss_sp {
            self.programs_stack.set(programs);
        }
    }

    /// Undoes [`install_in`](Self::install_in).
    pub fn uninstall_in(&self, context: &mut Context) {
        context.mask |= self.blocked.take();
        context.stack = self.programs_stack.get();
    }

    /// Emulates the system call of this number, or returns `None` if it does not concern signals.
    ///
    /// A bad pointer must give `EFAULT` and not a crash. So the kernel checks each of the program's
    /// pointers first, in a call that changes nothing, since the handler has every signal blocked
    /// and its return sets the alternate stack anyway.
    pub fn emulate(&self, number: i64, context: &mut Context) -> Option<Outcome> {
        let arguments = [REG_RDI, REG_RSI, REG_RDX, REG_R10].map(|register| context.get(register));
        Some(match number {
            libc::SYS_rt_sigprocmask => self.sigprocmask(arguments, context),
            libc::SYS_sigaltstack => self.sigaltstack(arguments, context.get(REG_RSP)),
            libc::SYS_rt_sigaction => sigaction(arguments),
            _ => return None,
        })
    }

    fn sigprocmask(&self, [how, new, old, bytes]: [u64; 4], context: &mut Context) -> Outcome {
        const UNBLOCKABLE: Mask = signals::only(libc::SIGKILL) | signals::only(libc::SIGSTOP);
        let before = context.mask | self.blocked.get();
        probe_masks(new, 0, bytes)?;
        if new != 0 {
            // SAFETY: the kernel has just read it.
            let given = unsafe { (new as *const Mask).read_unaligned() } & !UNBLOCKABLE;
            let after = match how as i32 {
                SIG_BLOCK => before | given,
                SIG_UNBLOCK => before & !given,
                SIG_SETMASK => given,
                _ => return Err((-libc::EINVAL).into()),
            };
            self.blocked.set(after & TRAPS);
            context.mask = after & !TRAPS;
        }
        if old != 0 {
            probe_masks(0, old, bytes)?;
            // SAFETY: the kernel has just written it.
            unsafe { (old as *mut Mask).write_unaligned(before) };
        }
        Ok(())
    }

    fn sigaltstack(&self, [new, old, ..]: [u64; 4], top: u64) -> Outcome {
        let stack = self.programs_stack.as_ptr() as u64;
        let is_in_use = frame::is_on(&self.programs_stack.get(), top);
        if is_in_use && new != 0 {
            return Err((-libc::EPERM).into());
        }
        // SAFETY: the kernel checks the program's pointers, and no signal comes meanwhile.
        unsafe {
            system_call(libc::SYS_sigaltstack, [stack, 0, 0, 0]);
            let result = system_call(libc::SYS_sigaltstack, [new, old, 0, 0]);
            system_call(libc::SYS_sigaltstack, [0, stack, 0, 0]);
            outcome(result)?;
            if is_in_use && old != 0 {
                (&raw mut (*(old as *mut stack_t)).ss_flags).write_unaligned(libc::SS_ONSTACK);
            }
        }
        Ok(())
    }
}

fn sigaction([signal, new, old, bytes]: [u64; 4]) -> Outcome {
    let mut action = None;
    if new != 0 {
        probe_masks(new, 0, bytes)?;
        probe_masks(new + size_of::<Action>() as u64 - MASK_BYTES, 0, bytes)?;
        // SAFETY: the kernel has just read both its ends.
        action = Some(unsafe { (new as *const Action).read_unaligned() });
    }
    // SAFETY: the kernel checks the pointer.
    outcome(unsafe { system_call(libc::SYS_rt_sigaction, [signal, 0, old, bytes]) })?;
    // This records the program's action, and leaves the layer's handler in front of it.
    let before = actions::exchange(signal as i32, action)?;
    if old != 0 {
        // SAFETY: the kernel has just written it.
        unsafe { (old as *mut Action).write_unaligned(before) };
    }
    Ok(())
}

/// Has the kernel read a mask at one address and write one at the other, unless they are null.
fn probe_masks(read: u64, written: u64, bytes: u64) -> Outcome {
    let arguments = [SIG_BLOCK as u64, read, written, bytes];
    // SAFETY: the kernel checks the pointers, and every signal is blocked already.
    outcome(unsafe { system_call(libc::SYS_rt_sigprocmask, arguments) })
}

fn outcome(result: i64) -> Outcome {
    if result < 0 { Err(result) } else { Ok(()) }
}
