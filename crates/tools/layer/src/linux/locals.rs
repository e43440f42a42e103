//! Async-signal-safe thread-local variables, for signal handlers and for the `free` with which the
//! layer (a library preloaded into the user's program) replaces the C library's.
//!
//! Reaching one of Rust's own thread-locals in a shared library may call `free`, and a `pthread`
//! key is cleared too soon for the signals that come as a thread ends. These use the initial-exec
//! TLS model, and so lie at a fixed offset from the thread pointer.

use std::arch::{asm, global_asm};
use std::marker::PhantomData;
use std::sync::atomic::{AtomicPtr, AtomicU64};

/// Each starts as zero. They are atomic only for the sake of the thread's own handlers.
pub struct Locals {
    /// The layer's record of the thread.
    pub thread: AtomicPtr<()>,
    /// How many of the layer's critical sections the thread is inside. In those it holds a lock
    /// that the layer's signal handler needs.
    pub critical_depth: AtomicU64,
    /// The mask of signals that came inside those, and are blocked until the outermost one ends.
    pub deferred_signals: AtomicU64,
    /// Keeps a reference from reaching another thread, which could outlive these.
    not_sync: PhantomData<*const ()>,
}

global_asm!(
    ".pushsection .tbss, \"awT\", @nobits",
    ".balign 8",
    ".globl sluice_locals",
    ".hidden sluice_locals",
    "sluice_locals: .zero {}",
    ".popsection",
    const size_of::<Locals>(),
);

/// The calling thread's.
pub fn locals() -> &'static Locals {
    let locals: *const Locals;
    // SAFETY: this is the ABI's initial-exec way to find the variable, for which zeros are valid.
    unsafe {
        asm!(
            "mov {0}, qword ptr fs:[0]",
            "add {0}, qword ptr [rip + sluice_locals@gottpoff]",
            out(reg) locals,
            options(nostack, readonly),
        );
        &*locals
    }
}
