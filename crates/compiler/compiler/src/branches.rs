//! Small pieces of control flow that several passes add.

use crate::ir::{Block, Builder, IntPredicate, Value};

/// Cuts the block of `instruction` before it. Returns a builder at the end of the first part, which
/// has no terminator yet, and the second part.
pub fn cut_before(instruction: Value) -> (Builder, Block) {
    let (first, second) = (instruction.block(), instruction.split_before());
    first.terminator().expect("the block was just split").erase();
    (Builder::at_end(first), second)
}

/// Returns a builder for code that runs just before `instruction`, if `value` is not 0.
pub fn if_nonzero(value: Value, instruction: Value) -> Builder {
    let (builder, rest) = cut_before(instruction);
    let then = rest.function().append_block("");
    let is_nonzero = builder.icmp(IntPredicate::LLVMIntNE, value, value.ty().zero());
    builder.branch(is_nonzero, then, rest);
    Builder::before(Builder::at_end(then).jump(rest))
}
