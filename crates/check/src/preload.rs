//! The functions of the C library that the layer stands in for, since the command preloads it.
//!
//! They show the checker memory being freed, threads starting and waking, and the program's own
//! signal handlers. With any other mode they only pass calls on.
//!
//! A thread may be cancelled inside some of them, so those hold nothing that needs dropping.

use std::ffi::{CStr, c_void};
use std::mem::transmute;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering};

use libc::{sigaction as Action, sighandler_t};
use sluice_record::{DRIVER_VARIABLE, Mode};

use crate::checker::rivals;
use crate::host::{modules, process, site};
use crate::output;
use crate::thread::{Side, Thread, signals};
use crate::watch::{self, Keys};

type Pointer = *mut c_void;

/// The function of this name and type that the layer stands in for.
macro_rules! next {
    ($name:ident($($type:ty),*) $(-> $result:ty)?) => {{
        static FOUND: AtomicUsize = AtomicUsize::new(0);
        let name = const { CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()) };
        if FOUND.load(Ordering::Relaxed) == 0 {
            FOUND.store(name.ok().and_then(modules::next_function).unwrap_or(0), Ordering::Relaxed);
        }
        transmute::<usize, unsafe extern "C-unwind" fn($($type),*) $(-> $result)?>(FOUND.load(Ordering::Relaxed))
    }};
}

/// Looking this up may itself free memory. So it is done at the start, and what is freed before
/// then is leaked.
static NEXT_FREE: AtomicUsize = AtomicUsize::new(0);

/// Runs as the library is loaded, though perhaps after another library has started threads.
#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = {
    extern "C" fn loaded() {
        NEXT_FREE.store(modules::next_function(c"free").unwrap_or(0), Ordering::Relaxed);
        is_checking();
    }
    loaded
};

/// The first call, on the process's first thread, prepares for watching.
fn is_checking() -> bool {
    static PREPARED: Once = Once::new();
    extern "C" fn before_fork() {
        Thread::if_known().inspect(|thread| thread.sight.stop());
    }
    let is_checking = matches!(output::request(), Some((Mode::Check, _)));
    if is_checking {
        PREPARED.call_once(|| {
            Keys::acquire();
            process::follow_forks();
            Thread::current();
            // SAFETY: it only registers handlers, which last as long as the process.
            unsafe { libc::pthread_atfork(Some(before_fork), Some(look), Some(watch::forked)) };
        });
    }
    is_checking
}

/// Has this thread look out for transfers that other threads have started meanwhile.
extern "C" fn look() {
    if !watch::is_idle() {
        Thread::if_known().inspect(|thread| thread.look());
    }
}

/// Runs `release`, telling it whether the bytes at `start` are still needed by a transfer.
fn releasing<R>(
    start: Pointer,
    bytes: impl FnOnce() -> usize,
    release: impl FnOnce(bool) -> R,
) -> R {
    let thread = if watch::is_idle() || start.is_null() { None } else { Thread::if_known() };
    match thread.filter(|thread| thread.side().is_programs()) {
        Some(thread) => thread.aside(|| {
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
    /// So much that was freed too soon is kept, so that the program lives to make other mistakes.
    const MOST_KEPT: usize = 256 << 20;
    static KEPT: AtomicUsize = AtomicUsize::new(0);
    // SAFETY: the pointer is the allocator's own.
    let bytes = || unsafe { libc::malloc_usable_size(start) };
    releasing(start, bytes, |is_needed| {
        let is_kept = is_needed && KEPT.fetch_add(bytes(), Ordering::Relaxed) < MOST_KEPT;
        // SAFETY: it is null or the function, and the argument is the caller's own.
        unsafe {
            let next: Option<unsafe extern "C" fn(Pointer)> =
                transmute(NEXT_FREE.load(Ordering::Relaxed));
            next.filter(|_| !is_kept).inspect(|next| next(start));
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

type Routine = unsafe extern "C-unwind" fn(Pointer) -> Pointer;

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_create(
    id: Pointer,
    options: Pointer,
    routine: Routine,
    data: Pointer,
) -> i32 {
    unsafe extern "C-unwind" fn begin(start: Pointer) -> Pointer {
        // SAFETY: it is the box made below.
        let (routine, data, side) =
            *unsafe { Box::<(Routine, Pointer, Side)>::from_raw(start.cast()) };
        // Keeps the thread's variables off the page of its control block, which cannot be watched.
        let gap = std::mem::MaybeUninit::<[u8; 4096]>::uninit();
        std::hint::black_box(&gap);
        Thread::current().set_side(side);
        look();
        // SAFETY: the arguments are the caller's own.
        let result = unsafe { routine(data) };
        std::hint::black_box(&gap);
        result
    }

    // SAFETY: that is its type.
    let next = unsafe { next!(pthread_create(Pointer, Pointer, Routine, Pointer) -> i32) };
    if !is_checking() {
        // SAFETY: the arguments are the caller's own.
        return unsafe { next(id, options, routine, data) };
    }
    let thread = Thread::current();
    let creator = thread.side();
    thread.aside(|| {
        let is_programs =
            creator == Side::Callback || creator == Side::Program && !is_a_librarys_helper();
        let side = if is_programs { Side::Program } else { Side::Background };
        is_programs.then(rivals::arrived);
        let start = Box::into_raw(Box::new((routine, data, side)));
        // SAFETY: `begin` takes the box, if there is a thread to run it.
        unsafe {
            let status = next(id, options, begin, start.cast());
            if status != 0 {
                drop(Box::from_raw(start));
            }
            status
        }
    })
}

/// Whether the thread that is being started will run none of the program's code.
///
/// The loader starts the driver before it calls on any layer. MPI's threads poll for ever, and so
/// would hide a deadlock.
fn is_a_librarys_helper() -> bool {
    const LIBRARIES: [&[u8]; 5] =
        [b"libOpenCL", b"libmpi.so", b"libmpich.so", b"libopen-pal.so", b"libpmix.so"];
    let driver = std::env::var_os(DRIVER_VARIABLE).unwrap_or_default();
    let driver = Path::new(&driver).file_name().map(OsStrExt::as_bytes);
    let is_library =
        |name: &[u8]| LIBRARIES.iter().any(|it| name.starts_with(it)) || Some(name) == driver;
    site::calling_modules().any(|module| is_library(module.file_name()))
}

/// Has a thread look out again once it returns from these. Their results and arguments are all
/// words, at most four.
macro_rules! looking_after {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name(a: usize, b: usize, c: usize, d: usize) -> usize {
            // SAFETY: the arguments are the caller's own, and `errno` is the thread's.
            unsafe {
                let result = next!($name(usize, usize, usize, usize) -> usize)(a, b, c, d);
                let errno = *libc::__errno_location();
                look();
                *libc::__errno_location() = errno;
                result
            }
        }
    )*};
}

// Other threads may start transfers while one sleeps in these.
looking_after! {
    pthread_cond_wait pthread_cond_timedwait pthread_cond_clockwait pthread_barrier_wait
    pthread_join sem_wait sem_timedwait sem_clockwait nanosleep clock_nanosleep usleep sleep
    sched_yield
}

// Starting a program blocks signals for a moment, which ends the watching.
looking_after! { system popen }

#[unsafe(no_mangle)]
unsafe extern "C" fn sigaction(number: i32, new: *const Action, old: *mut Action) -> i32 {
    // SAFETY: the arguments are the caller's own.
    unsafe {
        if !is_checking() {
            return next!(sigaction(i32, *const Action, *mut Action) -> i32)(number, new, old);
        }
        let new = new.as_ref().copied();
        match Thread::if_known() {
            Some(thread) => thread.aside(|| signals::set_action(number, new, old.as_mut())),
            None => signals::set_action(number, new, old.as_mut()),
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn signal(number: i32, handler: sighandler_t) -> sighandler_t {
    set_handler(number, handler, libc::SA_RESTART)
}

/// What `signal` is in strict ISO C.
#[unsafe(no_mangle)]
unsafe extern "C" fn __sysv_signal(number: i32, handler: sighandler_t) -> sighandler_t {
    set_handler(number, handler, libc::SA_RESETHAND | libc::SA_NODEFER)
}

fn set_handler(number: i32, sa_sigaction: sighandler_t, sa_flags: i32) -> sighandler_t {
    // SAFETY: zeros are valid for an action, and the handler is the caller's own.
    unsafe {
        let mut old: Action = std::mem::zeroed();
        match sigaction(number, &Action { sa_sigaction, sa_flags, ..old }, &mut old) {
            0 => old.sa_sigaction,
            _ => libc::SIG_ERR,
        }
    }
}
