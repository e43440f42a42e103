//! Loop collapsing for the work-items of a group: takes them all as one row, in the order of their
//! local linear ids, so that vectors are full however short the group's sides are.
//!
//! `item` is an *item function*: the IR of one work-item of a kernel.

use super::build::minimum;
use crate::Primitive::{self, *};
use crate::ir::{Builder, Module, Type, Value};

/// Makes `item` find its ids, and its group's size, when it is given its linear id in dimension 0.
/// `fixed` is the size of every group, if that is known.
pub fn flatten(module: &Module, item: Value, fixed: Option<[u32; 3]>) {
    let originals = item.instructions();
    let builder = &Builder::at_start(item);
    let long = |primitive: Primitive| builder.zext(primitive.ask(module, builder), Type::i64());
    let mut rest = LocalId(0).ask(module, builder);
    if let Some(size) = fixed {
        let items = Value::u32(size.into_iter().product());
        rest.set_metadata("range", Value::node(&[Value::u32(0), items]));
    }
    let mut answers = Vec::new();
    for dim in 0..3 {
        let fixed = fixed.map(|size| Value::u64(size[dim].into()));
        let full = fixed.unwrap_or_else(|| long(EnqueuedLocalSize(dim)));
        let start = builder.mul(long(GroupId(dim)), full);
        let partial = || minimum(builder, full, builder.sub(long(GlobalSize(dim)), start));
        let size = builder.trunc(fixed.unwrap_or_else(partial), Type::i32());
        let id = builder.urem(rest, size);
        rest = builder.udiv(rest, size);
        let start = builder.add(start, long(GlobalOffset(dim)));
        let global_id = builder.add(start, builder.zext(id, Type::i64()));
        answers.extend([(LocalSize(dim), size), (LocalId(dim), id), (GlobalId(dim), global_id)]);
    }
    for call in originals {
        let asked = Primitive::called_by(call);
        if let Some(&(_, value)) = answers.iter().find(|(known, _)| Some(*known) == asked) {
            call.replace_with(value);
        }
    }
}
