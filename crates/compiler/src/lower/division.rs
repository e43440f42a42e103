//! In OpenCL, an integer divided by zero is an unspecified value. To LLVM it cannot happen, so its
//! passes would drop a later test of the divisor.

use crate::ir::{Builder, Module, Opcode};

/// Makes each divisor of zero a one.
pub fn define_by_zero(module: &Module) {
    use Opcode::*;
    for division in module.definitions().into_iter().flat_map(|function| function.instructions()) {
        if matches!(division.opcode(), Some(LLVMUDiv | LLVMURem | LLVMSDiv | LLVMSRem))
            && division.operand(1).as_int().is_none_or(|divisor| divisor == 0)
        {
            let (ty, builder) = (division.ty(), Builder::before(division));
            let operands = [division.operand(1), ty.const_int(1)];
            division.set_operand(1, builder.intrinsic("llvm.umax", &[ty], &operands));
        }
    }
}
