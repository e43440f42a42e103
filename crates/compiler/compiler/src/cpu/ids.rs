//! What a kernel's use of its work-item ids tells the vectoriser, and the ranges that those ids
//! have in vector code.
//!
//! A *primitive* is a call of an undefined function that stands for a built-in, such as
//! `get_local_id` or `barrier`, until a back end replaces it.
//!
//! `item` is an *item function*: the IR of one work-item of a kernel.
//!
//! A *placeholder* is like a primitive, for a value that a later stage of this back end supplies.
//! `ShortGlobalId` is the global id in dimension 0 as a non-negative `i32`.

use sluice_abi::cpu::MAX_GROUP_ITEMS;
use sluice_abi::program::Kernel;

use super::placeholder::Placeholder;
use super::target::Target;
use crate::Primitive;
use crate::ir::{Builder, Type, Value};

/// Whether the code can tell where one group ends in `dim` and the next starts.
pub fn sees_groups(item: Value, dim: usize) -> bool {
    use Primitive::*;
    let uses_local = |call| Placeholder::called_by(call) == Some(Placeholder::LocalMemory);
    Primitive::any_in(item, |primitive| {
        [Barrier, LocalId(dim), LocalSize(dim), GroupId(dim)].contains(&primitive)
    }) || item.instructions().into_iter().any(uses_local)
}

/// The most work-items that can be side by side along `dim`, if that is known.
pub fn longest_row(item: Value, kernel: &Kernel, dim: usize) -> Option<u32> {
    let side = Some(kernel.geometry.sides[dim]).filter(|&side| side > 0);
    // A thread takes many groups at a time only from a large launch.
    if kernel.geometry.has_many_items && !sees_groups(item, dim) {
        return side;
    }
    kernel.required_group.map(|size| size[dim]).or(side)
}

/// States the ranges that ids have in vector code, so that narrowing them cannot wrap.
pub fn bound_ids(target: &Target, item: Value) {
    for call in item.instructions() {
        // Specialisation may have given a closer bound.
        let known = call.metadata("range").and_then(|range| range.operand(1).as_uint());
        let bound = |id: Value, end: u32| {
            let end = known.map_or(end, |known| known.min(end.into()) as u32);
            id.set_metadata("range", Value::node(&[Value::u32(0), Value::u32(end)]))
        };
        match Primitive::called_by(call) {
            Some(Primitive::LocalId(_)) => bound(call, MAX_GROUP_ITEMS),
            Some(Primitive::GlobalId(0)) => {
                let builder = Builder::before(call);
                let id = Placeholder::ShortGlobalId.call(target.module, &builder);
                bound(id, 1 << 31);
                call.replace_with(builder.zext(id, Type::i64()));
            }
            _ => {}
        }
    }
}
