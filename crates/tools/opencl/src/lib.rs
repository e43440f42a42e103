//! A thin wrapper for the part of OpenCL's host API that `sluice bench` and the tests use. It calls
//! the ICD loader as any application does, so it works with any vendor's driver.
//!
//! The usual wrappers ask for an event with every command, which has a cost that the benchmarks
//! measure. Here a command can go without one, and a launch allocates nothing.
//!
//! A method either returns a [`Result`], or panics on any error. The second kind is for tests.
//! Where an operation has both, the name of the first starts with `try_`.
//!
//! The wrapper keeps handles and host memory valid. It cannot check what a kernel does, or that the
//! kernel's arguments suit it, so a wrong kernel can corrupt the process. The benchmarks and the
//! tests therefore run each case in a process of its own.

#[macro_use]
mod loader;
#[macro_use]
mod handle;
mod buffer;
mod context;
mod device;
mod event;
mod program;
pub mod query;
mod queue;
mod range;

pub use buffer::{Buffer, HostMemory};
pub use context::Context;
pub use device::{Device, Platform};
pub use event::{CallbackSlot, Event, with_wait_list};
pub use handle::{RawHandle, panic_if_a_release_fails};
pub use loader::{Error, Result, find_functions_with, open_loader};
pub use program::{Argument, Kernel, Local, Program};
pub use queue::Queue;
pub use range::Range;
