//! Finds the loops in which a work-item may wait for what another writes.
//!
//! A *poll* is an atomic or volatile read whose result is used. Lowering makes such a loop give way
//! to other kernels, and the CPU's back end to the other work-items of its group.

pub mod cycle;
pub mod polls;
pub mod progress;
