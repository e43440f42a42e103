//! `-cl-denorms-are-zero` on the CPU, where the processor then takes subnormal operands and results
//! to be zero. The back end sets that mode. This keeps the optimiser in step with it.
//!
//! A kernel's variants must give the same bits, but they fold different operations: `x * n` becomes
//! `x` where `n` is known to be 1, which would let a subnormal `x` through. So while facts are
//! folded, each result goes through `llvm.canonicalize`, which flushes it as the processor would.
//! Afterwards those calls are removed wherever the processor does the same. Values that are only
//! moved keep their bits, since programs store integers in floats.

use crate::ir::{Builder, Module, Opcode, Type, Value};
use crate::portable;

/// How LLVM is told that a function runs in that mode.
const MODE: (&str, &str) = ("denormal-fp-math", "preserve-sign,preserve-sign");
const FLUSH: &str = "llvm.canonicalize";

/// Whether all of the program's own functions in `module` were built with the option.
pub fn are_allowed_to_flush(module: &Module) -> bool {
    module.definitions().into_iter().all(portable::may_flush_denormals)
}

/// Whether the code of `module` expects the processor to flush.
pub fn are_flushed(module: &Module) -> bool {
    module
        .definitions()
        .into_iter()
        .any(|function| function.string_attribute(MODE.0).is_some_and(|it| it == MODE.1))
}

/// Tells LLVM that `function` runs while the processor flushes.
pub fn mark(function: Value) {
    function.add_string_attribute(MODE.0, MODE.1);
}

/// Marks every function, and makes each operation's flush explicit.
pub fn pin(module: &Module) {
    for function in module.definitions() {
        mark(function);
        for found in function.instructions() {
            if is_affected(found.ty()) && (flushes(found) || is_minimum_or_maximum(found)) {
                let builder = Builder::before(found);
                let result = builder.insert(found.copy());
                found.replace_with(builder.intrinsic(FLUSH, &[found.ty()], &[result]));
            }
        }
    }
}

/// Removes each explicit flush whose operand is flushed already, or whose users all flush it.
pub fn unpin(module: &Module) {
    for call in module.definitions().into_iter().flat_map(Value::instructions) {
        if call.called_intrinsic().as_deref() == Some(FLUSH)
            && (flushes(call.operand(0)) || call.users().into_iter().all(flushes))
        {
            call.replace_with(call.operand(0));
        }
    }
}

/// The mode does not apply to `half`.
fn is_affected(ty: Type) -> bool {
    ty.scalar() == Type::f32() || ty.scalar() == Type::f64()
}

/// Whether the processor flushes the operands and the result of `value`.
fn flushes(value: Value) -> bool {
    use Opcode::*;
    match value.opcode() {
        Some(LLVMFAdd | LLVMFSub | LLVMFMul | LLVMFDiv | LLVMFCmp | LLVMFPExt | LLVMFPTrunc) => {
            true
        }
        Some(LLVMCall) => {
            matches!(value.called_intrinsic().as_deref(), Some("llvm.fma" | "llvm.sqrt"))
        }
        _ => false,
    }
}

/// These become an instruction that flushes, or a blend that does not, as the context suits.
fn is_minimum_or_maximum(value: Value) -> bool {
    value.is(Opcode::LLVMSelect)
        && value.operand(0).is(Opcode::LLVMFCmp)
        && value.operands()[1..].iter().any(|chosen| value.operand(0).operands().contains(chosen))
}
