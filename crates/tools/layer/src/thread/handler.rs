//! The layer's signal handler, which is chained in front of the program's.
//!
//! The layer is the library that `sluice check` preloads, to catch uses of the host memory of
//! unfinished OpenCL transfers. It watches a thread through three signals: `SIGSEGV` for a page
//! that a protection key has closed, `SIGSYS` for a system call caught by syscall user dispatch,
//! and `SIGTRAP` for a single step or a hardware breakpoint. Those *traps* go to the thread's
//! `AccessTrap`. Every other signal is passed on as the kernel would have delivered it: on the same
//! stack, with the same mask, and with the same context.
//!
//! A thread is *attached* while the layer has replaced its signal mask and alternate stack, and
//! *active* while it also runs the program's code under watch.
//!
//! Of its states, `Detached` and `Unwatched` are not attached, the latter while it runs the
//! program's code. `Paused` runs the layer's or the driver's code, `Watching` traps accesses, and
//! `Stepping` lets one instruction run. A *request* is the signal by which another thread announces
//! new memory to watch. A thread's `Side` says whose code it is running.

use std::arch::naked_asm;

use libc::{SIGSEGV, SIGSYS, SIGTRAP, siginfo_t};

use super::Thread;
use super::access_trap::{Trap, set_traps};
use super::status::{REQUEST_SIGNAL, Side, State};
use crate::linux::signals::actions::{self, Action};
use crate::linux::signals::frame::{self, Context};
use crate::linux::signals::{self, Mask, TRAPS, critical};
use crate::watch::{self, Keys, keys};

const SEGV_PKUERR: i32 = 4;
const SYS_USER_DISPATCH: i32 = 2;
/// The offset of `si_pkey`, the protection key of a fault, in `siginfo_t`.
const KEY_OFFSET: usize = 32;

/// What the kernel calls. Linux starts a handler with every protection key closed, so this opens
/// the layer's before it touches the stack. If [`handle`] returns a handler's address, this jumps
/// there, so that it runs on the same signal frame.
#[unsafe(naked)]
pub unsafe extern "C" fn entry() {
    naked_asm!(
        ".cfi_startproc",
        "mov r8d, dword ptr [rip + {key_bits}]",
        "test r8d, r8d",
        "jz 2f",
        "mov r9, rdx",
        "xor ecx, ecx",
        "rdpkru",
        "not r8d",
        "and eax, r8d",
        "wrpkru",
        "mov rdx, r9",
        "2:",
        "push rdi",
        "push rsi",
        "push rdx",
        ".cfi_adjust_cfa_offset 24",
        "call {handle}",
        "pop rdx",
        "pop rsi",
        "pop rdi",
        ".cfi_adjust_cfa_offset -24",
        "mov r11, rax",
        "xor eax, eax",
        "test r11, r11",
        "jz 3f",
        "jmp r11",
        "3:",
        "pop r11",
        "jmp {sigreturn}",
        ".cfi_endproc",
        key_bits = sym keys::REGISTER_BITS,
        handle = sym handle,
        sigreturn = sym frame::sigreturn,
    )
}

/// Every signal is blocked. Returns the program's handler if that is to run on this frame, or 0.
extern "C" fn handle(signal: i32, info: &siginfo_t, context: &mut Context) -> u64 {
    let thread = Thread::if_known();
    let Some(trap) = trap(signal, info, thread) else {
        return pass_on(signal, info, context, thread);
    };
    match thread {
        Some(thread) => in_layer(thread, || thread.access_trap.handle(trap, context)),
        None => set_traps(context, State::Detached),
    }
    0
}

/// Runs `body` as the layer's code, and preserves `errno`.
fn in_layer(thread: &Thread, body: impl FnOnce()) {
    // SAFETY: `errno` is the thread's own.
    let errno = unsafe { libc::__errno_location().read() };
    let side = thread.set_side(Side::Driver);
    body();
    thread.set_side(side);
    // SAFETY: as above.
    unsafe { libc::__errno_location().write(errno) };
}

/// Which of the layer's traps a signal is, if any.
fn trap(signal: i32, info: &siginfo_t, thread: Option<&Thread>) -> Option<Trap> {
    // SAFETY: a fault's description has these fields, and any other has bytes there.
    let (address, key) = unsafe {
        (info.si_addr() as u64, (&raw const *info).byte_add(KEY_OFFSET).cast::<u32>().read())
    };
    match (signal, info.si_code) {
        (SIGSEGV, SEGV_PKUERR) if Keys::get()?.owns(key) => Some(Trap::ClosedPage),
        (SIGSYS, SYS_USER_DISPATCH) => Some(Trap::SystemCall),
        (SIGTRAP, libc::TRAP_TRACE) => {
            let state = thread.map_or(State::Detached, |thread| thread.status.state());
            // The program may have saved and restored a trap flag that the layer set. So the step
            // is taken for the program's own only if it has a handler for `SIGTRAP`.
            (may_be_stepping(state) || !actions::is_caught(SIGTRAP)).then_some(Trap::Step)
        }
        (SIGTRAP, libc::TRAP_PERF) => Some(Trap::Breakpoint { address }),
        (REQUEST_SIGNAL, ..=0) if thread?.status.is_requested() => Some(Trap::Request),
        _ => None,
    }
}

/// Whether the layer may have set the processor's trap flag, in a thread of this state.
fn may_be_stepping(state: State) -> bool {
    state == State::Stepping || state.is_attached() && Keys::get().is_none()
}

/// Delivers a signal that is not one of the layer's traps. Returns as [`handle`] does.
fn pass_on(signal: i32, info: &siginfo_t, context: &mut Context, thread: Option<&Thread>) -> u64 {
    // A signal that interrupts one of the layer's critical sections comes again at its end.
    let is_paused = thread.is_some_and(|thread| thread.status.state() == State::Paused);
    if is_paused && critical::is_inside() && critical::defer(info, context) {
        return 0;
    }
    // Undo all that the layer has done to the context, which the program's handler may read.
    let before = thread.map_or(State::Detached, |thread| thread.access_trap.interrupt());
    // A child of `vfork` finds its parent's record, which is detached.
    let attached = thread.filter(|_| before.is_attached());
    if let Some(thread) = attached {
        thread.access_trap.restore_programs_signals(context);
    }
    let steps_itself = context.is_stepping() && !may_be_stepping(before);
    set_traps(context, State::Detached);
    context.set_stepping(steps_itself);

    let is_fault = info.si_code > 0;
    // Only a trap's signal can come while the program believes that it is blocked.
    let is_blocked = attached.is_some() && context.mask & signals::only(signal) & TRAPS != 0;
    let action = if is_blocked { Action::default() } else { actions::for_delivery(signal) };
    let mut next = before;
    if is_blocked && !is_fault {
        // It must stay pending, so the thread really blocks it.
        send_again(signal, info);
        next = if before.is_active() { State::Unwatched } else { State::Detached };
    } else if !action.is_handled() {
        // With no handler, it is ignored, or is sent again for the kernel's default action.
        if is_fault || action.handler == libc::SIG_DFL as u64 {
            actions::restore_default(signal);
            context.mask &= !signals::only(signal);
            // SAFETY: it has no arguments.
            signals::send(unsafe { libc::gettid() } as u32, signal);
        }
    } else {
        // The program's handler is to run, and is watched if that is safe.
        if let Some(thread) = thread.filter(|it| !before.is_active() && !it.side().is_programs()) {
            thread.is_interrupted.set(true);
        }
        context.is_in_call = is_paused.into();
        next = if attached.is_some() && !critical::is_inside() && !steps_itself {
            State::Watching
        } else if before.is_active() {
            State::Unwatched
        } else {
            // The user will be told that this handler's accesses went unchecked.
            watch::note_unwatched_handler();
            State::Detached
        };
        let mask = handlers_mask(&action, signal, context.mask);
        // The layer's handler asks for an alternate stack, whether or not the program's does.
        if attached.is_none() && (action.has(libc::SA_ONSTACK) || !context.has_spare_stack()) {
            // SAFETY: the kernel made this frame.
            unsafe { context.set_restorer(action.restorer) };
            signals::change_mask(libc::SIG_SETMASK, mask);
            return action.handler;
        }
        // SAFETY: the kernel made this frame, on a stack that the program's handler does not use.
        unsafe { context.divert_to(&action, signal, info) };
        context.mask = mask;
    }
    if let Some(thread) = attached {
        in_layer(thread, || thread.access_trap.continue_after_signal(context, next));
    }
    0
}

/// The signals that the kernel would block while the program's handler runs.
fn handlers_mask(action: &Action, signal: i32, before: Mask) -> Mask {
    before | action.mask | if action.has(libc::SA_NODEFER) { 0 } else { signals::only(signal) }
}

/// Sends the signal again, to this thread if it was meant for it, and otherwise to the process.
fn send_again(signal: i32, info: &siginfo_t) {
    // SAFETY: neither call takes a pointer.
    unsafe {
        if info.si_code == libc::SI_TKILL {
            signals::send(libc::gettid() as u32, signal);
        } else {
            libc::kill(libc::getpid(), signal);
        }
    }
}
