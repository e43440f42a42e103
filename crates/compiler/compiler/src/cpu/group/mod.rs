//! Work-item loop formation: from the code of one SIMD vector of work-items to the code of a whole
//! work-group.
//!
//! The function is cut at its barriers into *regions*: all that can run from the entry, or from one
//! barrier, without passing another. Each region is copied into a loop over the group's vectors,
//! which is also known as loop fission at barriers. Since the copies share nothing, a barrier may
//! stand in any control flow. Each vector has a *frame* in scratch memory, for its private arrays
//! and for values that are live across a barrier.
//!
//! `item` is an *item function*: the IR of one work-item of a kernel.

mod clobbered;
mod cuts;
mod function;
mod idle;
mod live_values;
mod loops;
mod region;

use sluice_abi::program::Kernel;

pub use function::{Call, launch_field};

use self::function::GroupFunction;
use self::live_values::RegionPlan;
use super::target::Target;
use crate::ir::Value;
use crate::packer::Packer;

/// A *group function*: code that runs a range of local ids in dimension 0, for all ids in the other
/// dimensions.
#[derive(Clone, Copy, Debug)]
pub struct Group {
    /// Takes the parameters of a [`Call`].
    pub function: Value,
    pub width: u32,
    /// The scratch memory of one vector. With no barriers, all vectors use the same.
    pub frame_bytes: u64,
    /// How many bytes each work-item may write with [non-temporal stores](super::streaming).
    pub streamed_bytes: u32,
}

/// Makes a group function from `item`, the code of `width` work-items, and erases that.
/// `frame` holds its private arrays.
pub fn build(target: &Target, kernel: &Kernel, item: Value, width: u32, frame: Packer) -> Group {
    let plan = RegionPlan::find(target, item, frame);
    let group = GroupFunction::new(target, kernel, width);
    region::copy_all(&group, item, &plan);
    item.erase();
    Group { function: group.function, width, frame_bytes: plan.frame.stride(), streamed_bytes: 0 }
}
