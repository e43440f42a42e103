//! The loader layer behind `sluice check` and `sluice trace`.
//!
//! `attach` puts `api` between the program and any vendor's driver. `api` turns each call into
//! plain data for the one `Observer`: the `tracer` or the `checker`. Each writes a journal, which
//! the command reads once the program has ended. The checker lists host memory in `watch`, and each
//! `thread` looks out for uses of it. `preload` shows what the program asks of the C library.

mod api;
mod attach;
mod callback;
mod checker;
mod command;
mod driver;
mod findings;
mod handles;
mod host;
mod in_flight;
mod observer;
mod order;
mod output;
mod preload;
mod region;
mod thread;
mod tracer;
mod watch;

use dlmalloc::GlobalDlmalloc;
use host::signals::critical::Allocator;

/// A signal handler may interrupt the C library's allocator and then allocate, and the layer's own
/// data must stay off the pages that it watches.
#[global_allocator]
static ALLOCATOR: Allocator<GlobalDlmalloc> = Allocator(GlobalDlmalloc);

/// No key here comes from outside the process, so speed is all that matters.
type Map<K, V> = std::collections::HashMap<K, V, foldhash::fast::FixedState>;

/// Nothing that panics can return to the program, so no lock is ever found poisoned.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
