//! Loops in which a work-item may wait for another, or races with others.
//!
//! A work-group runs on one thread, and the work-items of a SIMD vector run in lockstep. So a spin
//! loop must give the others a turn, as in cooperative multitasking.
//!
//! | Module | What it does |
//! | --- | --- |
//! | `crate::spin_loops` | finds the loops that may wait |
//! | `yields` | lets the group's other vectors run during such a loop |
//! | `deadlock`, `resume` | lets the other lanes of its own vector run |
//! | `retries` | runs lock-free retry loops lane by lane, so that lanes do not race |
//!
//! A *poll* is an atomic or volatile read whose result is used. `item` is the IR of one work-item
//! of a kernel.

mod deadlock;
mod resume;
mod retries;
mod yields;

pub use deadlock::separate_lanes;
pub use retries::{Retry, serialise_retries};
pub use yields::{is_yield, thin_yields};

use sluice_abi::program::Kernel;

use super::loops;
use super::target::Target;
use crate::ir::{Builder, Opcode, Value};
use crate::spin_loops::cycle::Cycle;
use crate::spin_loops::polls::{self, Slice, is_poll, is_private};
use crate::spin_loops::progress;

/// A spin loop yields once in this many trips. Many loops that may wait never get that far.
const TRIPS_PER_YIELD: u32 = 64;

/// Makes polls of the plain loads that steer a loop with a fence and no barrier. Programs for
/// OpenCL C 1.x wait in that way, with `mem_fence` in place of `volatile`.
pub fn mark_fenced_polls(item: Value) {
    let is_fence = |found: Value| found.is(Opcode::LLVMFence);
    if !item.instructions().into_iter().any(is_fence) {
        return;
    }
    for cycle in Cycle::all(item) {
        if !cycle.instructions().any(is_fence) || cycle.instructions().any(yields::is_real_barrier)
        {
            continue;
        }
        for load in cycle.instructions().filter(|found| found.is(Opcode::LLVMLoad)) {
            let may_change = !load.is_invariant() && !is_private(load.operand(0));
            if may_change && !is_poll(load) && Slice::of(&cycle, vec![load]).decides_exit {
                load.set_volatile(true);
            }
        }
    }
}

/// Makes each loop of `item` that may wait yield, and serialises its retry loops. All the versions
/// of `kernel` start from the result.
pub fn prepare(target: &Target, item: Value, kernel: &mut Kernel) {
    let hides_wait = |call: &Value| call.called_function().is_some_and(has_waits);
    while item.instructions().into_iter().find(hides_wait).is_some_and(Value::inline) {
        item.forget_scopes();
    }
    // The loops that get yields must be those that the vectoriser will see.
    if !waits(item).is_empty() {
        loops::normalise(target, item);
    }
    let waits = waits(item);
    for header in waits.iter().map(Cycle::header) {
        let start = header.instructions()[header.phis().len()];
        yields::emit(target, &Builder::before(start), TRIPS_PER_YIELD);
    }
    kernel.has_barriers |= !waits.is_empty();
    serialise_retries(target, item);
}

/// Whether a loop of `function`, or of one that it calls, may wait for another work-item.
fn has_waits(function: Value) -> bool {
    !waits(function).is_empty() || function.callees().into_iter().any(has_waits)
}

fn waits(function: Value) -> Vec<Cycle> {
    if !polls::has_polls(function) {
        return Vec::new();
    }
    Cycle::all(function)
        .into_iter()
        .filter(|it| progress::may_wait(it, yields::is_real_barrier))
        .collect()
}
