//! Generates the entry of the *dispatcher*, the persistent kernel that runs all the children of a
//! launch.
//!
//! The dispatcher's logic is a runtime written in OpenCL C, which knows the program's blocks (the
//! closures that `enqueue_kernel` takes) only by index. This file defines the functions that it
//! calls, each a switch on that index, with the blocks inlined: defunctionalisation. In a block,
//! the *primitives*, which are placeholder calls for ids, barriers and the like, become calls of
//! the runtime.
//!
//! Each kernel that enqueues is compiled in too, like a block. A launch of one whose children might
//! not fit in memory is run by the dispatcher, a part at a time.
//!
//! `item` is an *item function*: the IR of one work-item of a kernel.
//!
//! A *child* is a block that has been enqueued, and its *record* holds its range and arguments. The
//! entry's `store` is the device memory for records. A block's *traits* are one word with the size
//! of its `local` variables and some flags. A *body* is an item function that also takes the
//! runtime's state. `guard_warp_waits` keeps a lane from waiting for lanes that a failed launch has
//! ended.

use std::collections::HashMap;

use sluice_abi::gpu::{
    DISPATCHER, GPU_MAX_GROUP_ITEMS, GPU_TRAIT_BARRIERS, GPU_TRAIT_ENQUEUES, GPU_TRAIT_GATED,
    GPU_TRAIT_UNIFORM,
};
use sluice_abi::launch::MEMORY_ALIGN;
use sluice_abi::program::Kernel;

use super::nested::{
    add_body, call_runtime, fill_body, guard_warp_waits, pass_to_runtime, runtime_form,
};
use super::{entry, shared_memory, special_registers};
use crate::ir::{Builder, Module, Place, Type, Value, space};
use crate::{LoweredKernel, Primitive, local_variables};

/// Makes the dispatcher's entry, and the functions through which the runtime knows the blocks.
pub fn add(module: &Module, kernels: &[LoweredKernel]) -> Value {
    let is_dispatched = |kernel: &Kernel| kernel.is_block || kernel.enqueues;
    let blocks: Vec<_> = (0..).zip(kernels).filter(|(_, it)| is_dispatched(&it.kernel)).collect();

    let has_groups = blocks.iter().any(|(_, LoweredKernel { item, kernel })| {
        needs_whole_groups(kernel)
            || kernel.local_bytes > 0
            || Primitive::any_in(*item, |primitive| primitive == Primitive::LocalArguments)
    });
    let has_waits = blocks.iter().any(|(_, it)| it.kernel.suspends);
    for (name, holds) in [("__sluice_has_groups", has_groups), ("__sluice_has_waits", has_waits)] {
        let answer = module.add_function(name, Type::i32().function(&[]));
        Builder::at_end(answer.append_block("entry")).ret(Value::u32(holds.into()));
    }

    let run = Type::void().function(&[Type::i32(), Type::ptr()]);
    let run = module.add_function("__sluice_run_block", run);
    switch_on_block(run, &blocks, |builder, block| {
        builder.call(block_body(module, block), &[run.parameters()[1]]);
        builder.ret_void();
    });
    let traits = Type::i32().function(&[Type::i32()]);
    let traits = module.add_function("__sluice_block_traits", traits);
    switch_on_block(traits, &blocks, |builder, LoweredKernel { item, kernel }| {
        let barriers = if needs_whole_groups(kernel) { GPU_TRAIT_BARRIERS } else { 0 };
        let uniform = if kernel.uniform_groups { GPU_TRAIT_UNIFORM } else { 0 };
        let enqueues = if kernel.enqueues { GPU_TRAIT_ENQUEUES } else { 0 };
        let gated = if kernel.is_gated { GPU_TRAIT_GATED } else { 0 };
        let flags = barriers | uniform | enqueues | gated;
        builder.ret(Value::u32(variable_bytes(module, *item) | flags));
    });

    let parameters = [Type::ptr_in(space::GLOBAL), Type::i32()];
    let entry = entry::add(module, DISPATCHER, &parameters);
    entry.add_string_attribute("nvvm.maxntid", &GPU_MAX_GROUP_ITEMS.to_string());
    entry.add_string_attribute("nvvm.minctasm", "1");
    let [store, bytes] = entry.parameters()[..] else { unreachable!() };
    let builder = Builder::at_end(entry.append_block("entry"));
    let arguments = [store, shared_memory::dynamic_shared(module), bytes];
    call_runtime(module, &builder, "dispatch", Type::void(), &arguments);
    builder.ret_void();
    entry
}

/// Whether the work-items of a group must run at once, each in its own lane. A block that uses
/// sub-groups is already marked as having barriers. Assembly that reads `%tid` may take it to match
/// `%laneid`.
fn needs_whole_groups(kernel: &Kernel) -> bool {
    kernel.has_barriers || kernel.reads_gpu_ids || !kernel.is_block && kernel.sees_sub_groups
}

/// The size of the `local` variables of `item`, with the padding before its `local` arguments. A
/// parent's own entry may need more, for its barriers.
fn variable_bytes(module: &Module, item: Value) -> u32 {
    local_variables::bytes(module, item).next_multiple_of(MEMORY_ALIGN.into()) as u32
}

/// Defines `function` by cases of its first parameter, a block's index.
fn switch_on_block(
    function: Value,
    blocks: &[(u32, &LoweredKernel)],
    case: impl Fn(&Builder, &LoweredKernel),
) {
    function.add_attribute(Place::Function, "convergent");
    let (start, otherwise) = (function.append_block("entry"), function.append_block(""));
    Builder::at_end(otherwise).unreachable();
    let mut cases = Vec::new();
    for &(index, block) in blocks {
        let target = function.append_block("");
        case(&Builder::at_end(target), block);
        cases.push((Value::u32(index), target));
    }
    Builder::at_end(start).switch(function.parameters()[0], otherwise, &cases);
}

/// The code of one work-item of a child or a parent, given the runtime's state.
fn block_body(module: &Module, LoweredKernel { item, kernel }: &LoweredKernel) -> Value {
    // The child's record is reused for other arguments later in the same run of the dispatcher.
    item.instructions().into_iter().for_each(|load| load.remove_metadata("invariant.load"));
    let body = add_body(module, *item, 1);
    let state = body.parameters()[0];
    let arguments = if kernel.is_block { "item_arguments" } else { "item_parent_arguments" };
    fill_body(body, *item, |builder| {
        call_runtime(module, builder, arguments, Type::ptr(), &[state])
    });
    special_registers::replace(module, body);

    // Each id or size is computed once, at the start, since it comes from memory.
    let start = Builder::before(body.entry_block().instructions()[0]);
    let local = Type::ptr_in(space::LOCAL);
    let local_memory = call_runtime(module, &start, "item_local_memory", local, &[state]);
    let local_arguments =
        start.offset(local_memory, Value::u64(variable_bytes(module, *item).into()));
    local_variables::place(module, body, |offset| start.offset(local_memory, Value::u64(offset)));
    let mut answers = HashMap::from([(Primitive::LocalArguments, local_arguments)]);
    guard_warp_waits(module, body, "item_await_lanes", state);
    for (call, primitive) in Primitive::calls_in(body) {
        if primitive.is_pure() {
            let ask = || runtime_form(module, &start, call, primitive, state);
            call.replace_with(*answers.entry(primitive).or_insert_with(ask));
        } else {
            pass_to_runtime(module, call, primitive, state);
        }
    }
    body
}
