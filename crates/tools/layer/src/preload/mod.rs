//! Interposes on functions of the C library, since the `sluice` command puts this library, its
//! OpenCL loader layer, in `LD_PRELOAD`.
//!
//! They show the checker memory being freed while a transfer may still use it, threads starting and
//! waking, and the program's own signal handlers. Under `sluice trace` they only pass calls on.
//!
//! A thread is *watched* while its accesses to the host memory of unfinished transfers raise
//! signals, for which the layer changes its signal mask and alternate stack. To *detach* it undoes
//! that.
//!
//! A thread may be cancelled inside some of these functions, so those hold nothing that needs
//! dropping.

use std::ffi::c_void;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use sluice_os::modules;

use crate::checker::Checker;
use crate::linux::{dispatch, process};
use crate::output;
use crate::thread::Thread;
use crate::watch::{self, Keys};

type Pointer = *mut c_void;

/// The C library's own function of this name and type, which is looked up once.
macro_rules! next {
    ($name:ident($($type:ty),*) $(-> $result:ty)?) => {{
        use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
        static FOUND: AtomicUsize = AtomicUsize::new(0);
        let name = const { std::ffi::CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()) };
        if FOUND.load(Relaxed) == 0 {
            FOUND.store(name.ok().and_then(sluice_os::modules::next_function).unwrap_or(0), Relaxed);
        }
        std::mem::transmute::<usize, unsafe extern "C-unwind" fn($($type),*) $(-> $result)?>(FOUND.load(Relaxed))
    }};
}

mod signals;
mod threads;

/// The C library's `free`. Looking it up may itself free memory, so that is done as the layer is
/// loaded, and what is freed before then is leaked.
static NEXT_FREE: AtomicUsize = AtomicUsize::new(0);
/// Set for a moment, to learn whether the program's calls of `free` come here.
static IS_PROBING_FREE: AtomicBool = AtomicBool::new(false);

/// Runs as the library is loaded, though perhaps after another library has started threads.
#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = {
    extern "C" fn loaded() {
        NEXT_FREE.store(modules::next_function(c"free").unwrap_or(0), Ordering::Relaxed);
        threads::find_functions();
        process::follow_forks();
        if is_checking() && !is_programs_free_seen() {
            watch::note_free_is_unseen();
        }
    }
    loaded
};

/// Runs after the program's own exit handlers and destructors, but not at `_exit`, `exec` or a
/// crash.
#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = {
    extern "C" fn exiting() {
        // A signal handler that interrupted the layer and then exits may find its locks held.
        if output::is_checking() && !Thread::current().is_interrupted() {
            Thread::current().run_unwatched(Checker::exiting);
        }
    }
    exiting
};

/// Whether this is `sluice check`. The first call, on the process's first thread, also prepares for
/// the watching of memory.
fn is_checking() -> bool {
    static PREPARED: Once = Once::new();
    unsafe extern "C" {
        /// The stack pointer with which the process began.
        static __libc_stack_end: u64;
    }
    /// The first frame is no further below that.
    const FIRST_FRAME_BYTES: u64 = 64;
    if output::is_checking() {
        PREPARED.call_once(|| {
            // The probe for syscall user dispatch, and the allocation of protection keys, must both
            // come before other threads start.
            dispatch::is_available();
            Keys::acquire();
            process::follow_forks();
            // SAFETY: the variable never changes, and the handlers last as long as the process.
            unsafe {
                // The base is an address above all of the program's frames.
                Thread::current().stacks.base.set(__libc_stack_end - FIRST_FRAME_BYTES);
                libc::pthread_atfork(Some(detach), Some(start_watching), Some(watch::forked));
            }
        });
    }
    output::is_checking()
}

/// Whether the program's calls of `free` reach the layer's. They do not if the program has an
/// allocator of its own, or the layer was not preloaded.
fn is_programs_free_seen() -> bool {
    IS_PROBING_FREE.store(true, Ordering::Relaxed);
    if let Some(free) = modules::global_function(c"free") {
        // SAFETY: the function of that name has this type, and does nothing with null.
        unsafe {
            std::mem::transmute::<usize, unsafe extern "C" fn(Pointer)>(free)(std::ptr::null_mut());
        }
    }
    !IS_PROBING_FREE.swap(false, Ordering::Relaxed)
}

/// Gives this thread the program's own signal mask and alternate stack, for a child to inherit.
extern "C" fn detach() {
    if let Some(thread) = Thread::if_known().filter(|_| output::is_checking()) {
        thread.detach();
    }
}

/// Has this thread trap its accesses again, for transfers that other threads have started
/// meanwhile.
extern "C" fn start_watching() {
    if let Some(thread) = Thread::if_known().filter(|thread| !thread.is_watched()) {
        // SAFETY: `errno` is the thread's own.
        let errno = unsafe { libc::__errno_location().read() };
        thread.start_watching();
        // SAFETY: as above.
        unsafe { libc::__errno_location().write(errno) };
    }
}

/// Runs `release`, which frees the `bytes` at `start`. If an unfinished transfer still needs them,
/// this reports the mistake, and tells `release` so.
fn releasing<R>(
    start: Pointer,
    bytes: impl FnOnce() -> usize,
    release: impl FnOnce(bool) -> R,
) -> R {
    // There is nothing to check with no unfinished transfer, or if the caller is the driver or the
    // layer and not the program's own code.
    let thread = if watch::is_idle() || start.is_null() { None } else { Thread::if_known() };
    match thread.filter(|thread| thread.side().is_programs()) {
        Some(thread) => thread.run_unwatched(|| {
            let range = start as u64..(start as u64).saturating_add(bytes() as u64);
            release(watch::releasing(&range, || thread.site()))
        }),
        None => release(false),
    }
}

/// # Safety
/// As for the C library's, here and below.
#[unsafe(no_mangle)]
unsafe extern "C" fn free(start: Pointer) {
    /// A quarantine: this much that was freed too soon is kept, so that the program lives to make
    /// other mistakes.
    const MOST_KEPT: usize = 256 << 20;
    static KEPT: AtomicUsize = AtomicUsize::new(0);
    if start.is_null() && IS_PROBING_FREE.load(Ordering::Relaxed) {
        return IS_PROBING_FREE.store(false, Ordering::Relaxed);
    }
    // SAFETY: the pointer is the allocator's own.
    let bytes = || unsafe { libc::malloc_usable_size(start) };
    releasing(start, bytes, |is_needed| {
        let is_kept = is_needed && KEPT.fetch_add(bytes(), Ordering::Relaxed) < MOST_KEPT;
        // SAFETY: it is null or the function, and the argument is the caller's own.
        unsafe {
            let next: Option<unsafe extern "C" fn(Pointer)> =
                std::mem::transmute(NEXT_FREE.load(Ordering::Relaxed));
            if let Some(next) = next
                && !is_kept
            {
                next(start);
            }
        }
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn realloc(start: Pointer, size: usize) -> Pointer {
    // SAFETY: the arguments are the caller's own.
    unsafe {
        let next = next!(realloc(Pointer, usize) -> Pointer);
        releasing(start, || libc::malloc_usable_size(start), |_| next(start, size))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn munmap(start: Pointer, bytes: usize) -> i32 {
    // SAFETY: the arguments are the caller's own.
    releasing(start, || bytes, |_| unsafe { libc::syscall(libc::SYS_munmap, start, bytes) as i32 })
}
