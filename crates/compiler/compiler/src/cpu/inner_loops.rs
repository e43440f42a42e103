//! Speeds up the loops of scalar code, where that is likely to run.
//!
//! If each item walks through memory of its own, a loop's iterations are what lies side by side,
//! and LLVM's loop vectoriser takes those.

use super::analysis::Flow;
use super::pointers::origin;
use super::target::Target;
use crate::ir::{Opcode, Value};
use crate::widths::CPU_INTEGERS;

const VECTORISE: &str = "loop(indvars),loop-vectorize,instcombine,simplifycfg";
/// Only loops with a known count: the remainder of an uneven one costs more than is saved.
const UNROLL: &str = "loop-unroll<O2;partial;no-runtime;no-peeling;no-upperbound>";

/// Optimises the loops of `item`. Returns whether one of them now reads buffers in vectors.
pub fn optimise(target: &Target, item: Value, has_barriers: bool) -> bool {
    target.run(item, "loop-simplify");
    let has_loop = |flow: Flow| flow.nodes().any(|node| flow.loop_at(node).is_some());
    if !Flow::of(item).is_some_and(has_loop) {
        return false;
    }
    let before = vector_loads(item);
    // In scalar code, a 64-bit counter costs nothing and spares an extension.
    target.module.retarget(&target.machine);
    target.run(item, VECTORISE);
    let is_vectorised = vector_loads(item) > before;
    if !has_barriers {
        target.run(item, UNROLL);
    }
    target.module.set_native_widths(CPU_INTEGERS);
    is_vectorised
}

fn vector_loads(function: Value) -> usize {
    let is_one = |found: &Value| {
        found.is(Opcode::LLVMLoad)
            && found.ty().is_vector()
            && !origin(found.operand(0)).is(Opcode::LLVMAlloca)
    };
    function.instructions().into_iter().filter(is_one).count()
}
