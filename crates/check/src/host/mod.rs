//! The program's process, threads and memory, as Linux shows them.

pub mod modules;
pub mod pages;
pub mod process;
pub mod thread;
