//! What Sluice needs of the operating system: clocks, threads, locks, memory, files, libraries and
//! processes. No other crate that is shipped uses an interface particular to Linux, except in a few
//! files that a lint lists.
//!
//! Sluice is a library in someone else's process, which shapes most of what is here. That process
//! may call `fork` at any moment, handle signals, bind its threads, close descriptors and set
//! limits on resources, and none of this may break either it or Sluice. [`supervisor`] and
//! [`crash`] are the exceptions: they serve Sluice's own programs, which own their
//! process.
//!
//! Calls go through `rustix` where that has them. They go through the C library where the state is
//! the library's own (threads, the dynamic loader), or where a preloaded library should see them.
//!
//! [`now`], [`spawn`], [`PerProcess`] and the spin locks come by way of [`sync`], so the model
//! checker `loom` can simulate them. It does so in builds with `--cfg models`.

#![cfg_attr(models, allow(dead_code, reason = "the simulation replaces the system"))]

pub mod activity;
pub mod affinity;
pub mod clock;
pub mod crash;
pub mod file;
mod fork;
mod fork_safe;
mod futex;
pub mod helper;
pub mod library;
pub mod machine;
pub mod mappings;
pub mod memory;
pub mod modules;
mod mutex;
mod per_process;
pub mod permissions;
pub mod process;
pub mod resident;
mod shared_object;
mod spin_lock;
pub mod supervisor;
pub mod sync;
pub mod this_process;
pub mod thread;
pub mod topology;

pub use fork::{ForkGuard, Process, defer_forks, fill_once, track_forks};
pub use fork_safe::ForkSafe;
pub use mutex::{lock, unless_held};
pub use shared_object::SharedObject;
pub use spin_lock::{SpinGuard, SpinLock, reset_without_drop};
pub use sync::{PerProcess, now, spawn};
pub use thread::{IDLE_LIFE, spawn_scoped};
