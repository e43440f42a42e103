//! Finds the underlying object of a pointer, and from that which kind of memory it points into.
//!
//! Each SIMD lane runs one work-item. `Placeholder::Frame` is a call that stands for the address of
//! a vector's scratch memory, which holds the private arrays that are not on the stack.

use super::placeholder::Placeholder;
use crate::ir::{Opcode, Value, space};

/// What `pointer` was made from by offsets and casts.
pub fn origin(mut pointer: Value) -> Value {
    while pointer.is(Opcode::LLVMGetElementPtr)
        || pointer.is(Opcode::LLVMAddrSpaceCast) && pointer.ty().address_space() == space::GENERIC
    {
        pointer = pointer.operand(0);
    }
    pointer
}

/// Whether `pointer` is known to be into local memory.
pub fn is_local(pointer: Value) -> bool {
    origin(pointer).ty().address_space() == space::LOCAL
}

/// Whether `pointer` is into memory that only this thread uses, and in which a wide access that
/// spans the lanes' addresses cannot fault. Local and scratch memory are padded for that. The stack
/// is not, but each lane has a copy of a private array there, so the span lies within those copies.
pub fn is_own_memory(pointer: Value) -> bool {
    let origin = origin(pointer);
    is_local(pointer)
        || origin.is(Opcode::LLVMAlloca)
        || Placeholder::called_by(origin) == Some(Placeholder::Frame)
}
