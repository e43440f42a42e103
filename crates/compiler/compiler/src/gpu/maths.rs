//! Peephole instruction selection, for arithmetic where the GPU has a better instruction than
//! LLVM's code generator picks.

use crate::ir::{Builder, IntPredicate, Module, Opcode, Type, Value};

/// Rewrites an optimised module whose arithmetic is scalar.
pub fn select_instructions(module: &Module) {
    for operation in module.functions().into_iter().flat_map(Value::instructions) {
        let rules = [root_of_normal, absolute_difference, byte_in_constant];
        if let Some(better) = rules.into_iter().find_map(|rule| rule(operation)) {
            operation.replace_with(better);
        }
    }
}

/// The hardware's roots take subnormal numbers for zero, so three more instructions scale those
/// first. That is not needed where there can be none.
fn root_of_normal(call: Value) -> Option<Value> {
    let intrinsic = match call.called_intrinsic()?.as_str() {
        "llvm.nvvm.rsqrt.approx.f" => "llvm.nvvm.rsqrt.approx.ftz.f",
        "llvm.nvvm.sqrt.approx.f" => "llvm.nvvm.sqrt.approx.ftz.f",
        _ => return None,
    };
    is_never_subnormal(call.operand(0))
        .then(|| Builder::before(call).intrinsic(intrinsic, &[], &call.arguments()))
}

/// Whether `value` is a whole number, or a sum with a constant that is not tiny. To cancel the
/// constant, the other term must be about as large. So even in a fused multiply-add, the sum is 0
/// or at least about 2^-48 times the constant.
fn is_never_subnormal(value: Value) -> bool {
    let is_large = |term: Value| term.as_float().is_some_and(|term| term.abs() > 1e-18);
    match value.opcode() {
        Some(Opcode::LLVMSIToFP | Opcode::LLVMUIToFP) => true,
        Some(Opcode::LLVMFAdd | Opcode::LLVMFSub) => value.operands().into_iter().any(is_large),
        _ => value.called_intrinsic().as_deref() == Some("llvm.fma") && is_large(value.operand(2)),
    }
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

/// `word >> 8 * n & 255 | constant`, where the constant has no bit in its lowest byte. That is one
/// permutation of bytes.
fn byte_in_constant(or: Value) -> Option<Value> {
    let with_constant = |value: Value, opcode| {
        (value.is(opcode) && value.ty() == Type::i32())
            .then(|| Some((value.operand(0), value.operand(1).as_uint()?)))?
    };
    let (masked, constant) = with_constant(or, Opcode::LLVMOr).filter(|(_, it)| it & 0xff == 0)?;
    let (shifted, _) = with_constant(masked, Opcode::LLVMAnd).filter(|&(_, mask)| mask == 0xff)?;
    let by_bytes =
        with_constant(shifted, Opcode::LLVMLShr).filter(|(_, bits)| bits % 8 == 0 && *bits < 32);
    let (word, bits) = by_bytes.unwrap_or((shifted, 0));
    let operands = [word, Value::u32(constant as u32), Value::u32(0x7650 + bits as u32 / 8)];
    Some(Builder::before(or).intrinsic("llvm.nvvm.prmt", &[], &operands))
}
