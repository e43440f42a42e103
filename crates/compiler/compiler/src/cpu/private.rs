//! Decides where a kernel's private arrays live: on the thread's stack, or in a *frame*, the
//! scratch memory that each SIMD vector of work-items has to itself.
//!
//! `item` is an *item function*: the IR of one work-item of a kernel.
//!
//! `Primitive::Barrier`, `Primitive::IsPrivate` and `Placeholder::Frame` are calls of undefined
//! functions. They stand for a barrier, a test of whether a generic pointer is to private memory,
//! and the frame's address.

use super::build::lies_in;
use super::placeholder::Placeholder;
use super::target::Target;
use crate::Primitive;
use crate::ir::{Builder, Opcode, Value};
use crate::packer::Packer;

/// The most private memory on the stack, which may be a small one of the application's.
const STACK_BYTES: u64 = 8 << 10;

/// The private arrays of a function.
pub fn arrays(function: Value) -> Vec<Value> {
    let mut found = function.instructions();
    found.retain(|instruction| instruction.is(Opcode::LLVMAlloca));
    found
}

/// The size of one private array.
pub fn array_bytes(target: &Target, array: Value) -> u64 {
    let count = array.operand(0).as_uint().expect("OpenCL C has no arrays of variable length");
    target.layout.size(array.allocated_type()) * count
}

/// The size of a function's private arrays.
pub fn bytes(target: &Target, function: Value) -> u64 {
    arrays(function).into_iter().map(|array| array_bytes(target, array)).sum()
}

/// The size of the private arrays along the longest chain of calls from `function`.
pub fn stack_bytes(target: &Target, function: Value) -> u64 {
    let deepest = function.callees().into_iter().map(|callee| stack_bytes(target, callee)).max();
    bytes(target, function) + deepest.unwrap_or(0)
}

/// Inlines the callees that have large arrays, so that those can leave the stack too.
pub fn gather(target: &Target, item: Value) {
    let is_large = |call: &Value| {
        call.called_function().is_some_and(|callee| stack_bytes(target, callee) > STACK_BYTES)
    };
    while item.instructions().into_iter().find(is_large).is_some_and(Value::inline) {}
}

/// Moves the arrays to the frame if they are large, must outlive a barrier, or must be told from
/// other memory. Returns the frame's layout, to which the values that are live across barriers are
/// added later.
pub fn place(target: &Target, function: Value) -> Packer {
    let mut frame = Packer::default();
    let needs_frame = |primitive| matches!(primitive, Primitive::Barrier | Primitive::IsPrivate);
    if bytes(target, function) <= STACK_BYTES && !Primitive::any_in(function, needs_frame) {
        return frame;
    }
    for array in arrays(function) {
        let offset = frame.add(array_bytes(target, array), array.alignment());
        let builder = Builder::at_start(function);
        let start = Placeholder::Frame.call(target.module, &builder);
        array.replace_with(builder.offset(start, Value::u64(offset)));
    }
    for call in function.instructions() {
        if Primitive::called_by(call) == Some(Primitive::IsPrivate) {
            let builder = Builder::before(call);
            let start = Placeholder::Frame.call(target.module, &builder);
            let inside = lies_in(&builder, call.operand(0), start, frame.end());
            call.replace_with(if frame.end() == 0 { Value::u32(0) } else { inside });
        }
    }
    frame
}
