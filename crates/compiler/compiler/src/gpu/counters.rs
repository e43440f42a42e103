//! Makes a loop test its counter after the increment, and not before it.
//!
//! LLVM turns `n + 1 < 256` into `n < 255`, and turns that back only where it is the loop's whole
//! condition. Otherwise the old and new counts are alive together, which costs a move in every
//! iteration.

use crate::ir::{IntPredicate, Module, Opcode, Value};

/// Rewrites each such test in `module`. No pass that simplifies comparisons may run afterwards.
pub fn test_after_increment(module: &Module) {
    for test in module.definitions().into_iter().flat_map(Value::instructions) {
        if let Some((next, limit)) = after_increment(test) {
            test.set_operand(0, next);
            test.set_operand(1, limit);
        }
    }
}

/// If `test` is `counter < constant`, and follows the counter's increment, gives the operands of the
/// same test on the new count.
fn after_increment(test: Value) -> Option<(Value, Value)> {
    if !test.is(Opcode::LLVMICmp) || test.int_predicate() != IntPredicate::LLVMIntULT {
        return None;
    }
    let (counter, limit) = (test.operand(0), test.operand(1).as_uint()?);
    let incoming = counter.is(Opcode::LLVMPHI).then(|| counter.incoming())?;
    let &(next, _) = incoming.iter().find(|&&(next, _)| {
        next.is(Opcode::LLVMAdd) && next.operand(0) == counter && next.has_no_unsigned_wrap()
    })?;
    // The flag speaks only of counts that the loop goes on to use, so a large start could wrap.
    let is_small = |start: Value| start.as_uint().is_some_and(|it| i32::try_from(it).is_ok());
    if !incoming.iter().all(|&(value, _)| value == next || is_small(value)) {
        return None;
    }
    let limit = i32::try_from(limit.checked_add(next.operand(1).as_uint()?)?).ok()?;
    let follows = std::iter::successors(Some(next), |it| it.next()).any(|it| it == test);
    (follows && counter.ty().bits() >= 32).then(|| (next, counter.ty().const_int(limit.into())))
}
