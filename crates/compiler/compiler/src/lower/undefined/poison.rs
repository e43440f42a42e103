//! Turns LLVM's `poison` and `undef` into ordinary values.
//!
//! Either spreads to whatever is computed from it, and a branch or an access that depends on it is
//! undefined behaviour. So even `table[clamp((int)huge, 0, 7)]` would be undefined, for a `float`
//! that no `int` can hold.

use std::collections::HashSet;

use crate::ir::{Builder, Opcode, Value, ValueKind};

/// Makes zeros of what Clang has already folded to poison, such as `1 / 0`.
pub fn zero_constants(function: Value) {
    function.instructions().into_iter().for_each(zero_operands);
}

/// Clang is asked for casts that saturate only so that it folds none to poison. Saturating costs
/// several instructions, so a cast of anything but a constant is made plain, to be frozen later.
pub fn restore_plain_casts(function: Value) {
    for call in function.instructions() {
        let opcode = match call.called_intrinsic().as_deref() {
            Some("llvm.fptosi.sat") => Opcode::LLVMFPToSI,
            Some("llvm.fptoui.sat") => Opcode::LLVMFPToUI,
            _ => continue,
        };
        if !call.operand(0).is_constant() {
            call.replace_with(Builder::before(call).cast(opcode, call.operand(0), call.ty()));
        }
    }
}

/// Gives some fixed value to a conversion that is out of range, and to a vector that is indexed
/// past its end. That is whatever the instruction gives on the device, so it costs nothing.
pub fn freeze_results(function: Value) {
    use Opcode::*;
    for instruction in function.instructions() {
        let may_be_poison = match instruction.opcode() {
            Some(LLVMFPToSI | LLVMFPToUI) => true,
            Some(LLVMExtractElement) => !instruction.operand(1).is_constant(),
            Some(LLVMInsertElement) => !instruction.operand(2).is_constant(),
            _ => false,
        };
        if may_be_poison {
            let builder = Builder::before(instruction);
            instruction.replace_with(builder.freeze(builder.insert(instruction.copy())));
        }
    }
}

/// Makes zeros of the uninitialised values that a branch or a divisor depends on, such as `last` in
/// the first iteration of a loop that tests `x == last && i > 0`. It must follow each pass that
/// turns private memory into values. Other uninitialised values stay, since they do no harm and a
/// zero would hide from the vectoriser that a variable differs by a constant from each work-item to
/// the next wherever it is set.
pub fn define_uninitialised(function: Value) {
    let mut work = function.instructions();
    work.retain(|&instruction| {
        instruction.condition().is_some() || instruction.is_integer_division()
    });
    let mut seen = HashSet::new();
    while let Some(value) = work.pop() {
        if value.is_instruction() && !value.is(Opcode::LLVMLoad) && seen.insert(value) {
            zero_operands(value);
            work.extend(value.operands());
        }
    }
}

fn zero_operands(instruction: Value) {
    for (index, operand) in instruction.operands().into_iter().enumerate() {
        if let Some(defined) = without_poison(operand) {
            instruction.set_operand(index, defined);
        }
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
