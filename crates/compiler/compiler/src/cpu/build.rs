//! Helpers that emit small, common pieces of LLVM IR: mutable variables, conditionals, counted
//! loops and comparisons. Several stages of the CPU back end share them.

use crate::ir::{Block, Builder, IntPredicate, Type, Value};

/// A stack slot that `sroa` later turns into SSA values, so that no stage places phis itself.
#[derive(Clone, Copy, Debug)]
pub struct Variable(Value);

impl Variable {
    /// A new variable of the function that `builder` is in.
    pub fn new(builder: &Builder, ty: Type) -> Self {
        Self(stack_slot(builder, ty, 1))
    }

    /// A new variable, set to `value` here.
    pub fn holding(builder: &Builder, value: Value) -> Self {
        let variable = Self::new(builder, value.ty());
        variable.set(builder, value);
        variable
    }

    /// What it holds.
    pub fn ty(self) -> Type {
        self.0.allocated_type()
    }

    /// Reads it.
    pub fn get(self, builder: &Builder) -> Value {
        builder.load(self.ty(), self.0, 1)
    }

    /// Writes it.
    pub fn set(self, builder: &Builder, value: Value) {
        builder.store(value, self.0, 1);
    }
}

/// Room for a `ty` on the stack of the function that `builder` is in.
pub fn stack_slot(builder: &Builder, ty: Type, align: u32) -> Value {
    Builder::at_start(builder.block().function()).alloca(ty, align)
}

/// A new, empty block in the function that `builder` is in.
pub fn new_block(builder: &Builder) -> Block {
    builder.block().function().append_block("")
}

/// Jumps to a new block, and goes on there.
pub fn enter_new_block(builder: &Builder) -> Block {
    let block = new_block(builder);
    builder.jump(block);
    builder.move_to_end(block);
    block
}

/// Goes on in a new block if `condition` holds, and else to `otherwise`.
pub fn continue_if(builder: &Builder, condition: Value, otherwise: Block) -> Value {
    let then = new_block(builder);
    let branch = builder.branch(condition, then, otherwise);
    builder.move_to_end(then);
    branch
}

/// Runs `body` if `condition` holds.
pub fn only_if(builder: &Builder, condition: Value, body: impl FnOnce()) {
    let after = new_block(builder);
    continue_if(builder, condition, after);
    body();
    builder.jump(after);
    builder.move_to_end(after);
}

/// Runs `body` with `start`, `start + step` and so on below `stop`, and at least once.
pub fn count(builder: &Builder, start: Value, stop: Value, step: u32, body: impl FnOnce(Value)) {
    let before = builder.block();
    let header = enter_new_block(builder);
    let index = builder.phi(start.ty());
    body(index);
    let next = builder.add(index, start.ty().const_int(step.into()));
    index.add_incoming(start, before);
    index.add_incoming(next, builder.block());
    let again = builder.icmp(IntPredicate::LLVMIntULT, next, stop);
    let after = new_block(builder);
    builder.branch(again, header, after);
    builder.move_to_end(after);
}

/// Runs `body` with the position of each set bit, from the lowest. `bits` must not be 0.
pub fn for_each_bit(builder: &Builder, bits: Value, body: impl FnOnce(Value)) {
    let before = builder.block();
    let header = enter_new_block(builder);
    let left = builder.phi(bits.ty());
    body(builder.intrinsic("llvm.cttz", &[bits.ty()], &[left, Value::bool(true)]));
    let rest = builder.and(left, builder.sub(left, bits.ty().const_int(1)));
    left.add_incoming(bits, before);
    left.add_incoming(rest, builder.block());
    let after = new_block(builder);
    builder.branch(equal(builder, rest, bits.ty().zero()), after, header);
    builder.move_to_end(after);
}

/// `left == right`.
pub fn equal(builder: &Builder, left: Value, right: Value) -> Value {
    builder.icmp(IntPredicate::LLVMIntEQ, left, right)
}

/// `left < right`, without signs.
pub fn below(builder: &Builder, left: Value, right: Value) -> Value {
    builder.icmp(IntPredicate::LLVMIntULT, left, right)
}

/// `left && right`, where `right` may be poison if `left` is false.
pub fn both(builder: &Builder, left: Value, right: Value) -> Value {
    builder.select(left, right, right.ty().zero())
}

/// The smaller of two unsigned integers.
pub fn minimum(builder: &Builder, left: Value, right: Value) -> Value {
    builder.intrinsic("llvm.umin", &[left.ty()], &[left, right])
}

/// The address `bytes` after `pointer`, in any object.
pub fn advance(builder: &Builder, pointer: Value, bytes: Value) -> Value {
    builder.gep(Type::i8(), pointer, &[bytes])
}

/// Adds a copy of `instruction`, with each operand passed through `operand`.
pub fn copy_with(
    builder: &Builder,
    instruction: Value,
    operand: impl FnMut(Value) -> Value,
) -> Value {
    let operands: Vec<_> = instruction.operands().into_iter().map(operand).collect();
    let copy = builder.insert(instruction.copy());
    operands.into_iter().enumerate().for_each(|(index, value)| copy.set_operand(index, value));
    copy
}

/// 1 if `pointer` is one of the `bytes` from `start` or just past them, and else 0.
pub fn lies_in(builder: &Builder, pointer: Value, start: Value, bytes: u64) -> Value {
    let [pointer, start] = [pointer, start].map(|value| builder.ptrtoint(value, Type::i64()));
    let inside = below(builder, builder.sub(pointer, start), Value::u64(bytes + 1));
    builder.zext(inside, Type::i32())
}
