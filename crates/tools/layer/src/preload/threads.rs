//! Interposes on the C library's functions that start threads, coroutines and programs, and on
//! those in which a thread waits.
//!
//! The checker traps each thread's accesses to the host memory of unfinished transfers. So it must
//! know every thread from its start, and whether that will run the program's code or only a
//! library's. A new thread or program must inherit the program's own signal mask, and not the
//! checker's. And a thread that has slept must notice the transfers that others began meanwhile.
//!
//! The checker is part of the *layer*, the library that `sluice check` preloads. To *attach* a
//! thread is to give it the signal mask and alternate stack that trapping needs, and to *detach* it
//! undoes that. It is *watched* while trapping is on. `next!` finds the C library's own function.

use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use libc::pthread_attr_t as Attributes;
use sluice_record::DRIVER_VARIABLE;

use super::{Pointer, detach, is_checking, start_watching};
use crate::call_site;
use crate::checker::delays;
use crate::linux::pages::PAGE_BYTES;
use crate::thread::{Side, Thread, registry, stacks};
use crate::watch;

/// What is added to a stack of the program's size, for the layer's frames at its base.
const EXTRA_STACK_BYTES: usize = 16 << 10;

type Routine = unsafe extern "C-unwind" fn(Pointer) -> Pointer;

/// What a new thread is handed.
struct Start {
    routine: Routine,
    data: Pointer,
    /// Whose code it will run: the program's, or a library's in the background.
    side: Side,
    /// Whether the program gave the stack's memory, of which the layer then takes no more.
    has_programs_stack: bool,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_create(
    id: Pointer,
    attributes: *const Attributes,
    routine: Routine,
    data: Pointer,
) -> i32 {
    // SAFETY: that is its type.
    let next =
        unsafe { next!(pthread_create(Pointer, *const Attributes, Routine, Pointer) -> i32) };
    if !is_checking() {
        // SAFETY: the arguments are the caller's own.
        return unsafe { next(id, attributes, routine, data) };
    }
    let thread = Thread::current();
    // Whose code is starting the thread: the program's, a callback of the program's, or the
    // driver's.
    let creator = thread.side();
    thread.detach();
    thread.run_unwatched(|| {
        let is_programs =
            creator == Side::Callback || creator == Side::Program && !is_started_by_library();
        let side = if is_programs { Side::Program } else { Side::Background };
        if is_programs {
            // With several threads, the checker delays a few waits to expose races, and keeps each
            // thread ready for transfers that the others start.
            delays::thread_started();
            registry::expect_concurrency();
        }
        // SAFETY: the pointer is the caller's own. The copy shares all that it points to, and so is
        // never destroyed.
        let mut copy = unsafe { attributes.as_ref() }.copied();
        let has_programs_stack = copy.as_mut().is_some_and(|copy| !enlarge_stack(copy));
        let attributes = copy.as_ref().map_or(attributes, |copy| copy);
        let start = Box::into_raw(Box::new(Start { routine, data, side, has_programs_stack }));
        // Until `started`, the list of threads does not take the new one for a thread that it
        // missed.
        registry::starting();
        // SAFETY: `begin` takes the box, if there is a thread to run it.
        unsafe {
            let status = next(id, attributes, begin, start.cast());
            if status != 0 {
                registry::started();
                drop(Box::from_raw(start));
            }
            // If any memory is being trapped, this undoes the `detach` above.
            if creator == Side::Driver && watch::is_any_armed() {
                thread.attach();
            }
            status
        }
    })
}

/// Makes room on a new thread's stack for the layer's frames. Returns false, and changes nothing,
/// if the program gives the stack's memory.
fn enlarge_stack(attributes: &mut Attributes) -> bool {
    let (mut start, mut bytes) = (std::ptr::null_mut(), 0);
    // SAFETY: they only read and change the attributes.
    unsafe {
        libc::pthread_attr_getstack(attributes, &mut start, &mut bytes);
        // The C library keeps the stack's end, which is null unless it was given.
        let is_allocated_by_libc = start.addr().wrapping_add(bytes) == 0;
        if is_allocated_by_libc {
            libc::pthread_attr_getstacksize(attributes, &mut bytes);
            libc::pthread_attr_setstacksize(attributes, bytes.saturating_add(EXTRA_STACK_BYTES));
        }
        is_allocated_by_libc
    }
}

/// What a new thread runs first: it makes the layer's record of the thread, and then calls the
/// program's routine.
///
/// # Safety
/// `start` must be a boxed [`Start`].
unsafe extern "C-unwind" fn begin(start: Pointer) -> Pointer {
    /// Leaves a page of stack unused, to keep the routine's variables off the page of the thread
    /// control block, which cannot be watched.
    #[inline(never)]
    unsafe fn below_a_gap(routine: Routine, data: Pointer) -> Pointer {
        let gap = MaybeUninit::<[u8; PAGE_BYTES as usize]>::uninit();
        std::hint::black_box(&gap);
        start_watching();
        // SAFETY: the arguments are the program's own.
        let result = unsafe { routine(data) };
        std::hint::black_box(&gap);
        result
    }
    // SAFETY: the caller vouches for it.
    let Start { routine, data, side, has_programs_stack } = *unsafe { Box::from_raw(start.cast()) };
    Thread::begin(side).stacks.base.set(&raw const side as u64);
    registry::started();
    // SAFETY: the arguments are the program's own.
    unsafe {
        if has_programs_stack {
            start_watching();
            routine(data)
        } else {
            below_a_gap(routine, data)
        }
    }
}

/// The C library's own does not go through `pthread_create`. Its threads return an `int`, of which
/// a join takes only those bits.
#[unsafe(no_mangle)]
unsafe extern "C" fn thrd_create(id: Pointer, routine: Routine, data: Pointer) -> i32 {
    const SUCCESS: i32 = 0;
    const ERROR: i32 = 2;
    const NO_MEMORY: i32 = 3;
    // SAFETY: the arguments are the caller's own.
    match unsafe { pthread_create(id, std::ptr::null(), routine, data) } {
        0 => SUCCESS,
        libc::ENOMEM => NO_MEMORY,
        _ => ERROR,
    }
}

/// Whether the thread that is being started will run none of the program's code.
///
/// The loader starts the driver before it calls on any layer. MPI's threads poll for ever, and so
/// would hide a deadlock.
fn is_started_by_library() -> bool {
    const LIBRARIES: [&[u8]; 5] =
        [b"libOpenCL", b"libmpi.so", b"libmpich.so", b"libopen-pal.so", b"libpmix.so"];
    let driver = std::env::var_os(DRIVER_VARIABLE).unwrap_or_default();
    let driver = Path::new(&driver).file_name().map(OsStrExt::as_bytes);
    let is_library =
        |name: &[u8]| LIBRARIES.iter().any(|it| name.starts_with(it)) || Some(name) == driver;
    call_site::is_called_from(is_library)
}

/// More words than any function here is given. On x86-64, a function ignores those beyond its own.
#[repr(C)]
struct StackWords([MaybeUninit<usize>; 16]);
type Word = MaybeUninit<usize>;

#[unsafe(no_mangle)]
unsafe extern "C" fn makecontext(
    a: Word,
    b: Word,
    c: Word,
    d: Word,
    e: Word,
    f: Word,
    rest: StackWords,
) {
    // A coroutine's stack may lie within its thread's, so the layer stops trusting stack bounds.
    stacks::expect_coroutines();
    // SAFETY: the arguments are the caller's own.
    unsafe {
        next!(makecontext(Word, Word, Word, Word, Word, Word, StackWords))(a, b, c, d, e, f, rest)
    }
}

type Function = unsafe extern "C-unwind" fn(Word, Word, Word, Word, Word, Word) -> Word;

/// Defines functions that call the C library's own after `$first`, and then have the thread watch
/// again. Their results and arguments are all words, at most six.
macro_rules! wrappers {
    ($($first:ident: $($name:ident)*;)*) => {
        /// Looks them all up, which a signal handler that calls one could not do safely.
        pub fn find_functions() {
            $($($name::next();)*)*
        }
        $($(
            mod $name {
                pub fn next() -> super::Function {
                    use super::Word;
                    // SAFETY: that type serves for it.
                    unsafe { next!($name(Word, Word, Word, Word, Word, Word) -> Word) }
                }
            }

            #[unsafe(no_mangle)]
            unsafe extern "C-unwind" fn $name(a: Word, b: Word, c: Word, d: Word, e: Word, f: Word) -> Word {
                let next = $name::next();
                $first();
                // SAFETY: the arguments are the caller's own.
                let result = unsafe { next(a, b, c, d, e, f) };
                if let Some(thread) = Thread::if_known() {
                    thread.leave_library();
                }
                start_watching();
                result
            }
        )*)*
    };
}

wrappers! {
    // These make most of a concurrent program's system calls, and other threads may start transfers
    // while one sleeps in them.
    enter_library:
        pthread_cond_wait pthread_cond_timedwait pthread_cond_clockwait pthread_cond_signal
        pthread_cond_broadcast pthread_barrier_wait pthread_join sem_wait sem_timedwait
        sem_clockwait sem_post nanosleep clock_nanosleep usleep sleep sched_yield waitpid;
    // The new program must inherit the thread's own signal mask.
    detach: system popen posix_spawn posix_spawnp;
}

/// Turns this thread's trapping off until `leave_library`, for a function that needs none.
fn enter_library() {
    if let Some(thread) = Thread::if_known() {
        thread.enter_library();
    }
}
