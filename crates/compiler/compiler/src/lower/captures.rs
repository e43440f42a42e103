//! The layout of what an OpenCL C block captures.
//!
//! Clang keeps a block in a struct, its *literal*: `{size, align, invoke, captures…}`. When the
//! block is enqueued, its arguments are one run of bytes, the *argument block*. That holds the
//! captures without the header, and then a 32-bit offset for each `local` parameter.

use sluice_abi::launch::ARGUMENT_ALIGN;

use crate::ir::{Builder, Layout, Type, Value};

/// The size of a literal's first three fields.
const LITERAL_HEADER_BYTES: u32 = 16;

/// What a block captures.
#[derive(Clone, Copy)]
pub struct Captures {
    /// The type of the block's literal.
    pub literal: Type,
    /// The literal's alignment.
    pub align: u32,
    /// The size of the literal without its header.
    pub bytes: u32,
}

impl Captures {
    /// `literal` is an `alloca`, or a constant if the block captures nothing.
    pub fn of(literal: Value, layout: Layout) -> Self {
        if literal.is_constant() {
            let literal = Type::i8().array(LITERAL_HEADER_BYTES.into());
            return Self { literal, align: ARGUMENT_ALIGN, bytes: 0 };
        }
        let ty = literal.allocated_type();
        let bytes = layout.size(ty) as u32 - LITERAL_HEADER_BYTES;
        Self { literal: ty, align: literal.alignment(), bytes }
    }

    /// The address of the first capture in `literal`.
    pub fn start(self, builder: &Builder, literal: Value) -> Value {
        builder.offset(literal, Value::u64(LITERAL_HEADER_BYTES.into()))
    }

    /// Where the argument block holds the offset of a `local` parameter.
    pub fn local_slot(self, index: u32) -> u32 {
        self.bytes.next_multiple_of(4) + 4 * index
    }
}
