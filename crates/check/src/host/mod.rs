//! The program's process, threads and memory, as Linux shows them.

pub mod census;
pub mod modules;
pub mod pages;
pub mod process;
mod python;
pub mod site;
pub mod thread;
pub mod usage;
