//! The layer's signal handler, and its place in front of the program's own.
//!
//! Invariant: once installed, the handler stays. The layer's `sigaction` keeps what the program
//! asks for these signals, and the handler passes on each that the layer did not cause.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

use libc::{SIGSEGV, SIGSYS, SIGTRAP, sigaction, siginfo_t, sigset_t, ucontext_t};

use super::Thread;
use crate::watch::Keys;

const SIGNALS: [i32; 3] = [SIGSEGV, SIGSYS, SIGTRAP];
const SEGV_PKUERR: i32 = 4;
const SYS_USER_DISPATCH: i32 = 2;
/// Where a fault's description has its key.
const KEY_OFFSET: usize = 32;
/// Enough to cover the two instructions with which a handler returns.
const RESTORER_BYTES: u64 = 16;

/// What the program has asked for each of [`SIGNALS`]. Null until the handler is installed.
static PROGRAMS: [AtomicPtr<sigaction>; 3] = [const { AtomicPtr::new(null_mut()) }; 3];

/// Why the layer's handler was run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trap {
    ClosedPage,
    SystemCall,
    Step,
    Breakpoint { address: u64 },
}

unsafe extern "C" {
    /// The C library's own, which the layer does not replace.
    fn __sigaction(signal: i32, new: *const sigaction, old: *mut sigaction) -> i32;
}

/// Installs the handler. Returns the code through which every handler returns.
pub(super) fn install() -> Range<u64> {
    static RESTORER: OnceLock<u64> = OnceLock::new();
    // SAFETY: zeros are valid for an action, and `handler` has the type that its flags say.
    let start = *RESTORER.get_or_init(|| unsafe {
        let mut own: sigaction = std::mem::zeroed();
        own.sa_sigaction = handler as *const () as usize;
        own.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART;
        libc::sigfillset(&mut own.sa_mask);
        for (signal, kept) in SIGNALS.into_iter().zip(&PROGRAMS) {
            let before = Box::leak(Box::new(own));
            __sigaction(signal, null(), before);
            kept.store(before, Ordering::Release);
            __sigaction(signal, &own, null_mut());
        }
        __sigaction(SIGSEGV, null(), &mut own);
        own.sa_restorer.map_or(0, |restorer| restorer as usize as u64)
    });
    start..start + RESTORER_BYTES
}

fn kept_for(signal: i32) -> Option<&'static AtomicPtr<sigaction>> {
    let kept = &PROGRAMS[SIGNALS.iter().position(|&own| own == signal)?];
    Some(kept).filter(|kept| !kept.load(Ordering::Acquire).is_null())
}

/// Does what `sigaction` does, as far as the program can tell.
pub fn set_action(signal: i32, new: Option<sigaction>, old: Option<&mut sigaction>) -> i32 {
    let Some(kept) = kept_for(signal) else {
        // A handler must be able to trap, and to return, whatever pages are closed.
        let new = new.map(|mut action| {
            action.sa_flags |= libc::SA_ONSTACK;
            allow_traps(&mut action.sa_mask);
            action
        });
        // SAFETY: each pointer is null or a reference.
        return unsafe {
            __sigaction(
                signal,
                new.as_ref().map_or(null(), |new| new),
                old.map_or(null_mut(), |old| old),
            )
        };
    };
    // A handler on another thread may be reading the old one, so it is never freed.
    let before = match new {
        Some(action) => kept.swap(Box::leak(Box::new(action)), Ordering::AcqRel),
        None => kept.load(Ordering::Acquire),
    };
    if let Some(old) = old {
        // SAFETY: it is a leaked box.
        *old = unsafe { *before };
    }
    0
}

pub(super) fn blocks_traps(mask: &sigset_t) -> bool {
    // SAFETY: it only reads the set.
    SIGNALS.into_iter().any(|signal| unsafe { libc::sigismember(mask, signal) } == 1)
}

fn allow_traps(mask: &mut sigset_t) {
    for signal in SIGNALS {
        // SAFETY: it only changes the set.
        unsafe { libc::sigdelset(mask, signal) };
    }
}

unsafe extern "C-unwind" fn handler(signal: i32, info: *mut siginfo_t, context: *mut c_void) {
    // A handler starts with every key closed.
    Keys::get().inspect(|keys| keys.set(false));
    // SAFETY: the system lends these to the handler, and `errno` is the thread's own.
    let (info, context, errno) =
        unsafe { (&mut *info, &mut *context.cast::<ucontext_t>(), libc::__errno_location()) };
    // SAFETY: as above.
    let saved_errno = unsafe { errno.read() };
    let Some(trap) = trap(signal, info) else {
        // The program's handler may never return.
        Thread::if_known().inspect(|thread| thread.sight.abandon(context));
        // SAFETY: they are what the system gave.
        return unsafe { pass_on(signal, info, context) };
    };
    Thread::trapped(trap, context);
    // SAFETY: as above.
    unsafe { errno.write(saved_errno) };
}

/// Which of the layer's traps a signal is, if any.
fn trap(signal: i32, info: &siginfo_t) -> Option<Trap> {
    // SAFETY: a fault's description has these fields, and any other has bytes there.
    let (address, key) = unsafe {
        (info.si_addr() as u64, (&raw const *info).byte_add(KEY_OFFSET).cast::<u32>().read())
    };
    match (signal, info.si_code) {
        (SIGSEGV, SEGV_PKUERR) if Keys::get()?.owns(key) => Some(Trap::ClosedPage),
        (SIGSYS, SYS_USER_DISPATCH) => Some(Trap::SystemCall),
        (SIGTRAP, libc::TRAP_TRACE) => Some(Trap::Step),
        (SIGTRAP, libc::TRAP_PERF) => Some(Trap::Breakpoint { address }),
        _ => None,
    }
}

/// Does with a signal what the system would have done without the layer.
///
/// # Safety
/// It must be called by the signal's handler, with what that was given.
unsafe fn pass_on(signal: i32, info: &mut siginfo_t, context: &mut ucontext_t) {
    type Handler = unsafe extern "C-unwind" fn(i32, *mut siginfo_t, *mut ucontext_t);
    let Some(kept) = kept_for(signal) else { return };
    // SAFETY: `kept` is a leaked box, and zeros are the default action. A handler of one argument
    // ignores the others.
    unsafe {
        let (action, default) = (*kept.load(Ordering::Acquire), std::mem::zeroed());
        match action.sa_sigaction {
            libc::SIG_IGN if info.si_code <= 0 => {}
            libc::SIG_DFL | libc::SIG_IGN => {
                __sigaction(signal, &default, null_mut());
                libc::raise(signal);
            }
            function => {
                if action.sa_flags & libc::SA_RESETHAND != 0 {
                    set_action(signal, Some(default), None);
                }
                let mut mask = context.uc_sigmask;
                let is_deferred =
                    |other| other == signal && action.sa_flags & libc::SA_NODEFER == 0;
                for other in 1..=libc::SIGRTMAX() {
                    if is_deferred(other) || libc::sigismember(&action.sa_mask, other) == 1 {
                        libc::sigaddset(&mut mask, other);
                    }
                }
                libc::pthread_sigmask(libc::SIG_SETMASK, &mask, null_mut());
                std::mem::transmute::<usize, Handler>(function)(signal, info, context);
            }
        }
    }
}

/// A stack for one thread's handlers, the program's too, since its own stack may be closed.
pub(super) struct SignalStack(libc::stack_t);

impl SignalStack {
    pub fn new() -> Option<Self> {
        const BYTES: usize = 1 << 20;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_STACK;
        // SAFETY: it maps new memory.
        let start = unsafe { libc::mmap(null_mut(), BYTES, access, flags, -1, 0) };
        (start != libc::MAP_FAILED).then_some(Self(libc::stack_t {
            ss_sp: start,
            ss_flags: 0,
            ss_size: BYTES,
        }))
    }

    /// Has this thread take the layer's signals, on this stack. It fails inside a handler.
    pub fn take_signals(&self) -> bool {
        // SAFETY: the stack lasts until `drop`, and an empty set is all zeros.
        unsafe {
            let mut own = std::mem::zeroed();
            for signal in SIGNALS {
                libc::sigaddset(&mut own, signal);
            }
            libc::sigaltstack(&self.0, null_mut()) == 0
                && libc::pthread_sigmask(libc::SIG_UNBLOCK, &own, null_mut()) == 0
        }
    }
}

impl Drop for SignalStack {
    fn drop(&mut self) {
        let none = libc::stack_t { ss_flags: libc::SS_DISABLE, ..self.0 };
        // SAFETY: the stack is unmapped only once the thread has stopped using it.
        unsafe {
            if libc::sigaltstack(&none, null_mut()) == 0 {
                libc::munmap(self.0.ss_sp, self.0.ss_size);
            }
        }
    }
}
