//! Seeded random work with a known outcome, for the tests and the long-running [soak](crate::soak)
//! test. `Graphs` runs commands with random dependencies, and `Trees` runs kernels that enqueue one
//! another.

mod graph;
mod tree;

pub use graph::Graphs;
pub use tree::Trees;
