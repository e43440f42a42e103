//! Scoped no-alias metadata for buffer arguments, in variants that are specialised for launches
//! whose buffers are aligned and do not overlap.
//!
//! Each access is marked, and not the pointer. So a barrier or a fence, which has no metadata,
//! still counts as changing every buffer that the kernel can write. `item` is the IR of one
//! work-item, whose only parameter points to the kernel's packed arguments.

use std::collections::HashMap;

use sluice_abi::launch::MEMORY_ALIGN;
use sluice_abi::program::{Argument, ArgumentKind, Kernel};

use super::pointers::{is_private, is_simple_load, underlying_object, writes_elsewhere};
use crate::ir::{Opcode, Type, Value, space};

/// Marks the accesses of `item` that go to one known buffer.
pub fn add_metadata(item: Value, kernel: &Kernel) {
    let buffers = loads_of_buffers(item, kernel);
    for load in buffers.keys() {
        load.set_metadata("align", Value::node(&[Value::u64(MEMORY_ALIGN.into())]));
    }
    let buffer_of = |pointer| underlying_object(pointer).and_then(|object| buffers.get(&object));
    // A pointer that an earlier launch left in memory might lead to any buffer.
    let is_known = |pointer: Value| {
        pointer.ty().address_space() == space::LOCAL
            || is_private(pointer)
            || buffer_of(pointer).is_some()
    };
    let knows_all_writes =
        !item.instructions().into_iter().any(|it| writes_elsewhere(it, is_known));

    let domain = Value::node(&[Value::text("buffers")]);
    let scopes = |wanted: &dyn Fn(u32) -> bool| {
        let all = kernel.arguments.iter().filter(|argument| is_buffer(argument));
        let names = all.filter(|it| wanted(it.offset)).map(|it| format!("buffer {}", it.offset));
        let scopes = names.map(|name| Value::node(&[Value::text(&name), domain]));
        Value::node(&scopes.collect::<Vec<_>>())
    };
    for access in item.instructions() {
        let Some(buffer) = access.address().and_then(buffer_of) else { continue };
        if access.is_volatile() || access.is_atomic() {
            continue;
        }
        access.set_metadata("alias.scope", scopes(&|offset| offset == buffer.offset));
        access.set_metadata("noalias", scopes(&|offset| offset != buffer.offset));
        let is_read_only = buffer.kind != ArgumentKind::Global { may_write: true };
        if is_read_only && knows_all_writes && is_simple_load(access) {
            access.set_invariant();
        }
    }
}

fn is_buffer(argument: &Argument) -> bool {
    matches!(argument.kind, ArgumentKind::Global { .. } | ArgumentKind::Constant)
}

/// The instructions that take a buffer's address from the kernel's packed arguments.
pub fn loads_of_buffers(item: Value, kernel: &Kernel) -> HashMap<Value, &Argument> {
    let block = item.parameters()[0];
    let offset_of = |pointer: Value| match pointer {
        _ if pointer == block => Some(0),
        _ if pointer.is(Opcode::LLVMGetElementPtr) => match pointer.operands()[..] {
            [base, bytes] if base == block && pointer.gep_source_type() == Type::i8() => {
                bytes.as_uint()
            }
            _ => None,
        },
        _ => None,
    };
    let loads = item.instructions().into_iter().filter(|load| load.is(Opcode::LLVMLoad));
    loads
        .filter(|load| load.ty().is_pointer())
        .filter_map(|load| {
            let offset = offset_of(load.operand(0))?;
            let is_it = |it: &&Argument| u64::from(it.offset) == offset && is_buffer(it);
            Some((load, kernel.arguments.iter().find(is_it)?))
        })
        .collect()
}
