//! Makes signed integers wrap, except in indices and loop bounds.
//!
//! Hashes and random number generators overflow an `int` on purpose. LLVM's `nsw` flag says that no
//! overflow happens, so LLVM would assume, for example, that a product of positive numbers is
//! positive. The flag is also how the vectoriser knows that neighbouring work-items have
//! neighbouring addresses, and how the unroller counts the iterations from `y - 1` to `y + 1`. An
//! overflow there would break the program anyway.
//!
//! Whether a value is an index shows only after inlining, but inlining already simplifies code on
//! the strength of the flag. So every flag is taken off first, and put back later where it belongs.

use std::collections::HashSet;

use crate::cfg::Cfg;
use crate::ir::{Opcode, Value};

/// Marks an instruction that had the flag.
const WAS_SIGNED: &str = "sluice.signed";

/// Makes all signed arithmetic in `function` wrap.
pub fn wrap(function: Value) {
    use Opcode::*;
    for instruction in function.instructions() {
        let is_arithmetic = matches!(instruction.opcode(), Some(LLVMAdd | LLVMSub | LLVMMul));
        if is_arithmetic && instruction.has_no_signed_wrap() {
            instruction.set_no_signed_wrap(false);
            instruction.set_metadata(WAS_SIGNED, Value::node(&[]));
        }
    }
}

/// Undoes [`wrap`] for the sums and products that make an index, and the sums that bound a loop.
pub fn restore_for_indices(function: Value) {
    use Opcode::*;
    // Merging `x + 1` in a test with `x + 1` in an index would otherwise lose the flag later.
    function.run_passes("early-cse,loop-simplify", None);
    let instructions = function.instructions();
    let addresses = instructions.iter().filter(|found| found.is(LLVMGetElementPtr));
    let indices = addresses.flat_map(|address| address.operands().split_off(1)).collect();
    restore(indices, |value| value.is(LLVMMul) || value.is(LLVMShl) || is_sum(value));
    restore(loop_bounds(function), is_sum);
    instructions.into_iter().for_each(|instruction| instruction.remove_metadata(WAS_SIGNED));
}

/// Whether `value` adds, widens or chooses among its operands. Doubling counts as a product, since
/// `for (int bit = 1; bit > 0; bit += bit)` is meant to end by overflowing.
fn is_sum(value: Value) -> bool {
    use Opcode::*;
    match value.opcode() {
        Some(LLVMAdd) => value.operand(0) != value.operand(1),
        opcode => matches!(opcode, Some(LLVMSub | LLVMSExt | LLVMZExt | LLVMPHI | LLVMSelect)),
    }
}

/// Restores the flag in `work` and, from operand to operand, in all else that `follows` accepts.
fn restore(mut work: Vec<Value>, follows: impl Fn(Value) -> bool) {
    let mut seen = HashSet::new();
    while let Some(value) = work.pop() {
        if value.is_instruction() && follows(value) && seen.insert(value) {
            if value.metadata(WAS_SIGNED).is_some() && !has_huge_constant(value) {
                value.set_no_signed_wrap(true);
            }
            work.extend(value.operands());
        }
    }
}

/// Whether an operand is a constant that suggests a hash or a test for overflow, and no index.
fn has_huge_constant(arithmetic: Value) -> bool {
    let is_huge = |operand: Value| operand.as_int().is_some_and(|it| it.unsigned_abs() >= 1 << 24);
    arithmetic.operands().into_iter().any(is_huge)
}

/// The integers that are compared to decide whether a loop ends.
fn loop_bounds(function: Value) -> Vec<Value> {
    let Some(cfg) = Cfg::of(function) else { return Vec::new() };
    // `Cfg` numbers the nodes so that each loop is one range, whose last node is `end`.
    let leaves_loop = |&node: &usize| {
        let innermost = cfg.enclosing_loops(node).next();
        innermost.is_some_and(|around| cfg.successors(node).iter().any(|&to| to > around.end))
    };
    let exits = cfg.nodes().filter(leaves_loop).filter_map(|node| cfg.block(node)?.terminator());
    let mut conditions: Vec<_> = exits.filter_map(Value::condition).collect();
    let (mut bounds, mut seen) = (Vec::new(), HashSet::new());
    while let Some(condition) = conditions.pop() {
        use Opcode::*;
        match condition.opcode().filter(|_| seen.insert(condition)) {
            // A test of the sign needs no flag, and may be waiting for an overflow.
            Some(LLVMICmp) if !matches!(condition.operand(1).as_int(), Some(0 | -1)) => {
                bounds.extend(condition.operands());
            }
            Some(LLVMAnd | LLVMOr | LLVMXor | LLVMSelect | LLVMPHI) => {
                conditions.extend(condition.operands());
            }
            _ => {}
        }
    }
    bounds
}
