//! How a call from compiled CPU code ends its kernel instead of returning: `setjmp` and `longjmp`
//! in miniature, for x86-64's System V calling convention.
//!
//! A kernel that has failed may be in a loop that never ends, and compiled code has no tables for
//! unwinding. So whoever calls a kernel saves the stack pointer first, and a call back from the
//! kernel can restore it.

use std::arch::naked_asm;

use crate::cpu::{Entry, Worker};
use crate::launch::Launch;

/// The way out of a kernel that [`call_with_exit`] is running: a saved stack pointer.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Exit(usize);

/// Calls `entry` with the first five arguments, having stored in `exit` a way to return early.
/// `entry` is a compiled kernel, which runs the work-groups `first..end` of the index space in
/// `launch`, with the per-thread state in `worker`.
///
/// # Safety
/// As for calling `entry`, and `exit` must be writable.
#[unsafe(naked)]
pub unsafe extern "C" fn call_with_exit(
    arguments: *const u8,
    launch: *const Launch,
    worker: *mut Worker,
    first: u64,
    end: u64,
    exit: *mut Exit,
    entry: Entry,
) {
    naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "push rbx; push r12; push r13; push r14; push r15; push rax",
        // One word below is where the call puts its return address.
        "lea rax, [rsp - 8]",
        "mov [r9], rax",
        "call [rbp + 16]",
        "pop rax; pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
    )
}

/// Returns from the kernel at once.
///
/// # Safety
/// The call that stored `exit` must be running on this thread, and no frame since may have
/// anything to drop.
#[unsafe(naked)]
pub unsafe extern "C" fn leave(exit: Exit) -> ! {
    naked_asm!("mov rsp, rdi", "ret")
}
