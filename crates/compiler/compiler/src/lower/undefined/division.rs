//! Defines integer division by zero, and the overflow of the least integer divided by -1.
//!
//! In OpenCL C each gives an unspecified value. In LLVM each is undefined behaviour, so its passes
//! would drop the code around them.

use crate::ir::{Builder, IntPredicate, Opcode, Value};

/// Gives a value to each such division in `function`.
pub fn define_all(function: Value) {
    function.instructions().into_iter().filter(|it| it.is_integer_division()).for_each(define);
}

/// Divides by 1 in place of 0 and -1, and negates the quotient for the latter. The new divisor does
/// not depend on the dividend, so if the old one was the same for all work-items, so is the new
/// one.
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
