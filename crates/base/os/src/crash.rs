//! Lets one of Sluice's own programs say why it is crashing, and end with a message of its choice
//! when a thread overflows its stack. The driver never uses this, since the application's signal
//! handlers are not Sluice's.
//!
//! An overflow is a segmentation fault on the guard page below the stack. It is told from other
//! faults by its address, which is close to the thread's stack pointer.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::{mem, ptr};

/// A fault this near to the stack pointer is past the stack's end.
const REACH_BYTES: usize = 64 << 10;

/// The signals of a crash, and the line that is printed for each.
const CRASHES: [(c_int, &str); 6] = [
    (libc::SIGSEGV, "segmentation fault\n"),
    (libc::SIGBUS, "bus error\n"),
    (libc::SIGILL, "illegal instruction\n"),
    (libc::SIGFPE, "arithmetic exception\n"),
    (libc::SIGTRAP, "trap\n"),
    (libc::SIGABRT, "aborted\n"),
];

static ON_OVERFLOW: OnceLock<fn() -> !> = OnceLock::new();

/// Has `on_overflow` called on any thread of Rust's that overflows its stack. Any other crash is
/// named on standard error, and then ends the process as usual. If this is called twice, the first
/// handler stays.
///
/// # Safety
/// `on_overflow` interrupts arbitrary code, on a small stack. So it must not allocate, or wait for
/// a lock that its own thread may hold.
pub unsafe fn catch(on_overflow: fn() -> !) {
    ON_OVERFLOW.get_or_init(|| on_overflow);
    // SAFETY: zeros are a valid action. `on_crash` has the signature that `SA_SIGINFO` asks for,
    // and Rust gives each thread the alternate stack that `SA_ONSTACK` uses.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = on_crash as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESETHAND;
        for (signal, _) in CRASHES {
            libc::sigaction(signal, &action, ptr::null_mut());
        }
    }
}

unsafe extern "C" fn on_crash(signal: c_int, fault: &libc::siginfo_t, state: &libc::ucontext_t) {
    // SAFETY: the field is a plain number, which is an address if the signal is a `SIGSEGV`.
    let address = unsafe { fault.si_addr() }.addr();
    let stack_pointer = state.uc_mcontext.gregs[libc::REG_RSP as usize] as usize;
    if signal == libc::SIGSEGV
        && address.abs_diff(stack_pointer) < REACH_BYTES
        && let Some(on_overflow) = ON_OVERFLOW.get()
    {
        on_overflow();
    }
    let line = CRASHES.iter().find(|(number, _)| *number == signal).map_or("", |(_, line)| line);
    // SAFETY: a handler may make both calls, and `line` has this length. `SA_RESETHAND` has left
    // the signal no handler, so it ends the process when this returns.
    unsafe {
        libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len());
        libc::raise(signal);
    }
}
