//! The layer's own background threads, such as the checker's watchdog. They block every signal, so
//! that none which is meant for the program is delivered to them.

use std::sync::Mutex;
use std::time::Duration;

use super::{Side, Thread};
use crate::host::process::PerProcess;
use crate::lock;

type Task = fn();

/// The process's one repeated task, until it exits.
static TASK: PerProcess<Mutex<Option<Task>>> = PerProcess::new();

/// Runs `task` on a thread of its own after each `pause`, and once more as the process exits. That
/// is before the driver, which was loaded earlier, takes itself apart.
pub fn repeat(pause: Duration, task: Task) {
    *lock(TASK.get()) = Some(task);
    // SAFETY: it only registers a function, which lasts as long as the process.
    unsafe { libc::atexit(stop_repeating) };
    spawn(move || {
        // The lock is held while the task runs, so that the last run cannot overlap another.
        let run_once = || lock(TASK.get()).as_ref().map(|task| task());
        while run_once().is_some() {
            std::thread::sleep(pause);
        }
    });
}

/// Runs the repeated task for the last time, unless a signal handler is ending the process.
pub extern "C" fn stop_repeating() {
    let thread = Thread::current();
    if !thread.is_interrupted() {
        thread.run_unwatched(|| lock(TASK.get()).take().map(|task| task()));
    }
}

/// Starts a thread of the layer's own, if the system allows.
pub fn spawn(body: impl FnOnce() + Send + 'static) {
    let run = || {
        Thread::current().set_side(Side::Background);
        body();
    };
    let _ =
        with_signals_blocked(|| std::thread::Builder::new().name("sluice-layer".into()).spawn(run));
}

/// Runs `body` with every signal blocked. A thread that it starts inherits that mask.
fn with_signals_blocked<R>(body: impl FnOnce() -> R) -> R {
    // SAFETY: an empty set is all zeros, and each call only reads and fills the sets.
    unsafe {
        let (mut all, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut before);
        let result = body();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        result
    }
}
