//! The vectoriser's profitability decision: whether to put a kernel's work-items in SIMD lanes, and
//! how many.
//!
//! A kernel gets up to two vector *versions* beside its scalar code. The *full* one runs whole
//! vectors with no mask, and may be several registers wide. The *masked* one runs what is left of a
//! row. The choice rests on the cost model, and on an estimate of register pressure.
//!
//! A *node* of the control-flow graph is a basic block, the one exit, or a loop's `end`, which
//! stands for its back edge. A loop's nodes are numbered from its `header` to its `end`. A value's
//! `length` is its number of components, such as 4 for a `float4`. A *row* is the work-items of a
//! group that differ only in the dimension along which vectors run.

use std::collections::HashMap;

use sluice_abi::compile::Simd;
use sluice_abi::program::Kernel;

use super::MOST_LANES;
use super::analysis::{Node, Shape};
use super::callee;
use super::cost::{Cost, is_rare, weight};
use super::legality::Analysis;
use super::pointers::is_own_memory;
use super::target::Target;
use super::widen::{is_elementwise_call, is_wide_access};
use crate::ir::{Opcode, Value};
use crate::vectorised::ScalarReason;

/// The most private memory of one work-item that is still copied for each lane.
const MOST_PRIVATE_BYTES: u64 = 64 << 10;
/// Kernels with more instructions are not run wider than a register.
const MOST_DOUBLED: usize = 800;
/// Those with more than this are run four registers wide only if their loops touch no memory.
const MOST_QUADRUPLED: usize = 250;
/// The processor overlaps a shorter chain of floating-point operations with the next vector's.
const LONG_CHAIN: u32 = 20;
/// Kernels with more instructions get no unmasked version, to bound the time of a build.
const MOST_COPIED: usize = 2500;
/// The widest vector that spans narrower groups: one cache line of 32-bit values.
const SPANNING_LANES: u32 = 16;
/// Beyond this [relative](Cost::relative) cost, scalar code is likelier to be the faster.
const EVEN_ODDS: f64 = 0.75;

/// The widths of the vector versions to make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plan {
    pub full: Option<u32>,
    pub masked: Option<u32>,
    pub prediction: Prediction,
}

/// Which code is expected to be fastest. Where that is in doubt, the runtime autotunes: it times
/// the versions on a real launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prediction {
    Vector,
    ProbablyVector,
    ProbablyScalar,
}

impl Analysis {
    /// Whether OpenCL's short vectors, such as `float4`, should be split into components, each a
    /// vector of lanes. Otherwise they stay as in memory, which suits code that seldom looks at
    /// single components.
    pub fn prefers_components(&self) -> bool {
        use Opcode::*;
        let (mut component_uses, mut accesses) = (0.0, 0.0);
        for (node, found) in self.varying() {
            match found.opcode() {
                Some(LLVMExtractElement | LLVMInsertElement | LLVMShuffleVector) => {
                    component_uses += weight(&self.cfg, node);
                }
                Some(LLVMLoad | LLVMStore) => {
                    accesses += weight(&self.cfg, node) * f64::from(found.length() - 1)
                }
                // Split, a few long vectors would fill the registers.
                _ if found.length() >= 16 => accesses += weight(&self.cfg, node) * 2.0,
                _ if found.length() >= 8 => accesses += weight(&self.cfg, node) / 2.0,
                _ => {}
            }
        }
        component_uses > accesses / 2.0
    }

    /// Chooses the versions, for rows of at most `row` work-items if that is known. A `forced`
    /// width is used however slow it is.
    pub fn plan(
        &self,
        target: &Target,
        kernel: &Kernel,
        row: Option<u32>,
        forced: Option<u32>,
    ) -> Result<Plan, ScalarReason> {
        let register = target.register_lanes();
        if kernel.private_bytes > MOST_PRIVATE_BYTES {
            return Err(ScalarReason::PrivateMemory);
        }
        let columns = kernel.required_group.map(|size| kernel.cpu.loop_sizes(size)[0]);
        // Whether every row is a whole number of vectors.
        let is_exact = |width: u32| {
            kernel.uniform_groups && columns.is_some_and(|columns| columns % width == 0)
                || kernel.geometry.whole_vectors[kernel.cpu.lane_dimension]
        };
        if let Some(width) = forced {
            let masked = (!is_exact(width)).then_some(width.min(register));
            return Ok(Plan { full: Some(width), masked, prediction: Prediction::Vector });
        }
        let size = self.cfg.instructions().count();
        let prediction = self.prediction(target, kernel, row, size)?;
        let words = |found: Value| match found.length() {
            1 => 1,
            length => length.max(target.layout.size(found.ty()) as u32 / 4),
        };
        let longest =
            self.varying().map(|(_, found)| found).filter(|&found| is_arithmetic(found)).map(words);
        let longest = longest.max().unwrap_or(1).next_power_of_two();
        let mut width = match longest {
            // A helper's code is not copied for each call, so it can be as wide as registers allow.
            ..=4 if size <= MOST_DOUBLED
                && self.has_spare_registers(target)
                && let Some(words) = callee::most_live_words(target, self) =>
            {
                let registers = if target.simd == Simd::Avx512 { 32 } else { 16 };
                let each = 1 << (registers / words.max(1)).clamp(1, 4).ilog2();
                (each * register).min(MOST_LANES)
            }
            1 if size <= MOST_DOUBLED && self.waits_on_arithmetic(target, kernel) => {
                (4 * register).min(MOST_LANES)
            }
            1 if size <= MOST_QUADRUPLED
                && !kernel.has_barriers
                && (self.is_one_long_chain() || self.loops_over_bytes(target)) =>
            {
                (4 * register).min(MOST_LANES)
            }
            1 if size <= MOST_DOUBLED && self.has_spare_registers(target) => 2 * register,
            _ if self.loads_long_vectors(target) => (2 * register / longest).clamp(2, register),
            _ => (4 * register / longest).clamp(2, register),
        };
        // A row is longer than a group's if the kernel cannot tell where each group ends.
        let spans_groups = row != columns && self.gains_from_spanning_groups(target, kernel);
        let least = if spans_groups { register.max(SPANNING_LANES) } else { register };
        while width > least && columns.is_some_and(|columns| columns % width != 0) {
            width /= 2;
        }
        width = width.min(row.map_or(u32::MAX, u32::next_power_of_two));
        if is_exact(width) {
            return Ok(Plan { full: Some(width), masked: None, prediction });
        }
        // With barriers, one version runs the whole group.
        let is_all_masked = kernel.fixed_group().is_some()
            && (kernel.has_barriers || kernel.cpu.is_flat)
            || row.is_some_and(|row| row < width);
        let full = (!is_all_masked && size <= MOST_COPIED).then_some(width);
        Ok(Plan { full, masked: Some(width.min(register)), prediction })
    }

    fn prediction(
        &self,
        target: &Target,
        kernel: &Kernel,
        row: Option<u32>,
        size: usize,
    ) -> Result<Prediction, ScalarReason> {
        let lanes = target.register_lanes();
        let occupancy =
            row.map_or(1.0, |row| f64::from(row) / f64::from(row.next_multiple_of(lanes)));
        let cost = Cost::of(target, self).at_occupancy(occupancy);
        let most = if kernel.enqueues {
            0.5
        } else if size <= MOST_DOUBLED {
            1.0
        } else {
            EVEN_ODDS
        };
        let is_in_doubt = cost.is_mostly_serial()
            || self.loads_long_vectors(target)
            || self.loops_over_narrow_rows(target);
        match cost.relative() {
            relative if relative > most => Err(ScalarReason::Slower),
            _ if !is_in_doubt => Ok(Prediction::Vector),
            relative if relative > EVEN_ODDS => Ok(Prediction::ProbablyScalar),
            _ => Ok(Prediction::ProbablyVector),
        }
    }

    /// Whether a vector should take work-items from neighbouring groups, if one group's row cannot
    /// fill it. That needs a masked version too, which only long-running code repays. And it gives
    /// up the group's shape, which keeps a tile in the cache for code that goes down columns.
    fn gains_from_spanning_groups(&self, target: &Target, kernel: &Kernel) -> bool {
        let keeps_to_rows = |(_, found): (Node, Value)| {
            found.address().is_none_or(is_own_memory)
                || is_wide_access(found, &self.divergence, target.layout)
                || found.address().is_some_and(|it| self.divergence.shape(it).is_uniform())
        };
        let runs_long = !self.cfg.loops().is_empty() || kernel.private_bytes > 0;
        runs_long && !kernel.cpu.is_flat && self.cfg.instructions().all(keeps_to_rows)
    }

    /// Whether one work-item's loads already fill a register, so that more lanes mostly add spills.
    fn loads_long_vectors(&self, target: &Target) -> bool {
        let is_long = |load: Value| load.length() >= 8 && target.layout.size(load.ty()) >= 32;
        self.varying().any(|(_, found)| found.is(Opcode::LLVMLoad) && is_long(found))
    }

    /// Whether a loop gathers a few bytes or shorts for each lane. One work-item's own loop may
    /// take a whole register of them with a single load.
    fn loops_over_narrow_rows(&self, target: &Target) -> bool {
        self.varying().any(|(node, found)| {
            found.is(Opcode::LLVMLoad)
                && found.length() > 1
                && target.layout.size(found.ty()) < 4 * u64::from(found.length())
                && !is_wide_access(found, &self.divergence, target.layout)
                && self.cfg.enclosing_loops(node).next().is_some()
        })
    }

    /// Whether its loops are chains of arithmetic on so few values that even two registers of each
    /// would leave the processor waiting for results.
    fn waits_on_arithmetic(&self, target: &Target, kernel: &Kernel) -> bool {
        let only_computes = |(node, found): (Node, Value)| {
            let is_call = found.is(Opcode::LLVMCall) && !is_elementwise_call(found);
            !self.divergence.is_divergent(node) && found.address().is_none() && !is_call
        };
        let in_loop = |&(node, _): &(Node, Value)| self.cfg.enclosing_loops(node).next().is_some();
        !kernel.has_barriers
            && (1..=2).contains(&self.carried_words(target))
            && self.cfg.instructions().filter(in_loop).all(only_computes)
    }

    /// Whether it is straight code that spends its time waiting for one floating-point result after
    /// another, as in the polynomials of `sin` or `exp`.
    fn is_one_long_chain(&self) -> bool {
        let mut depths = HashMap::new();
        for (_, found) in self.varying() {
            let before = found.operands().iter().filter_map(|it| depths.get(it).copied()).max();
            depths.insert(found, before.unwrap_or(0) + u32::from(found.ty().is_float()));
        }
        self.cfg.loops().is_empty() && depths.values().any(|&depth| depth >= LONG_CHAIN)
    }

    /// Whether its loops only load neighbouring bytes, of which a register holds four times as many.
    fn loops_over_bytes(&self, target: &Target) -> bool {
        let in_loop = |&(node, _): &(Node, Value)| self.cfg.enclosing_loops(node).next().is_some();
        let accesses =
            self.varying().filter(in_loop).filter(|(_, found)| found.address().is_some());
        let is_of_bytes = |(_, found): (Node, Value)| {
            found.is(Opcode::LLVMLoad)
                && target.layout.size(found.ty().scalar()) == 1
                && is_wide_access(found, &self.divergence, target.layout)
        };
        let mut accesses = accesses.peekable();
        accesses.peek().is_some() && accesses.all(is_of_bytes) && self.carried_words(target) <= 2
    }

    /// Whether two registers for each value that a loop carries would leave some for the work.
    fn has_spare_registers(&self, target: &Target) -> bool {
        match target.simd {
            Simd::Avx512 => self.carried_words(target) <= 12,
            _ => self.carried_words(target) <= 6 && !self.loads_long_vectors(target),
        }
    }

    /// The most 32-bit words that any loop carries for each lane.
    fn carried_words(&self, target: &Target) -> u64 {
        let carried = |node: Node| {
            let phis = self.cfg.block(node).map(|block| block.phis()).unwrap_or_default();
            let varying =
                phis.into_iter().filter(|&phi| self.divergence.shape(phi) == Shape::Varying);
            varying.map(|phi| target.layout.size(phi.ty()).div_ceil(4)).sum::<u64>()
        };
        let most =
            self.cfg.nodes().filter(|&node| self.cfg.loop_at(node).is_some()).map(carried).max();
        most.unwrap_or(0)
    }
}

fn is_arithmetic(instruction: Value) -> bool {
    use Opcode::*;
    !matches!(instruction.opcode(), Some(LLVMLoad | LLVMStore | LLVMInsertElement | LLVMBitCast))
        && !is_rare(instruction)
}
