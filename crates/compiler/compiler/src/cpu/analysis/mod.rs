//! The analyses of an item function: its control flow, how its values differ between
//! work-items, and which of its addresses are neighbours.
//!
//! An *item function* is the IR of one work-item of a kernel.

mod divergence;
mod monotonic;
mod pattern;
mod shape;
mod tabulate;

pub use crate::address::Address;
pub use crate::cfg::{Cfg, Node};
pub use divergence::{Divergence, Scope};
pub use monotonic::prefix_side;
pub use pattern::Pattern;
pub use shape::{Ends, Linear, Piece, Shape};
