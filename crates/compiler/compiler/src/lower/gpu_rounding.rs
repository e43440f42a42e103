//! Fixes how each floating-point operation rounds on a GPU, as [`rounding`](super::rounding) does
//! for the CPU, so that all of a kernel's variants give the same results.
//!
//! The hardware has approximate instructions for division, roots, exponentials and the like. Given
//! a constant, NVIDIA's assembler works out another value than the instruction would. So each
//! operand that is not a constant now is *veiled*: passed through a call that LLVM cannot see into.
//! If the facts of a launch make it a constant later, [`unveil`] hides that from the assembler too.

use std::collections::HashSet;

use super::opaque::make_pure;
use super::rounding::{fuse, make_strict, multiply_add};
use super::undefined;
use crate::ir::{Builder, Module, Opcode, Type, Value};
use crate::local_variables::DYNAMIC_SHARED_BYTES;

/// Starts the name of the function that veils a value. Its size in bits follows.
const VEIL: &str = "sluice.veil.";
/// Turns loop counters into constants, so that weights which follow from them are folded exactly.
const UNROLL: &str = "loop-mssa(loop-rotate),\
    loop-unroll<O3;no-partial;no-peeling;no-profile-peeling;no-runtime;no-upperbound>,\
    sroa<modify-cfg>";

/// Lets any product be fused with a sum in the functions that were built with `-cl-mad-enable`. It
/// must run before the library is linked, whose functions depend on where they round.
pub fn allow_fusing(module: &Module) {
    for function in module.definitions() {
        if function.string_attribute("less-precise-fpmad").as_deref() == Some("true") {
            let is_term = |it: &Value| {
                matches!(it.opcode(), Some(Opcode::LLVMFMul | Opcode::LLVMFAdd | Opcode::LLVMFSub))
            };
            function.instructions().into_iter().filter(is_term).for_each(Value::allow_contraction);
        }
    }
}

/// Leaves `module` with no choice of rounding.
pub fn fix(module: &Module) {
    for function in module.definitions() {
        let inexact = || function.instructions().into_iter().filter(|&it| may_be_inexact(it));
        if inexact().flat_map(inputs).any(follows_from_counters) {
            function.run_passes(UNROLL, None);
            undefined::define_uninitialised(function);
            function.run_passes("early-cse,instcombine<no-verify-fixpoint>,simplifycfg", None);
        }
        inexact().filter(|it| it.ty().is_vector()).for_each(scalarise);
        // A reciprocal root is found from its division, so roots come last.
        let mut operations = function.instructions();
        operations.sort_by_key(|&it| is_root(it));
        let mut reciprocals = Vec::new();
        for operation in operations {
            let builder = Builder::before(operation);
            if is_reciprocal(operation) {
                reciprocals.push(operation);
            } else if let Some(fixed) = choose(&builder, operation) {
                operation.replace_with(fixed);
            }
        }
        make_strict(function);
        // Only the code generator can pick this instruction, which is good to 1 ulp.
        for &reciprocal in &reciprocals {
            reciprocal.allow_approximation();
            veil(module, reciprocal, 1);
        }
        for call in function.instructions().into_iter().filter(|&it| is_approximation(it)) {
            (0..call.arguments().len()).for_each(|index| veil(module, call, index));
        }
    }
}

/// Whether `function` is one that veils a value. It has no effect.
pub fn is_veil(function: Value) -> bool {
    function.name().starts_with(VEIL)
}

/// Removes the veils from an optimised module.
pub fn unveil(module: &Module) {
    for veil in module.functions().into_iter().filter(|&it| is_veil(it)) {
        for call in veil.calls() {
            let (builder, value) = (Builder::before(call), call.operand(0));
            if !value.is_constant() {
                call.replace_with(value);
                continue;
            }
            let word = Type::int(bits(value));
            // This is 0, which the assembler cannot know.
            let size = builder.intrinsic(DYNAMIC_SHARED_BYTES, &[], &[]);
            let zero = builder.zext(builder.binary(Opcode::LLVMLShr, size, Value::u32(30)), word);
            let hidden = builder.xor(builder.bitcast(value, word), zero);
            call.replace_with(builder.bitcast(hidden, value.ty()));
        }
        veil.erase();
    }
}

/// The strict operation or the hardware's instruction for `operation`, if it leaves a choice.
fn choose(builder: &Builder, operation: Value) -> Option<Value> {
    let nvvm = |name, with: &[Value]| builder.intrinsic(&format!("llvm.nvvm.{name}"), &[], with);
    match operation.opcode()? {
        Opcode::LLVMFAdd | Opcode::LLVMFSub => {
            fuse(builder, operation, |product| product.may_contract() && operation.may_contract())
        }
        // OpenCL lets division be off by 2.5 ulp and `sqrt` by 3, which these instructions meet.
        Opcode::LLVMFDiv if may_be_inexact(operation) => Some(match root_below(operation) {
            Some(x) if operation.operand(0).as_float() == Some(1.0) => nvvm("rsqrt.approx.f", &[x]),
            Some(x) => {
                builder.binary(Opcode::LLVMFMul, operation.operand(0), nvvm("rsqrt.approx.f", &[x]))
            }
            None if operation.may_approximate() => nvvm("div.approx.f", &operation.operands()),
            None => nvvm("div.full", &operation.operands()),
        }),
        _ if is_root(operation) && may_be_inexact(operation) => {
            Some(nvvm("sqrt.approx.f", &operation.arguments()))
        }
        _ if operation.called_intrinsic()? == "llvm.fmuladd" => {
            Some(multiply_add(builder, [0, 1, 2].map(|index| operation.operand(index)), true))
        }
        _ => None,
    }
}

fn is_root(operation: Value) -> bool {
    operation.called_intrinsic().as_deref() == Some("llvm.sqrt")
}

/// The `x` of a relaxed `y / sqrt(x)`.
fn root_below(division: Value) -> Option<Value> {
    let divisor = division.operand(1);
    (division.may_use_reciprocal() && is_root(divisor)).then(|| divisor.operand(0))
}

fn is_reciprocal(operation: Value) -> bool {
    operation.is(Opcode::LLVMFDiv)
        && may_be_inexact(operation)
        && operation.operand(0).as_float() == Some(1.0)
        && root_below(operation).is_none()
}

/// Whether `operation` is, or may become, one of the hardware's approximations.
fn may_be_inexact(operation: Value) -> bool {
    let has_choice = (operation.is(Opcode::LLVMFDiv) || is_root(operation))
        && operation.ty().scalar() == Type::f32()
        && (operation.metadata("fpmath").is_some() || operation.may_approximate());
    has_choice || is_approximation(operation)
}

fn is_approximation(call: Value) -> bool {
    call.called_intrinsic().is_some_and(|name| {
        name.starts_with("llvm.nvvm.") && (name.contains(".approx") || name.contains(".full"))
    })
}

fn inputs(operation: Value) -> Vec<Value> {
    if operation.is(Opcode::LLVMCall) { operation.arguments() } else { operation.operands() }
}

/// Whether `value` varies, but is computed from nothing but constants, tables and phi nodes.
fn follows_from_counters(value: Value) -> bool {
    let (mut pending, mut seen) = (vec![value], HashSet::new());
    while let Some(value) = pending.pop() {
        if value.is_constant() || !seen.insert(value) {
            continue;
        }
        let is_pure_call = || value.called_intrinsic().is_some() && !value.arguments().is_empty();
        if !value.is_instruction()
            || value.is(Opcode::LLVMAlloca)
            || value.is(Opcode::LLVMCall) && !is_pure_call()
        {
            return false;
        }
        pending.extend(inputs(value));
    }
    seen.iter().any(|value| value.is(Opcode::LLVMPHI))
}

/// Replaces a division or a root of vectors with one for each component.
fn scalarise(operation: Value) {
    let (builder, ty) = (Builder::before(operation), operation.ty());
    let mut result = ty.poison();
    for lane in (0..ty.lanes()).map(Value::u32) {
        let part = |vector| builder.extract_element(vector, lane);
        let parts: Vec<_> = inputs(operation).into_iter().map(part).collect();
        let one = match parts[..] {
            [dividend, divisor] => builder.binary(Opcode::LLVMFDiv, dividend, divisor),
            _ => builder.intrinsic("llvm.sqrt", &[ty.scalar()], &parts),
        };
        if one.is_instruction() {
            one.copy_flags_from(operation);
            operation.metadata("fpmath").inspect(|&bound| one.set_metadata("fpmath", bound));
        }
        result = builder.insert_element(result, one, lane);
    }
    operation.replace_with(result);
}

fn veil(module: &Module, operation: Value, index: usize) {
    let value = operation.operand(index);
    if !value.is_constant() && [Type::f32(), Type::f64()].contains(&value.ty()) {
        let ty = value.ty();
        let function = module.declare(&format!("{VEIL}{}", bits(value)), ty.function(&[ty]));
        make_pure(function);
        operation.set_operand(index, Builder::before(operation).call(function, &[value]));
    }
}

/// The size of a `float` or a `double`.
fn bits(value: Value) -> u32 {
    if value.ty() == Type::f64() { 64 } else { 32 }
}
