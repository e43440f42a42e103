//! What is known about an item function: its control flow, and how values differ between items.

mod address;
mod limit;
mod shape;
mod spread;

pub use crate::flow::{Flow, Node};
pub use address::Address;
pub use limit::leading_side;
pub use shape::{Ends, Linear, Piece, Shape};
pub use spread::{Scope, Spread};
