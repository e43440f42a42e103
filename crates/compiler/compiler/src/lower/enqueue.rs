//! Turns Clang's calls for `enqueue_kernel` into calls to the library's `enqueue.cl`.
//!
//! Clang passes a kernel made from the block, and the block's literal: `{size, align, invoke,
//! captures…}`. Both are known where the call is made. So the kernel becomes an index, and the
//! enqueued kernel, the *child*, takes a run of bytes, its *argument block*, that holds only the
//! captures, then an offset for each `local` parameter.

use std::collections::HashMap;

use sluice_abi::launch::ARGUMENT_ALIGN;
use sluice_abi::nested::NO_WAIT;

use super::captures::Captures;
use super::{item, library, waits};
use crate::ir::{Builder, Module, Type, Value};
use crate::{LoweredKernel, portable};

/// Clang's functions, and whether each takes events.
const FORMS: [(&str, bool); 4] = [
    ("__enqueue_kernel_basic", false),
    ("__enqueue_kernel_varargs", false),
    ("__enqueue_kernel_basic_events", true),
    ("__enqueue_kernel_events_varargs", true),
];

/// Clang's functions that ask about a block's sub-groups. They take a range, then the block.
const QUERIES: [&str; 2] = [
    "__get_kernel_max_sub_group_size_for_ndrange_impl",
    "__get_kernel_sub_group_count_for_ndrange_impl",
];

/// One call of `enqueue_kernel`.
struct Call {
    instruction: Value,
    /// The queue, the flags and the address of the range.
    launch: [Value; 3],
    /// The wait list's length and address, and where the child's event goes.
    events: [Value; 3],
    block_kernel: Value,
    literal: Value,
    /// The address of the `local` parameters' sizes, if there are any.
    local_sizes: Option<Value>,
}

impl Call {
    fn read(instruction: Value, has_events: bool) -> Self {
        let arguments = instruction.arguments();
        let three = |first: usize| std::array::from_fn(|index| arguments[first + index]);
        let no_events = [Value::u32(0), Type::ptr().zero(), Type::ptr().zero()];
        let (events, rest) =
            if has_events { (three(3), &arguments[6..]) } else { (no_events, &arguments[3..]) };
        Self {
            instruction,
            launch: three(0),
            events,
            block_kernel: rest[0],
            literal: rest[1],
            local_sizes: rest.get(3).copied(),
        }
    }
}

/// Lowers every call, and adds each block that is enqueued to `kernels`.
pub fn lower_calls(module: &Module, kernels: &mut Vec<LoweredKernel>) {
    let mut indices = HashMap::new();
    let mut index_of = |kernels: &mut Vec<_>, block, captures, parent| {
        *indices.entry(block).or_insert_with(|| {
            kernels.push(item::of_block(module, block, captures, kernels.len(), parent));
            kernels.len() - 1
        })
    };
    for parent in module.definitions() {
        for instruction in parent.instructions() {
            let Some(callee) = instruction.called_function().map(Value::name) else { continue };
            if let Some(&(_, has_events)) = FORMS.iter().find(|(name, _)| *name == callee) {
                let call = Call::read(instruction, has_events);
                let captures = Captures::of(call.literal, module.layout());
                let index = index_of(kernels, call.block_kernel, captures, parent);
                let code = enqueue(module, &call, captures, index, &kernels[index]);
                instruction.replace_with(code);
                hide_error_code(module, code);
            } else if QUERIES.contains(&callee.as_str()) {
                let captures = Captures::of(instruction.operand(2), module.layout());
                let index = index_of(kernels, instruction.operand(1), captures, parent);
                let builder = Builder::before(instruction);
                instruction.set_operand(1, builder.inttoptr(Value::u64(index as u64), Type::ptr()));
            } else if callee.starts_with("_Z14enqueue_marker") {
                hide_error_code(module, instruction);
            }
        }
    }
    module.functions().into_iter().for_each(forget_address);
}

/// Builds the child's argument block, and the call that enqueues it.
fn enqueue(
    module: &Module,
    call: &Call,
    captures: Captures,
    index: usize,
    child: &LoweredKernel,
) -> Value {
    let parent = call.instruction.block().function();
    let bytes = child.kernel.argument_bytes;
    let entry = Builder::before(parent.entry_block().instructions()[0]);
    let block = entry.alloca(Type::i64().array((bytes / 8).max(1).into()), ARGUMENT_ALIGN);
    waits::mark_argument_block(block, call.launch[1] != Value::u32(NO_WAIT));

    let builder = Builder::before(call.instruction);
    if captures.bytes > 0 {
        let start = captures.start(&builder, call.literal);
        builder.memcpy(block, start, Value::u64(captures.bytes.into()), ARGUMENT_ALIGN);
    }
    let mut local_bytes = Value::u64(0);
    if let Some(sizes) = call.local_sizes {
        for local in 0..call.block_kernel.parameters().len() as u32 - 1 {
            let size = builder.offset(sizes, Value::u64(8 * u64::from(local)));
            let size = builder.load(Type::i64(), size, 8);
            let slot = builder.offset(block, Value::u64(captures.local_slot(local).into()));
            let arguments = [local_bytes, size, slot];
            local_bytes =
                library::call(module, &builder, "__sluice_place_local", Type::i64(), &arguments);
        }
    }
    let uniform = Value::u32(portable::has_uniform_groups(parent).into());
    let child = [Value::u32(index as u32), block, Value::u32(bytes), local_bytes, uniform];
    let arguments = [&call.launch[..], &call.events, &child].concat();
    library::call(module, &builder, "__sluice_enqueue_block", Type::i32(), &arguments)
}

/// Without `-g`, turns every failure that `call` returns into `CLK_ENQUEUE_FAILURE`.
fn hide_error_code(module: &Module, call: Value) {
    if portable::has_precise_errors(call.block().function()) {
        return;
    }
    let builder = Builder::before(call.next().expect("a call ends no block"));
    let hidden =
        library::call(module, &builder, "__sluice_hide_cause", call.ty(), &[call.ty().zero()]);
    call.replace_uses_with(hidden);
    hidden.set_operand(0, call);
}

/// Replaces the address of `function` with null, except where it is called. Only block literals
/// and kernel queries hold such an address, and nothing reads it.
fn forget_address(function: Value) {
    let calls = function.calls();
    if calls.len() < function.users().len() {
        function.replace_uses_with(function.ty().zero());
        calls.into_iter().for_each(|call| call.set_operand(call.operand_count() - 1, function));
    }
}
