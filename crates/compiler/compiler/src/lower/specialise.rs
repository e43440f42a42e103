//! Specialisation: puts the facts of a launch into a kernel's item function, as constants and as
//! ranges of values. Later passes then fold what follows from them.
//!
//! An *item function* is the code of one work-item. It reads its arguments from one *argument
//! block*, and learns its ids and sizes from calls of *primitives*.

use std::mem::offset_of;

use sluice_abi::facts::{Facts, Geometry, SHORT_ID_END};
use sluice_abi::image::Image;
use sluice_abi::program::{Argument, ArgumentKind};

use crate::ir::{Builder, Module, Opcode, Type, Value};
use crate::{LoweredKernel, Primitive};

/// Specialises `lowered` for `facts`, and records them in its description.
pub fn apply(module: &Module, lowered: &mut LoweredKernel, facts: &Facts) {
    let LoweredKernel { item, kernel } = lowered;
    kernel.geometry = facts.geometry;
    if let Some(group) = facts.geometry.group {
        kernel.uniform_groups = true;
        // Only a preview gives a size that is not the required one.
        if *kernel.required_group.get_or_insert(group) != group {
            kernel.geometry = Geometry::typical(kernel.required_group.unwrap_or(group));
        }
    }
    for (call, primitive) in Primitive::calls_in(*item) {
        // Neighbouring groups of one can share a vector, if the code does not ask for their ids.
        let Geometry { group, has_no_offset, has_many_items, .. } = kernel.geometry;
        if let Primitive::GroupId(dim) = primitive
            && group.is_some_and(|size| size[dim] == 1 && has_no_offset && has_many_items)
        {
            call.replace_with(Primitive::GlobalId(dim).ask(module, &Builder::before(call)));
        }
    }
    for (call, primitive) in Primitive::calls_in(*item) {
        answer(call, primitive, &kernel.geometry);
    }
    let (block, mut replacements) = (item.parameters()[0], Vec::new());
    for load in item.instructions().into_iter().filter(|found| found.is(Opcode::LLVMLoad)) {
        for known in &facts.arguments {
            let argument = &kernel.arguments[known.index as usize];
            let is_it = match argument.kind {
                ArgumentKind::Image(_) => loads_format(load, block, argument),
                _ => loads_argument(load, block, argument),
            };
            if is_it {
                replacements.push((load, known.value));
            }
        }
    }
    for (load, value) in replacements {
        load.replace_with(if load.ty().is_pointer() {
            Builder::before(load).inttoptr(Value::u64(value), load.ty())
        } else {
            load.ty().const_int(value.cast_signed())
        });
    }
}

/// Replaces a query with its answer if that is known, and otherwise bounds the answer.
fn answer(call: Value, primitive: Primitive, geometry: &Geometry) {
    use Primitive::*;
    let group = |dim: usize| geometry.group.map(|size| u64::from(size[dim]));
    let side = |dim: usize| Some(u64::from(geometry.sides[dim])).filter(|&side| side > 0);
    let groups = |dim: usize| Some(side(dim)? / group(dim)?).or(side(dim).filter(|&it| it == 1));
    let short = geometry.has_short_ids.then_some(SHORT_ID_END);
    let exactly = |value: u64| value..value + 1;
    let range = match primitive {
        Barrier if geometry.group == Some([1; 3]) => return call.erase(),
        LocalId(dim) => group(dim).or(side(dim)).map(|end| 0..end),
        LocalSize(dim) => group(dim).or(side(dim).filter(|&side| side == 1)).map(exactly),
        EnqueuedLocalSize(dim) => group(dim).map(exactly),
        GroupId(dim) => groups(dim).or(short).map(|end| 0..end),
        GroupCount(dim) => groups(dim).map(exactly).or(short.map(|end| 1..end)),
        GlobalSize(dim) => side(dim).map(exactly).or(short.map(|end| 1..end)),
        GlobalOffset(_) if geometry.has_no_offset => Some(exactly(0)),
        GlobalId(dim) if geometry.has_no_offset => side(dim).or(short).map(|end| 0..end),
        GlobalId(_) | GlobalOffset(_) => short.map(|end| 0..end),
        _ => None,
    };
    let Some(range) = range.filter(|range| range.end <= SHORT_ID_END) else { return };
    let [start, end] = [range.start, range.end].map(|it| call.ty().const_int(it.cast_signed()));
    if range.end == range.start + 1 {
        call.replace_with(start);
    } else {
        call.set_metadata("range", Value::node(&[start, end]));
    }
}

/// Whether `value` loads exactly `argument` from the argument `block`.
fn loads_argument(value: Value, block: Value, argument: &Argument) -> bool {
    let ty = value.ty();
    value.is(Opcode::LLVMLoad)
        && (ty.is_pointer() && argument.size == 8 || ty == Type::int(8 * argument.size))
        && value.operand(0).base_and_offset() == (block, argument.offset.into())
}

/// Whether `load` reads the format from the descriptor of the image `argument`.
fn loads_format(load: Value, block: Value, argument: &Argument) -> bool {
    let (image, offset) = load.operand(0).base_and_offset();
    load.ty() == Type::i32()
        && offset == offset_of!(Image, format) as i64
        && is_argument(image, block, argument)
}

/// Whether `value` is `argument` from the argument `block`, perhaps cast to another type.
pub(super) fn is_argument(mut value: Value, block: Value, argument: &Argument) -> bool {
    use Opcode::*;
    while matches!(
        value.opcode(),
        Some(LLVMIntToPtr | LLVMPtrToInt | LLVMAddrSpaceCast | LLVMTrunc)
    ) {
        value = value.operand(0);
    }
    loads_argument(value, block, argument)
}
