//! Finds the integer arguments that are strides: factors of a work-item's id, as in `x[i * step]`.
//!
//! Libraries pass those for generality, and they are mostly 1. Code that knows so loads whole
//! vectors where it would otherwise gather, which is worth a variant from the first launch on.

use std::collections::HashSet;

use crate::ir::{Opcode, Value};
use crate::{LoweredKernel, Primitive};

/// Sets `is_stride` on the arguments, by following the ids forwards through integer arithmetic.
pub fn find(LoweredKernel { item, kernel }: &mut LoweredKernel) {
    use Opcode::*;
    let mut work = item.instructions();
    work.retain(|&it| {
        matches!(Primitive::called_by(it), Some(Primitive::LocalId(0) | Primitive::GlobalId(0)))
    });
    let (mut seen, mut offsets) = (HashSet::new(), HashSet::new());
    while let Some(value) = work.pop() {
        for user in value.users().into_iter().filter(|it| it.ty().is_int() && seen.insert(*it)) {
            if user.is(LLVMMul) {
                offsets.extend(user.operands().into_iter().filter_map(|it| argument(it, *item)));
            }
            work.push(user);
        }
    }
    for argument in kernel.arguments.iter_mut().filter(|argument| argument.is_integer) {
        argument.is_stride = offsets.contains(&i64::from(argument.offset));
    }
}

/// Where `value` is in the block of `item`'s arguments, if it is one of those, perhaps converted.
fn argument(value: Value, item: Value) -> Option<i64> {
    use Opcode::*;
    match value.opcode()? {
        LLVMSExt | LLVMZExt | LLVMTrunc | LLVMFreeze => argument(value.operand(0), item),
        LLVMLoad => {
            let (base, offset) = value.operand(0).base_and_offset();
            (base == item.parameters()[0]).then_some(offset)
        }
        _ => None,
    }
}
