//! The local memory of the work-group functions, which OpenCL C does not let the library declare.

use sluice_abi::compile::Target;
use sluice_abi::gpu::GPU_MAX_GROUP_ITEMS;

use crate::Primitive;
use crate::ir::{Linkage, Module, Type, space};
use crate::widths::WARP;

/// Turns the calls for the slots into a `local` variable: a word for each warp on a GPU, and else
/// a single one.
pub fn declare(module: &Module, target: &Target) {
    let Some(question) = module.function(Primitive::GroupSlots.name()) else { return };
    let count = if matches!(target, Target::Gpu { .. }) { GPU_MAX_GROUP_ITEMS / WARP } else { 1 };
    let ty = Type::i64().array(count.into());
    let slots = module.add_variable("sluice_group_slots", ty, space::LOCAL);
    slots.set_initializer(ty.undef());
    slots.set_linkage(Linkage::LLVMInternalLinkage);
    question.calls().into_iter().for_each(|call| call.replace_with(slots));
}
