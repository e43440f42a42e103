//! Signals as Linux has them, below the C library: masks, actions and the frames of handlers. The
//! functions here make raw system calls, so they are async-signal-safe, and leave `errno` alone.

pub mod actions;
pub mod critical;
pub mod frame;

use std::arch::asm;

use libc::{SIGSEGV, SIGSYS, SIGTRAP};

/// A set of signals, in the kernel's format.
pub type Mask = u64;
pub const MASK_BYTES: u64 = size_of::<Mask>() as u64;

/// The signals by which `sluice check` traps a thread's uses of memory: for a protection key's
/// fault, for a caught system call, and for a single step or a breakpoint.
pub const TRAPS: Mask = only(SIGSEGV) | only(SIGSYS) | only(SIGTRAP);

/// The set that holds just `signal`.
pub const fn only(signal: i32) -> Mask {
    1 << (signal - 1)
}

/// Makes a system call, and returns its result or a negated error number.
///
/// Unlike the C library's functions, it leaves `errno` alone and never cancels the thread.
///
/// # Safety
/// The arguments must be what that call needs.
pub unsafe fn system_call(number: i64, [a, b, c, d]: [u64; 4]) -> i64 {
    let result;
    // SAFETY: the caller vouches for it, and the instruction changes only these registers.
    unsafe {
        asm!(
            "syscall",
            inlateout("rax") number => result,
            in("rdi") a, in("rsi") b, in("rdx") c, in("r10") d,
            lateout("rcx") _, lateout("r11") _,
            options(nostack),
        );
    }
    result
}

/// Changes the signals that this thread blocks, as `sigprocmask` does. Returns the old ones.
pub fn change_mask(how: i32, mask: Mask) -> Mask {
    let mut old: Mask = 0;
    let arguments = [how as u64, &raw const mask as u64, &raw mut old as u64, MASK_BYTES];
    // SAFETY: it reads one mask and fills the other.
    unsafe { system_call(libc::SYS_rt_sigprocmask, arguments) };
    old
}

/// Runs `body` with every signal blocked. It is lent the mask that is put back afterwards.
pub fn with_all_blocked<R>(body: impl FnOnce(&mut Mask) -> R) -> R {
    let mut mask = change_mask(libc::SIG_SETMASK, !0);
    let result = body(&mut mask);
    change_mask(libc::SIG_SETMASK, mask);
    result
}

/// Sends a signal to a thread of this process.
pub fn send(thread: u32, signal: i32) {
    let arguments = [std::process::id().into(), thread.into(), signal as u64, 0];
    // SAFETY: it takes no pointer.
    unsafe { system_call(libc::SYS_tgkill, arguments) };
}

/// Discards a signal, if it is pending.
pub fn discard(signal: i32) {
    let (mask, no_wait) = (only(signal), libc::timespec { tv_sec: 0, tv_nsec: 0 });
    let arguments = [&raw const mask as u64, 0, &raw const no_wait as u64, MASK_BYTES];
    // SAFETY: it only reads the mask and the time.
    unsafe { system_call(libc::SYS_rt_sigtimedwait, arguments) };
}
