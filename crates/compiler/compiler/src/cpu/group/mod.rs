//! From the code of one vector of work-items to the code of a whole group.
//!
//! The function is cut at its barriers into *regions*: all that can run from the entry, or from
//! one barrier, without passing another. Each region is copied into a loop over the group's
//! vectors. Since the copies share nothing, a barrier may stand in any control flow.

mod clobbered;
mod context;
mod crossing;
mod cuts;
mod idle;
mod region;
mod sweep;

use sluice_abi::program::Kernel;

pub use context::{Call, launch_field};

use self::context::Context;
use self::crossing::Crossings;
use super::target::Target;
use crate::ir::Value;
use crate::packer::Packer;

/// Code that runs some columns of every row of a group.
#[derive(Clone, Copy, Debug)]
pub struct Group {
    /// Takes the parameters of a [`Call`].
    pub function: Value,
    pub width: u32,
    /// The scratch memory of one vector. With no barriers, all vectors use the same.
    pub frame_bytes: u64,
    /// How much each item may [stream](super::streaming).
    pub streamed_bytes: u32,
}

/// Makes a group function from `item`, the code of `width` work-items, and erases that.
/// `frame` holds its private arrays.
pub fn build(target: &Target, kernel: &Kernel, item: Value, width: u32, frame: Packer) -> Group {
    let crossings = Crossings::find(target, item, frame);
    let context = Context::new(target, kernel, width);
    region::copy_all(&context, item, &crossings);
    item.erase();
    Group {
        function: context.function,
        width,
        frame_bytes: crossings.frame.stride(),
        streamed_bytes: 0,
    }
}
