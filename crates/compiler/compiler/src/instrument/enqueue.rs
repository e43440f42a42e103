//! The checks of `sluice check` around `enqueue_kernel`. They test the range of the enqueued block,
//! the *child*, and pass on the bounds of the pointers that it captures, their *extents*.
//!
//! The parent builds the child's *argument block*, which is its captures and then its `local`
//! parameters, in a private array. That array is marked with metadata, so that it can be found
//! after inlining. An *item function* is the code of one work-item of a kernel.
//!
//! `Call::Pass` gives the device an extent: an offset, an object's size and the object's number.
//! `Call::SuspectRange` reports a range, and its poison argument is later replaced by a source
//! location. A *primitive* is a call of an undefined function that stands for a built-in, such as
//! `get_local_id` or `barrier`, until a back end replaces it.

use sluice_abi::checks::KernelChecks;
use sluice_abi::nested::WAIT_KERNEL;

use super::access::skip_unless;
use super::calls::Call;
use super::provenance::ExtentBuilder;
use crate::ir::{Builder, IntPredicate, Module, Opcode, Type, Value};
use crate::{LoweredKernel, Primitive};

/// The metadata of the private array in which a child's argument block is made: its index, and
/// whether it is known to wait for the whole of its parent.
const CHILD: &str = "sluice.child";

/// The operands of the library's `__sluice_enqueue_block`.
const FLAGS: usize = 1;
const RANGE: usize = 2;
const KERNEL_INDEX: usize = 6;
const ARGUMENTS: usize = 7;
const LOCAL_BYTES: usize = 9;
/// Where an `ndrange_t` has its three global sizes, and its three local ones.
const GLOBAL_SIZES: u64 = 32;
const LOCAL_SIZES: u64 = 56;

/// A pointer that is stored in a child's argument block.
pub struct Capture {
    pub store: Value,
    /// Where in the block.
    pub offset: u32,
}

/// The size of what a block captures, which its item function starts by copying.
pub fn capture_bytes(LoweredKernel { item, kernel }: &LoweredKernel) -> u32 {
    let copy = item.instructions().into_iter().find(|found| kernel.is_block && found.is_copy());
    copy.and_then(|copy| copy.operand(2).as_uint()).unwrap_or(0) as u32
}

fn enqueue_calls(module: &Module) -> Vec<Value> {
    module.function("__sluice_enqueue_block").map(Value::calls).unwrap_or_default()
}

/// Marks the argument block of each child, so that [`children`] finds it after inlining.
pub fn mark_children(module: &Module) {
    for call in enqueue_calls(module) {
        let waits = Value::bool(call.operand(FLAGS) == Value::u32(WAIT_KERNEL));
        let child = Value::node(&[call.operand(KERNEL_INDEX), waits]);
        call.operand(ARGUMENTS).set_metadata(CHILD, child);
    }
}

/// Adds the check of the range, and passes the extent of each `local` parameter.
/// This must precede the inlining of the library's calls, since the library refuses some ranges by
/// itself, and keeps no size of a `local` parameter.
pub fn prepare(module: &Module, kernels: &[KernelChecks]) {
    for call in enqueue_calls(module) {
        let index = call.operand(KERNEL_INDEX);
        let child = &kernels[index.as_uint().expect("the index is constant") as usize];

        // Each `__sluice_place_local(used, size, slot)` takes the result of the one before.
        let (mut places, mut used) = (Vec::new(), call.operand(LOCAL_BYTES));
        while used.is(Opcode::LLVMCall) {
            places.push(used);
            used = used.operand(0);
        }
        for (object, place) in (child.first_object..).zip(places.into_iter().rev()) {
            let extent = [place.operand(2), Value::u64(0), place.operand(1), Value::u64(object)];
            Call::Pass.make(module, &Builder::before(call), &extent);
        }
        (0..3).for_each(|dimension| check_range(module, call, dimension));
    }
}

/// Reports each refused child that `item` ignores to the checker, which knows its line. That takes
/// the place of the driver's own report.
pub fn report_refusals(module: &Module, item: Value) {
    for (call, primitive) in Primitive::calls_in(item) {
        if primitive == Primitive::IgnoredRefusal {
            let builder = Builder::before(call);
            builder.locate_at(call);
            Call::Refused.make(module, &builder, &[Type::i64().poison(), call.operand(0)]);
            call.erase();
        }
    }
}

/// Reports a local size that exceeds the global size in `dimension`.
fn check_range(module: &Module, call: Value, dimension: u64) {
    use IntPredicate::LLVMIntULT;
    let (builder, range, long) = (Builder::before(call), call.operand(RANGE), Type::i64());
    let [global, local] = [GLOBAL_SIZES, LOCAL_SIZES].map(|sizes| {
        builder.load(long, builder.offset(range, Value::u64(sizes + 8 * dimension)), 8)
    });
    let dimensions = builder.zext(builder.load(Type::i32(), range, 4), long);
    let dimension = Value::u64(dimension);
    let is_used = builder.icmp(LLVMIntULT, dimension, dimensions);
    let is_suspect = builder.and(is_used, builder.icmp(LLVMIntULT, global, local));
    let arguments = [long.poison(), dimension, global, local];
    skip_unless(is_suspect, Call::SuspectRange.make(module, &builder, &arguments));
}

/// Each place where `item` makes an argument block: the child's index, and the pointers in it.
/// Those inside a struct that is copied whole are not seen.
pub fn children(item: Value) -> Vec<(usize, Vec<Capture>)> {
    let instructions = item.instructions();
    let is_pointer_store =
        |it: &&Value| it.is(Opcode::LLVMStore) && it.operand(0).ty().is_pointer();
    let child = |&block: &Value| {
        let index = block.metadata(CHILD)?.operand(0).as_uint()? as usize;
        let captures = instructions.iter().filter(is_pointer_store).filter_map(|&store| {
            let (base, offset) = store.operand(1).base_and_offset();
            (base == block).then_some(Capture { store, offset: offset as u32 })
        });
        Some((index, captures.collect()))
    };
    instructions.iter().filter_map(child).collect()
}

/// Whether `item` may order a child after the accesses of some work-items only, and not after the
/// whole kernel. It may if a child does not wait for its parent, or through markers or user events.
pub fn orders_single_items(item: Value) -> bool {
    use Primitive::*;
    item.instructions().into_iter().any(|found| {
        found.metadata(CHILD).is_some_and(|child| child.operand(1).is_zero())
            || matches!(
                Primitive::called_by(found),
                Some(Marker | CreateUserEvent | SetUserEventStatus)
            )
    })
}

/// Tells the device the extent of each captured pointer, which may itself be out of bounds.
pub fn pass_captures(module: &Module, item: Value, extents: &mut ExtentBuilder) {
    for Capture { store, .. } in children(item).into_iter().flat_map(|(_, captures)| captures) {
        let [offset, size, object] = extents.extent(store.operand(0)).parts();
        Call::Pass.make(module, &Builder::before(store), &[store.operand(1), offset, size, object]);
    }
}
