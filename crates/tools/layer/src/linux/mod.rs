//! What `sluice check` needs of Linux on x86-64, below the C library, to trap a program's accesses
//! to memory: signals, syscall user dispatch, pages, forks, and thread-locals that a handler may
//! use.

pub mod dispatch;
pub mod locals;
pub mod pages;
pub mod process;
pub mod signals;
