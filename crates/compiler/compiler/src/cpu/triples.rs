//! Splits the pieces in which `vload3` and `vstore3` move three values, such as a pixel, into one
//! access for each value.
//!
//! LLVM leaves those functions as an access of a vector of one or two values, beside an access of a
//! number. Each piece alone has gaps between one work-item's values and the next's. As numbers, the
//! three can be [merged](super::bundle) into one access with no gaps.

use super::analysis::Address;
use super::build::advance;
use crate::ir::{Builder, Layout, Opcode, Value};

/// A number is looked for among so many instructions after a piece.
const FURTHEST: usize = 12;

pub fn split(function: Value, layout: Layout) {
    for block in function.blocks() {
        let instructions = block.instructions();
        let is_piece = |&at: &usize| {
            let mut later = instructions[at + 1..].iter().take(FURTHEST);
            is_short_vector_access(instructions[at])
                && later.any(|&other| is_next_number(instructions[at], other, layout))
        };
        let pieces = Vec::from_iter((0..instructions.len()).filter(is_piece));
        pieces.into_iter().for_each(|at| split_access(instructions[at], layout));
    }
}

fn is_short_vector_access(access: Value) -> bool {
    (access.is(Opcode::LLVMLoad) || access.is(Opcode::LLVMStore))
        && !access.is_atomic()
        && !access.is_volatile()
        && access.moved().ty().is_vector()
        && access.moved().ty().lanes() <= 2
}

/// Whether `other` moves one more element, from or to just past those of `piece`.
fn is_next_number(piece: Value, other: Value, layout: Layout) -> bool {
    let ty = piece.moved().ty();
    let address = |access: Value| Address::of(pointer(access), layout);
    other.opcode() == piece.opcode() && other.moved().ty() == ty.element() && {
        let (first, next) = (address(piece), address(other));
        let bytes = u64::from(ty.lanes()) * layout.size(ty.element());
        bytes == layout.store_size(ty)
            && first.is_near(&next)
            && next.offset.wrapping_sub(first.offset) == bytes as i64
    }
}

fn split_access(access: Value, layout: Layout) {
    let (builder, ty) = (&Builder::before(access), access.moved().ty());
    let bytes = layout.size(ty.element());
    let align = access.alignment().min(bytes as u32);
    let address = |at: u32| advance(builder, pointer(access), Value::u64(u64::from(at) * bytes));
    if access.is(Opcode::LLVMLoad) {
        let load = |made, at| {
            let part = builder.load(ty.element(), address(at), align);
            builder.insert_element(made, part, Value::u32(at))
        };
        access.replace_with((0..ty.lanes()).fold(ty.poison(), load));
    } else {
        for at in 0..ty.lanes() {
            builder.store(
                builder.extract_element(access.moved(), Value::u32(at)),
                address(at),
                align,
            );
        }
        access.erase();
    }
}

fn pointer(access: Value) -> Value {
    access.address().expect("it is a load or a store")
}
