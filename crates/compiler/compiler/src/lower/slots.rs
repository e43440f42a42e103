//! Declares the *slots*: the local memory in which functions such as `work_group_reduce_add`
//! combine the results of sub-groups.
//!
//! OpenCL C allows `local` variables only in kernels, so the library of built-in functions calls a
//! placeholder, the undefined function `Primitive::GroupSlots`, for the slots' address.

use sluice_abi::compile::Target;
use sluice_abi::gpu::GPU_MAX_GROUP_ITEMS;

use crate::Primitive;
use crate::ir::{Linkage, Module, Type, space};
use crate::widths::WARP;

/// Replaces each call of the placeholder with a `local` array. On a GPU it has a 64-bit slot for
/// each warp of the largest work-group, and on the CPU it has one slot.
pub fn declare(module: &Module, target: &Target) {
    let Some(placeholder) = module.function(Primitive::GroupSlots.name()) else { return };
    let calls = placeholder.calls();
    if calls.is_empty() {
        return;
    }
    let count = if matches!(target, Target::Gpu { .. }) { GPU_MAX_GROUP_ITEMS / WARP } else { 1 };
    let ty = Type::i64().array(count.into());
    let slots = module.add_variable("sluice_group_slots", ty, space::LOCAL);
    slots.set_initializer(ty.undef());
    slots.set_linkage(Linkage::LLVMInternalLinkage);
    calls.into_iter().for_each(|call| call.replace_with(slots));
}
