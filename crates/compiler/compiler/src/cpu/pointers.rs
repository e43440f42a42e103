//! Finds from its underlying object which kind of memory a pointer points into.
//!
//! Each SIMD lane runs one work-item. `Placeholder::Frame` is a call that stands for the address of
//! a vector's scratch memory, which holds the private arrays that are not on the stack.

use super::placeholder::Placeholder;
use crate::ir::{Opcode, Value};
pub use crate::pointers::{is_local, origin};

/// Whether `pointer` is into memory that only this thread uses, and in which a wide access that
/// spans the lanes' addresses cannot fault. Local and scratch memory are padded for that. The stack
/// is not, but each lane has a copy of a private array there, so the span lies within those copies.
pub fn is_own_memory(pointer: Value) -> bool {
    let origin = origin(pointer);
    is_local(pointer)
        || origin.is(Opcode::LLVMAlloca)
        || Placeholder::called_by(origin) == Some(Placeholder::Frame)
}
