//! `sluice trace`, once the program has ended.
//!
//! Each journal is read into a [`Process`], with all its times on one clock. From the processes
//! come the [`summary`], and a [`Scene`] of tracks, slices and arrows. The two file formats,
//! [`write_json`] and [`write_page`], only write that scene down.

mod chrome;
mod clock;
mod lanes;
mod layout;
mod page;
mod process;
mod scene;
mod summary;

pub use crate::chrome::write_json;
pub use crate::page::write_page;
pub use crate::process::Process;
pub use crate::scene::Scene;
pub use crate::summary::summary;

/// Nanoseconds of `CLOCK_MONOTONIC`.
type Time = u64;

#[cfg(test)]
mod tests;
