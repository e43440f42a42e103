//! A thread's stacks, and stack switching.
//!
//! The program may call OpenCL on a small stack, such as a coroutine's, where the frames of the
//! layer (the library that `sluice check` puts in front of the driver) would overflow it. The call
//! then runs on a spare stack. The bounds of the thread's own stack also tell whether a transfer's
//! host memory was a local variable that has gone out of scope.

use std::arch::naked_asm;
use std::cell::{Cell, OnceCell, RefCell};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::call_site;
use crate::linux::pages::PAGE_BYTES;

/// With less room than this, what the layer adds to a call might not fit.
const LEAST_ROOM: u64 = 256 << 10;
/// As much as a thread usually has, since the driver and the program's callbacks run there too.
const SPARE_BYTES: usize = 8 << 20;

/// A coroutine's stack may be an array on its thread's, and then only seems to have room.
static HAS_COROUTINES: AtomicBool = AtomicBool::new(false);

/// Notes that the program has called `makecontext`.
pub fn expect_coroutines() {
    HAS_COROUTINES.store(true, Ordering::Relaxed);
}

pub fn has_coroutines() -> bool {
    HAS_COROUTINES.load(Ordering::Relaxed)
}

/// Memory for a stack, above a guard page.
pub struct Stack(Range<u64>);

impl Stack {
    pub fn new(bytes: usize) -> Option<Self> {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_STACK;
        // SAFETY: it maps new memory, and closes the first page of that.
        unsafe {
            let start = libc::mmap(std::ptr::null_mut(), bytes, access, flags, -1, 0);
            (start != libc::MAP_FAILED).then(|| {
                libc::mprotect(start, PAGE_BYTES as usize, libc::PROT_NONE);
                Self(start as u64..start as u64 + bytes as u64)
            })
        }
    }

    pub fn addresses(&self) -> Range<u64> {
        self.0.clone()
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        // SAFETY: the memory is its own, and its owner has stopped running on it.
        unsafe { libc::syscall(libc::SYS_munmap, self.0.start, self.0.end - self.0.start) };
    }
}

/// The stacks of one thread.
#[derive(Default)]
pub struct Stacks {
    /// The addresses of the stack that the thread was started on.
    own: OnceCell<Range<u64>>,
    /// An address on that stack above every frame of the program's, or 0 if none is known.
    pub base: Cell<u64>,
    /// The spare stacks that no call is using.
    spare: RefCell<Vec<Stack>>,
    /// About where the program's stack pointer was when it last called the layer.
    entered_at: Cell<u64>,
}

impl Stacks {
    /// The addresses of the stack that the thread was started on. The first call allocates, so it
    /// must not be made in a signal handler.
    pub fn own(&self) -> &Range<u64> {
        self.own.get_or_init(own_stack)
    }

    pub fn entered_at(&self) -> u64 {
        self.entered_at.get()
    }

    /// Runs `body` on a stack that has room for it.
    pub fn with_room<R>(&self, body: impl FnOnce() -> R) -> R {
        let (mut body, mut result) = (Some(body), None);
        self.run(&mut || result = body.take().map(|body| body()));
        result.expect("the body has run")
    }

    fn run(&self, mut body: &mut dyn FnMut()) {
        extern "C" fn call(body: &mut &mut dyn FnMut()) {
            body();
        }
        let (own, here) = (self.own(), &raw const body as u64);
        let outer = self.entered_at.replace(here);
        let has_room = own.contains(&here) && here - own.start >= LEAST_ROOM && !has_coroutines();
        let spare = || self.spare.borrow_mut().pop().or_else(|| Stack::new(SPARE_BYTES));
        match if has_room { None } else { spare() } {
            Some(stack) => {
                // SAFETY: nothing else runs on that stack, whose end is aligned.
                unsafe { call_on_stack(&mut body, call, stack.0.end) };
                self.spare.borrow_mut().push(stack);
            }
            None => body(),
        }
        self.entered_at.set(outer);
    }

    /// Whether `address` was in a local variable of a function that has returned, now that the
    /// stack pointer is at `top`.
    pub fn is_out_of_scope(&self, address: u64, top: u64) -> bool {
        let own = self.own();
        // A coroutine or a handler may run on an array of an outer frame, with live frames below.
        // So the unwinder must find live frames all the way up to the stack's base, and none of
        // them at or below `address`.
        own.contains(&top)
            && (own.start..top).contains(&address)
            && call_site::frames_within(own)
                .is_some_and(|frames| address < frames.start && self.is_outermost(frames.end))
    }

    fn is_outermost(&self, frame: u64) -> bool {
        self.base.get() != 0 && frame >= self.base.get()
    }
}

/// Calls `function(argument)` with the stack pointer at `top`. An unwinder finds its way back.
///
/// # Safety
/// `top` must be the 16-byte-aligned end of a stack that nothing else is using.
#[unsafe(naked)]
unsafe extern "C" fn call_on_stack(
    argument: &mut &mut dyn FnMut(),
    function: extern "C" fn(&mut &mut dyn FnMut()),
    top: u64,
) {
    naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_adjust_cfa_offset 8",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "mov rsp, rdx",
        "call rsi",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
    )
}

fn own_stack() -> Range<u64> {
    let Range { start, end } = sluice_os::thread::stack_bounds();
    start as u64..end as u64
}
