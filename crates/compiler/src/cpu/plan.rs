//! Whether to vectorise a kernel, and how wide.

use std::fmt;
use std::ops::Range;

use sluice_abi::compile::Simd;
use sluice_abi::program::Kernel;

use super::analysis::{Flow, Node, Scope, Shape, Spread};
use super::cost::{Cost, weight};
use super::legalise::address;
use super::target::Target;
use super::widen::is_elementwise_call;
use super::{MOST_LANES, waiting};
use crate::ir::{Opcode, Type, Value};

/// The most private memory of one item that is still copied for each lane.
const MOST_PRIVATE_BYTES: u64 = 64 << 10;
/// Kernels with more instructions are not run wider than a register.
const MOST_DOUBLED: usize = 800;
/// Kernels with more instructions get no unmasked variant, to bound the time of a build.
const MOST_COPIED: usize = 2500;
/// Beyond this [relative](Cost::relative) cost, scalar code is likelier to be the faster.
const EVEN_ODDS: f64 = 0.75;

/// Why a kernel runs as scalar code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// A width of 1 was asked for, or a group of one column is required.
    Narrow,
    /// A loop has several entries.
    Irreducible,
    /// A loop may wait for another work-item, which in a vector would never get its turn.
    MayWait,
    /// A value that differs between items has a type with no vector form.
    Aggregate,
    /// The private arrays are too large to have one for each lane.
    PrivateMemory,
    /// Most of the work would be done lane by lane.
    Slower,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Narrow => "its items run one at a time",
            Self::Irreducible => "a loop has several entries",
            Self::MayWait => "a loop may wait for another work-item",
            Self::Aggregate => "it passes arrays or nested structs as values",
            Self::PrivateMemory => "its private arrays are too large",
            Self::Slower => "most of its work would be done lane by lane",
        })
    }
}

/// The widths of the vector variants to make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plan {
    pub full: Option<u32>,
    pub masked: Option<u32>,
    pub favourite: Favourite,
}

/// Which code is expected to be fastest. Where that is in doubt, the device times the variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Favourite {
    Vector,
    ProbablyVector,
    ProbablyScalar,
}

/// An item function in the form that the vectoriser takes, with its analyses.
pub struct Analysed {
    pub flow: Flow,
    pub spread: Spread,
}

impl Analysed {
    /// Analyses `item` for vectors of `width`, after giving it the loops and branches needed.
    pub fn of(target: &Target, item: Value, width: u32) -> Result<Self, Refusal> {
        target.run(item, "loop-simplify,lcssa");
        let analyse = || {
            let flow = Flow::of(item).ok_or(Refusal::Irreducible)?;
            Ok(Self { spread: Spread::of(&flow, Scope::Vector(width), target.layout), flow })
        };
        let mut analysed = analyse()?;
        if analysed.varying().any(|(_, found)| found.is(Opcode::LLVMSwitch)) {
            target.run(item, "lower-switch,loop-simplify,lcssa");
            analysed = analyse()?;
        }
        if analysed.varying().any(|(_, found)| !has_wide_types(found)) {
            return Err(Refusal::Aggregate);
        }
        if analysed.may_wait() { Err(Refusal::MayWait) } else { Ok(analysed) }
    }

    /// Whether short vectors should be split into components, each a vector of lanes. Otherwise
    /// they stay as in memory, which suits code that seldom looks at single components.
    pub fn prefers_components(&self) -> bool {
        use Opcode::*;
        let (mut crossings, mut accesses) = (0.0, 0.0);
        for (node, found) in self.varying() {
            match found.opcode() {
                Some(LLVMExtractElement | LLVMInsertElement | LLVMShuffleVector) => {
                    crossings += weight(&self.flow, node);
                }
                Some(LLVMLoad | LLVMStore) => {
                    accesses += weight(&self.flow, node) * f64::from(length(found) - 1)
                }
                // Split, a few long vectors would fill the registers.
                _ if length(found) >= 8 => accesses += weight(&self.flow, node) / 2.0,
                _ => {}
            }
        }
        crossings > accesses / 2.0
    }

    /// Chooses the variants. A `forced` width is used however slow it is.
    pub fn plan(
        &self,
        target: &Target,
        kernel: &Kernel,
        forced: Option<u32>,
    ) -> Result<Plan, Refusal> {
        let register = target.register_lanes();
        if kernel.private_bytes > MOST_PRIVATE_BYTES {
            return Err(Refusal::PrivateMemory);
        }
        if let Some(width) = forced {
            let masked = Some(width.min(register));
            return Ok(Plan { full: Some(width), masked, favourite: Favourite::Vector });
        }
        let size = self.flow.instructions().count();
        let favourite = self.favourite(target, kernel, size)?;
        let words = |found: Value| match length(found) {
            1 => 1,
            length => length.max(target.layout.size(found.ty()) as u32 / 4),
        };
        let longest =
            self.varying().map(|(_, found)| found).filter(|&found| is_arithmetic(found)).map(words);
        let longest = longest.max().unwrap_or(1).next_power_of_two();
        let mut width = match longest {
            1 if size <= MOST_DOUBLED && self.waits_on_arithmetic(target, kernel) => {
                (4 * register).min(MOST_LANES)
            }
            1 if size <= MOST_DOUBLED && self.has_spare_registers(target) => 2 * register,
            _ if self.loads_long_vectors(target) => (2 * register / longest).clamp(2, register),
            _ => (4 * register / longest).clamp(2, register),
        };
        let columns = kernel.required_group.map(|size| kernel.turn(size)[0]);
        while width > register && columns.is_some_and(|columns| columns % width != 0) {
            width /= 2;
        }
        let is_exact = kernel.uniform_groups && columns.is_some_and(|columns| columns % width == 0);
        let full = (is_exact || size <= MOST_COPIED).then_some(width);
        Ok(Plan { full, masked: (!is_exact).then_some(width.min(register)), favourite })
    }

    fn favourite(
        &self,
        target: &Target,
        kernel: &Kernel,
        size: usize,
    ) -> Result<Favourite, Refusal> {
        let cost = Cost::of(target, self);
        // Approximations differ between widths, and a result must not depend on a timing.
        let is_exact = !self.flow.instructions().any(|(_, found)| found.may_approximate());
        let most = match () {
            () if kernel.enqueues => 0.5,
            () if is_exact && size <= MOST_DOUBLED => 1.0,
            () => EVEN_ODDS,
        };
        match cost.relative() {
            relative if relative > most => Err(Refusal::Slower),
            _ if !is_exact || !(cost.is_doubtful() || self.loads_long_vectors(target)) => {
                Ok(Favourite::Vector)
            }
            relative if relative > EVEN_ODDS => Ok(Favourite::ProbablyScalar),
            _ => Ok(Favourite::ProbablyVector),
        }
    }

    fn varying(&self) -> impl Iterator<Item = (Node, Value)> {
        self.flow.instructions().filter(|&(_, found)| self.spread.shape(found) == Shape::Varying)
    }

    /// Whether one item's loads already fill a register, so that more lanes mostly add spills.
    fn loads_long_vectors(&self, target: &Target) -> bool {
        let is_long = |load: Value| length(load) >= 8 && target.layout.size(load.ty()) >= 32;
        self.varying().any(|(_, found)| found.is(Opcode::LLVMLoad) && is_long(found))
    }

    /// Whether its loops are chains of arithmetic on so few values that even two registers of each
    /// would leave the processor waiting for results.
    fn waits_on_arithmetic(&self, target: &Target, kernel: &Kernel) -> bool {
        let only_computes = |(node, found): (Node, Value)| {
            let is_call = found.is(Opcode::LLVMCall) && !is_elementwise_call(found);
            !self.spread.parts(node) && address(found).is_none() && !is_call
        };
        let in_loop = |&(node, _): &(Node, Value)| self.flow.loops_around(node).next().is_some();
        !kernel.has_barriers
            && (1..=2).contains(&self.carried_words(target))
            && self.flow.instructions().filter(in_loop).all(only_computes)
    }

    /// Whether two registers for each value that a loop carries would leave some for the work.
    fn has_spare_registers(&self, target: &Target) -> bool {
        self.carried_words(target) <= if target.simd == Simd::Avx512 { 12 } else { 6 }
    }

    /// The most 32-bit words that any loop carries for each lane.
    fn carried_words(&self, target: &Target) -> u64 {
        let carried = |node: Node| {
            let phis = self.flow.block(node).map(|block| block.phis()).unwrap_or_default();
            let varying = phis.into_iter().filter(|&phi| self.spread.shape(phi) == Shape::Varying);
            varying.map(|phi| target.layout.size(phi.ty()).div_ceil(4)).sum::<u64>()
        };
        let most =
            self.flow.nodes().filter(|&node| self.flow.loop_at(node).is_some()).map(carried).max();
        most.unwrap_or(0)
    }

    /// Whether a branch in a loop depends on memory that other items may be changing. If lanes
    /// leave the loop apart, the one that holds a lock would wait at the exit for those that want
    /// it. If all see the same value, they may be waiting for another vector. A call runs to its
    /// end for one lane, so a callee could wait in the same way.
    fn may_wait(&self) -> bool {
        let waits = |(node, found): (Node, Value)| {
            let is_shared = self.spread.shape(found).is_uniform();
            let loops = self.flow.loops_around(node);
            let around = loops.filter(|l| is_shared || self.spread.parts(l.end)).last();
            let steers = |nodes: Range<Node>| {
                let inside = |block| self.flow.node(block).is_some_and(|at| nodes.contains(&at));
                waiting::observes_others(found) && waiting::steers(found, inside)
            };
            around.is_some_and(|around| steers(around.header..around.end))
                || found.called_function().is_some_and(waiting::has_observers)
        };
        self.flow.instructions().any(waits)
    }
}

fn has_wide_types(instruction: Value) -> bool {
    let is_flat = |ty: Type| {
        !(ty.is_struct() || ty.is_array() || ty.is_vector() && ty.element().is_pointer())
    };
    let is_wide = |ty: Type| is_flat(ty) || ty.is_struct() && ty.fields().into_iter().all(is_flat);
    is_wide(instruction.ty())
        && instruction.operands().into_iter().all(|operand| is_wide(operand.ty()))
}

/// How many components the result or the stored value of an instruction has.
pub fn length(instruction: Value) -> u32 {
    let ty = if instruction.is(Opcode::LLVMStore) {
        instruction.operand(0).ty()
    } else {
        instruction.ty()
    };
    if ty.is_vector() { ty.lanes() } else { 1 }
}

fn is_arithmetic(instruction: Value) -> bool {
    use Opcode::*;
    !matches!(instruction.opcode(), Some(LLVMLoad | LLVMStore | LLVMInsertElement | LLVMBitCast))
}
