//! Unroll-and-jam: runs a few neighbouring work-items together, as interleaved scalar code.
//!
//! This is for kernels that are bound by the latency of [chains](chains) of look-ups. Vector code
//! would need a gather for each, which is slower than the loads that it stands for. Scalar code for
//! one work-item leaves the processor idle. With several, one's work fills the others' waits.
//!
//! The result takes the place of a vector's code, so each work-item is called a *lane*. `item` is
//! an *item function*: the IR of one work-item of a kernel.

mod chains;
mod emit;
mod regions;

use self::chains::{Chains, look_ups};
use super::analysis::Cfg;
use super::group::Group;
use super::ids::bound_ids;
use super::interleave::with_lanes;
use super::legality::Analysis;
use super::private;
use super::target::Target;
use crate::Primitive;
use crate::ir::{Opcode, Value};
use crate::packer::Packer;

/// Longer kernels are not copied, which bounds the time that compiling takes.
const MOST_INSTRUCTIONS: usize = 3000;
/// How many values the lanes may carry together, of x86's 15 registers.
const REGISTERS: usize = 8;
/// So many lanes keep the processor busy even if some of their values must be spilled.
const USUAL_LANES: u32 = 4;

/// The code of several work-items.
pub struct Jammed {
    pub function: Value,
    pub width: u32,
    /// The scratch memory of their private arrays.
    pub frame: Packer,
    /// Whether it surely beats vector code. In long rows that has more loads under way, which
    /// counts if they miss the cache.
    pub is_best: bool,
}

/// Jams `item`, if it is made of chains. A row has at most `row` work-items, if that is known.
pub fn jam(target: &Target, item: Value, row: Option<u32>) -> Option<Jammed> {
    let instructions = item.instructions();
    let has_chain = |cfg: Cfg| cfg.loops().iter().any(|it| !look_ups(&cfg, it).is_empty());
    if row == Some(1)
        || instructions.len() > MOST_INSTRUCTIONS
        || !Cfg::of(item).is_some_and(has_chain)
        || !instructions.into_iter().all(is_independent)
    {
        return None;
    }
    let copy = item.clone_function();
    bound_ids(target, copy);
    target.run(copy, "instcombine,mergereturn");
    let at_width = |width| {
        let item = with_lanes(target, copy, width);
        let frame = private::place(target, item);
        let jammed = Analysis::of(target, item, width).ok().and_then(|analysis| {
            let chains = Chains::of(target, &analysis)?;
            let regions = regions::find(&analysis, &chains.headers)?;
            let function = emit::emit(target, item, &analysis, &regions, width);
            let is_best = chains.are_cached || row.is_some_and(|row| row <= 2 * USUAL_LANES);
            Some((Jammed { function, width, frame, is_best }, chains.carried))
        });
        item.erase();
        jammed
    };
    let most = 1 << row.unwrap_or(u32::MAX).ilog2();
    let jammed = at_width(USUAL_LANES.min(most)).and_then(|(jammed, carried)| {
        let doubled = 2 * jammed.width;
        // The autotuner tells versions apart by their widths.
        let is_distinct = jammed.is_best || doubled < target.register_lanes();
        if doubled > most || carried * doubled as usize > REGISTERS || !is_distinct {
            return Some(jammed);
        }
        jammed.function.erase();
        Some(at_width(doubled)?.0)
    });
    copy.erase();
    jammed
}

/// The widths for the autotuner to time, given that of the jammed code and the widest vector
/// version. Vector code comes first, since it loses less where it is the slower.
pub fn candidate_widths(width: u32, vector: Option<Group>) -> Vec<u32> {
    vector.filter(|it| it.width > width).map_or(Vec::new(), |vector| vec![vector.width, width])
}

/// Whether an instruction neither involves the other lanes nor could wait for them, as an atomic
/// or volatile read could.
fn is_independent(instruction: Value) -> bool {
    match Primitive::called_by(instruction) {
        Some(primitive) => primitive.is_pure() || primitive == Primitive::Barrier,
        None if instruction.is(Opcode::LLVMCall) => {
            instruction.callee().is_intrinsic() || !instruction.has_side_effects()
        }
        None => !instruction.is_used() || !instruction.has_side_effects(),
    }
}
