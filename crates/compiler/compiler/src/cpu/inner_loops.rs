//! Inner-loop vectorisation and unrolling, for kernels whose work-items are likely to run one at a
//! time.
//!
//! If each work-item reads through memory of its own, it is a loop's iterations that lie side by
//! side, and not the work-items. LLVM's own loop vectoriser takes the simple ones, and
//! [`iterations`] those that it leaves.
//!
//! `item` is an *item function*: the IR of one work-item of a kernel.

use super::analysis::Cfg;
use super::pointers::origin;
use super::target::Target;
use super::{iterations, opaque};
use crate::ir::{Opcode, Value};
use crate::widths::CPU_INTEGERS;

const VECTORISE: &str = "loop(indvars),loop-vectorize,instcombine,simplifycfg";
/// Unrolls only loops with a known trip count. For others, the remainder loop costs more than is
/// saved.
const UNROLL: &str = "loop-unroll<O2;partial;no-runtime;no-peeling;no-upperbound>";

/// Optimises the loops of `item`. Returns whether one of them now reads buffers in vectors.
/// `is_certain` says that this is the code that will run, so that it is worth more compile time.
pub fn optimise(target: &Target, item: Value, has_barriers: bool, is_certain: bool) -> bool {
    target.run(item, "loop-simplify");
    let has_loop = |cfg: Cfg| cfg.nodes().any(|node| cfg.loop_at(node).is_some());
    if !Cfg::of(item).is_some_and(has_loop) {
        return false;
    }
    let before = vector_loads(item);
    // In scalar code, a 64-bit counter costs nothing and spares an extension.
    target.module.retarget(&target.machine);
    opaque::offer_vector_forms(target, item);
    target.run(item, VECTORISE);
    let is_vectorised = vector_loads(item) > before;
    if !has_barriers {
        if is_certain {
            iterations::vectorise(target, item);
        }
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
