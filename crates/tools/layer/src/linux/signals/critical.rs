//! Critical sections with deferred signals, for code that holds a lock which the layer's signal
//! handler needs, such as its allocator's.
//!
//! If a handler of the program's ran inside one and touched memory that the checker watches, the
//! layer's handler for that fault would wait for the lock that its own thread holds. Blocking
//! signals around each section would cost two system calls. So a section only raises a thread-local
//! count. A signal that does come inside one is blocked and sent again, and the section's end
//! unblocks it.
//!
//! The *layer* is the library that `sluice check` preloads into the program, and `locals()` gives
//! its thread-local variables. `TRAPS` is the mask of `SIGSEGV`, `SIGSYS` and `SIGTRAP`, and
//! `only(signal)` that of one signal.

use std::alloc::{GlobalAlloc, Layout};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::compiler_fence;
use std::sync::{Mutex, MutexGuard};

use super::frame::Context;
use super::{Mask, TRAPS, change_mask, only, system_call};
use crate::linux::locals::locals;

/// A fault cannot wait, and the real-time signals from 32 on must keep their order.
const CANNOT_WAIT: Mask = TRAPS
    | only(libc::SIGBUS)
    | only(libc::SIGFPE)
    | only(libc::SIGILL)
    | only(libc::SIGABRT)
    | !(only(32) - 1);

/// A critical section, which lasts until this is dropped, on the same thread.
pub struct Section(PhantomData<*const ()>);

impl Section {
    pub fn enter() -> Self {
        let depth = &locals().critical_depth;
        depth.store(depth.load(Relaxed) + 1, Relaxed);
        compiler_fence(SeqCst);
        Self(PhantomData)
    }
}

impl Drop for Section {
    fn drop(&mut self) {
        let locals = locals();
        let depth = locals.critical_depth.load(Relaxed) - 1;
        compiler_fence(SeqCst);
        locals.critical_depth.store(depth, Relaxed);
        compiler_fence(SeqCst);
        if depth == 0 && locals.deferred_signals.load(Relaxed) != 0 {
            change_mask(libc::SIG_UNBLOCK, locals.deferred_signals.swap(0, Relaxed));
        }
    }
}

/// Whether the code that a handler has interrupted is in a section, or has yet to finish leaving
/// it.
pub fn is_inside() -> bool {
    locals().critical_depth.load(Relaxed) > 0 || locals().deferred_signals.load(Relaxed) != 0
}

/// Has a signal that came inside a section come again at its end. Returns whether it will.
pub fn defer(info: &libc::siginfo_t, context: &mut Context) -> bool {
    let signal = only(info.si_signo);
    // SAFETY: the calls only read the description.
    let is_deferred = signal & CANNOT_WAIT == 0
        && unsafe {
            let ids = [libc::getpid(), libc::gettid(), info.si_signo].map(|it| it as u64);
            let arguments = [ids[0], ids[1], ids[2], &raw const *info as u64];
            system_call(libc::SYS_rt_tgsigqueueinfo, arguments) == 0
        };
    if is_deferred {
        context.mask |= signal;
        locals().deferred_signals.fetch_or(signal, Relaxed);
    }
    is_deferred
}

/// A lock that is held within a section.
pub struct Guard<T: 'static> {
    guard: MutexGuard<'static, T>,
    _section: Section,
}

impl<T> Guard<T> {
    pub fn lock(mutex: &'static Mutex<T>) -> Self {
        let _section = Section::enter();
        Self { guard: sluice_os::lock(mutex), _section }
    }
}

impl<T> Deref for Guard<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.guard
    }
}

impl<T> DerefMut for Guard<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.guard
    }
}

/// An allocator each of whose calls is a section.
pub struct Allocator<A>(pub A);

// SAFETY: each call is passed on unchanged, and the caller vouches for its arguments.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Allocator<A> {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let _section = Section::enter();
        // SAFETY: as above.
        unsafe { self.0.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        let _section = Section::enter();
        // SAFETY: as above.
        unsafe { self.0.dealloc(start, layout) }
    }

    unsafe fn realloc(&self, start: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        let _section = Section::enter();
        // SAFETY: as above.
        unsafe { self.0.realloc(start, layout, bytes) }
    }
}
