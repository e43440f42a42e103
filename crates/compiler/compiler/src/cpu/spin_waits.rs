//! Finds spin loops, in which a work-item may wait for another of its group, and makes them yield.
//!
//! A work-group runs on one thread, so such a loop must give the others a turn, as in cooperative
//! multitasking. A *poll* is an atomic or volatile read whose result is used. A loop may wait if
//! one of its branches depends on a poll. Every so often it then *yields*: the work-item stops as
//! at a barrier, and goes on after each of the others has run as far as it can.
//!
//! `item` is the IR of one work-item of a kernel. A *primitive* is a call of an undefined function
//! that stands for a built-in, such as `get_local_id` or `barrier`, until a back end replaces it.

use std::collections::{HashMap, HashSet};

use super::build::{Variable, equal};
use super::pointers::origin;
use super::target::Target;
use crate::Primitive;
use crate::ir::{Block, Builder, Opcode, Type, Value};

/// Marks a barrier that is a yield.
const YIELD: &str = "sluice.yield";
/// A work-item yields before every so many polls. Most loops that retry an atomic
/// are not waiting, and never get that far.
const POLLS_PER_YIELD: u32 = 64;

/// Whether an instruction may read what another work-item has just written.
pub fn polls_memory(instruction: Value) -> bool {
    let is_volatile = instruction.is(Opcode::LLVMLoad) && instruction.is_volatile();
    (is_volatile && !reads_private(instruction) || instruction.is_atomic()) && instruction.is_used()
}

/// Whether an instruction loads one of the work-item's own variables, which no other can change.
pub fn reads_private(instruction: Value) -> bool {
    instruction.is(Opcode::LLVMLoad) && origin(instruction.operand(0)).is(Opcode::LLVMAlloca)
}

/// The branches that leave the `inside` blocks, and are computed from one of `values`.
pub fn exits_decided_by(values: Vec<Value>, inside: &impl Fn(Block) -> bool) -> HashSet<Value> {
    let leaves =
        |found: &Value| found.condition().is_some() && !found.successors().into_iter().all(inside);
    dependents(values, inside).into_iter().filter(leaves).collect()
}

/// Whether `function`, or one that it calls, [polls](polls_memory).
pub fn has_polls(function: Value) -> bool {
    function.instructions().into_iter().any(polls_memory)
        || function.callees().into_iter().any(has_polls)
}

/// Whether `value` may decide a branch in the blocks that are `inside`, perhaps by way of memory.
pub fn controls_branch(value: Value, inside: impl Fn(Block) -> bool) -> bool {
    let reached = dependents(vec![value], &inside);
    let stores = reached.iter().filter(|found| found.is(Opcode::LLVMStore));
    let is_private = |store: &Value| origin(store.operand(1)).is(Opcode::LLVMAlloca);
    let is_read_back = || {
        let blocks = value.block().function().blocks().into_iter().filter(|&block| inside(block));
        let reads = blocks.flat_map(Block::instructions).filter(|&it| is_plain_read(it));
        dependents(reads.collect(), &inside).iter().any(|found| found.condition().is_some())
    };
    reached.iter().any(|found| found.condition().is_some())
        || stores.clone().any(is_private)
        || stores.clone().any(|store| reached.contains(&store.operand(0))) && is_read_back()
}

/// Whether an instruction reads memory that the work-item may have written, and is no poll.
pub fn is_plain_read(instruction: Value) -> bool {
    instruction.is(Opcode::LLVMLoad) && !instruction.is_invariant() && !polls_memory(instruction)
}

/// The instructions of `work`, and those `inside` that are computed from them.
pub fn dependents(mut work: Vec<Value>, inside: &impl Fn(Block) -> bool) -> HashSet<Value> {
    let mut reached = HashSet::new();
    while let Some(value) = work.pop() {
        if inside(value.block()) && reached.insert(value) {
            work.extend(value.users());
        }
    }
    reached
}

/// Makes polls of the plain loads that steer a loop with a fence and no barrier. Programs for
/// OpenCL C 1.x wait in that way, with `mem_fence` in place of `volatile`.
pub fn mark_fenced_polls(item: Value) {
    let mut fences = item.instructions();
    fences.retain(|found| found.is(Opcode::LLVMFence));
    let cycles = if fences.is_empty() { HashMap::new() } else { cycles(item) };
    let fenced: HashSet<_> = fences.iter().filter_map(|fence| cycles.get(&fence.block())).collect();
    for cycle in fenced {
        let inside = |block| cycles.get(&block) == Some(cycle);
        let blocks = item.blocks().into_iter().filter(|&block| inside(block));
        let body: Vec<_> = blocks.flat_map(Block::instructions).collect();
        if body.iter().any(|&found| Primitive::called_by(found) == Some(Primitive::Barrier)) {
            continue;
        }
        for load in body.into_iter().filter(|&found| is_plain_read(found)) {
            if !reads_private(load) && !exits_decided_by(vec![load], &inside).is_empty() {
                load.set_volatile(true);
            }
        }
    }
}

/// Whether `barrier` is a yield. Work-items reach a yield at different times, and those that wait
/// at a real barrier must wait for them.
pub fn is_yield(barrier: Value) -> bool {
    barrier.metadata(YIELD).is_some()
}

/// Makes each loop of `item` that may wait yield. Returns whether there was one.
pub fn add_yields(target: &Target, item: Value) -> bool {
    let hides_wait = |call: &Value| call.called_function().is_some_and(has_waits);
    while item.instructions().into_iter().find(hides_wait).is_some_and(Value::inline) {}
    let waits = waits(item);
    let barrier = target.module.declare(Primitive::Barrier.name(), Type::void().function(&[]));
    for &wait in &waits {
        Builder::before(wait).call(barrier, &[]).set_metadata(YIELD, Value::node(&[]));
    }
    !waits.is_empty()
}

/// Makes the code of a work-item or a vector skip all but one in [`POLLS_PER_YIELD`] of its yields.
/// It comes after vectorising, so that a vector has one count for all its lanes.
pub fn thin_yields(target: &Target, item: Value) {
    let mut yields = item.instructions();
    yields.retain(|&found| is_yield(found));
    if yields.is_empty() {
        return;
    }
    let builder = Builder::at_start(item);
    let polls = Variable::holding(&builder, Value::u32(0));
    for barrier in yields {
        let (before, pause) = (barrier.block(), barrier.split_before());
        let rest = barrier.next().expect("a call ends no block").split_before();
        before.terminator().expect("the block was just split").erase();
        builder.move_to_end(before);
        let count = builder.add(polls.get(&builder), Value::u32(1));
        polls.set(&builder, count);
        let is_due =
            equal(&builder, builder.urem(count, Value::u32(POLLS_PER_YIELD)), Value::u32(0));
        builder.branch(is_due, pause, rest);
    }
    target.run(item, "mem2reg");
}

/// Whether a loop of `function`, or of one that it calls, may wait for another work-item.
pub fn has_waits(function: Value) -> bool {
    !waits(function).is_empty() || function.callees().into_iter().any(has_waits)
}

/// The instructions that poll in a loop, and may decide whether it goes on.
fn waits(function: Value) -> Vec<Value> {
    let mut polls = function.instructions();
    polls.retain(|&it| polls_memory(it) || it.called_function().is_some_and(has_polls));
    let cycles = if polls.is_empty() { HashMap::new() } else { cycles(function) };
    polls.retain(|&poll| {
        let Some(cycle) = cycles.get(&poll.block()) else { return false };
        // A callee can hand back what it saw through any pointer.
        poll.is(Opcode::LLVMCall)
            || controls_branch(poll, |block| cycles.get(&block) == Some(cycle))
    });
    polls
}

/// For each block that lies on a cycle, one block that stands for its strongly connected component.
/// This is Kosaraju's algorithm, which unlike a search for loops also finds irreducible ones.
fn cycles(function: Value) -> HashMap<Block, Block> {
    let order = function.reverse_postorder();
    let mut unassigned: HashSet<_> = order.iter().copied().collect();
    let mut components = HashMap::new();
    for root in order {
        let (mut members, mut work) = (Vec::new(), vec![root]);
        while let Some(block) = work.pop() {
            if unassigned.remove(&block) {
                members.push(block);
                work.extend(block.predecessors());
            }
        }
        if members.len() > 1 || root.successors().contains(&root) {
            components.extend(members.into_iter().map(|member| (member, root)));
        }
    }
    components
}
