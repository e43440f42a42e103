//! What is known about an item function: its control flow, and how values differ between items.

mod flow;
mod shape;
mod spread;

pub use flow::{Flow, Node};
pub use shape::{Ends, Linear, Piece, Shape};
pub use spread::{Scope, Spread};
