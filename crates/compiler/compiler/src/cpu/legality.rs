//! The vectoriser's legality analysis: whether a work-item function can run in SIMD lanes.
//!
//! A *work-item function* is the IR of one work-item of a kernel. [`Analysis`] holds its
//! control-flow graph and its divergence analysis, which every later stage reads. Values with no
//! vector type rule vector code out.
//!
//! A *node* of the control-flow graph is a basic block, the one exit, or the end of a loop.

use super::analysis::{Cfg, Divergence, Node, Scope, Shape};
use super::loops;
use super::target::Target;
use crate::ir::{Opcode, Type, Value};
use crate::vectorised::ScalarReason;

/// A work-item function in the form that the vectoriser takes, with its analyses.
pub struct Analysis {
    pub cfg: Cfg,
    pub divergence: Divergence,
}

impl Analysis {
    /// Analyses `item` for vectors of `width`, after giving it the loops and branches needed.
    pub fn of(target: &Target, item: Value, width: u32) -> Result<Self, ScalarReason> {
        Self::of_helper(target, item, width, &[])
    }

    /// The same for any function, whose arguments have these `shapes`.
    pub fn of_helper(
        target: &Target,
        item: Value,
        width: u32,
        shapes: &[Shape],
    ) -> Result<Self, ScalarReason> {
        let analyse = || {
            let cfg = loops::normalise(target, item);
            let shapes = item.parameters().into_iter().zip(shapes.iter().copied()).collect();
            let scope = Scope::Vector(width);
            let divergence = Divergence::with_parameters(&cfg, scope, target.layout, shapes);
            Self { cfg, divergence }
        };
        let mut analysis = analyse();
        if analysis.varying().any(|(_, found)| found.is(Opcode::LLVMSwitch)) {
            target.run(item, "lower-switch");
            analysis = analyse();
        }
        if analysis.varying().any(|(_, found)| !has_wide_types(found)) {
            return Err(ScalarReason::Aggregate);
        }
        Ok(analysis)
    }

    /// The instructions whose values are neither uniform nor a constant stride apart from lane to
    /// lane.
    pub fn varying(&self) -> impl Iterator<Item = (Node, Value)> {
        self.cfg.instructions().filter(|&(_, found)| self.divergence.shape(found) == Shape::Varying)
    }
}

fn has_wide_types(instruction: Value) -> bool {
    has_wide_type(instruction.ty())
        && instruction.operands().into_iter().all(|operand| has_wide_type(operand.ty()))
}

/// Whether some type holds a `ty` for each lane.
pub fn has_wide_type(ty: Type) -> bool {
    let is_flat = |ty: Type| {
        !(ty.is_struct() || ty.is_array() || ty.is_vector() && ty.element().is_pointer())
    };
    is_flat(ty) || ty.is_struct() && ty.fields().into_iter().all(is_flat)
}
