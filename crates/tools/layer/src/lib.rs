//! The OpenCL loader layer behind `sluice check` and `sluice trace`: a library that sits between
//! the user's program and any vendor's driver, and sees every call.
//!
//! - `attach` puts the entry points of `api` in front of the driver's.
//! - `api` turns each call into plain data for the process's one `Observer`, which is the `tracer`
//!   or the `checker`. Each writes a *journal*, a file of records that the `sluice` command reads
//!   once the program has ended.
//! - `order` tracks happens-before between commands, with vector clocks.
//! - `watch` lists the host memory of non-blocking transfers that may still be running. Each
//!   `thread` traps its own accesses to that memory, with protection keys or by single-stepping.
//! - `preload` interposes on functions of the C library, such as `free` and `pthread_create`.
//! - `host` wraps what all that needs of Linux and x86-64.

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
