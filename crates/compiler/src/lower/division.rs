//! In OpenCL, an integer divided by zero is an unspecified value, and so is the least one divided
//! by -1. To LLVM neither can happen, so its passes would drop the code around them.

use crate::ir::{Builder, IntPredicate, Module, Opcode, Value, ValueKind};

/// Gives a value to each such division, and to those that Clang has already folded to poison.
pub fn define_all(module: &Module) {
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

/// Divides by 1 in place of 0 and -1, and negates the quotient for the latter. The new divisor does
/// not depend on the dividend, so it stays uniform if it was.
fn define(division: Value) {
    let (ty, divisor) = (division.ty(), division.operand(1));
    let is_signed = division.is(Opcode::LLVMSDiv) || division.is(Opcode::LLVMSRem);
    if divisor.as_int().is_some_and(|it| it != 0 && !(is_signed && it == -1)) {
        return;
    }
    let (builder, one) = (Builder::before(division), ty.const_int(1));
    let not_zero = builder.intrinsic("llvm.umax", &[ty], &[divisor, one]);
    if !is_signed {
        return division.set_operand(1, not_zero);
    }
    let negates = builder.icmp(IntPredicate::LLVMIntEQ, divisor, ty.all_ones());
    division.set_operand(1, builder.select(negates, one, not_zero));
    if division.is(Opcode::LLVMSDiv) {
        let quotient = builder.insert(division.copy());
        division.replace_with(builder.select(negates, builder.sub(ty.zero(), quotient), quotient));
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
