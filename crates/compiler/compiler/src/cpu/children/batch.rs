//! A second entry point for a block that is always enqueued with one work-item, which runs many
//! such child kernels in one call.
//!
//! A *block* is the closure given to `enqueue_kernel`, and the runtime keeps each pending child in
//! a *record* that holds its range and its captured variables. The batch entry is compiled as any
//! kernel is. Its argument block holds the addresses of some records, and work-item `i` reads
//! record `i`. So the vectoriser puts a child in each SIMD lane if that pays, and otherwise leaves
//! a plain loop over children.
//!
//! A *primitive* is a call of an undefined function that stands for a built-in, such as
//! `get_local_id` or `barrier`, until a back end replaces it. A *placeholder* is the same for a
//! value that this back end supplies, such as the address of local memory.

use std::mem::offset_of;

use sluice_abi::cpu::{RECORD_ARGUMENTS, RECORD_RANGE};
use sluice_abi::launch::Range;
use sluice_abi::program::Kernel;

use crate::Primitive;
use crate::cpu::placeholder::Placeholder;
use crate::cpu::plan::Prediction;
use crate::cpu::target::Target;
use crate::cpu::{entry, versions};
use crate::ir::{Builder, Place, Type, Value};
use crate::vectorised::ScalarReason;

/// A block of more instructions takes much longer than a call, so only vectors would speed it up.
const MOST_LOOPED: usize = 150;

/// What a child of one work-item gets for a primitive.
#[derive(Clone, Copy, Debug)]
enum Answer {
    Constant(i64),
    /// What the record's [`Range`] has at this offset.
    InRange(usize),
    /// What any kernel would get.
    Unchanged,
}

/// Adds the batch entry of `kernel` if it can have one and would gain by it, and then sets its
/// `batch_width`. `item` is the IR of one work-item, and stays as it is. `forced` is a vector width
/// to use whatever the cost model says.
pub fn build(target: &Target, item: Value, kernel: &mut Kernel, forced: Option<u32>) {
    let can_share_a_call = |found: Value| {
        Placeholder::called_by(found).is_none()
            && Primitive::called_by(found).is_none_or(|primitive| answer(primitive).is_some())
    };
    if kernel.enqueues || !item.instructions().into_iter().all(can_share_a_call) {
        return;
    }
    let mut batch = Kernel { name: kernel.batch_name(), argument_bytes: 0, ..kernel.clone() };
    let children = over_children(target, item);
    if !gains(target, children, &batch, forced) {
        return children.erase();
    }
    let (versions, _) = versions::build(target, children, &mut batch, forced);
    entry::build(target, &batch, versions);
    kernel.cpu.batch_width = batch.initial_width();
    kernel.cpu.scratch_per_group = kernel.cpu.scratch_per_group.max(batch.cpu.scratch_per_group);
}

/// Whether the batch entry `children` is expected to be faster than a call for each child.
fn gains(target: &Target, children: Value, batch: &Kernel, forced: Option<u32>) -> bool {
    let copy = children.clone_function();
    let plan = versions::plan(target, copy, batch, forced, |_| ());
    copy.erase();
    match plan.map(|plan| plan.prediction) {
        Ok(Prediction::Vector | Prediction::ProbablyVector) => true,
        Ok(Prediction::ProbablyScalar) | Err(ScalarReason::Slower) => {
            children.instructions().len() <= MOST_LOOPED
        }
        Err(_) => false,
    }
}

/// A copy of `item` in which each work-item is one child.
fn over_children(target: &Target, item: Value) -> Value {
    let copy = item.clone_function();
    copy.remove_attribute(Place::Parameter(0), "dereferenceable");
    let (records, instructions) = (copy.parameters()[0], copy.instructions());
    let users = records.users();

    let builder = Builder::at_start(copy);
    let index = Primitive::GlobalId(0).ask(target.module, &builder);
    let place = builder.gep(Type::ptr(), records, &[index]);
    let record = builder.load_invariant(Type::ptr(), place, 8);
    let within =
        |builder: &Builder, offset: usize| builder.offset(record, Value::u64(offset as u64));
    let arguments = within(&builder, RECORD_ARGUMENTS);
    users.into_iter().for_each(|user| user.replace_operand(records, arguments));

    for call in instructions {
        match Primitive::called_by(call).and_then(answer) {
            Some(Answer::Constant(value)) => call.replace_with(call.ty().const_int(value)),
            Some(Answer::InRange(offset)) => {
                let builder = Builder::before(call);
                let field = within(&builder, RECORD_RANGE + offset);
                call.replace_with(builder.load_invariant(call.ty(), field, 4));
            }
            Some(Answer::Unchanged) | None => {}
        }
    }
    copy
}

/// `None` for a primitive that needs the child to have a group of its own.
fn answer(primitive: Primitive) -> Option<Answer> {
    use Primitive::*;
    Some(match primitive {
        LocalId(_) | GroupId(_) => Answer::Constant(0),
        LocalSize(_) | GroupCount(_) | GlobalSize(_) => Answer::Constant(1),
        GlobalId(dim) | GlobalOffset(dim) => {
            Answer::InRange(offset_of!(Range, global_offset) + 8 * dim)
        }
        EnqueuedLocalSize(dim) => Answer::InRange(offset_of!(Range, local_size) + 4 * dim),
        WorkDim => Answer::InRange(offset_of!(Range, work_dim)),
        DefaultQueue | PrintBuffer | IsPrivate => Answer::Unchanged,
        _ => return None,
    })
}
