//! In OpenCL, an integer divided by zero is an unspecified value. To LLVM it cannot happen, so its
//! passes would drop a later test of the divisor.

use crate::ir::{Builder, Module, Opcode, Value, ValueKind};

/// Gives a value to each such division, and to those that Clang has already folded to poison.
pub fn define_by_zero(module: &Module) {
    use Opcode::*;
    for instruction in module.definitions().into_iter().flat_map(Value::instructions) {
        // These two start from poison as a matter of course.
        if !matches!(instruction.opcode(), Some(LLVMInsertElement | LLVMShuffleVector)) {
            for (index, operand) in (0..).zip(instruction.operands()) {
                without_poison(operand).inspect(|&defined| instruction.set_operand(index, defined));
            }
        }
        if matches!(instruction.opcode(), Some(LLVMUDiv | LLVMURem | LLVMSDiv | LLVMSRem)) {
            define(instruction);
        }
    }
}

fn define(division: Value) {
    let (ty, builder) = (division.ty(), Builder::before(division));
    match division.operand(1).as_int() {
        None | Some(0) => {
            let operands = [division.operand(1), ty.const_int(1)];
            division.set_operand(1, builder.intrinsic("llvm.umax", &[ty], &operands));
        }
        // The least integer has no quotient either.
        Some(-1) if division.is(Opcode::LLVMSDiv) => {
            division.replace_with(builder.sub(ty.zero(), division.operand(0)));
        }
        Some(_) => {}
    }
}

/// A constant with zeros in place of its poison, if it has any.
fn without_poison(value: Value) -> Option<Value> {
    if value.kind() != ValueKind::LLVMConstantVectorValueKind {
        return value.is_undefined().then(|| value.ty().zero());
    }
    let lanes = value.operands().into_iter().map(|lane| without_poison(lane).unwrap_or(lane));
    Some(Value::vector(&lanes.collect::<Vec<_>>()))
}
