//! Vectorises the loops of a work-item that runs alone, with an iteration in each SIMD lane.
//!
//! Kernels that were written for CPUs have few work-items, which do their work in loops. LLVM's
//! loop vectoriser refuses most of those, for their `float4` values, their branches or their sums
//! of floats. Here one iteration is outlined, and split by loop fission. Its *parallel part* is
//! widened as a work-item would be. Its *serial part* has all that depends on earlier iterations,
//! such as adding to a sum, and runs lane by lane. So sums keep their order, and no bit changes.
//!
//! `item` is an *item function*: the IR of one work-item of a kernel. A *primitive* is a call of an
//! undefined function that stands for a built-in, such as `get_local_id`, and a *placeholder* is
//! the same for a value that this back end supplies.

mod cost;
mod dependence;
mod fission;
mod outline;
mod partition;
mod strips;

use self::fission::Fission;
use self::outline::Iteration;
use self::partition::Partition;
use self::strips::Strips;
use super::analysis::Cfg;
use super::cost::is_computed;
use super::legality::Analysis;
use super::placeholder::Placeholder;
use super::reshape::reshape;
use super::target::Target;
use super::vector_forms;
use super::widen::{self, Role};
use crate::Primitive;
use crate::ir::{Opcode, Ordering, Type, Value};
use crate::simple_loop::SimpleLoop;

/// Longer loops are left alone, which bounds the time that this takes.
const MOST_INSTRUCTIONS: usize = 1000;
/// With less arithmetic in an iteration, and no branch, the processor hides it behind the rest.
const LEAST_ARITHMETIC: usize = 6;
/// Shorter loops may run two registers wide, so that the processor need not wait for each result.
const MOST_DOUBLED: usize = 300;
/// Loops with fewer iterations are left alone.
const FEWEST_ITERATIONS: u64 = 8;
/// The most memory for the values that go from the parallel part to the serial one.
const MOST_BUFFER_BYTES: u64 = 4 << 10;

/// Vectorises those loops of `item` for which that pays, outer ones first.
pub fn vectorise(target: &Target, item: Value) {
    target.run(item, "loop-simplify,lcssa");
    let Some(cfg) = Cfg::of(item) else { return };
    let mut loops: Vec<_> = cfg.loops().iter().filter_map(|it| SimpleLoop::of(&cfg, it)).collect();
    loops.retain(is_candidate);
    if loops.is_empty() {
        return;
    }
    let headers: Vec<_> = loops.iter().map(SimpleLoop::header).collect();
    let mut done: Vec<&SimpleLoop> = Vec::new();
    for (looped, back_edges) in loops.iter().zip(item.emit_back_edge_counts(&headers)) {
        let is_done = done.iter().any(|outer| outer.blocks.contains(&looped.header()));
        if let Some(back_edges) = back_edges.filter(|it| !is_done && it.ty().bits() <= 64)
            && let Some(width) = choose_width(target, looped, back_edges)
        {
            let iteration = Iteration::of(target, looped);
            done.extend(transform(target, looped, &iteration, back_edges, width).map(|()| looped));
            iteration.function.erase();
        }
    }
    let tidy = if done.is_empty() { "adce" } else { "sroa,early-cse,instcombine,simplifycfg,adce" };
    target.run(item, tidy);
}

/// Whether a loop has work for vectors, and nothing that rules them out.
fn is_candidate(looped: &SimpleLoop) -> bool {
    use Opcode::*;
    let is_plain = |found: Value| match found.opcode() {
        _ if found.ty().is_struct() && found.is(LLVMPHI) || found.ty().is_array() => false,
        Some(LLVMLoad | LLVMStore) => !found.is_volatile() && !found.is_atomic(),
        Some(LLVMAtomicRMW) => found.ordering() == Ordering::LLVMAtomicOrderingMonotonic,
        Some(LLVMCall) if found.called_intrinsic().as_deref() == Some("llvm.assume") => true,
        Some(LLVMCall) => {
            !found.has_side_effects()
                && Primitive::called_by(found).is_none()
                && Placeholder::called_by(found).is_none()
        }
        _ => !found.has_side_effects() && !found.is(LLVMAlloca) && !is_vectorised_latch(found),
    };
    let is_arithmetic = |&found: &Value| is_computed(found) && found.address().is_none();
    let body: Vec<_> = looped.instructions().collect();
    // Two of them count the iterations.
    let arithmetic = body.iter().copied().filter(is_arithmetic).count().saturating_sub(2);
    body.len() <= MOST_INSTRUCTIONS
        && (arithmetic >= LEAST_ARITHMETIC || arithmetic > 0 && looped.blocks.len() > 1)
        && body.into_iter().all(is_plain)
        && looped.exit.phis().iter().all(|phi| !phi.ty().is_struct())
}

/// Whether `branch` closes a loop that LLVM has vectorised, or the remainder of one.
fn is_vectorised_latch(branch: Value) -> bool {
    let hints = branch.metadata("llvm.loop").map(Value::operands).unwrap_or_default();
    hints.into_iter().any(|hint| {
        hint.operand_count() == 2 && hint.operand(0).as_text() == "llvm.loop.isvectorized"
    })
}

/// How many iterations share a vector, unless the loop is too short.
fn choose_width(target: &Target, looped: &SimpleLoop, back_edges: Value) -> Option<u32> {
    let iterations = back_edges.as_uint().map_or(u64::MAX, |count| count.saturating_add(1));
    let body: Vec<_> = looped.instructions().collect();
    let has_doubles = body.iter().any(|found| found.ty().scalar() == Type::f64());
    let registers = if body.len() <= MOST_DOUBLED && !has_doubles { 2 } else { 1 };
    let width = u64::from(registers * target.register_lanes()).min(iterations).next_power_of_two();
    (iterations >= FEWEST_ITERATIONS).then_some(width as u32)
}

/// Puts vector code in front of `looped`, if that is legal and pays.
fn transform(
    target: &Target,
    looped: &SimpleLoop,
    iteration: &Iteration,
    back_edges: Value,
    width: u32,
) -> Option<()> {
    let partition = &Partition::of(iteration, width, target.layout)?;
    let is_storable = |ty: Type| !ty.is_struct() && !ty.is_array();
    if !partition.handed.iter().all(|value| is_storable(value.ty())) {
        return None;
    }
    let fission = Fission::new(target, iteration, partition, width);
    let (parallel, serial) = (fission.parallel_part(), fission.serial_part());
    let analyse = || Analysis::of(target, parallel, width);
    let analysis = reshape(target, parallel, analyse).and_then(|()| analyse()).ok();
    let buffer_bytes = fission.buffer_bytes;
    let pays = |analysis: &Analysis| {
        buffer_bytes <= MOST_BUFFER_BYTES
            && cost::pays(target, looped, iteration, partition, analysis)
    };
    let made = analysis.filter(pays).map(|analysis| {
        let is_full =
            back_edges.as_uint().is_some_and(|it| it % u64::from(width) + 1 == width.into());
        let role = if is_full { Role::Full } else { Role::Any };
        let callees = vector_forms::make(target, &analysis, width, is_full);
        let wide = widen::widen(target, parallel, &analysis, width, role, &[], &callees);
        target.run(wide, "mem2reg,adce");
        Strips { looped, iteration, partition, wide, serial, width, buffer_bytes }.emit(back_edges);
        wide.erase();
    });
    parallel.erase();
    serial.erase();
    made
}
