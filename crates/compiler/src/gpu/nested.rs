//! Joins a program's kernels and blocks to the runtime for children. `library/gpu/item.h` in
//! `sluice-builtins` has the other side of each call made here.
//!
//! An item function that uses the runtime is first inlined into a *body*, which also has the
//! runtime's state for the work-item as a parameter, and which a failed launch can return from.

use std::collections::HashMap;

use sluice_abi::gpu::{DISPATCHER, GPU_MAX_GROUP_ITEMS, GPU_TRAIT_BARRIERS, GPU_TRAIT_UNIFORM};

use super::{call_runtime, entry, memory, primitive_calls, warp};
use crate::ir::{Builder, Linkage, Module, Place, Type, Value, space};
use crate::{LoweredKernel, Primitive};

const BODY_PREFIX: &str = "body_of_";
const CLK_ENQUEUE_FAILURE: i64 = -101;

/// Makes the dispatcher's entry, and the two functions through which the runtime knows the blocks.
pub fn dispatcher(module: &Module, kernels: &[LoweredKernel]) -> Value {
    let blocks: Vec<_> = (0..).zip(kernels).filter(|(_, block)| block.kernel.is_block).collect();

    let run = Type::void().function(&[Type::i32(), Type::ptr()]);
    let run = module.add_function("__sluice_run_block", run);
    switch_on_block(run, &blocks, |builder, block| {
        builder.call(block_body(module, block), &[run.parameters()[1]]);
        builder.ret_void();
    });
    let traits = Type::i32().function(&[Type::i32()]);
    let traits = module.add_function("__sluice_block_traits", traits);
    switch_on_block(traits, &blocks, |builder, LoweredKernel { kernel, .. }| {
        let barriers = if kernel.has_barriers { GPU_TRAIT_BARRIERS } else { 0 };
        let uniform = if kernel.uniform_groups { GPU_TRAIT_UNIFORM } else { 0 };
        builder.ret(Value::u32(kernel.local_bytes | barriers | uniform));
    });

    let parameters = [Type::ptr_in(space::GLOBAL), Type::i32(), Type::i32()];
    let entry = entry::add(module, DISPATCHER, &parameters);
    entry.add_string_attribute("nvvm.maxntid", &GPU_MAX_GROUP_ITEMS.to_string());
    entry.add_string_attribute("nvvm.minctasm", "1");
    let [store, launch, bytes] = entry.parameters()[..] else { unreachable!() };
    let builder = Builder::at_end(entry.append_block("entry"));
    let arguments = [store, launch, memory::dynamic_shared(module), bytes];
    call_runtime(module, &builder, "dispatch", Type::void(), &arguments);
    builder.ret_void();
    entry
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

/// The code of one work-item of a child, given the runtime's state.
fn block_body(module: &Module, LoweredKernel { item, kernel }: &LoweredKernel) -> Value {
    // A cell holds other arguments later in the same run of the dispatcher.
    item.instructions().into_iter().for_each(|load| load.remove_metadata("invariant.load"));
    let body = add_body(module, *item, 1);
    let state = body.parameters()[0];
    fill_body(body, *item, |builder| {
        call_runtime(module, builder, "item_arguments", Type::ptr(), &[state])
    });

    // Each question is asked once, at the start, since the answers come from memory.
    let start = Builder::before(body.entry_block().instructions()[0]);
    let local = Type::ptr_in(space::LOCAL);
    let local_memory = call_runtime(module, &start, "item_local_memory", local, &[state]);
    let local_arguments = start.offset(local_memory, Value::u64(kernel.local_bytes.into()));
    memory::move_local_variables(module, body, &start, local_memory);
    let mut answers = HashMap::from([(Primitive::LocalArguments, local_arguments)]);
    let awaited = warp::blocks_before_waits(body);
    for (call, primitive) in primitive_calls(body) {
        if primitive.is_nested() && awaited.contains(&call.block()) {
            pass_without_leaving(module, &start, call, primitive, state);
        } else if primitive.is_pure() {
            let ask = || runtime_form(module, &start, call, primitive, state);
            call.replace_with(*answers.entry(primitive).or_insert_with(ask));
        } else {
            pass_to_runtime(module, call, primitive, state);
        }
    }
    body
}

/// Adds an empty body for `item`, whose parameters are all pointers.
pub fn add_body(module: &Module, item: Value, parameters: usize) -> Value {
    let ty = Type::void().function(&vec![Type::ptr(); parameters]);
    let body = module.add_function(&format!("{BODY_PREFIX}{}", item.name()), ty);
    body.set_linkage(Linkage::LLVMInternalLinkage);
    body.add_attribute(Place::Function, "convergent");
    body
}

/// Inlines `item` into its body, with the argument block that `arguments` gives.
pub fn fill_body(body: Value, item: Value, arguments: impl FnOnce(&Builder) -> Value) {
    let (start, rest) = (body.append_block("entry"), body.append_block(""));
    let builder = Builder::at_end(start);
    let arguments = arguments(&builder);
    builder.jump(rest);
    builder.move_to_end(rest);
    let call = builder.call(item, &[arguments]);
    builder.ret_void();
    call.inline();
}

/// Replaces a call of a primitive with one of the runtime.
pub fn pass_to_runtime(module: &Module, call: Value, primitive: Primitive, state: Value) {
    call.replace_with(runtime_form(module, &Builder::before(call), call, primitive, state));
}

/// The same for a work-item that its warp may wait for, and that so must go on when the launch
/// fails. The call gets a body of its own to leave, and then gives an error or a null event.
fn pass_without_leaving(
    module: &Module,
    start: &Builder,
    call: Value,
    primitive: Primitive,
    state: Value,
) {
    if !matches!(primitive, Primitive::Enqueue | Primitive::Marker | Primitive::CreateUserEvent) {
        return pass_to_runtime(module, call, primitive, state);
    }
    let (ty, builder) = (call.ty(), Builder::before(call));
    let result = start.alloca(ty, 8);
    let failure = if primitive == Primitive::CreateUserEvent { 0 } else { CLK_ENQUEUE_FAILURE };
    builder.store(ty.const_int(failure), result, 8);

    let arguments = [vec![result, state], call.arguments()].concat();
    let types: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
    let body = module.add_function(&format!("{BODY_PREFIX}call"), Type::void().function(&types));
    body.set_linkage(Linkage::LLVMInternalLinkage);
    body.add_attribute(Place::Function, "convergent");
    let (inner, given) = (Builder::at_end(body.append_block("entry")), body.parameters());
    let name = primitive.name().replace("__sluice_", "item_");
    inner.store(call_runtime(module, &inner, &name, ty, &given[1..]), given[0], 8);
    inner.ret_void();

    builder.call(body, &arguments);
    call.replace_with(builder.load(ty, result, 8));
}

fn runtime_form(
    module: &Module,
    builder: &Builder,
    call: Value,
    primitive: Primitive,
    state: Value,
) -> Value {
    let name = primitive.name().trim_start_matches("__sluice_");
    let with_dimension =
        name.rsplit_once('_').and_then(|(name, dim)| Some((name, Value::u32(dim.parse().ok()?))));
    let (name, arguments) = match with_dimension {
        Some((name, dim)) => (name, vec![state, dim]),
        None => (name, [vec![state], call.arguments()].concat()),
    };
    call_runtime(module, builder, &format!("item_{name}"), call.ty(), &arguments)
}

/// Inlines the linked runtime into the bodies, where leaving an item is then a plain return.
pub fn inline_runtime(module: &Module) {
    inline_all(module, "__sluice_");
    for call in module.function("__sluice_leave_item").map(Value::calls).unwrap_or_default() {
        let block = call.block();
        block.terminator().expect("the block is finished").erase();
        call.erase();
        Builder::at_end(block).ret_void();
    }
    inline_all(module, BODY_PREFIX);
}

fn inline_all(module: &Module, prefix: &str) {
    for function in module.definitions() {
        let is_slow_path = function.has_attribute(Place::Function, "noinline");
        if function.name().starts_with(prefix) && !is_slow_path {
            function.add_attribute(Place::Function, "alwaysinline");
        }
    }
    module.run_passes("always-inline,globaldce", None);
}
