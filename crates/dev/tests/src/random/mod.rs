//! Seeded random work with a known outcome, for the tests and the [soak](crate::soak).

mod graph;
mod tree;

pub use graph::Graphs;
pub use tree::Trees;
