//! Tests such as `get_local_id(0) < n`, which only the first items of a row pass.

use crate::Primitive;
use crate::ir::{IntPredicate, Opcode, Type, Value};

/// How a condition changes along a row.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Trend {
    Level,
    /// Once false, it stays false.
    Falls,
    /// Once true, it stays true.
    Rises,
}

impl Trend {
    fn opposite(self) -> Self {
        match self {
            Self::Level => Self::Level,
            Self::Falls => Self::Rises,
            Self::Rises => Self::Falls,
        }
    }
}

/// The side of `branch` that an item takes only if all before it in its row do, if there is one.
/// `is_level` says which values are the same for all those items.
pub fn leading_side(branch: Value, is_level: &impl Fn(Value) -> bool) -> Option<usize> {
    let condition = branch.condition().filter(|_| branch.is(Opcode::LLVMBr))?;
    match trend(condition, is_level, 3)? {
        Trend::Level => None,
        Trend::Falls => Some(0),
        Trend::Rises => Some(1),
    }
}

fn trend(value: Value, is_level: &impl Fn(Value) -> bool, depth: u32) -> Option<Trend> {
    use {IntPredicate::*, Opcode::*};
    if is_level(value) {
        return Some(Trend::Level);
    }
    let of = |index| trend(value.operand(index), is_level, depth.checked_sub(1)?);
    let together = |left, right| match (of(left)?, of(right)?) {
        (Trend::Level, other) | (other, Trend::Level) => Some(other),
        (left, right) => (left == right).then_some(left),
    };
    let is = |index, truth| value.operand(index) == Value::bool(truth);
    match value.opcode().filter(|_| value.ty() == Type::bool())? {
        LLVMAnd | LLVMOr => together(0, 1),
        LLVMSelect if is(2, false) => together(0, 1),
        LLVMSelect if is(1, true) => together(0, 2),
        LLVMXor if is(1, true) => of(0).map(Trend::opposite),
        LLVMICmp => {
            let side = (0..2).find(|&side| is_local_id(value.operand(side)))?;
            let bound = Some(value.operand(1 - side)).filter(|&bound| is_level(bound))?;
            let if_on_left = match value.int_predicate() {
                LLVMIntEQ => return bound.is_zero().then_some(Trend::Falls),
                LLVMIntNE => return bound.is_zero().then_some(Trend::Rises),
                LLVMIntULT | LLVMIntULE | LLVMIntSLT | LLVMIntSLE => Trend::Falls,
                LLVMIntUGT | LLVMIntUGE | LLVMIntSGT | LLVMIntSGE => Trend::Rises,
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
