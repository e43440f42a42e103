//! The vectoriser's cost model: a static estimate of one work-item's time in scalar code, and in
//! SIMD code with a work-item in each lane.
//!
//! Each instruction is weighted by its loop depth. In vector code it either runs for all lanes in
//! parallel, or is serialised lane by lane, as gathers and atomics are.
//!
//! A *node* of the control-flow graph is a basic block, the one exit, or a loop's `end`, which
//! stands for its back edge. A loop's nodes are numbered from its `header` to its `end`. A
//! `Request` is a call of `enqueue_kernel`, and a value's `length` is its number of components,
//! such as 4 for a `float4`.

use std::collections::HashMap;

use super::analysis::{Cfg, Divergence, Node};
use super::callee;
use super::legalise::is_unshared_atomic;
use super::legality::Analysis;
use super::request::Request;
use super::serial;
use super::target::Target;
use super::widen::{Cover, is_elementwise_call, is_wide_access};
use crate::ir::{Opcode, Place, Value};
use crate::reports::{is_report, operand::FIRST};

/// What it costs to go from one work-item, or one vector, to the next.
const LOOP_OVERHEAD: f64 = 3.0;
/// A divergent loop runs as long as its longest lane.
const UNEVENNESS: f64 = 1.5;
/// What it costs to report an access to `sluice check`.
const REPORT: f64 = 20.0;

/// Times for one work-item, in instructions of scalar code.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cost {
    scalar: f64,
    /// What vector code does for all lanes at once.
    parallel: f64,
    /// What it does for each lane in turn, or on short vectors that fill a register alone.
    serial: f64,
    /// What it does for each lane in turn, just as fast as scalar code would.
    common: f64,
}

impl Cost {
    pub fn of(target: &Target, analysis: &Analysis) -> Self {
        Self::with_helpers(target, analysis, &mut HashMap::new())
    }

    /// The cost of `call`, if it is of a function that may get a vector form. One call's cost is
    /// kept in `known`, and stands for all calls of that function.
    fn of_call(
        target: &Target,
        call: Value,
        divergence: &Divergence,
        known: &mut HashMap<Value, Option<Self>>,
    ) -> Option<Self> {
        let helper = callee::of(call)?;
        if !known.contains_key(&helper) {
            let shapes = callee::argument_shapes(call, divergence);
            let analysis = Analysis::of_helper(target, helper, target.register_lanes(), &shapes);
            let cost = analysis.ok().map(|found| Self::with_helpers(target, &found, known));
            known.insert(helper, cost);
        }
        known[&helper]
    }

    fn with_helpers(
        target: &Target,
        Analysis { cfg, divergence }: &Analysis,
        known: &mut HashMap<Value, Option<Self>>,
    ) -> Self {
        use Opcode::*;
        let share = 1.0 / f64::from(target.register_lanes());
        let mut cost = Self {
            scalar: LOOP_OVERHEAD,
            parallel: LOOP_OVERHEAD * share,
            serial: 0.0,
            common: 0.0,
        };
        for (node, found) in cfg.instructions().filter(|&(_, found)| !is_rare(found)) {
            if !divergence.shape(found).is_uniform()
                && let Some(inner) = Self::of_call(target, found, divergence, known)
            {
                cost.scalar += weight(cfg, node) * inner.scalar;
                cost.parallel += weight(cfg, node) * inner.parallel;
                cost.serial += weight(cfg, node) * inner.serial.min(inner.scalar);
                cost.common += weight(cfg, node) * inner.common;
                continue;
            }
            if is_report(found) {
                let is_one_call = divergence.shape(found.operand(FIRST)).linear().is_some();
                cost.scalar += weight(cfg, node) * REPORT;
                cost.common += weight(cfg, node) * REPORT * if is_one_call { share } else { 1.0 };
                continue;
            }
            if takes_as_long_in_scalar_code(found, divergence) {
                cost.scalar += weight(cfg, node);
                cost.common += weight(cfg, node);
                continue;
            }
            let filled = share * f64::from(found.length());
            let (parallel, serial) = match found.opcode() {
                _ if divergence.shape(found).linear().is_some() => (share, 0.0),
                Some(LLVMLoad | LLVMStore) if is_wide_access(found, divergence, target.layout) => {
                    (2.0 * filled, 0.0)
                }
                Some(LLVMLoad | LLVMStore)
                    if let Some(cover) = Cover::of(found, divergence, target.layout) =>
                {
                    (cover.instructions() as f64 * share, 0.0)
                }
                Some(LLVMLoad) => (0.0, 2.0),
                // The lanes' updates of one address are combined.
                Some(LLVMAtomicRMW) if divergence.shape(found.operand(0)).is_uniform() => {
                    (4.0 * share, 0.0)
                }
                _ if Request::of(found).is_some() => (0.0, 1.0),
                Some(LLVMCall) if !is_elementwise_call(found) => (0.0, 4.0),
                Some(LLVMStore | LLVMAtomicRMW | LLVMAtomicCmpXchg) => (0.0, 3.0),
                _ if filled >= 1.0 => (0.0, 1.0),
                _ => ((1.5 * filled).min(1.0), 0.0),
            };
            let is_uneven =
                cfg.enclosing_loops(node).any(|around| divergence.is_divergent(around.end));
            let weight = weight(cfg, node);
            cost.scalar += weight;
            cost.parallel += weight * parallel;
            cost.serial += weight * serial * if is_uneven { UNEVENNESS } else { 1.0 };
        }
        cost
    }

    /// The cost if only this part of a vector's lanes have a work-item.
    pub fn at_occupancy(self, occupancy: f64) -> Self {
        Self { parallel: self.parallel / occupancy, ..self }
    }

    /// The time of vector code.
    pub fn vector(self) -> f64 {
        self.parallel + self.serial + self.common
    }

    /// The time of vector code, as a part of that of scalar code.
    pub fn relative(self) -> f64 {
        self.vector() / self.scalar
    }

    /// Whether so much is done lane by lane that narrower code may be faster.
    pub fn is_mostly_serial(self) -> bool {
        self.serial > self.parallel / 2.0
    }
}

/// Whether `instruction` is a scattered atomic update of local memory, or calls a serial region.
/// Each lane runs it in turn whatever the width, and it outweighs moving the lane's operands.
fn takes_as_long_in_scalar_code(instruction: Value, divergence: &Divergence) -> bool {
    serial::region_of(instruction).is_some()
        || instruction.is(Opcode::LLVMAtomicRMW)
            && is_unshared_atomic(instruction)
            && !divergence.shape(instruction.operand(0)).is_uniform()
}

/// Whether an instruction calls a `cold` function, such as the one that reports an access out of
/// bounds.
pub fn is_rare(instruction: Value) -> bool {
    instruction.called_function().is_some_and(|it| it.has_attribute(Place::Function, "cold"))
}

/// A guess at how often a node runs.
pub fn weight(cfg: &Cfg, node: Node) -> f64 {
    cfg.enclosing_loops(node).take(4).map(|_| 8.0).product()
}

/// Whether an instruction usually takes one of the processor's.
pub fn is_computed(instruction: Value) -> bool {
    use Opcode::*;
    !matches!(
        instruction.opcode(),
        Some(LLVMPHI | LLVMGetElementPtr | LLVMBr | LLVMRet | LLVMSExt | LLVMZExt | LLVMBitCast)
    )
}
