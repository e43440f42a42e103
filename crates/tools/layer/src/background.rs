//! The layer's own background threads, such as the checker's watchdog. They block every signal, so
//! that none which is meant for the program is delivered to them.
//!
//! The *layer* is the library that `sluice check` and `sluice trace` put between a program and its
//! OpenCL driver. `Thread` is its record of one thread, whose `Side` says whose code that is
//! running. The checker traps the program's accesses to some host memory, and `run_unwatched`
//! suspends that. A `PerProcess` value is made anew in a forked child.

use std::sync::Mutex;
use std::time::Duration;

use sluice_os::{PerProcess, lock};

use crate::thread::{Side, Thread};

type Task = fn();

/// The process's one repeated task, until it exits.
static TASK: PerProcess<Mutex<Option<Task>>> = PerProcess::for_preloaded_code();

/// Runs `task` on a thread of its own after each `pause`, and once more as the process exits. That
/// last run comes before the driver's exit handlers, which were registered earlier.
pub fn repeat(pause: Duration, task: Task) {
    *lock(TASK.get_or_default()) = Some(task);
    // SAFETY: it only registers a function, which lasts as long as the process.
    unsafe { libc::atexit(stop_repeating) };
    spawn(move || {
        // The lock is held while the task runs, so that the last run cannot overlap another.
        let run_once = || lock(TASK.get_or_default()).as_ref().map(|task| task());
        while run_once().is_some() {
            std::thread::sleep(pause);
        }
    });
}

/// Runs the repeated task for the last time, unless a signal handler is ending the process, since
/// the code that it interrupted may hold the layer's locks.
pub extern "C" fn stop_repeating() {
    let thread = Thread::current();
    if !thread.is_interrupted() {
        thread.run_unwatched(|| lock(TASK.get_or_default()).take().map(|task| task()));
    }
}

/// Starts a thread of the layer's own, if the system allows.
pub fn spawn(body: impl FnOnce() + Send + 'static) {
    let run = || {
        Thread::current().set_side(Side::Background);
        body();
    };
    let _ = sluice_os::thread::spawn_background("sluice-layer", run);
}
