//! Finds the lines of a kernel that vectors do not run at full speed.

use std::collections::BTreeSet;

use super::analysed::Analysed;
use super::analysis::Shape;
use super::widen::{is_elementwise_call, is_wide_access};
use crate::Primitive;
use crate::ir::{Layout, Opcode, Place, Value};
use crate::vectorised::{Remark, Slowness};

/// The remarks on an item function.
pub fn find(analysed: &Analysed, layout: Layout) -> BTreeSet<Remark> {
    let Analysed { flow, spread } = analysed;
    let mut remarks = BTreeSet::new();
    let mut add = |instruction: Value, slowness| {
        let location = instruction.locations().into_iter().next();
        remarks.extend(location.map(|at| Remark { file: at.file, line: at.line, slowness }));
    };
    for (node, found) in flow.instructions() {
        if found.condition().is_some() {
            // The library's branches to its rare paths carry weights.
            if spread.parts(node) && found.metadata("prof").is_none() {
                let around = flow.loops_around(node).next();
                let leaves = |to| around.is_some_and(|it| !(it.header..=it.end).contains(to));
                let is_exit = flow.successors(node).iter().any(leaves);
                add(found, if is_exit { Slowness::LoopExit } else { Slowness::Branch });
            }
        } else if spread.shape(found) == Shape::Varying {
            match found.opcode() {
                Some(Opcode::LLVMCall) if is_slow_call(found) => add(found, Slowness::Call),
                // Updates of one address are combined.
                Some(Opcode::LLVMAtomicRMW) if spread.shape(found.operand(0)).is_uniform() => {}
                _ if found.is_atomic() => add(found, Slowness::Atomic),
                Some(Opcode::LLVMLoad | Opcode::LLVMStore)
                    if !is_wide_access(found, spread, layout) =>
                {
                    let is_load = found.is(Opcode::LLVMLoad);
                    add(found, if is_load { Slowness::Gather } else { Slowness::Scatter });
                }
                _ => {}
            }
        }
    }
    remarks
}

fn is_slow_call(call: Value) -> bool {
    let is_free = |callee: Value| {
        callee.has_attribute(Place::Function, "cold")
            || matches!(callee.intrinsic_name().as_deref(), Some("llvm.assume" | "llvm.prefetch"))
            || Primitive::of_function(callee).is_some_and(|it| it.is_exchange() || it.is_pure())
    };
    !is_elementwise_call(call) && !call.called_function().is_some_and(is_free)
}
