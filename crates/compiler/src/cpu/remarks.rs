//! What the author of a kernel may want to know of how it was vectorised.

use std::collections::BTreeSet;
use std::fmt;

use super::analysis::Shape;
use super::plan::{Analysed, Refusal};
use super::widen::{is_elementwise_call, is_wide_access};
use crate::Primitive;
use crate::ir::{Layout, Opcode, Place, Value};

/// What became of one kernel.
#[derive(Debug)]
pub struct Vectorised {
    /// Why it has only scalar code, if so.
    pub refusal: Option<Refusal>,
    /// Empty unless the program has line tables.
    pub remarks: BTreeSet<Remark>,
}

/// A line that vectors do not run at full speed.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Remark {
    file: String,
    line: u32,
    cost: Cost,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Cost {
    Gather,
    Scatter,
    Branch,
    LoopExit,
    Atomic,
    Call,
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match self.cost {
            Cost::Gather => "gathers: each lane loads from its own address",
            Cost::Scatter => "scatters: each lane stores to its own address",
            Cost::Branch => "diverges: lanes may take different sides of a branch",
            Cost::LoopExit => "diverges: lanes may leave a loop at different times",
            Cost::Atomic => "runs an atomic lane by lane",
            Cost::Call => "runs a call lane by lane",
        };
        write!(f, "{}:{}: {text}", self.file, self.line)
    }
}

/// The remarks on an item function.
pub fn find(analysed: &Analysed, layout: Layout) -> BTreeSet<Remark> {
    let Analysed { flow, spread } = analysed;
    let mut remarks = BTreeSet::new();
    let mut add = |instruction: Value, cost| {
        let location = instruction.locations().into_iter().next();
        remarks.extend(location.map(|at| Remark { file: at.file, line: at.line, cost }));
    };
    for (node, found) in flow.instructions() {
        if found.condition().is_some() {
            // The library's branches to its rare paths carry weights.
            if spread.parts(node) && found.metadata("prof").is_none() {
                let around = flow.loops_around(node).next();
                let leaves = |to| around.is_some_and(|it| !(it.header..=it.end).contains(to));
                let is_exit = flow.successors(node).iter().any(leaves);
                add(found, if is_exit { Cost::LoopExit } else { Cost::Branch });
            }
        } else if spread.shape(found) == Shape::Varying {
            match found.opcode() {
                Some(Opcode::LLVMCall) if is_slow_call(found) => add(found, Cost::Call),
                // Updates of one address are combined.
                Some(Opcode::LLVMAtomicRMW) if spread.shape(found.operand(0)).is_uniform() => {}
                _ if found.is_atomic() => add(found, Cost::Atomic),
                Some(Opcode::LLVMLoad | Opcode::LLVMStore)
                    if !is_wide_access(found, spread, layout) =>
                {
                    add(
                        found,
                        if found.is(Opcode::LLVMLoad) { Cost::Gather } else { Cost::Scatter },
                    );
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
