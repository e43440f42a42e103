//! Finds the bytes that a trapped thread is about to touch, by decoding its next x86 instruction,
//! or from the arguments of its system call.
//!
//! `sluice check` reports a program that uses the host memory of a non-blocking OpenCL transfer
//! before the transfer is known to be complete. It traps the thread by page faults or single steps,
//! but a fault gives only one address, and a step gives none. An access to other data on the same
//! page is no mistake, so the exact range of each operand is needed.

use std::ops::Range;

use iced_x86::{
    Decoder, DecoderError, DecoderOptions, Instruction, InstructionInfoFactory, Mnemonic, OpAccess,
    Register,
};
use libc::REG_RIP;
use smallvec::SmallVec;

use crate::call_site::function_around;
use crate::linux::pages::{self, PAGE_BYTES};
use crate::linux::signals::frame::Registers;
use crate::watch;
use sluice_os::modules::Module;

const LONGEST_INSTRUCTION: u64 = 15;

/// One memory operand of an instruction, or one buffer of a system call.
pub struct Access {
    pub bytes: Range<u64>,
    pub writes: bool,
    /// Whether it may be a vector load of a string function, which reads past the data that it
    /// wants.
    pub may_be_overread: bool,
}

pub type Accesses = SmallVec<[Access; 2]>;

/// Holds the decoder's working memory, so that a signal handler need not make it.
pub struct AccessDecoder(InstructionInfoFactory);

impl Default for AccessDecoder {
    fn default() -> Self {
        // The first decoder builds tables, which is too much for a signal's stack.
        let _ = Decoder::new(64, &[], DecoderOptions::NONE);
        Self(InstructionInfoFactory::new())
    }
}

impl AccessDecoder {
    /// What the next instruction touches, unless it is a system call.
    ///
    /// # Safety
    /// `registers` must be those with which the calling thread was interrupted.
    pub unsafe fn accesses(&mut self, registers: &Registers) -> Option<Accesses> {
        // SAFETY: the thread is about to run the instruction there.
        let instruction = unsafe { decode(registers[REG_RIP as usize] as u64) };
        if instruction.mnemonic() == Mnemonic::Syscall {
            return None;
        }
        // Such an instruction has many addresses, so the user is told that it went unchecked.
        if instruction.is_vsib() {
            watch::report_gap(
                "a gather or scatter instruction was not followed, so its uses of host memory may \
                 have been missed",
            );
        }
        let accesses = self.0.info(&instruction).used_memory().iter().filter_map(|operand| {
            let start = operand.virtual_address(0, |register, _, _| value(register, registers))?;
            let writes = match operand.access() {
                OpAccess::None | OpAccess::NoMemAccess => return None,
                access => !matches!(access, OpAccess::Read | OpAccess::CondRead),
            };
            // This code does not look at the mask of a masked vector access, so only the access's
            // first byte is counted. A string instruction, such as `rep movs`, traps anew for each
            // element.
            let is_masked = instruction.op_mask() != Register::None
                || matches!(
                    instruction.mnemonic(),
                    Mnemonic::Vmaskmovps
                        | Mnemonic::Vmaskmovpd
                        | Mnemonic::Vpmaskmovd
                        | Mnemonic::Vpmaskmovq
                );
            let size = match operand.memory_size().size() {
                _ if is_masked => 1,
                0 => instruction.memory_size().size(),
                size => size,
            };
            // A string function's load from its own argument is surely wanted.
            let is_at_argument = matches!(operand.base(), Register::RDI | Register::RSI)
                && (operand.index(), operand.displacement()) == (Register::None, 0);
            // SAFETY: the thread was interrupted at this instruction.
            let may_run_past =
                !writes && size >= 16 && unsafe { may_read_past_data(instruction.ip()) };
            let size = if may_run_past { 1 } else { size as u64 };
            let may_be_overread = may_run_past && !is_at_argument;
            Some(Access { bytes: start..start.saturating_add(size), writes, may_be_overread })
        });
        Some(accesses.collect())
    }
}

/// Whether the code at `address` may be one of the C library's string functions, which load whole
/// vectors and ignore what lies past the end. `memmove` and `memcpy` read only what they copy.
///
/// # Safety
/// The calling thread must have been interrupted at `address`.
pub unsafe fn may_read_past_data(address: u64) -> bool {
    let is_library = |module: Module| {
        [&b"libc.so"[..], b"ld-linux"].iter().any(|it| module.file_name().starts_with(it))
    };
    // SAFETY: the thread is running that module's code, so it stays loaded.
    unsafe { Module::at(address) }.is_some_and(is_library)
        && function_around(address) != function_around(libc::memmove as *const () as u64)
}

/// The instruction at `address`.
///
/// # Safety
/// An instruction of loaded code must start there.
pub unsafe fn decode(address: u64) -> Instruction {
    let within = |length: u64| {
        // SAFETY: the bytes are on a page that holds some of the instruction.
        let bytes = unsafe { std::slice::from_raw_parts(address as *const u8, length as usize) };
        let mut decoder = Decoder::with_ip(64, bytes, address, DecoderOptions::NONE);
        (decoder.decode(), decoder.last_error())
    };
    // The next page is there only if the instruction runs on to it.
    match within(LONGEST_INSTRUCTION.min(PAGE_BYTES - address % PAGE_BYTES)) {
        (_, DecoderError::NoMoreBytes) => within(LONGEST_INSTRUCTION).0,
        (instruction, _) => instruction,
    }
}

/// The value of a register that is part of an address, or a segment's base.
fn value(register: Register, registers: &Registers) -> Option<u64> {
    use libc::*;
    const SAVED_AT: [i32; 16] = [
        REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI, REG_R8, REG_R9,
        REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
    ];
    match register {
        // SAFETY: it has no arguments. Its result is the base of this segment.
        Register::FS => Some(unsafe { pthread_self() }),
        Register::DS | Register::ES | Register::SS | Register::CS => Some(0),
        _ if register.is_gpr64() || register.is_gpr32() => {
            Some(registers[SAVED_AT[register.number()] as usize] as u64)
        }
        _ => None,
    }
}

/// The buffers of the system calls that move data.
pub fn of_system_call(registers: &Registers) -> Accesses {
    use libc::*;
    let number = registers[REG_RAX as usize];
    let [start, count] = [REG_RSI, REG_RDX].map(|at| registers[at as usize] as u64);
    // The buffers of an array of `struct iovec`.
    let listed = |list: u64, count: u64| {
        let words = read_words(list, 2 * count.min(UIO_MAXIOV as u64));
        words.as_chunks().0.iter().map(|&[start, bytes]| range(start, bytes)).collect()
    };
    #[expect(non_upper_case_globals)]
    let buffers = match number {
        SYS_read | SYS_pread64 | SYS_recvfrom | SYS_write | SYS_pwrite64 | SYS_sendto => {
            vec![range(start, count)]
        }
        SYS_readv | SYS_preadv | SYS_preadv2 | SYS_writev | SYS_pwritev | SYS_pwritev2 => {
            listed(start, count)
        }
        SYS_recvmsg | SYS_sendmsg => match read_words(start, 4)[..] {
            [_name, _name_bytes, list, count] => listed(list, count),
            _ => Vec::new(),
        },
        _ => Vec::new(),
    };
    let writes =
        [SYS_read, SYS_pread64, SYS_recvfrom, SYS_readv, SYS_preadv, SYS_preadv2, SYS_recvmsg]
            .contains(&number);
    buffers.into_iter().map(|bytes| Access { bytes, writes, may_be_overread: false }).collect()
}

fn range(start: u64, bytes: u64) -> Range<u64> {
    start..start.saturating_add(bytes)
}

/// Reads `count` words of the program's memory, or none if they cannot all be read.
fn read_words(start: u64, count: u64) -> Vec<u64> {
    let bytes = pages::read(std::iter::once(range(start, count * 8))).unwrap_or_default();
    bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect()
}
