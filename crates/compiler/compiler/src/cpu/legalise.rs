//! Legalisation for x86-64: rewrites the instructions whose meaning in OpenCL differs from what x86
//! would do with them, such as divisions that trap and atomics that need no lock.

use super::build::{below, equal};
use super::division;
use super::pointers::is_local;
use super::products;
use super::target::Target;
use crate::Primitive;
use crate::ir::{Builder, Opcode, Place, Value};

/// The scope of an atomic that only the running thread can observe.
pub const ONE_THREAD: &str = "singlethread";

/// Gives each atomic one of x86's two scopes: one thread, or the whole system (the empty name). A
/// work-group runs on one thread, so the first suits atomics on local memory, and fences whose
/// scope is `block`, which means the work-group.
pub fn map_scopes(function: Value) {
    for atomic in function.instructions().into_iter().filter(|found| found.is_atomic()) {
        let in_group = atomic.address().map_or_else(|| atomic.has_sync_scope("block"), is_local);
        atomic.set_sync_scope(if in_group { ONE_THREAD } else { "" });
    }
}

/// Whether an instruction is an atomic that needs no lock.
pub fn is_unshared_atomic(instruction: Value) -> bool {
    instruction.is_atomic() && instruction.has_sync_scope(ONE_THREAD)
}

/// Makes the atomics that need no lock plain loads and stores. It comes after the code has been put
/// in loops over work-items: until then, only an atomic shows that work-items get different values
/// from one address.
pub fn lower_unshared_atomics(function: Value) {
    let atomics = function.instructions().into_iter().filter(|&found| is_unshared_atomic(found));
    atomics.for_each(Value::lower_atomic);
}

/// Makes divisions safe. It comes after vectorising, since inactive SIMD lanes divide by whatever
/// they hold. It also turns each remaining `AllBelow`, a bounds test for all lanes at once, into a
/// plain comparison, and splits wide products while they are still as the widener made them.
pub fn finish(target: &Target, function: Value) {
    products::split_all(function);
    for instruction in function.instructions() {
        if instruction.is_integer_division() {
            division::lower(instruction, target.simd);
        } else if Primitive::called_by(instruction) == Some(Primitive::AllBelow) {
            let [value, limit] = [0, 1].map(|index| instruction.operand(index));
            instruction.replace_with(below(&Builder::before(instruction), value, limit));
        }
    }
}

/// Computes the high half of a vector product separately in lanes whose factor may be a constant 1.
/// LLVM 22's `DAGCombiner::visitMULHU` turns a product by powers of two into a shift. For a lane
/// that holds 1, it shifts by the whole width, which is undefined. This comes last, as passes would
/// merge the two cases again.
pub fn guard_high_products(function: Value) {
    for shift in function.instructions() {
        let ty = shift.ty();
        if !shift.is(Opcode::LLVMLShr) || !ty.is_vector() || !shift.operand(0).is(Opcode::LLVMMul) {
            continue;
        }
        let (product, half) = (shift.operand(0), ty.const_int((ty.scalar().bits() / 2).into()));
        if shift.operand(1) != half {
            continue;
        }
        let [left, right] = [0, 1].map(|index| product.operand(index));
        let mut orders = vec![(left, right), (right, left)];
        // Two constants are simply multiplied, so beside one the other factor does not matter.
        orders.retain(|&(factor, other)| !other.is_constant() && may_hold_constant_one(factor));
        if orders.is_empty() {
            continue;
        }
        let builder = Builder::before(shift);
        let guard = |high, (factor, other)| {
            let is_one = equal(&builder, factor, ty.const_int(1));
            builder.select(is_one, builder.lshr(other, half), high)
        };
        shift.replace_with(orders.into_iter().fold(builder.lshr(product, half), guard));
    }
}

/// Whether the code generator may see that some lanes of `value` are 1. Once it has split a vector
/// into registers, it folds any arithmetic on those that are wholly constant.
fn may_hold_constant_one(value: Value) -> bool {
    use Opcode::*;
    if value.is_constant() {
        let is_one = |lane| value.const_element(lane).and_then(Value::as_int) == Some(1);
        return value.ty().is_vector() && (0..value.ty().lanes()).any(is_one);
    }
    match value.opcode() {
        Some(LLVMZExt) => may_hold_constant_one(value.operand(0)),
        Some(LLVMLoad | LLVMPHI) | None => false,
        _ => true,
    }
}

/// Hides from LLVM 22's `InterleavedAccess` pass each stored shuffle that starts with poison. That
/// pass takes a mask's first three or four entries for where the interleaved vectors start. On x86
/// it does so even if they are poison, and then stores the wrong values, or none.
pub fn guard_interleaved_stores(function: Value) {
    for store in function.instructions().into_iter().filter(|it| it.is(Opcode::LLVMStore)) {
        let value = store.operand(0);
        if value.is(Opcode::LLVMShuffleVector)
            && value.shuffle_mask().iter().take(4).any(Option::is_none)
        {
            store.set_operand(0, Builder::before(store).freeze(value));
        }
    }
}

/// Keeps x86 from using the vector moves that trap on an unaligned address. An application's own
/// memory may back a buffer, and kernels cast pointers to scalars into pointers to vectors.
/// It comes last, as passes raise alignments.
pub fn distrust_alignment(function: Value) {
    for instruction in function.instructions().into_iter().filter(|found| !found.is_atomic()) {
        // The vectoriser's own non-temporal stores, which it marks volatile, follow a run-time test
        // of their alignment.
        let is_checked = instruction.metadata("nontemporal").is_some() && instruction.is_volatile();
        if !is_checked && instruction.address().is_some() {
            // The moves that trap are chosen only for an alignment of 16 or more.
            instruction.set_alignment(instruction.alignment().min(8));
        } else if instruction.called_function().is_some_and(Value::is_intrinsic) {
            for index in 0..instruction.arguments().len() {
                instruction.remove_attribute(Place::Parameter(index), "align");
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use sluice_abi::compile::Simd;

    use super::*;
    use crate::ir::{Emit, Module};

    #[test]
    fn a_shuffle_that_starts_with_poison_is_still_stored() {
        let mask = |poisons: usize, rest: &str| "i32 poison, ".repeat(poisons) + rest;
        let text = format!(
            "define void @f(ptr %to, <4 x double> %a) {{
                %b = shufflevector <4 x double> %a, <4 x double> poison, <8 x i32> <{}>
                %c = shufflevector <8 x double> %b, <8 x double> poison, <16 x i32> <{}>
                store <16 x double> %c, ptr %to, align 8
                ret void
            }}",
            mask(6, "i32 2, i32 3"),
            mask(14, "i32 6, i32 7")
        );
        let module = Module::parse(&text).unwrap();
        let target = Target::new(&module, Simd::Avx2).unwrap();
        module.definitions().into_iter().for_each(guard_interleaved_stores);
        let assembly = String::from_utf8(target.machine.emit(&module, Emit::Assembly).unwrap());
        let assembly = assembly.unwrap();
        assert!(assembly.contains("96(%rdi)") || assembly.contains("112(%rdi)"), "{assembly}");
    }
}
