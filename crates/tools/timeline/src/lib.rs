//! Makes timelines from what the loader layer recorded, for `sluice trace` and `sluice merge`.
//!
//! Each *journal*, the file of one process's records, is read into a [`Process`], with all its
//! times on one clock. From the processes comes a [`Scene`] with a summary. It has *slices* (spans
//! of time) on *tracks* (rows for threads and queues), and *arrows* from a slice to those that it
//! caused. The two file formats, [`write_json`] and [`write_page`], only write that scene down.
//! Either can be [`read`] back, so that a [`Merger`] makes one scene of several.
//!
//! A scene also lists each [`Kernel`] that was launched, with its sizes and the code that ran.

mod clock;
mod file;
mod kernels;
mod lanes;
mod layout;
mod merge;
mod process;
mod program;
mod scene;
mod summary;

pub use crate::file::{ReadError, read, write_json, write_page};
pub use crate::kernels::{Kernel, Remark, Variant};
pub use crate::merge::{Merger, Repeated};
pub use crate::process::Process;
pub use crate::program::{Program, Source};
pub use crate::scene::{Rank, Scene};

/// Nanoseconds of `CLOCK_MONOTONIC`, or in a scene that was read, from its start.
type Time = u64;

#[cfg(test)]
mod tests;
