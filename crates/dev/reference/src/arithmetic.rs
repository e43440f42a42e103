//! The reference interpreter's binary operators of OpenCL C, applied for all active work-items at
//! once. Integers are computed exactly in 128 bits and then wrapped, which shows a signed overflow.
//!
//! A `Value` holds the bits of each vector component (`at`) for each work-item (`item`) of the
//! group. `items.make(ty, f)` builds one by calling `f(item, at)` for the active work-items.
//! `Scalar` is a component's type, whose `integer` and `real` decode bits, and whose `wrap` and
//! `round` encode a number.

use std::cmp::Ordering;

use crate::syntax::Operator::{self, *};
use crate::types::{INT, Kind, Scalar, Type};
use crate::value::{Items, Value};

pub fn binary(items: &Items, operator: Operator, left: Value, right: Value) -> Value {
    if let (Add | Subtract, Type::Pointer(target)) = (operator, &left.ty) {
        let step = target.size() as i128 * if operator == Add { 1 } else { -1 };
        let moved = |item, _| (left.integer(item, 0) + step * right.integer(item, 0)) as u64;
        return items.make(left.ty.clone(), moved);
    }
    let is_shift = matches!(operator, ShiftLeft | ShiftRight);
    let ty = if is_shift { left.ty.promoted() } else { left.ty.common(&right.ty) };
    let (scalar, length) = ty.components();
    let [left, right] = [left, right].map(|operand| items.convert(operand, &ty));

    let accepted: &[Option<Ordering>] = match operator {
        Equal => &[Some(Ordering::Equal)],
        NotEqual => &[Some(Ordering::Less), Some(Ordering::Greater), None],
        Less => &[Some(Ordering::Less)],
        LessOrEqual => &[Some(Ordering::Less), Some(Ordering::Equal)],
        Greater => &[Some(Ordering::Greater)],
        GreaterOrEqual => &[Some(Ordering::Greater), Some(Ordering::Equal)],
        _ => {
            let each = |item, at| apply(operator, scalar, left.get(item, at), right.get(item, at));
            return items.make(ty, each);
        }
    };
    // A comparison of scalars gives 1 for true, and one of vectors sets every bit.
    let (result, truth) =
        if length == 1 { (INT, 1) } else { (Scalar { kind: Kind::Signed, ..scalar }, -1) };
    items.make(Type::Number(result, length), |item, at| {
        let order = compare(scalar, left.get(item, at), right.get(item, at));
        if accepted.contains(&order) { result.wrap(truth) } else { 0 }
    })
}

pub fn compare(scalar: Scalar, left: u64, right: u64) -> Option<Ordering> {
    match scalar.kind {
        Kind::Float => scalar.real(left).partial_cmp(&scalar.real(right)),
        _ => scalar.integer(left).partial_cmp(&scalar.integer(right)),
    }
}

fn apply(operator: Operator, scalar: Scalar, left: u64, right: u64) -> u64 {
    if scalar.kind == Kind::Float {
        // A `double` has over twice the digits of a `float`, so rounding twice does no harm.
        let (left, right) = (scalar.real(left), scalar.real(right));
        return scalar.round(match operator {
            Add => left + right,
            Subtract => left - right,
            Multiply => left * right,
            Divide => left / right,
            _ => panic!("{operator:?} needs integers"),
        });
    }
    let (left, right) = (scalar.integer(left), scalar.integer(right));
    let shift = right & i128::from(scalar.bits() - 1);
    let exact = match operator {
        Add => left + right,
        Subtract => left - right,
        Multiply => left.wrapping_mul(right),
        Divide => left / right,
        Remainder => left % right,
        And => left & right,
        Or => left | right,
        Xor => left ^ right,
        ShiftLeft => return scalar.wrap(left << shift),
        ShiftRight => left >> shift,
        _ => unreachable!("{operator:?} is a comparison"),
    };
    let bits = scalar.wrap(exact);
    assert!(scalar.kind == Kind::Unsigned || scalar.integer(bits) == exact, "a signed overflow");
    bits
}
