//! Finds the underlying object of a pointer.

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
