//! Monotonicity of branch conditions along a row, which is the work-items of a group that differ
//! only in `get_local_id(0)`.
//!
//! A test such as `get_local_id(0) < n` holds for a prefix of the row. So the first SIMD lane alone
//! says whether any lane passes, and once a whole vector fails, so does the rest of the row. A
//! condition is *uniform* if it is the same for all those work-items.
//!
//! A *primitive* is a call of an undefined function that stands for a built-in, such as
//! `get_local_id` or `barrier`, until a back end replaces it.

use crate::Primitive;
use crate::ir::{IntPredicate, Opcode, Type, Value};

/// How a condition changes along a row.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Monotonicity {
    Uniform,
    /// Once false, it stays false.
    Falls,
    /// Once true, it stays true.
    Rises,
}

impl Monotonicity {
    fn opposite(self) -> Self {
        match self {
            Self::Uniform => Self::Uniform,
            Self::Falls => Self::Rises,
            Self::Rises => Self::Falls,
        }
    }
}

/// The side of `branch` that a work-item takes only if all before it in its row do, if there is
/// one. `is_uniform` says which values are the same for all those work-items.
pub fn prefix_side(branch: Value, is_uniform: &impl Fn(Value) -> bool) -> Option<usize> {
    let condition = branch.condition().filter(|_| branch.is(Opcode::LLVMBr))?;
    match monotonicity(condition, is_uniform, 3)? {
        Monotonicity::Uniform => None,
        Monotonicity::Falls => Some(0),
        Monotonicity::Rises => Some(1),
    }
}

fn monotonicity(
    value: Value,
    is_uniform: &impl Fn(Value) -> bool,
    depth: u32,
) -> Option<Monotonicity> {
    use {IntPredicate::*, Opcode::*};
    if is_uniform(value) {
        return Some(Monotonicity::Uniform);
    }
    let of = |index| monotonicity(value.operand(index), is_uniform, depth.checked_sub(1)?);
    let together = |left, right| match (of(left)?, of(right)?) {
        (Monotonicity::Uniform, other) | (other, Monotonicity::Uniform) => Some(other),
        (left, right) => (left == right).then_some(left),
    };
    let is = |index, truth| value.operand(index) == Value::bool(truth);
    match value.opcode().filter(|_| value.ty() == Type::bool())? {
        LLVMAnd | LLVMOr => together(0, 1),
        LLVMSelect if is(2, false) => together(0, 1),
        LLVMSelect if is(1, true) => together(0, 2),
        LLVMXor if is(1, true) => of(0).map(Monotonicity::opposite),
        LLVMICmp => {
            let side = (0..2).find(|&side| is_local_id(value.operand(side)))?;
            let bound = Some(value.operand(1 - side)).filter(|&bound| is_uniform(bound))?;
            let if_on_left = match value.int_predicate() {
                LLVMIntEQ => return bound.is_zero().then_some(Monotonicity::Falls),
                LLVMIntNE => return bound.is_zero().then_some(Monotonicity::Rises),
                LLVMIntULT | LLVMIntULE | LLVMIntSLT | LLVMIntSLE => Monotonicity::Falls,
                LLVMIntUGT | LLVMIntUGE | LLVMIntSGT | LLVMIntSGE => Monotonicity::Rises,
            };
            Some(if side == 0 { if_on_left } else { if_on_left.opposite() })
        }
        _ => None,
    }
}

fn is_local_id(value: Value) -> bool {
    let is_extended = value.is(Opcode::LLVMZExt) || value.is(Opcode::LLVMSExt);
    let id = if is_extended { value.operand(0) } else { value };
    Primitive::called_by(id) == Some(Primitive::LocalId(0))
}
