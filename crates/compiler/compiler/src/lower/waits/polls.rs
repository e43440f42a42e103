//! Makes a loop that polls memory yield now and then, so that the kernel it waits for can run.
//!
//! A *poll* is an atomic or volatile read whose result is used. A yield is the primitive `Suspend`
//! with no event. `item` is the code of one work-item, of a kernel that enqueues or of a child.

use super::SIMPLIFY;
use crate::Primitive;
use crate::branches::if_nonzero;
use crate::ir::{Block, Builder, Module, Opcode, Type, Value};
use crate::lower::library;
use crate::pointers::is_local;
use crate::spin_loops::cycle::{Cycle, reach};
use crate::spin_loops::polls::{Slice, has_polls, is_poll, is_private};
use crate::spin_loops::progress::may_wait;

/// Whether a loop of `item` may wait for another kernel. It leaves `item` as it is.
pub fn may_wait_for_kernel(item: Value) -> bool {
    if !may_poll(item) {
        return false;
    }
    let copy = item.clone_function();
    let is_shared = |poll: Value| !poll.address().is_some_and(is_local);
    let found = spin_loops(copy).iter().any(|cycle| polls(cycle).any(is_shared));
    copy.erase();
    found
}

/// Simplifies `item`, and adds the yields. A loop that polls local memory gets them too, since the
/// work-item that it waits for may be suspended.
pub fn add_yields(module: &Module, item: Value) {
    let int = Type::i32();
    let mut counters = Vec::new();
    for cycle in spin_loops(item) {
        let (header, builder) = (cycle.header(), Builder::at_start(item));
        let counter = builder.alloca(int, 4);
        builder.store(int.zero(), counter, 4);
        for before in header.predecessors().into_iter().filter(|&it| !cycle.holds(it)) {
            builder.move_before(before.terminator().expect("the block is finished"));
            builder.store(int.zero(), counter, 4);
        }
        counters.push((header, counter));
    }
    for (header, counter) in counters {
        let start = header.instructions()[header.phis().len()];
        let builder = Builder::before(start);
        let trips = builder.add(builder.load(int, counter, 4), Value::u32(1));
        builder.store(trips, counter, 4);
        let is_due = library::call(module, &builder, "__sluice_is_time_to_yield", int, &[trips]);
        let due = if_nonzero(is_due, start);
        library::call(module, &due, Primitive::Suspend.name(), int, &[Value::u64(0)]);
    }
}

/// A quick test that spares most kernels the analysis.
fn may_poll(function: Value) -> bool {
    if function.is_declaration() {
        return false;
    }
    let cycles = Cycle::all(function);
    cycles.iter().any(|cycle| cycle.instructions().any(is_poll) || !plain_polls(cycle).is_empty())
        || function.callees().into_iter().any(may_poll)
}

/// Simplifies `item`, and finds its loops that may wait.
fn spin_loops(item: Value) -> Vec<Cycle> {
    let hides_loop =
        |call: &Value| call.called_function().is_some_and(|it| has_polls(it) && may_poll(it));
    while item.instructions().into_iter().find(hides_loop).is_some_and(Value::inline) {}
    // The optimiser would move these out of their loops.
    Cycle::all(item).iter().flat_map(plain_polls).for_each(|load| load.set_volatile(true));
    item.run_passes(SIMPLIFY, None);
    let mut cycles = Cycle::all(item);
    let enqueues = item.instructions().into_iter().filter(|&it| is_enqueue(it));
    let after_enqueue = reach(enqueues.map(Value::block).collect(), Block::successors, |_| false);
    cycles.retain(|cycle| {
        // A barrier gives no other kernel a turn.
        polls(cycle).next().is_some() && may_wait(cycle, |_| false)
            || after_enqueue.contains(&cycle.header()) && watches_a_flag(cycle)
    });
    cycles
}

fn is_enqueue(instruction: Value) -> bool {
    Primitive::called_by(instruction) == Some(Primitive::Enqueue)
}

/// Whether a loop that enqueues nothing may end on reading one place again. After an enqueue that is
/// taken for a wait, even if the loop counts its trips or does other work.
fn watches_a_flag(cycle: &Cycle) -> bool {
    let only_reads = |poll: Value| match poll.opcode() {
        Some(Opcode::LLVMAtomicRMW) => poll.operand(1).is_zero(),
        Some(Opcode::LLVMAtomicCmpXchg) => poll.operand(1) == poll.operand(2),
        _ => true,
    };
    let is_watch =
        |&it: &Value| only_reads(it) && it.address().is_some_and(|at| cycle.is_invariant(at));
    !cycle.instructions().any(is_enqueue)
        && Slice::of(cycle, polls(cycle).filter(is_watch).collect()).decides_exit
}

/// A loop that updates one address after another is probing a table, and is not waiting.
fn polls(cycle: &Cycle) -> impl Iterator<Item = Value> {
    let probes = |poll: Value| {
        !poll.is(Opcode::LLVMLoad) && poll.address().is_some_and(|it| !cycle.is_invariant(it))
    };
    cycle.instructions().filter(move |&found| is_poll(found) && !probes(found))
}

/// The loads by which a loop polls with no `volatile` and no atomic. They decide when it ends, and
/// either it has a fence, or it changes no memory and leaves only when they give another value.
fn plain_polls(cycle: &Cycle) -> Vec<Value> {
    let has_fence = cycle.instructions().any(is_fence);
    let is_idle = || {
        let changes = |it: Value| it.has_side_effects() && !it.is_lifetime_marker();
        let mut exits = cycle
            .blocks
            .iter()
            .filter(|block| block.successors().into_iter().any(|to| !cycle.holds(to)));
        !cycle.instructions().any(changes)
            && exits.all(|block| {
                let condition = block.terminator().and_then(Value::condition);
                condition.is_some_and(|it| repeats(cycle, it, 0))
            })
    };
    if !has_fence && !is_idle() {
        return Vec::new();
    }
    let may_change = |load: &Value| {
        load.is(Opcode::LLVMLoad) && !load.is_invariant() && !is_private(load.operand(0))
    };
    let decides = |load: &Value| Slice::of(cycle, vec![*load]).decides_exit;
    cycle.instructions().filter(may_change).filter(decides).collect()
}

/// The library's fences for a GPU are inline assembly.
fn is_fence(instruction: Value) -> bool {
    let is_in_assembly = |(text, _): (String, String)| text.starts_with("fence.");
    instruction.is(Opcode::LLVMFence) || instruction.called_assembly().is_some_and(is_in_assembly)
}

/// Whether `value` is the same on every trip of `cycle` for as long as memory is.
fn repeats(cycle: &Cycle, value: Value, depth: u32) -> bool {
    const DEEPEST: u32 = 12;
    !cycle.makes(value)
        || depth < DEEPEST
            && !value.is(Opcode::LLVMPHI)
            && value.operands().into_iter().all(|it| repeats(cycle, it, depth + 1))
}
