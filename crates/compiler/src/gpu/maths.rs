//! Arithmetic for which the GPU has a better instruction than LLVM's code generator picks.

use crate::ir::{Builder, IntPredicate, Module, Opcode, Type, Value};

/// Rewrites an optimised module whose arithmetic is scalar.
pub fn select_instructions(module: &Module) {
    for operation in module.functions().into_iter().flat_map(Value::instructions) {
        if let Some(better) = approximation(operation).or_else(|| absolute_difference(operation)) {
            operation.replace_with(better);
        }
    }
}

/// OpenCL lets division be off by 2.5 ulp and `sqrt` by 3, which the hardware's instructions meet.
/// The code generator uses them only for fast maths.
fn approximation(operation: Value) -> Option<Value> {
    if operation.ty() != Type::f32() || operation.metadata("fpmath").is_none() {
        return None;
    }
    let (intrinsic, operands) = if operation.is(Opcode::LLVMFDiv) {
        ("llvm.nvvm.div.full", operation.operands())
    } else if operation.called_function()?.intrinsic_name()? == "llvm.sqrt" {
        ("llvm.nvvm.sqrt.approx.f", operation.arguments())
    } else {
        return None;
    };
    let is_exact = !operation.may_approximate();
    is_exact.then(|| Builder::before(operation).intrinsic(intrinsic, &[], &operands))
}

/// `a > b ? a - b : b - a`, which is one instruction.
fn absolute_difference(select: Value) -> Option<Value> {
    if !select.is(Opcode::LLVMSelect) || !select.ty().is_int() || select.ty().bits() > 32 {
        return None;
    }
    let [test, then, otherwise] = select.operands()[..] else { return None };
    let (is_signed, intrinsic) = match test.is(Opcode::LLVMICmp).then(|| test.int_predicate())? {
        IntPredicate::LLVMIntUGT => (false, "llvm.nvvm.sad.ui"),
        IntPredicate::LLVMIntSGT => (true, "llvm.nvvm.sad.i"),
        _ => return None,
    };
    let (a, b) = (test.operand(0), test.operand(1));
    let subtracts = |value: Value, pair| value.is(Opcode::LLVMSub) && value.operands() == pair;
    if !subtracts(then, [a, b]) || !subtracts(otherwise, [b, a]) {
        return None;
    }
    let builder = Builder::before(select);
    let [a, b] = [a, b].map(|value| builder.resize(value, Type::i32(), is_signed));
    Some(builder.trunc(builder.intrinsic(intrinsic, &[], &[a, b, Value::u32(0)]), select.ty()))
}
