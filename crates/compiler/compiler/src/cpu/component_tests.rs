//! Rerolls a test that is written out for each component of a long vector, such as
//! `a.s0 == b.s0 || a.s1 == b.s1 || …`, into one comparison of whole vectors. This is a horizontal
//! reduction, as in superword-level (SLP) vectorisation.
//!
//! Source that is vectorised by hand often has such tests in its innermost loop, where taking the
//! components out would cost as much as the work.

use std::collections::HashSet;

use super::target::Target;
use crate::ir::{Builder, IntPredicate, Opcode, Type, Value};

/// Shorter vectors are mostly better split into components.
const FEWEST_COMPONENTS: u32 = 8;

/// Rerolls each such test in `function`.
pub fn reroll(target: &Target, function: Value) {
    let (mut seen, mut has_changed) = (HashSet::new(), false);
    // In reverse, the root of a tree comes before its inner nodes.
    for root in function.instructions().into_iter().rev() {
        let Some((join, _)) = as_join(root).filter(|_| !seen.contains(&root)) else { continue };
        let (mut work, mut leaves) = (vec![root], Vec::new());
        while let Some(node) = work.pop() {
            match as_join(node) {
                Some((kind, operands)) if kind == join && seen.insert(node) => {
                    work.extend(operands);
                }
                _ => leaves.push(node),
            }
        }
        if let Some(whole) = compare_whole(root, join, &leaves) {
            root.replace_uses_with(whole);
            has_changed = true;
        }
    }
    if has_changed {
        target.run(function, "adce");
    }
}

/// Whether `value` is the `and` or the `or` of two conditions, and of which. LLVM writes one that
/// short-circuits as a `select`.
fn as_join(value: Value) -> Option<(Opcode, [Value; 2])> {
    use Opcode::*;
    let opcode = value.opcode().filter(|_| value.ty() == Type::bool())?;
    match (opcode, &value.operands()[..]) {
        (LLVMAnd | LLVMOr, &[left, right]) => Some((opcode, [left, right])),
        (LLVMSelect, &[left, then, right]) if then == Value::bool(true) => {
            Some((LLVMOr, [left, right]))
        }
        (LLVMSelect, &[left, right, other]) if other == Value::bool(false) => {
            Some((LLVMAnd, [left, right]))
        }
        _ => None,
    }
}

/// The vector that `value` is a component of, and its index.
fn component(value: Value) -> Option<(Value, u64)> {
    let extract = Some(value).filter(|it| it.is(Opcode::LLVMExtractElement))?;
    Some((extract.operand(0), extract.operand(1).as_uint()?))
}

/// A comparison of one component.
#[derive(Clone, Copy, PartialEq)]
struct Comparison {
    predicate: IntPredicate,
    /// Each is a vector, or a scalar that stands for every component.
    sides: [Value; 2],
}

impl Comparison {
    /// What `leaf` compares, and the index of the component.
    fn of(leaf: Value) -> Option<(Self, u64)> {
        let leaf = Some(leaf).filter(|it| it.is(Opcode::LLVMICmp))?;
        let operands = [leaf.operand(0), leaf.operand(1)];
        let (vector, index) = operands.into_iter().find_map(component)?;
        let sides = operands.map(|operand| match component(operand) {
            Some((whole, at)) if at == index && whole.ty() == vector.ty() => whole,
            _ => operand,
        });
        Some((Self { predicate: leaf.int_predicate(), sides }, index))
    }
}

/// The `join` of `leaves`, computed before `root`, if they make one comparison of every component.
fn compare_whole(root: Value, join: Opcode, leaves: &[Value]) -> Option<Value> {
    let found: Vec<_> = leaves.iter().map(|&leaf| Comparison::of(leaf)).collect::<Option<_>>()?;
    let (first, _) = found[0];
    let count = first.sides.into_iter().map(|side| side.ty().components()).max()?;
    let has = |index: u32| found.iter().any(|it| it.1 == u64::from(index));
    if count < FEWEST_COMPONENTS || found.iter().any(|it| it.0 != first) || !(0..count).all(has) {
        return None;
    }
    let builder = Builder::before(root);
    let widen = |side: Value| if side.ty().is_vector() { side } else { builder.splat(side, count) };
    let [left, right] = first.sides.map(widen);
    // A component that a short circuit never looked at may be poison.
    let results = builder.freeze(builder.icmp(first.predicate, left, right));
    let bits = builder.bitcast(results, Type::int(count));
    Some(match join {
        Opcode::LLVMOr => builder.icmp(IntPredicate::LLVMIntNE, bits, bits.ty().zero()),
        _ => builder.icmp(IntPredicate::LLVMIntEQ, bits, bits.ty().const_int(-1)),
    })
}
