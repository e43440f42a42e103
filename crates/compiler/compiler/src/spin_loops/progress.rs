//! Decides whether a loop may wait for another work-item, by trying to prove that it ends unaided.
//!
//! A *poll* is an atomic or volatile read. A loop can wait only if a poll may decide when it is
//! left. Even then it does not, if each trip must pass one of these:
//!
//! - A barrier, at which the group's other work-items get their turn.
//! - The test of a compare-and-swap that expects what was just read from its address. That fails
//!   only if another work-item has made progress, so the loop is lock-free.
//! - The test of a *counter*, which moves toward a bound on every trip. It is an induction
//!   variable, or a *ticket*: the result of an atomic addition.
//!
//! The proof gives each such test the outcome that it must have in the end, and shows that no path
//! then leads round the loop.

use super::cycle::{Cycle, DEEPEST, reach};
use super::polls::{Slice, is_poll, place, written};
use crate::ir::{AtomicOp, Block, FloatPredicate, IntPredicate, Opcode, Type, Value};

/// A loop with no more trips than this is soon over, whatever it reads.
const FEW_TRIPS: u32 = 1 << 10;
/// A loop that counts to a constant above this is not meant to get there.
const MANY_TRIPS: u64 = 1 << 24;
/// A loop with at most this many instructions does little else but poll.
const LONGEST_SPIN: usize = 64;

/// Whether an instruction is a barrier that gives a turn to all those that the loop could wait for.
pub type IsBarrier = fn(Value) -> bool;

/// Whether `cycle` may go on until another work-item acts.
pub fn may_wait(cycle: &Cycle, is_barrier: IsBarrier) -> bool {
    let polls: Vec<_> = cycle.instructions().filter(|&found| is_poll(found)).collect();
    if polls.is_empty() {
        return false;
    }
    let slice = Slice::of(cycle, polls.clone());
    if !slice.decides_exit || is_retry(cycle, is_barrier) {
        return false;
    }
    let outcome = |test, is_exit| {
        swap_outcome(cycle, test).or_else(|| counter_outcome(cycle, &slice, test, is_exit))
    };
    can_go_round(cycle, is_barrier, &outcome) || has_time_out(cycle, polls)
}

/// Whether `cycle` goes round only through a barrier, or after a compare-and-swap has lost a race.
pub fn is_retry(cycle: &Cycle, is_barrier: IsBarrier) -> bool {
    !can_go_round(cycle, is_barrier, &|test, _| swap_outcome(cycle, test))
}

/// Whether a loop that ends by counting is a wait all the same, which gives up after a while. It
/// must poll one address again and again. A long loop that only glances at a flag is at work.
fn has_time_out(cycle: &Cycle, mut polls: Vec<Value>) -> bool {
    let is_far_bound = |found: Value| {
        found.is(Opcode::LLVMICmp) && found.operand(1).as_int() > Some(MANY_TRIPS as i64)
    };
    let is_at_work = (!cycle.is_innermost || cycle.instructions().count() > LONGEST_SPIN)
        && !cycle.instructions().any(is_far_bound);
    polls.retain(|&poll| {
        poll.address().is_none_or(|pointer| cycle.is_invariant(pointer))
            && ticket_sign(cycle, poll).is_none()
            && !(is_at_work && poll.is(Opcode::LLVMLoad))
    });
    let trips = || cycle.header().function().trip_counts(&[cycle.header()])[0];
    Slice::of(cycle, polls).decides_exit && trips().is_none_or(|trips| trips > FEW_TRIPS)
}

/// Whether a path with no barrier leads from the header back to it, if each test has the `outcome`
/// that is given for it. That is also told whether the test's branch may leave the cycle.
fn can_go_round(
    cycle: &Cycle,
    is_barrier: IsBarrier,
    outcome: &impl Fn(Value, bool) -> Option<bool>,
) -> bool {
    let next = |block: Block| {
        let (branch, sides) = (block.terminator().expect("it is finished"), block.successors());
        let is_exit = sides.iter().any(|&to| !cycle.holds(to));
        let condition = branch.condition().filter(|_| branch.is(Opcode::LLVMBr));
        match condition.and_then(|it| evaluate(it, DEEPEST, &|test| outcome(test, is_exit))) {
            Some(holds) => vec![sides[usize::from(!holds)]],
            None => sides,
        }
    };
    let is_closed =
        |block: Block| !cycle.holds(block) || block.instructions().into_iter().any(is_barrier);
    reach(next(cycle.header()), next, is_closed).contains(&cycle.header())
}

/// Three-valued logic: the value of `condition`, if the known outcomes of tests settle it.
fn evaluate(
    condition: Value,
    depth: u32,
    outcome: &impl Fn(Value) -> Option<bool>,
) -> Option<bool> {
    use Opcode::*;
    let part = |index| evaluate(condition.operand(index), depth.checked_sub(1)?, outcome);
    let settled_by = |value: bool| match (part(0), part(1)) {
        (left, right) if left == Some(value) || right == Some(value) => Some(value),
        (left, right) => left.and(right),
    };
    match condition.opcode() {
        None => condition.as_uint().map(|bit| bit != 0),
        Some(LLVMAnd) => settled_by(false),
        Some(LLVMOr) => settled_by(true),
        Some(LLVMXor) => Some(part(0)? != part(1)?),
        Some(LLVMFreeze) => part(0),
        Some(LLVMSelect) => match part(0) {
            Some(holds) => part(if holds { 1 } else { 2 }),
            None => part(1).filter(|&then| part(2) == Some(then)),
        },
        _ => outcome(condition),
    }
}

/// `value` as it was before any reinterpretation of its bits.
fn uncast(mut value: Value) -> Value {
    while value.is(Opcode::LLVMBitCast) || value.is(Opcode::LLVMFreeze) {
        value = value.operand(0);
    }
    value
}

/// The same, and also before it was taken from the result of a compare-and-swap. LLVM makes phis of
/// whole results, so this may be such a phi.
pub fn source(value: Value) -> Value {
    let value = uncast(value);
    let is_old_value = value.is(Opcode::LLVMExtractValue) && value.indices() == [0];
    if is_old_value { value.operand(0) } else { value }
}

/// The compare-and-swap of whose result `value` is this field: 0 is the old value, and 1 success.
fn swap_of(value: Value, field: u32) -> Option<Value> {
    let is_field = value.is(Opcode::LLVMExtractValue) && value.indices() == [field];
    is_field.then(|| value.operand(0)).filter(|swap| swap.is(Opcode::LLVMAtomicCmpXchg))
}

/// The outcome of `test` once a compare-and-swap wins its race, if that is what it tests.
fn swap_outcome(cycle: &Cycle, test: Value) -> Option<bool> {
    use {FloatPredicate::*, IntPredicate::*};
    let compared = |side: usize| {
        let swap = swap_of(uncast(test.operand(side)), 0)?;
        (uncast(swap.operand(1)) == uncast(test.operand(1 - side))).then_some(swap)
    };
    let on_success = match test.opcode()? {
        Opcode::LLVMExtractValue => true,
        Opcode::LLVMICmp if matches!(test.int_predicate(), LLVMIntEQ | LLVMIntNE) => {
            test.int_predicate() == LLVMIntEQ
        }
        Opcode::LLVMFCmp => match test.float_predicate() {
            LLVMRealOEQ | LLVMRealUEQ => true,
            LLVMRealONE | LLVMRealUNE => false,
            _ => return None,
        },
        _ => return None,
    };
    let swap = match test.is(Opcode::LLVMExtractValue) {
        true => swap_of(test, 1)?,
        false => compared(0).or_else(|| compared(1))?,
    };
    is_fresh(cycle, swap.operand(1), swap.operand(0), DEEPEST).then_some(on_success)
}

/// Whether `value` was read from `pointer` on this trip or the last.
fn is_fresh(cycle: &Cycle, value: Value, pointer: Value, depth: u32) -> bool {
    let value = source(value);
    if depth == 0 || !cycle.makes(value) {
        return false;
    }
    if value.is(Opcode::LLVMPHI) {
        return cycle.is_invariant(pointer)
            && cycle.carried(value).all(|it| is_fresh(cycle, it, pointer, depth - 1));
    }
    value.address().is_some_and(|from| place(from) == place(pointer))
}

/// How a counter changes from trip to trip.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Motion {
    /// 1 if it rises and -1 if it falls. 0 is a step that is known only at run time.
    sign: i64,
    /// Whether it is a ticket, which skips the values that other work-items take.
    skips: bool,
}

/// The outcome that `test` has in the end, if it compares a counter with a bound that no poll in
/// `slice` moves.
fn counter_outcome(cycle: &Cycle, slice: &Slice, test: Value, is_exit: bool) -> Option<bool> {
    use IntPredicate::*;
    let moving = |side: usize| {
        let bound = test.operand(1 - side);
        let is_fixed = cycle.is_invariant(bound) || !slice.instructions.contains(&bound);
        Some((side, motion(cycle, test.operand(side), DEEPEST).filter(|_| is_fixed)?))
    };
    let (side, Motion { sign, skips }) =
        (0..2).filter(|_| test.is(Opcode::LLVMICmp)).find_map(moving)?;
    let is_less = match test.int_predicate() {
        LLVMIntEQ => return (is_exit && !skips).then_some(true),
        LLVMIntNE => return (is_exit && !skips).then_some(false),
        LLVMIntULT | LLVMIntULE | LLVMIntSLT | LLVMIntSLE => side == 0,
        LLVMIntUGT | LLVMIntUGE | LLVMIntSGT | LLVMIntSGE => side == 1,
    };
    // An unknown step, such as the size of the range, is taken to be positive.
    Some(is_less == (sign < 0))
}

fn motion(cycle: &Cycle, value: Value, depth: u32) -> Option<Motion> {
    use Opcode::*;
    let depth = depth.checked_sub(1).filter(|_| cycle.makes(value))?;
    let beside_invariant = |side: usize| {
        motion(cycle, value.operand(side), depth)
            .filter(|_| cycle.is_invariant(value.operand(1 - side)))
    };
    let is_positive = |factor: Value| factor.as_int().is_none_or(|factor| factor > 0);
    match value.opcode()? {
        LLVMZExt | LLVMSExt | LLVMTrunc | LLVMFreeze => motion(cycle, value.operand(0), depth),
        LLVMAdd => beside_invariant(0).or_else(|| beside_invariant(1)),
        LLVMOr if value.is_disjoint() => beside_invariant(0).or_else(|| beside_invariant(1)),
        LLVMSub | LLVMShl => beside_invariant(0),
        LLVMMul if is_positive(value.operand(1)) => {
            beside_invariant(0).or_else(|| beside_invariant(1))
        }
        LLVMAtomicRMW => ticket_sign(cycle, value).map(|sign| Motion { sign, skips: true }),
        LLVMPHI if value.block() == cycle.header() => {
            let mut motions = cycle.carried(value).map(|next| {
                let is_ticket = |motion: &Motion| motion.skips;
                step(cycle, value, next).or_else(|| motion(cycle, next, depth).filter(is_ticket))
            });
            let first = motions.next()??;
            motions.all(|other| other == Some(first)).then_some(first)
        }
        _ => None,
    }
}

/// The motion of `phi`, if its `next` value is a fixed step from it.
fn step(cycle: &Cycle, phi: Value, next: Value) -> Option<Motion> {
    let side = (0..2).find(|&side| next.is(Opcode::LLVMAdd) && next.operand(side) == phi)?;
    let by = Some(next.operand(1 - side)).filter(|&by| cycle.is_invariant(by))?;
    Some(Motion { sign: by.as_int().map_or(0, i64::signum), skips: false })
}

/// Which way `update` moves its memory, if it takes a ticket: it adds something on each trip, and
/// the cycle never takes that back, as it would for a semaphore.
fn ticket_sign(cycle: &Cycle, update: Value) -> Option<i64> {
    let direction = match update.is(Opcode::LLVMAtomicRMW).then(|| update.atomic_op())? {
        AtomicOp::LLVMAtomicRMWBinOpAdd => 1,
        AtomicOp::LLVMAtomicRMWBinOpSub => -1,
        _ => return None,
    };
    let (pointer, by) = (update.operand(0), update.operand(1));
    // A step that is chosen by a condition may well be 0.
    let is_chosen = by.is(Opcode::LLVMSelect)
        || by.is(Opcode::LLVMPHI)
        || by.operands().first().is_some_and(|from| from.ty() == Type::bool());
    let sign = by.as_int().map_or(i64::from(!is_chosen && cycle.is_invariant(by)), i64::signum);
    let undoes = |other: Value| {
        other != update && written(other).into_iter().any(|to| place(to) == place(pointer))
    };
    (sign != 0 && cycle.is_invariant(pointer) && !cycle.instructions().any(undoes))
        .then_some(direction * sign)
}
