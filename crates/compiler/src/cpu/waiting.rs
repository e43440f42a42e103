//! Loops that may wait for another work-item of the same group.
//!
//! A group runs on one thread, so such a loop must give the others a turn. Every so often it
//! *yields*: the item stops as at a barrier, and goes on after each of the others has run as far as
//! it can. All yields of a function share one barrier, so the code is copied once more at most.

use std::collections::HashSet;

use super::build::{Variable, equal, new_block};
use super::pointers::origin;
use super::target::Target;
use crate::Primitive;
use crate::ir::{Block, Builder, Opcode, Type, Value};

/// Marks the barrier that stands for the yields.
const YIELD: &str = "sluice.yield";
/// An item yields before every so many looks at shared memory. Most loops that retry an atomic
/// are not waiting, and never get that far.
const PATIENCE: u32 = 64;

/// Whether an instruction may read what another work-item has just written.
pub fn observes_others(instruction: Value) -> bool {
    let is_volatile = instruction.is(Opcode::LLVMLoad) && instruction.is_volatile();
    (is_volatile || instruction.is_atomic()) && instruction.is_used()
}

/// Whether `function`, or one that it calls, [observes others](observes_others).
pub fn has_observers(function: Value) -> bool {
    function.instructions().into_iter().any(observes_others)
        || function.callees().into_iter().any(has_observers)
}

/// Whether `value` may decide a branch in the blocks that are `inside`. It may do so by way of a
/// private array, or of memory in which a sub-group shares it.
pub fn steers(value: Value, inside: impl Fn(Block) -> bool) -> bool {
    let (mut reached, mut work) = (HashSet::new(), vec![value]);
    while let Some(value) = work.pop() {
        if inside(value.block()) && reached.insert(value) {
            work.extend(value.users());
        }
    }
    let shares = || {
        let is_barrier = |found| Primitive::called_by(found) == Some(Primitive::SubGroupBarrier);
        let blocks = value.block().function().blocks().into_iter().filter(|&block| inside(block));
        blocks.flat_map(Block::instructions).any(is_barrier)
    };
    let is_kept = |found: Value| {
        found.is(Opcode::LLVMStore) && (origin(found.operand(1)).is(Opcode::LLVMAlloca) || shares())
    };
    reached.into_iter().any(|found| found.condition().is_some() || is_kept(found))
}

/// Whether `barrier` is the one that stands for yields. Items reach it apart, and those that wait
/// at any other must wait for them.
pub fn is_yield(barrier: Value) -> bool {
    barrier.metadata(YIELD).is_some()
}

/// Puts a barrier that [is a yield](is_yield) before each look at shared memory by which a loop of
/// `item` may wait. That keeps the control flow as it is, so `item` can still be vectorised.
pub fn mark_yields(target: &Target, item: Value) {
    let hides_wait = |call: &Value| call.called_function().is_some_and(has_waits);
    while item.instructions().into_iter().find(hides_wait).is_some_and(Value::inline) {}
    waits(item).into_iter().for_each(|wait| add_yield(target, &Builder::before(wait)));
}

fn add_yield(target: &Target, builder: &Builder) {
    let barrier = target.module.declare(Primitive::Barrier.name(), Type::void().function(&[]));
    builder.call(barrier, &[]).set_metadata(YIELD, Value::node(&[]));
}

/// Turns the [marks](mark_yields) in the code of an item or a vector into jumps, taken now and then,
/// to one yield. Returns whether there were any.
pub fn merge_yields(target: &Target, item: Value) -> bool {
    let mut marks = item.instructions();
    marks.retain(|&found| is_yield(found));
    if marks.is_empty() {
        return false;
    }

    // With values in memory, the new edges need no phis.
    let resumes: Vec<_> = marks.into_iter().map(Value::split_before).collect();
    target.run(item, "reg2mem");
    let builder = Builder::at_start(item);
    let [looks, place] = [(); 2].map(|()| Variable::holding(&builder, Value::u32(0)));
    let pause = new_block(&builder);
    let mut cases = Vec::new();
    for (index, resume) in (0..).map(Value::u32).zip(resumes) {
        let mark = resume.first().expect("a block has a terminator");
        let rest = mark.split_before();
        mark.erase();
        resume.terminator().expect("the block was just split").erase();
        builder.move_to_end(resume);
        let count = builder.add(looks.get(&builder), Value::u32(1));
        looks.set(&builder, count);
        place.set(&builder, index);
        let is_due = equal(&builder, builder.urem(count, Value::u32(PATIENCE)), Value::u32(0));
        builder.branch(is_due, pause, rest);
        cases.push((index, rest));
    }
    builder.move_to_end(pause);
    add_yield(target, &builder);
    builder.switch(place.get(&builder), cases[0].1, &cases[1..]);
    target.run(item, "mem2reg");
    true
}

/// Whether a loop of `function`, or of one that it calls, may wait for another work-item.
pub fn has_waits(function: Value) -> bool {
    !waits(function).is_empty() || function.callees().into_iter().any(has_waits)
}

/// The instructions that look at shared memory in a loop, and may decide whether it goes on.
fn waits(function: Value) -> Vec<Value> {
    let mut cycle = HashSet::new();
    let mut found = function.instructions();
    found.retain(|&look| {
        if !observes_others(look) && !look.called_function().is_some_and(has_observers) {
            return false;
        }
        if !cycle.contains(&look.block()) {
            let [after, before] =
                [Block::successors, Block::predecessors].map(|next| reach(look.block(), next));
            cycle = &after & &before;
        }
        // A callee can hand back what it saw through any pointer.
        !cycle.is_empty()
            && (look.is(Opcode::LLVMCall) || steers(look, |block| cycle.contains(&block)))
    });
    found
}

/// The blocks that one or more steps of `next` lead to.
fn reach(start: Block, next: fn(Block) -> Vec<Block>) -> HashSet<Block> {
    let (mut reached, mut work) = (HashSet::new(), next(start));
    while let Some(block) = work.pop() {
        if reached.insert(block) {
            work.extend(next(block));
        }
    }
    reached
}
