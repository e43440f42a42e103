//! The stages from one item function to its group functions.

use sluice_abi::program::Kernel;

use super::analysed::Analysed;
use super::entry::Variants;
use super::group::{self, Group};
use super::ids::{bound_ids, sees_groups};
use super::plan::{Favourite, Plan};
use super::request;
use super::target::Target;
use super::{
    bundle, direction, inner_loops, interleave, legalise, private, remarks, streaming, waiting,
    widen,
};
use crate::ir::Value;
use crate::vectorised::Refusal;
use crate::{Primitive, stage};

/// Makes the variants of `item`, erases it, and sets the width and scratch sizes of `kernel`.
/// Also says why there is no vector code, if so.
pub fn build(
    target: &Target,
    item: Value,
    kernel: &mut Kernel,
    forced: Option<u32>,
) -> (Variants, Option<Refusal>) {
    if forced != Some(1) {
        direction::choose(target, item, kernel);
    }
    let copy = item.clone_function();
    let vectors = vector_groups(target, copy, kernel, forced);
    copy.erase();
    // The other outcomes show that no loop waits.
    if vectors.is_err_and(|why| !matches!(why, Refusal::PrivateMemory | Refusal::Slower)) {
        kernel.has_barriers |= waiting::add_yields(target, item);
        waiting::thin_yields(target, item);
    }
    let fuses = !sees_groups(item, 0);
    let (mut favourite, [full, masked]) = vectors.unwrap_or((Favourite::ProbablyScalar, [None; 2]));
    // A kernel that never asks which item it is was written for groups of one.
    let is_alone = !Primitive::any_in(item, |asked| {
        matches!(asked, Primitive::LocalId(0) | Primitive::GlobalId(0))
    });
    if (favourite != Favourite::Vector || is_alone)
        && inner_loops::optimise(target, item, kernel.has_barriers)
        && favourite == Favourite::ProbablyVector
    {
        favourite = Favourite::ProbablyScalar;
    }
    let frame = private::place(target, item);
    request::spill(target.module, item);
    legalise::finish(item);
    let scalar = group::build(target, kernel, item, 1, frame);

    let widths = [full, masked].into_iter().flatten().map(|group| group.width).collect();
    kernel.rival_widths = rivals(favourite, widths);
    kernel.streamed_bytes = full.map_or(0, |full| full.streamed_bytes);
    make_room(kernel, [Some(scalar), full, masked].into_iter().flatten());
    (Variants { full, masked, scalar, fuses, is_flat: false }, vectors.err())
}

/// The widths that the device should time, given those of the vector variants.
fn rivals(favourite: Favourite, mut widths: Vec<u32>) -> Vec<u32> {
    widths.dedup();
    match favourite {
        _ if widths.is_empty() => {}
        Favourite::Vector => widths.clear(),
        Favourite::ProbablyVector => widths.insert(1, 1),
        Favourite::ProbablyScalar => widths.insert(0, 1),
    }
    widths
}

/// Sets the width and scratch sizes of `kernel` to suit all of `groups`.
pub fn make_room(kernel: &mut Kernel, groups: impl IntoIterator<Item = Group>) {
    for Group { width, frame_bytes, .. } in groups {
        kernel.width = kernel.width.max(width);
        if kernel.has_barriers {
            kernel.scratch_per_lane =
                kernel.scratch_per_lane.max(frame_bytes.div_ceil(width.into()));
        } else {
            kernel.scratch_per_group = kernel.scratch_per_group.max(frame_bytes);
        }
    }
}

/// Brings `item` into the form that is vectorised, and plans its variants. `inspect` sees what the
/// plan is based on.
pub fn plan(
    target: &Target,
    item: Value,
    kernel: &Kernel,
    forced: Option<u32>,
    inspect: impl FnOnce(&Analysed),
) -> Result<Plan, Refusal> {
    if forced == Some(1) || kernel.required_group.is_some_and(|size| kernel.turn(size)[0] == 1) {
        return Err(Refusal::Narrow);
    }
    bound_ids(target, item);
    // A store on both sides of a branch becomes one with no mask.
    target.run(item, "mldst-motion<split-footer-bb>,simplifycfg,instcombine");
    let register = target.register_lanes();
    let analyse = || Analysed::of(target, item, register);
    let mut analysed = analyse()?;
    if analysed.prefers_components() {
        target.run(item, "scalarizer,early-cse,adce");
        analysed = analyse()?;
    }
    if bundle::unroll_walks(target, item, &analysed) {
        analysed = analyse()?;
    }
    bundle::merge(target, &analysed);
    // The plan must see private arrays as the vectoriser will.
    let sample = with_lanes(target, item, register);
    let analysed = Analysed::of(target, sample, register).and_then(|analysed| {
        // Only whole sub-groups are promised progress, so a kernel that sizes them gets that size.
        if kernel.required_sub_group.is_none() && analysed.may_wait() {
            return Err(Refusal::MayWait);
        }
        inspect(&analysed);
        Ok(analysed)
    });
    if let Ok(analysed) = &analysed
        && target.module.has_locations()
    {
        target.remarks.replace(remarks::find(analysed, target.layout));
    }
    let plan = analysed.and_then(|analysed| analysed.plan(target, kernel, forced));
    sample.erase();
    plan
}

/// The full and the masked variant.
fn vector_groups(
    target: &Target,
    item: Value,
    kernel: &Kernel,
    forced: Option<u32>,
) -> Result<(Favourite, [Option<Group>; 2]), Refusal> {
    let Plan { full, masked, favourite } = plan(target, item, kernel, forced, |_| ())?;
    let build = |width: Option<u32>, full| {
        width.map(|width| vector_group(target, item, kernel, width, full))
    };
    Ok((favourite, [build(full, true).transpose()?, build(masked, false).transpose()?]))
}

/// A copy of `item` whose private arrays serve `width` lanes.
fn with_lanes(target: &Target, item: Value, width: u32) -> Value {
    let copy = item.clone_function();
    if !private::arrays(copy).is_empty() {
        interleave::spread_arrays(target, copy, width);
        target.run(copy, "instsimplify,early-cse");
    }
    copy
}

/// The variant of a planned `item` for `width` lanes, of which some may be idle unless `full`.
pub fn vector_group(
    target: &Target,
    item: Value,
    kernel: &Kernel,
    width: u32,
    full: bool,
) -> Result<Group, Refusal> {
    let item = with_lanes(target, item, width);
    let frame = private::place(target, item);
    let wide = Analysed::of(target, item, width).map(|analysed| {
        let streamed = if full { streaming::candidates(target, &analysed, width) } else { vec![] };
        let bytes: u64 = streamed.iter().map(|&store| streaming::bytes(target, store)).sum();
        (widen::widen(target, item, &analysed, width, full, &streamed), bytes as u32)
    });
    item.erase();
    let (wide, streamed_bytes) = wide?;
    stage::done("widened", target.module);
    target.run(wide, "mem2reg,adce");
    waiting::thin_yields(target, wide);
    request::spill(target.module, wide);
    legalise::finish(wide);
    if kernel.has_barriers {
        target.run(wide, "early-cse,instcombine,simplifycfg");
    }
    Ok(Group { streamed_bytes, ..group::build(target, kernel, wide, width, frame) })
}
