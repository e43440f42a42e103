//! The OpenCL loader layer behind `sluice check` and `sluice trace`: a library that sits between
//! the user's program and any vendor's driver, and sees every call.
//!
//! - `attach` puts the entry points of `api` in front of the driver's.
//! - `api` turns each call into plain data for the process's one `Observer`, which is the `tracer`
//!   or the `checker`. Each writes a *journal*, a file of records that the `sluice` command reads
//!   once the program has ended.
//! - `order` tracks happens-before between commands, with vector clocks.
//! - `call_site` captures the program's call stacks, for reports.
//!
//! Four modules make up the checker's *memory watcher*, which catches the program using the host
//! memory of a non-blocking transfer too soon. They alone use Linux and the C library directly.
//!
//! - `watch` lists the host memory of transfers that may still be running.
//! - `thread` has each thread trap its own accesses to that memory, with protection keys or by
//!   single-stepping.
//! - `preload` interposes on functions of the C library, such as `free` and `pthread_create`.
//! - `linux` wraps the signals, system calls and x86-64 structures that those three need.

mod api;
mod attach;
mod background;
mod call_site;
mod callback;
mod checker;
mod command;
mod driver;
mod findings;
mod handles;
mod linux;
mod observer;
mod order;
mod output;
mod preload;
mod region;
mod thread;
mod tracer;
mod watch;

use dlmalloc::GlobalDlmalloc;
use linux::signals::critical::Allocator;

/// A signal handler may interrupt the C library's allocator and then allocate, and the layer's own
/// data must stay off the pages that it watches.
#[global_allocator]
static ALLOCATOR: Allocator<GlobalDlmalloc> = Allocator(GlobalDlmalloc);

/// Nanoseconds in a millisecond. The layer keeps times in nanoseconds.
const MILLISECOND: u64 = 1_000_000;

/// No key here comes from outside the process, so speed is all that matters.
type Map<K, V> = std::collections::HashMap<K, V, foldhash::fast::FixedState>;
