//! Lets one of Sluice's own programs end with a message of its choice when a thread overflows its
//! stack. The driver never uses this, since the application's signal handlers are not Sluice's.
//!
//! An overflow is a segmentation fault on the guard page below the stack. It is told from other
//! faults by its address, which is close to the thread's stack pointer.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::{mem, ptr};

/// A fault this near to the stack pointer is past the stack's end.
const REACH_BYTES: usize = 64 << 10;

static HANDLER: OnceLock<fn() -> !> = OnceLock::new();

/// Has `handler` called on any thread of Rust's that overflows its stack. Other faults end the
/// process as usual. If this is called twice, the first handler stays.
///
/// # Safety
/// `handler` interrupts arbitrary code, on a small stack. So it must not allocate, or wait for
/// a lock that its own thread may hold.
pub unsafe fn catch(handler: fn() -> !) {
    HANDLER.get_or_init(|| handler);
    // SAFETY: zeros are a valid action. `on_fault` has the signature that `SA_SIGINFO` asks for,
    // and Rust gives each thread the alternate stack that `SA_ONSTACK` uses.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = on_fault as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESETHAND;
        libc::sigaction(libc::SIGSEGV, &action, ptr::null_mut());
    }
}

/// If this returns, the instruction faults again, and `SA_RESETHAND` has left it no handler.
unsafe extern "C" fn on_fault(_: c_int, fault: &libc::siginfo_t, state: &libc::ucontext_t) {
    // SAFETY: the information about a `SIGSEGV` has this field.
    let address = unsafe { fault.si_addr() }.addr();
    let stack_pointer = state.uc_mcontext.gregs[libc::REG_RSP as usize] as usize;
    if address.abs_diff(stack_pointer) < REACH_BYTES
        && let Some(handler) = HANDLER.get()
    {
        handler();
    }
}
