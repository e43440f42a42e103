//! Keeps track of whether the calling thread is inside one of the application's callbacks.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use sluice_os::sync::thread_local;

thread_local!(static IS_IN_CALLBACK: Cell<bool> = const { Cell::new(false) });

/// Whether this thread is running a callback.
pub(crate) fn is_in_callback() -> bool {
    IS_IN_CALLBACK.get()
}

/// Runs `body` as a callback. A panic in it goes no further.
pub(crate) fn run_as_callback(body: impl FnOnce()) {
    let was_in_callback = IS_IN_CALLBACK.replace(true);
    let _ = catch_unwind(AssertUnwindSafe(body));
    IS_IN_CALLBACK.set(was_in_callback);
}
