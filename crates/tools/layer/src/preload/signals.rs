//! Interposes on the C library's functions that set a signal's action.
//!
//! Once the layer (the library that `sluice check` preloads) has put its own handler in front of
//! the program's, a new action must be recorded behind it, and not given to the kernel. A thread is
//! *watched* while the layer traps its uses of memory. Its system calls then raise `SIGSYS`, and
//! the layer's handler does that for them. These functions do it for the other threads.

use libc::{sigaction as LibraryAction, sighandler_t};

use crate::linux::signals::actions::{self, Action};
use crate::linux::signals::with_all_blocked;
use crate::thread::Thread;

/// The C library keeps these for itself, and refuses them.
const RESERVED: [i32; 2] = [32, 33];

#[unsafe(no_mangle)]
unsafe extern "C" fn sigaction(
    number: i32,
    new: *const LibraryAction,
    old: *mut LibraryAction,
) -> i32 {
    if !actions::is_taken_over()
        || RESERVED.contains(&number)
        || Thread::if_known().is_some_and(Thread::is_watched)
    {
        // SAFETY: the arguments are the caller's own.
        return unsafe { actions::library_sigaction(number, new, old) };
    }
    // SAFETY: as above.
    let new = unsafe { new.as_ref() }.map(Action::from_library);
    match with_all_blocked(|_| actions::exchange(number, new)) {
        Ok(action) if !old.is_null() => {
            // SAFETY: as above.
            unsafe { old.write(action.to_library()) };
            0
        }
        Ok(_) => 0,
        Err(error) => {
            // SAFETY: `errno` is the thread's own.
            unsafe { libc::__errno_location().write(-error as i32) };
            -1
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
        let mut old: LibraryAction = std::mem::zeroed();
        match sigaction(number, &LibraryAction { sa_sigaction, sa_flags, ..old }, &mut old) {
            0 => old.sa_sigaction,
            _ => libc::SIG_ERR,
        }
    }
}
