//! What is known about an item function: its control flow, and how values differ between items.

mod shape;
mod spread;

pub use crate::flow::{Flow, Node};
pub use shape::{Ends, Linear, Piece, Shape};
pub use spread::{Scope, Spread};
