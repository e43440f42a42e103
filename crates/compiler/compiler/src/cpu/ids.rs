//! What an item function's use of its ids tells, and what vector code knows of them.

use sluice_abi::cpu::MAX_GROUP_ITEMS;

use super::hook::Hook;
use super::target::Target;
use crate::Primitive;
use crate::ir::{Builder, Type, Value};

/// Whether the code can tell where one group ends in `dim` and the next starts.
pub fn sees_groups(item: Value, dim: usize) -> bool {
    use Primitive::*;
    let uses_local = |call| Hook::called_by(call) == Some(Hook::LocalMemory);
    Primitive::any_in(item, |primitive| {
        [Barrier, LocalId(dim), LocalSize(dim), GroupId(dim)].contains(&primitive)
    }) || item.instructions().into_iter().any(uses_local)
}

/// States the ranges that ids have in vector code, so that narrowing them cannot wrap.
pub fn bound_ids(target: &Target, item: Value) {
    for call in item.instructions() {
        let bound = |id: Value, end| {
            id.set_metadata("range", Value::node(&[Value::u32(0), Value::u32(end)]))
        };
        match Primitive::called_by(call) {
            Some(Primitive::LocalId(_)) => bound(call, MAX_GROUP_ITEMS),
            Some(Primitive::GlobalId(0)) => {
                let builder = Builder::before(call);
                let id = Hook::ShortGlobalId.call(target.module, &builder);
                bound(id, 1 << 31);
                call.replace_with(builder.zext(id, Type::i64()));
            }
            _ => {}
        }
    }
}
