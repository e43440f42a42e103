//! Fixes how each floating-point operation rounds, so that no later pass can change a result.
//!
//! Fast-math flags and `llvm.fmuladd` leave LLVM a choice, and it chooses by context: it folds an
//! approximate division of constants exactly, and fuses or regroups by what it has inlined and how
//! wide the vectors are. A kernel's variants differ in just those ways, and which one runs may
//! depend on timing. So each choice is made here, once, and written out in strict operations.

use sluice_abi::compile::Simd;

use super::opaque::Opaque;
use crate::ir::FloatPredicate::{self, LLVMRealOGE, LLVMRealOGT, LLVMRealOLT, LLVMRealUNO};
use crate::ir::{Builder, Module, Opcode, Type, TypeKind, Value};

/// What tells the code generator that a whole function may be approximate.
const FUNCTION_ATTRIBUTES: [&str; 3] =
    ["approx-func-fp-math", "no-signed-zeros-fp-math", "unsafe-fp-math"];

/// Whether any of `module` was built with `-cl-unsafe-math-optimizations`.
pub fn is_relaxed(module: &Module) -> bool {
    module.definitions().into_iter().flat_map(Value::instructions).any(Value::may_reassociate)
}

/// Leaves `module` with no choice of rounding.
pub fn fix(module: &Module, simd: Simd) {
    let has_fma = |ty: Type| simd >= Simd::Avx2 && ty.scalar().kind() != TypeKind::LLVMHalfTypeKind;
    for function in module.definitions() {
        for instruction in function.instructions() {
            let builder = Builder::before(instruction);
            let fixed = match instruction.opcode() {
                Some(Opcode::LLVMFAdd | Opcode::LLVMFSub) if has_fma(instruction.ty()) => {
                    let is_free = |it: Value| it.may_contract() && it.users().len() == 1;
                    fuse(&builder, instruction, |it| instruction.may_contract() && is_free(it))
                }
                Some(Opcode::LLVMFDiv) => {
                    multiply_by_reciprocal(module, &builder, instruction, simd)
                }
                Some(Opcode::LLVMFPToSI | Opcode::LLVMFPToUI) => {
                    convert_through_int(&builder, instruction, simd)
                }
                _ => match instruction.called_intrinsic().as_deref() {
                    Some("llvm.fmuladd") => {
                        let operands = [0, 1, 2].map(|index| instruction.operand(index));
                        Some(multiply_add(&builder, operands, has_fma(instruction.ty())))
                    }
                    Some("llvm.minnum") => Some(choose(&builder, instruction, LLVMRealOLT)),
                    Some("llvm.maxnum") => Some(choose(&builder, instruction, LLVMRealOGT)),
                    _ => None,
                },
            };
            if let Some(fixed) = fixed {
                instruction.replace_with(fixed);
            }
        }
        make_strict(function);
    }
}

/// Removes all that lets LLVM change the results of `function`.
pub(super) fn make_strict(function: Value) {
    function.instructions().into_iter().for_each(Value::make_strict);
    FUNCTION_ATTRIBUTES.into_iter().for_each(|key| function.remove_string_attribute(key));
}

pub(super) fn multiply_add(
    builder: &Builder,
    [left, right, addend]: [Value; 3],
    is_fused: bool,
) -> Value {
    if is_fused {
        return builder.intrinsic("llvm.fma", &[left.ty()], &[left, right, addend]);
    }
    builder.binary(Opcode::LLVMFAdd, builder.binary(Opcode::LLVMFMul, left, right), addend)
}

/// The operand of a minimum or maximum that `wins` over the other, or is not a NaN. LLVM's own
/// `minnum` and `maxnum` may give either of 0 and -0.
fn choose(builder: &Builder, call: Value, wins: FloatPredicate) -> Value {
    // The test for a NaN folds away for a constant, and the last line is one instruction.
    let order = if call.operand(0).is_constant() { [1, 0] } else { [0, 1] };
    let [first, second] = order.map(|index| call.operand(index));
    let second = builder.select(builder.fcmp(LLVMRealUNO, second, second), first, second);
    builder.select(builder.fcmp(wins, first, second), first, second)
}

/// Makes a `conversion` to an integer from one to `int`, if the processor has no instruction for
/// it. LLVM would make it in one way for scalars and another for vectors, which differ for a number
/// that is out of range, such as a pixel's value just below 0.
fn convert_through_int(builder: &Builder, conversion: Value, simd: Simd) -> Option<Value> {
    let (x, ty) = (conversion.operand(0), conversion.ty());
    let int = if ty.is_vector() { Type::i32().vector(ty.lanes()) } else { Type::i32() };
    let convert = |x| builder.freeze(builder.cast(Opcode::LLVMFPToSI, x, int));
    if ty.scalar().bits() < 32 {
        return Some(builder.trunc(convert(x), ty));
    }
    if ty != int || conversion.is(Opcode::LLVMFPToSI) || simd >= Simd::Avx512 {
        return None;
    }
    // The top bit is taken off beforehand, and put back afterwards.
    let top = x.ty().const_float(2f64.powi(31));
    let is_large = builder.fcmp(LLVMRealOGE, x, top);
    let rest = builder.binary(Opcode::LLVMFSub, x, builder.select(is_large, top, x.ty().zero()));
    let top_bit = builder.select(is_large, int.const_int(i32::MIN.into()), int.zero());
    Some(builder.xor(convert(rest), top_bit))
}

/// A fused multiply-add for `sum`, if it has a product beside it that it `may_absorb`.
pub(super) fn fuse(
    builder: &Builder,
    sum: Value,
    may_absorb: impl Fn(Value) -> bool,
) -> Option<Value> {
    let is_product =
        |it: Value| it.is(Opcode::LLVMFMul) && it.block() == sum.block() && may_absorb(it);
    let side = (0..2).find(|&side| is_product(sum.operand(side)))?;
    let (product, mut addend) = (sum.operand(side), sum.operand(1 - side));
    let mut left = product.operand(0);
    if sum.is(Opcode::LLVMFSub) {
        let negated = if side == 0 { &mut addend } else { &mut left };
        *negated = builder.fneg(*negated);
    }
    Some(multiply_add(builder, [left, product.operand(1), addend], true))
}

/// A product for `division`, if it may be one and the reciprocal is cheap or shared.
fn multiply_by_reciprocal(
    module: &Module,
    builder: &Builder,
    division: Value,
    simd: Simd,
) -> Option<Value> {
    let (dividend, divisor, ty) = (division.operand(0), division.operand(1), division.ty());
    if !division.may_use_reciprocal() {
        return None;
    }
    let multiply = |left, right| builder.binary(Opcode::LLVMFMul, left, right);
    if ty.scalar() == Type::f32() && divisor.called_intrinsic().as_deref() == Some("llvm.sqrt") {
        // One step of Newton's method doubles the estimate's 12 good bits.
        let x = divisor.operand(0);
        let estimate = Opaque::RsqrtEstimate.call(module, builder, ty, &[x]);
        let terms = [multiply(x, estimate), estimate, ty.const_float(-3.0)];
        let error = multiply_add(builder, terms, simd >= Simd::Avx2);
        return Some(multiply(dividend, multiply(multiply(estimate, ty.const_float(-0.5)), error)));
    }
    let divides = |user: &Value| user.is(Opcode::LLVMFDiv) && user.operand(1) == divisor;
    let is_shared = || divisor.users().iter().filter(|user| divides(user)).count() > 1;
    if !divisor.is_instruction() || !(is_same_for_launch(divisor) || is_shared()) {
        return None;
    }
    Some(multiply(dividend, builder.binary(Opcode::LLVMFDiv, ty.const_float(1.0), divisor)))
}

/// Whether `value` is one of the kernel's arguments, perhaps converted or broadcast.
fn is_same_for_launch(value: Value) -> bool {
    use Opcode::*;
    match value.opcode() {
        Some(LLVMLoad) => {
            let base = value.operand(0).base_and_offset().0;
            value.is_invariant() && !base.is_instruction()
        }
        Some(LLVMSIToFP | LLVMUIToFP | LLVMFPExt | LLVMFPTrunc | LLVMShuffleVector) => {
            value.operands().into_iter().all(is_same_for_launch)
        }
        Some(LLVMInsertElement) => value.operands().into_iter().all(is_same_for_launch),
        _ => value.is_constant(),
    }
}
