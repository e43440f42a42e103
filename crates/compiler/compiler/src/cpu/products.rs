//! Vectors of 32-bit by 32-bit products whose halves are used apart, as by `mul_hi` and by
//! counter-based random number generators.
//!
//! x86 multiplies the even lanes of two registers into 64-bit products. So two multiplications, of
//! the even lanes and of the odd ones, give all the halves, and a shuffle collects each kind. LLVM
//! would widen the factors, multiply once for each half, and narrow the results.

use crate::ir::{Builder, Opcode, Type, Value};

/// How far to follow a product's users in search of a truncation.
const MOST_STEPS: u32 = 4;

/// Computes each such product in `function` as two vectors of halves.
pub fn split_all(function: Value) {
    let mut products = function.instructions();
    products.retain(|it| it.is(Opcode::LLVMMul));
    products.into_iter().for_each(split);
}

fn split(product: Value) {
    let ty = product.ty();
    if !ty.is_vector() || ty.element() != Type::i64() || !ty.lanes().is_multiple_of(4) {
        return;
    }
    let is_high_half = |user: &Value| {
        (user.is(Opcode::LLVMLShr) || user.is(Opcode::LLVMAShr))
            && user.operand(1) == ty.const_int(32)
    };
    let (shifts, others): (Vec<_>, Vec<_>) = product.users().into_iter().partition(is_high_half);
    let mut dependents = Vec::new();
    let mut users = shifts.iter().flat_map(|shift| shift.users()).chain(others);
    if shifts.is_empty() || !users.all(|user| needs_low_half(user, MOST_STEPS, &mut dependents)) {
        return;
    }
    let fits = |&is_signed: &bool| (0..2).all(|index| product.operand_bits(index, is_signed) <= 32);
    let Some(is_signed) = [false, true].into_iter().find(fits) else { return };

    let builder = &Builder::before(product);
    let (halves, pairs) = (Type::i32().vector(ty.lanes()), Type::i64().vector(ty.lanes() / 2));
    let factors =
        [0, 1].map(|index| builder.bitcast(builder.trunc(product.operand(index), halves), pairs));
    let shift_down = if is_signed { Opcode::LLVMAShr } else { Opcode::LLVMLShr };
    let [even, odd] = [32, 0].map(|up| {
        let [left, right] = factors.map(|factor| {
            let raised = builder.binary(Opcode::LLVMShl, factor, pairs.const_int(up));
            builder.binary(shift_down, raised, pairs.const_int(32))
        });
        builder.bitcast(builder.mul(left, right), halves)
    });
    let [low, high] = [0, 1].map(|half| {
        let place = |lane: u32| lane % 2 * ty.lanes() + lane / 2 * 2 + half;
        builder
            .zext(builder.shuffle(even, odd, &(0..ty.lanes()).map(place).collect::<Vec<_>>()), ty)
    });
    // Their upper bits change, so flags such as `nuw` may no longer hold.
    dependents.into_iter().for_each(Value::drop_poison_flags);
    shifts.into_iter().for_each(|shift| shift.replace_with(high));
    product.replace_with(low);
}

/// Whether `user` needs no more than the low 32 bits of its operands. Adds what it visits to
/// `seen`.
fn needs_low_half(user: Value, steps: u32, seen: &mut Vec<Value>) -> bool {
    use Opcode::*;
    seen.push(user);
    match user.opcode() {
        Some(LLVMTrunc) => user.ty().element().bits() <= 32,
        Some(LLVMAdd | LLVMSub | LLVMAnd | LLVMOr | LLVMXor) if steps > 0 => {
            user.users().into_iter().all(|next| needs_low_half(next, steps - 1, seen))
        }
        _ => false,
    }
}
