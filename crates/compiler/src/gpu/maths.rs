//! Arithmetic that is only as accurate as OpenCL asks.

use crate::ir::{Builder, Module, Opcode, Type, Value};

/// OpenCL lets division be off by 2.5 ulp and `sqrt` by 3, which the hardware's instructions meet.
/// LLVM's code generator uses them only for fast maths. The module's arithmetic must be scalar.
pub fn use_allowed_error(module: &Module) {
    let is_sqrt = |callee: Value| callee.intrinsic_name().is_some_and(|name| name == "llvm.sqrt");
    for operation in module.functions().into_iter().flat_map(Value::instructions) {
        if operation.ty() != Type::f32() || operation.metadata("fpmath").is_none() {
            continue;
        }
        let (intrinsic, operands) = if operation.is(Opcode::LLVMFDiv) {
            ("llvm.nvvm.div.full", operation.operands())
        } else if operation.called_function().is_some_and(is_sqrt) {
            ("llvm.nvvm.sqrt.approx.f", operation.arguments())
        } else {
            continue;
        };
        if !operation.may_approximate() {
            operation.replace_with(Builder::before(operation).intrinsic(intrinsic, &[], &operands));
        }
    }
}
