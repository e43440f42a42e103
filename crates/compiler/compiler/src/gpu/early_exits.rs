//! Unrolls short loops that have a counter but may be left early, such as
//! `for (; n < limit && x * x < 4; n++)`.
//!
//! LLVM merges the two tests into one branch, finds no trip count for that, and leaves the loop
//! rolled. Here the counter's test gets a branch of its own at the end of the loop. Unrolling then
//! keeps that in only one copy of the body, and the other test in all.

use super::pointers::{is_simple_load, is_slow_load};
use super::unroll::has_hint;
use crate::cfg::{Cfg, Loop};
use crate::induction::Induction;
use crate::ir::{Block, Builder, Machine, Opcode, Value};

const COPIES: u32 = 4;
/// In a loop of more instructions, counting takes too small a share of the time.
const MAX_BODY: usize = 48;
/// How far into its operands a condition is taken apart.
const MAX_DEPTH: u32 = 4;

/// Unrolls each such loop of an optimised function, and says whether there was one. A later
/// `simplifycfg` would merge the tests again.
pub fn unroll(function: Value, machine: &Machine) -> bool {
    let Some(cfg) = Cfg::of(function) else { return false };
    let loops: Vec<_> = cfg.loops().iter().filter_map(|it| ShortLoop::of(&cfg, it)).collect();
    if loops.is_empty() {
        return false;
    }
    loops.iter().for_each(ShortLoop::test_counter_last);
    // This makes each counter's test one for equality, on the count after its increment. Otherwise
    // the counts before and after would both be kept.
    function.run_passes("loop(indvars)", Some(machine));
    function.unroll_loops(&Vec::from_iter(loops.iter().map(|it| it.header)), COPIES);
    true
}

/// A short innermost loop with no side effect, whose latch tests a counter.
struct ShortLoop {
    header: Block,
    latch: Block,
    /// What each of the latch's tests gives if the loop is to go on.
    goes_on_if: bool,
    counter_test: Value,
    other_tests: Vec<Value>,
}

impl ShortLoop {
    fn of(cfg: &Cfg, found: &Loop) -> Option<Self> {
        let (header, latch) = (cfg.header(found), cfg.latch(found));
        let branch = latch.terminator().filter(|it| it.is(Opcode::LLVMBr))?;
        if !cfg.is_innermost(found)
            || has_hint(branch, "llvm.loop.unroll")
            || cfg.body_instructions(found).count() > MAX_BODY
            || !cfg.body_instructions(found).all(is_quick_and_pure)
        {
            return None;
        }

        let blocks: Vec<_> = cfg.body(found).collect();
        let is_fixed = |value: Value| !value.is_instruction() || !blocks.contains(&value.block());
        // A counter may be tested before its increment or after.
        let mut counts = Vec::new();
        for phi in header.phis() {
            let (next, _) = phi.incoming().into_iter().find(|&(_, from)| from == latch)?;
            if let Some(Induction::Linear { .. }) = Induction::of(phi, next) {
                counts.extend([phi, next]);
            }
        }
        let is_counter_test = |test: &Value| {
            let compares =
                |side| counts.contains(&test.operand(side)) && is_fixed(test.operand(1 - side));
            test.is(Opcode::LLVMICmp) && (compares(0) || compares(1))
        };

        let goes_on_if = branch.successors()[0] == header;
        let mut other_tests = Vec::new();
        collect_tests(branch.condition()?, goes_on_if, &mut other_tests, MAX_DEPTH);
        let counter_test = other_tests.remove(other_tests.iter().position(is_counter_test)?);
        let leaves = |block: &Block| block.successors().iter().any(|to| !blocks.contains(to));
        let is_left_early =
            !other_tests.is_empty() || blocks.iter().any(|it| *it != latch && leaves(it));
        is_left_early.then_some(Self { header, latch, goes_on_if, counter_test, other_tests })
    }

    /// Splits the latch in two. The first half has the other tests, and the second the counter's.
    fn test_counter_last(&self) {
        let Self { latch, goes_on_if, counter_test, .. } = *self;
        let branch = latch.terminator().expect("the block is finished");
        let builder = Builder::before(branch);
        // A test may be poison where an earlier one used to end the loop.
        let tests = self.other_tests.iter().map(|&test| builder.freeze(test));
        let join = if goes_on_if { Opcode::LLVMAnd } else { Opcode::LLVMOr };
        let Some(others) = tests.reduce(|all, test| builder.binary(join, all, test)) else {
            return;
        };
        let exit = branch.successors()[usize::from(goes_on_if)];
        let last = branch.split_before();
        branch.set_operand(0, counter_test);

        latch.terminator().expect("the block was just split").erase();
        let [then, otherwise] = if goes_on_if { [last, exit] } else { [exit, last] };
        Builder::at_end(latch).branch(others, then, otherwise);
        for phi in exit.phis() {
            let from_last = phi.incoming().into_iter().find(|&(_, from)| from == last);
            phi.add_incoming(from_last.expect("the loop leads here").0, latch);
        }
    }
}

/// A loop that polls memory does so by atomic or volatile loads. One that reads a buffer waits for
/// each load before it can go on, and so would gain nothing.
fn is_quick_and_pure(instruction: Value) -> bool {
    match instruction.opcode() {
        Some(Opcode::LLVMLoad) => is_simple_load(instruction) && !is_slow_load(instruction),
        Some(Opcode::LLVMCall) if instruction.called_intrinsic().is_none() => false,
        _ => !instruction.has_side_effects() && !instruction.may_read_memory(),
    }
}

/// Adds to `tests` the operands of a `condition` that is `wanted` only if all of them are: those of
/// a conjunction for `true`, and of a disjunction for `false`.
fn collect_tests(condition: Value, wanted: bool, tests: &mut Vec<Value>, depth: u32) {
    let operand = |index| condition.operand(index);
    let parts = match condition.opcode().filter(|_| depth > 0) {
        Some(Opcode::LLVMAnd) if wanted => [0, 1],
        Some(Opcode::LLVMOr) if !wanted => [0, 1],
        Some(Opcode::LLVMSelect) if wanted && operand(2) == Value::bool(false) => [0, 1],
        Some(Opcode::LLVMSelect) if !wanted && operand(1) == Value::bool(true) => [0, 2],
        _ => return tests.push(condition),
    };
    for part in parts {
        collect_tests(operand(part), wanted, tests, depth - 1);
    }
}
