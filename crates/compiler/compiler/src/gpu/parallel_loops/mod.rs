//! Loop parallelisation for groups of one work-item, which would leave 31 lanes of a warp idle.
//!
//! The work-item gets the whole warp. A loop whose iterations are independent is distributed
//! cyclically: each lane runs every 32nd iteration. All other code is *serial*, and every lane runs
//! it redundantly, so that each has the work-item's values and its private arrays.
//!
//! Invariant: in serial code, all lanes compute the same values and take the same branches.
//!
//! That holds if their loads agree. A warp barrier before each store keeps it from a lane that has
//! yet to load the old value. None is needed afterwards, since each lane makes the store itself.
//! A parallel loop has a barrier on both sides, and leaves no value but in memory.
//!
//! `item` is an *item function*: the IR of one work-item of a kernel. It asks for its ids by calling
//! placeholder functions, the *primitives*.

mod dependence;
mod effects;

use std::collections::HashSet;

use sluice_abi::image::Access;
use sluice_abi::program::{ArgumentKind, Kernel};

use self::dependence::ParallelLoop;
use self::effects::{Effect, Object, Objects};
use super::unroll::unroll_fully;
use crate::Primitive;
use crate::cfg::{Cfg, Node};
use crate::ir::{Block, Builder, IntPredicate, Linkage, Machine, Module, Type, Value};
use crate::simple_loop::SimpleLoop;
use crate::widths::WARP;

/// A larger kernel is left alone, which bounds the time that this takes.
const MAX_SIZE: usize = 10_000;
/// A loop with fewer iterations leaves the lanes to the loops inside it.
const FEWEST_ITERATIONS: u32 = 8;
/// The cost model takes no loop to have more iterations than this.
const MOST_COUNTED_ITERATIONS: u32 = 64;

/// The code for each lane of a warp that runs `item` as a group of one, if that is legal and likely
/// to pay. The launch's buffers must be apart.
pub fn distribute(
    module: &Module,
    item: Value,
    kernel: &Kernel,
    machine: &Machine,
) -> Option<Value> {
    let has_loops = Cfg::of(item).is_none_or(|cfg| !cfg.loops().is_empty());
    if !has_loops || item.instructions().len() > MAX_SIZE || !may_be_repeated(kernel) {
        return None;
    }
    let copy = item.clone_function();
    copy.set_linkage(Linkage::LLVMInternalLinkage);
    if distribute_in_place(module, copy, kernel, machine).is_none() {
        copy.erase();
        return None;
    }
    Some(copy)
}

/// For tests with no GPU: makes each loop that could be distributed run backwards, which changes no
/// result if its iterations are independent. Says whether there was one.
pub fn reverse(module: &Module, item: Value, kernel: &Kernel, machine: &Machine) -> bool {
    canonicalise(item, machine);
    let Some(cfg) = Cfg::of(item) else { return false };
    let loops = outermost_parallel(item, &cfg, &Objects::of(item, kernel), module);
    for parallel in &loops {
        let last = parallel.last_iteration();
        run_iterations(parallel, last, last, -1);
    }
    !loops.is_empty()
}

/// Whether the description of `kernel` shows nothing that rules out redundant execution.
fn may_be_repeated(kernel: &Kernel) -> bool {
    let is_plain = |kind| match kind {
        ArgumentKind::Image(image) => image.access == Access::Read,
        ArgumentKind::Pipe(_) | ArgumentKind::Queue => false,
        _ => true,
    };
    !kernel.enqueues
        && !kernel.sees_sub_groups
        && kernel.formats.is_empty()
        && kernel.arguments.iter().all(|argument| is_plain(argument.kind))
}

fn distribute_in_place(
    module: &Module,
    item: Value,
    kernel: &Kernel,
    machine: &Machine,
) -> Option<()> {
    answer_for_group_of_one(module, item);
    if item.instructions().into_iter().any(|it| Effect::of(it) == Effect::Other) {
        return None;
    }
    canonicalise(item, machine);
    let (cfg, objects) = (Cfg::of(item)?, Objects::of(item, kernel));
    let loops = outermost_parallel(item, &cfg, &objects, module);
    let parallel: HashSet<Block> = loops.iter().flat_map(|it| &it.looped.blocks).copied().collect();
    if !holds_most_work(item, &cfg, &parallel) {
        return None;
    }

    synchronise_serial_stores(item, &objects, &parallel);
    let builder = Builder::at_start(item);
    let lane = builder.intrinsic("llvm.nvvm.read.ptx.sreg.tid.x", &[], &[]);
    let lane = builder.zext(lane, Type::i64());
    for parallel in &loops {
        let SimpleLoop { exit, .. } = parallel.looped;
        synchronise_before(parallel.preheader.terminator().expect("the block is finished"));
        run_iterations(parallel, parallel.last_iteration(), lane, WARP.into());
        synchronise_before(exit.first().expect("the block is finished"));
    }
    Some(())
}

/// Replaces the primitives that would otherwise take each lane for a work-item.
fn answer_for_group_of_one(module: &Module, item: Value) {
    use Primitive::*;
    for (call, primitive) in Primitive::calls_in(item) {
        match primitive {
            LocalId(_) => call.replace_with(Value::u32(0)),
            LocalSize(_) | EnqueuedLocalSize(_) => call.replace_with(Value::u32(1)),
            GlobalId(dim) => {
                let builder = Builder::before(call);
                let ask = |primitive: Primitive| primitive.ask(module, &builder);
                call.replace_with(builder.add(ask(GroupId(dim)), ask(GlobalOffset(dim))));
            }
            Barrier => call.erase(),
            _ => {}
        }
    }
}

/// Puts loops in the form that the dependence analysis needs: rotated, with what is invariant
/// outside them, and with no short inner loop to hide a constant offset.
fn canonicalise(item: Value, machine: &Machine) {
    unroll_fully(item, machine);
    let passes = "loop-mssa(licm),early-cse,instcombine<no-verify-fixpoint>,loop-simplify,lcssa";
    item.run_passes(passes, Some(machine));
}

/// The loops whose iterations are independent, other than those inside another such.
fn outermost_parallel(
    item: Value,
    cfg: &Cfg,
    objects: &Objects,
    module: &Module,
) -> Vec<ParallelLoop> {
    let loops: Vec<_> = cfg.loops().iter().filter_map(|it| SimpleLoop::of(cfg, it)).collect();
    let headers: Vec<_> = loops.iter().map(SimpleLoop::header).collect();
    let counts = item.trip_counts(&headers).into_iter().zip(item.emit_back_edge_counts(&headers));
    let mut found: Vec<ParallelLoop> = Vec::new();
    for (looped, (most_iterations, back_edges)) in loops.into_iter().zip(counts) {
        let is_inner = found.iter().any(|outer| outer.looped.blocks.contains(&looped.header()));
        let is_short = most_iterations.is_some_and(|most| most < FEWEST_ITERATIONS);
        if let Some(back_edges) = back_edges.filter(|_| !is_inner && !is_short) {
            let layout = module.layout();
            found.extend(ParallelLoop::of(looped, back_edges, most_iterations, objects, layout));
        }
    }
    found
}

/// Whether the `parallel` blocks are likely to take at least half of the time. Otherwise the
/// barriers in serial code could cost more than is gained.
fn holds_most_work(item: Value, cfg: &Cfg, parallel: &HashSet<Block>) -> bool {
    let headers: Vec<_> = cfg.loops().iter().map(|it| cfg.header(it)).collect();
    let mut runs = vec![1.0; cfg.nodes().len()];
    for (found, most) in cfg.loops().iter().zip(item.trip_counts(&headers)) {
        let iterations = most.unwrap_or(u32::MAX).min(MOST_COUNTED_ITERATIONS);
        runs[found.header..found.end].iter_mut().for_each(|runs| *runs *= f64::from(iterations));
    }
    let balance = |(node, instruction): (Node, Value)| {
        if parallel.contains(&instruction.block()) { runs[node] } else { -runs[node] }
    };
    cfg.instructions().map(balance).sum::<f64>() >= 0.0
}

/// Puts a barrier before each store outside the `parallel` blocks that another lane could see.
/// Memory that nothing reads needs none: each lane's last store to a place has the same value.
fn synchronise_serial_stores(item: Value, objects: &Objects, parallel: &HashSet<Block>) {
    let instructions = item.instructions();
    let sources = instructions.iter().filter_map(|&it| Effect::of(it).source());
    let read: HashSet<_> = sources.map(|pointer| objects.find(pointer)).collect();
    for instruction in instructions.into_iter().filter(|it| !parallel.contains(&it.block())) {
        let Some(pointer) = Effect::of(instruction).destination() else { continue };
        let may_be_seen = match objects.find(pointer) {
            Some(Object::Private) => false,
            Some(object) => read.contains(&Some(object)) || read.contains(&None),
            None => true,
        };
        if may_be_seen {
            synchronise_before(instruction);
        }
    }
}

/// Makes the lanes wait for each other, which also orders their accesses to memory.
fn synchronise_before(instruction: Value) {
    let all_lanes = Value::u32(u32::MAX);
    Builder::before(instruction).intrinsic("llvm.nvvm.bar.warp.sync", &[], &[all_lanes]);
}

/// Makes a loop run only the iterations `first`, `first + stride` and so on, for as long as they are
/// in `0..=last`. Both values are `i64`.
fn run_iterations(parallel: &ParallelLoop, last: Value, first: Value, stride: i64) {
    let ParallelLoop { ref looped, preheader, .. } = *parallel;
    let header = looped.header();
    let exists = |builder: &Builder, index| builder.icmp(IntPredicate::LLVMIntULE, index, last);

    preheader.terminator().expect("the block is finished").erase();
    let builder = Builder::at_end(preheader);
    builder.branch(exists(&builder, first), header, looped.exit);

    builder.move_before(header.instructions()[header.phis().len()]);
    let index = builder.phi(Type::i64());
    for &(phi, induction) in &parallel.inductions {
        let (start, _) = looped.start_and_next(phi);
        phi.replace_with(induction.after(&builder, start, index));
    }

    let old = looped.latch.terminator().expect("the block is finished");
    builder.move_before(old);
    let next = builder.add(index, Type::i64().const_int(stride));
    index.add_incoming(first, preheader);
    index.add_incoming(next, looped.latch);
    let goes_on = exists(&builder, next);
    old.set_operand(0, if old.successors()[0] == header { goes_on } else { builder.not(goes_on) });
}
