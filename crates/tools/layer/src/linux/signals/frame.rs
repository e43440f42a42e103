//! The signal frame of Linux on x86-64: what the kernel puts on a stack for a handler, and takes
//! back when the handler returns.
//!
//! The layer, a library that `sluice check` preloads, puts its handler in front of the program's,
//! and runs it on a stack of its own. To run one of the program's, it copies the frame to where the
//! kernel would have put it, and returns into that handler. So the program's handler has no frame
//! of the layer's under it, and may leave by `siglongjmp` or `swapcontext`.

use std::arch::naked_asm;
use std::ops::Range;
use std::ptr::null_mut;

use libc::{REG_EFL, REG_RAX, REG_RDI, REG_RDX, REG_RIP, REG_RSI, REG_RSP, siginfo_t, stack_t};

use super::Mask;
use super::actions::Action;

/// Linux stops using such an alternate stack while a handler runs.
pub const SS_AUTODISARM: i32 = 1 << 31;
pub const NO_STACK: stack_t = stack_t { ss_sp: null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };

/// The trap flag. While it is set, the processor traps after each instruction.
pub const STEP_FLAG: u64 = 1 << 8;
const DIRECTION_FLAG: u64 = 1 << 10;
const RESUME_FLAG: u64 = 1 << 16;
/// A function may use so many bytes below the stack pointer.
const RED_ZONE_BYTES: u64 = 128;

/// The saved general registers.
pub type Registers = [i64; 23];

/// The kernel's `struct ucontext`. The C library's is larger than what the frame holds.
#[repr(C)]
pub struct Context {
    flags: u64,
    link: u64,
    /// The thread's alternate stack.
    pub stack: stack_t,
    pub registers: Registers,
    /// The other registers, as `xsave` stores them.
    pub extended: *mut ExtendedState,
    /// Whether the handler has interrupted the OpenCL driver or the layer. Linux reserves this word
    /// and ignores it, so the layer can keep the fact here until the program's handler returns.
    pub is_in_call: u64,
    reserved: [u64; 7],
    pub mask: Mask,
}

/// The legacy area of `xsave`'s format, which every processor has.
#[repr(C)]
pub struct ExtendedState {
    x87_control: u16,
    x87_status: u16,
    x87_tags: u16,
    last_instruction: [u16; 9],
    sse_control: u32,
    registers: [u32; 109],
    /// If this is [`HAS_SIZE`], then `bytes` is the size of the whole.
    magic: u32,
    bytes: u32,
}

/// The kernel's `FP_XSTATE_MAGIC1`.
const HAS_SIZE: u32 = 0x4650_5853;
const LEGACY_STATE_BYTES: u32 = 512;
const STATE_ALIGNMENT: u64 = 64;

/// Whether a thread whose stack pointer is at `address` is running on `stack`.
pub fn is_on(stack: &stack_t, address: u64) -> bool {
    let start = stack.ss_sp as u64;
    stack.ss_flags & SS_AUTODISARM == 0
        && address > start
        && address - start <= stack.ss_size as u64
}

impl Context {
    pub fn get(&self, register: i32) -> u64 {
        self.registers[register as usize] as u64
    }

    pub fn set(&mut self, register: i32, value: u64) {
        self.registers[register as usize] = value as i64;
    }

    pub fn is_stepping(&self) -> bool {
        self.get(REG_EFL) & STEP_FLAG != 0
    }

    pub fn set_stepping(&mut self, steps: bool) {
        self.set(REG_EFL, self.get(REG_EFL) & !STEP_FLAG | if steps { STEP_FLAG } else { 0 });
    }

    /// Whether a handler that asks for the alternate stack is switched to it.
    pub fn has_spare_stack(&self) -> bool {
        self.stack.ss_size != 0 && !is_on(&self.stack, self.get(REG_RSP))
    }

    /// Gives the handler whose frame this is another return address.
    ///
    /// # Safety
    /// It must be part of a frame.
    pub unsafe fn set_restorer(&mut self, restorer: u64) {
        // SAFETY: a frame has the return address just before the context.
        unsafe { (&raw mut *self).cast::<u64>().sub(1).write(restorer) };
    }

    /// Copies the frame to the stack that `action` asks for, and changes this one so that its
    /// return starts that handler. A stack with no room ends the process, as it would without the
    /// layer.
    ///
    /// # Safety
    /// This and `info` must be parts of one frame, which is on some other stack.
    pub unsafe fn divert_to(&mut self, action: &Action, signal: i32, info: *const siginfo_t) {
        let top = if action.has(libc::SA_ONSTACK) && self.has_spare_stack() {
            self.stack.ss_sp as u64 + self.stack.ss_size as u64
        } else {
            self.get(REG_RSP).wrapping_sub(RED_ZONE_BYTES)
        };
        // SAFETY: the kernel always saves this state, as the last part of a frame.
        let state = unsafe { &mut *self.extended };
        let bytes =
            u64::from(if state.magic == HAS_SIZE { state.bytes } else { LEGACY_STATE_BYTES });
        let (context, old_state) = (&raw const *self as u64, self.extended as u64);
        let new_state = top.wrapping_sub(bytes) & !(STATE_ALIGNMENT - 1);
        let moved = |address: u64| address.wrapping_sub(old_state).wrapping_add(new_state);
        let start = context - size_of::<u64>() as u64;
        // SAFETY: nothing uses the bytes below the red zone, or those of a spare alternate stack.
        unsafe {
            let length = (old_state + bytes - start) as usize;
            libc::memmove(moved(start) as _, start as _, length);
            let copy = &mut *(moved(context) as *mut Self);
            copy.extended = new_state as _;
            copy.set_restorer(action.restorer);
        }

        self.set(REG_RIP, action.handler);
        self.set(REG_RSP, moved(start));
        self.set(REG_RDI, signal as u64);
        self.set(REG_RSI, moved(info as u64));
        self.set(REG_RDX, moved(context));
        self.set(REG_RAX, 0);
        self.set(REG_EFL, self.get(REG_EFL) & !(STEP_FLAG | DIRECTION_FLAG | RESUME_FLAG));
        // A handler starts with the default rounding, and with no x87 register in use.
        (state.x87_control, state.x87_status, state.x87_tags) = (0x37f, 0, 0);
        state.sse_control = 0x1f80;
        if self.stack.ss_flags & SS_AUTODISARM != 0 {
            self.stack = NO_STACK;
        }
    }
}

/// Returns from a signal handler.
///
/// # Safety
/// The handler's context must be at the top of the stack.
#[unsafe(naked)]
pub unsafe extern "C" fn sigreturn() -> ! {
    naked_asm!("mov eax, {}", "syscall", "ud2", const libc::SYS_rt_sigreturn)
}

/// The code of [`sigreturn`], whose system call must never be turned into a signal by syscall user
/// dispatch.
pub fn sigreturn_code() -> Range<u64> {
    // The `mov` takes 5 bytes, and the other two instructions take 2 each.
    const BYTES: u64 = 9;
    let start = sigreturn as *const () as u64;
    start..start + BYTES
}
