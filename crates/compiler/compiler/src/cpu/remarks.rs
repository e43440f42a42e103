//! Optimisation remarks for `sluice build`: the source lines that do not run at full speed with a
//! work-item in each SIMD lane, because they gather, scatter, diverge or run lane by lane.
//!
//! A *primitive* is a call of an undefined function that stands for a built-in, such as
//! `get_local_id` or `barrier`, until a back end replaces it. An *exchange* is a primitive that a
//! sub-group's lanes call together, such as a ballot or a shuffle.

use std::collections::BTreeSet;

use super::analysis::Shape;
use super::callee;
use super::legality::Analysis;
use super::serial;
use super::widen::{Cover, is_elementwise_call, is_wide_access};
use crate::Primitive;
use crate::ir::{Layout, Opcode, Place, Value};
use crate::vectorised::{Remark, RemarkKind};

/// The remarks on the analysed code of one work-item.
pub fn find(analysis: &Analysis, layout: Layout) -> BTreeSet<Remark> {
    let Analysis { cfg, divergence } = analysis;
    let mut remarks = BTreeSet::new();
    let mut add = |instruction: Value, kind| {
        let location = instruction.locations().into_iter().next();
        remarks.extend(location.map(|at| Remark { file: at.file, line: at.line, kind }));
    };
    for (node, found) in cfg.instructions() {
        if found.condition().is_some() {
            // Branches with weights lead to the built-in functions' rare paths, and get no remark.
            if divergence.is_divergent(node) && found.metadata("prof").is_none() {
                let around = cfg.enclosing_loops(node).next();
                let leaves = |to| around.is_some_and(|it| !(it.header..=it.end).contains(to));
                let is_exit = cfg.successors(node).iter().any(leaves);
                add(found, if is_exit { RemarkKind::LoopExit } else { RemarkKind::Branch });
            }
        } else if divergence.shape(found) == Shape::Varying {
            match found.opcode() {
                _ if serial::region_of(found).is_some() => add(found, RemarkKind::Serial),
                Some(Opcode::LLVMCall) if is_slow_call(found) => add(found, RemarkKind::Call),
                // Updates of one address are combined.
                Some(Opcode::LLVMAtomicRMW) if divergence.shape(found.operand(0)).is_uniform() => {}
                _ if found.is_atomic() => add(found, RemarkKind::Atomic),
                Some(Opcode::LLVMLoad | Opcode::LLVMStore)
                    if !is_wide_access(found, divergence, layout)
                        && Cover::of(found, divergence, layout).is_none() =>
                {
                    let is_load = found.is(Opcode::LLVMLoad);
                    add(found, if is_load { RemarkKind::Gather } else { RemarkKind::Scatter });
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
    callee::of(call).is_none()
        && !is_elementwise_call(call)
        && !call.called_function().is_some_and(is_free)
}
