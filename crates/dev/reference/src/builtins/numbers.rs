//! The reference interpreter's conversions, and its integer, common and relational functions. Each
//! is computed for every active work-item (`item`) and vector component (`at`).
//!
//! A `Value` holds the bits of every component for every work-item of a group, and `items.make(ty,
//! f)` builds one from `f(item, at)`. `Scalar` is a component's type, whose `integer` and `real`
//! decode bits, and whose `wrap`, `saturate` and `round` encode a number.

use std::cmp::Ordering;

use crate::arithmetic::compare;
use crate::types::{INT, Kind, Scalar, Type};
use crate::value::{Items, Value};

pub fn call(items: &Items, name: &str, arguments: Vec<Value>) -> Value {
    let first = arguments.first().unwrap_or_else(|| panic!("`{name}` is not known"));
    let (ty, scalar) = (first.ty.clone(), first.scalar);
    if let Some(to) = name.strip_prefix("as_") {
        return reinterpret(items, first, Type::number(to).expect(name));
    }
    if let Some(to) = name.strip_prefix("convert_") {
        let ty = Type::number(to.trim_end_matches("_sat")).expect(name);
        if to.ends_with("_sat") && scalar.kind != Kind::Float {
            let (to, _) = ty.components();
            return items.make(ty, |item, at| to.saturate(first.integer(item, at)));
        }
        return items.convert(first.clone(), &ty);
    }
    // A scalar counts as true if any bit is set, and a vector's component if its highest is.
    let is_set = |test: &Value, item, at| match test.length {
        1 => test.holds(item),
        _ => test.get(item, at) >> (test.scalar.bits() - 1) != 0,
    };
    match (name, &arguments[..]) {
        ("any", [tests]) => {
            items.make(INT, |item, _| (0..tests.length).any(|at| is_set(tests, item, at)).into())
        }
        ("select", [otherwise, then, test]) => items.make(ty, |item, at| {
            if is_set(test, item, at) { then.get(item, at) } else { otherwise.get(item, at) }
        }),
        ("clz", [value]) => items.make(ty, |item, at| {
            (value.get(item, at).leading_zeros() - (64 - scalar.bits())).into()
        }),
        ("popcount", [value]) => items.make(ty, |item, at| value.get(item, at).count_ones().into()),
        ("clamp", [value, least, most]) => items.make(ty, |item, at| {
            let raised = combine("max", scalar, value.get(item, at), least.get(item, at));
            combine("min", scalar, raised, most.get(item, at))
        }),
        (_, [left, right]) => {
            assert_eq!(scalar, right.scalar, "the arguments of `{name}`");
            items
                .make(ty, |item, at| combine(name, scalar, left.get(item, at), right.get(item, at)))
        }
        _ => panic!("`{name}` is not known"),
    }
}

/// A function of two numbers, or the operation of an atomic or collective function.
pub fn combine(operation: &str, scalar: Scalar, left: u64, right: u64) -> u64 {
    let is_float = scalar.kind == Kind::Float;
    let choose = |wanted| {
        let is_nan = is_float && scalar.real(right).is_nan();
        if is_nan || compare(scalar, left, right) == Some(wanted) { left } else { right }
    };
    let (a, b) = (scalar.integer(left), scalar.integer(right));
    match operation {
        "min" | "fmin" => choose(Ordering::Less),
        "max" | "fmax" => choose(Ordering::Greater),
        "add" if is_float => scalar.round(scalar.real(left) + scalar.real(right)),
        _ if is_float => panic!("`{operation}` is not known for floating point"),
        "add" => scalar.wrap(a + b),
        "sub" => scalar.wrap(a - b),
        "mul" => scalar.wrap(a.wrapping_mul(b)),
        "and" => left & right,
        "or" => left | right,
        "xor" => left ^ right,
        "add_sat" => scalar.saturate(a + b),
        "sub_sat" => scalar.saturate(a - b),
        "mul_hi" => scalar.wrap(a.wrapping_mul(b) >> scalar.bits()),
        "rotate" => {
            let shifted = u128::from(left) << (right % u64::from(scalar.bits()));
            scalar.wrap((shifted | shifted >> scalar.bits()) as i128)
        }
        _ => panic!("`{operation}` is not known"),
    }
}

fn reinterpret(items: &Items, value: &Value, ty: Type) -> Value {
    assert_eq!(value.ty.size(), ty.size(), "`{:?}` as `{ty:?}`", value.ty);
    let (from, to) = (value.scalar.bytes, ty.components().0.bytes);
    items.make(ty, |item, at| {
        let byte = |index: usize| value.get(item, index / from).to_le_bytes()[index % from];
        (at * to..(at + 1) * to).rfold(0, |bits, index| bits << 8 | u64::from(byte(index)))
    })
}
