//! Turns the trapping of a thread's memory accesses on and off, outside a signal handler.
//!
//! Where there are protection keys, it closes and opens them in the `PKRU` register. Otherwise it
//! sets the trap flag, so that the processor single-steps.
//!
//! While trapping is on, any instruction of the layer (the library that `sluice check` preloads)
//! may trap too, since its frames may share a page with the memory that is watched, that of
//! unfinished transfers. So these are the first and the last thing that the layer does in a call,
//! and are in assembly so that they use no stack frame.
//!
//! `REGISTER_BITS` has the bits of the layer's keys in `PKRU`, and `CLOSED_BITS` those that are set
//! to bar access. Both are 0 with no keys. A thread's `Status` holds its state, which is `Watching`
//! while its accesses should trap, and `Paused` while it runs the layer's code.

use std::arch::naked_asm;

use crate::linux::signals::frame::STEP_FLAG;
use crate::thread::status::{State, Status};
use crate::watch::keys::{CLOSED_BITS, REGISTER_BITS};

/// Opens the keys. The thread must be paused next, which ends any stepping at its next trap.
#[unsafe(naked)]
pub extern "C" fn stop_traps() {
    naked_asm!(
        ".cfi_startproc",
        "mov esi, dword ptr [rip + {key_bits}]",
        "test esi, esi",
        "jz 2f",
        "xor ecx, ecx",
        "rdpkru",
        "not esi",
        "and eax, esi",
        "wrpkru",
        "2:",
        "ret",
        ".cfi_endproc",
        key_bits = sym REGISTER_BITS,
    )
}

/// Closes the keys, or starts the stepping, for a thread that has entered the state `Watching`.
///
/// A signal handler may have taken the thread out of that state since. The keys are then opened
/// again, and the first step's trap ends the stepping.
#[unsafe(naked)]
pub extern "C" fn start_traps(status: &Status) {
    naked_asm!(
        ".cfi_startproc",
        "mov esi, dword ptr [rip + {closed_bits}]",
        "test esi, esi",
        "jz 2f",
        "xor ecx, ecx",
        "rdpkru",
        "or eax, esi",
        "wrpkru",
        "cmp word ptr [rdi + {state}], {watching}",
        "jne {stop}",
        "ret",
        "2:",
        "pushfq",
        ".cfi_adjust_cfa_offset 8",
        "or qword ptr [rsp], {step}",
        "popfq",
        ".cfi_adjust_cfa_offset -8",
        "ret",
        ".cfi_endproc",
        closed_bits = sym CLOSED_BITS,
        state = const Status::STATE_OFFSET,
        watching = const State::Watching.word(),
        stop = sym stop_traps,
        step = const STEP_FLAG,
    )
}
