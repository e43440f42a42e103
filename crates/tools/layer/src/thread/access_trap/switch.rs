//! Turns the processor's traps on and off.
//!
//! While they are on, each instruction of the layer's may trap, since its frames may share a page
//! with a watch. So these are the first and the last thing that it does, and use no stack.

use std::arch::naked_asm;

use crate::host::signals::frame::STEP_FLAG;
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
/// A signal handler may have given up since. The keys are then opened again, and the first step's
/// trap ends the stepping.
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
