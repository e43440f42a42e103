//! The CPU back end's pipeline for one kernel, from its item function to its group functions.
//!
//! An *item function* is the IR of one work-item of a kernel. A *group function* runs it for a
//! work-group, and a kernel has up to three, its *versions*: full SIMD vectors, masked vectors for
//! what is left over, and scalar code. Each vector version is planned, widened, and then cut at its
//! barriers and put in loops.
//!
//! To *widen* is to put one work-item in each SIMD lane, and a `forced` width overrides the cost
//! model. A *bundle* merges one work-item's neighbouring accesses. A *frame* is a vector's scratch
//! memory. A *streamed* store may bypass the cache. `request::spill` puts the operands of
//! `enqueue_kernel` back in memory. Groups are *fused*, or run as one, if the kernel cannot tell
//! where each ends.

use sluice_abi::program::Kernel;

use super::entry::Versions;
use super::group::{self, Group};
use super::ids::{bound_ids, longest_row, sees_groups};
use super::legality::Analysis;
use super::plan::{Plan, Prediction};
use super::request;
use super::reshape::reshape;
use super::target::Target;
use super::widen::Role;
use super::{
    inner_loops, interchange, interleave, jam, legalise, private, remarks, spin_waits, streaming,
    vector_forms, widen,
};
use crate::ir::Value;
use crate::packer::Packer;
use crate::reports::is_report;
use crate::vectorised::ScalarReason;
use crate::{Primitive, stage};

/// Makes the versions of `item`, erases it, and sets the width and scratch sizes of `kernel`.
/// Also says why there is no vector code, if so.
pub fn build(
    target: &Target,
    item: Value,
    kernel: &mut Kernel,
    forced: Option<u32>,
) -> (Versions, Option<ScalarReason>) {
    // The reports of `sluice check` are cheap only if lanes have consecutive local linear ids.
    if forced != Some(1) && !item.instructions().into_iter().any(is_report) {
        interchange::choose(target, item, kernel);
    }
    let jammed =
        forced.is_none().then(|| jam::jam(target, item, row_length(item, kernel))).flatten();
    let is_best = jammed.as_ref().is_some_and(|it| it.is_best);
    let jammed = jammed.map(|it| group_of(target, kernel, it.function, it.width, it.frame));
    let copy = item.clone_function();
    let vectors = match is_best {
        true => Err(ScalarReason::Slower),
        false => vector_groups(target, copy, kernel, forced),
    };
    copy.erase();
    let fuses = !sees_groups(item, 0);
    let (mut prediction, [full, masked]) =
        vectors.unwrap_or((Prediction::ProbablyScalar, [None; 2]));
    // A kernel that never asks which work-item it is was written for groups of one.
    let is_alone = !Primitive::any_in(item, |asked| {
        matches!(asked, Primitive::LocalId(0) | Primitive::GlobalId(0))
    });
    let may_be_scalar = prediction != Prediction::Vector || is_alone || jammed.is_some();
    if may_be_scalar
        && jammed.is_none()
        && inner_loops::optimise(target, item, kernel.has_barriers, is_alone || vectors.is_err())
        && prediction == Prediction::ProbablyVector
    {
        prediction = Prediction::ProbablyScalar;
    }
    let mut versions = Versions { full, masked, jammed, fuses, ..Versions::default() };
    if may_be_scalar || !kernel.geometry.has_short_ids {
        spin_waits::thin_yields(target, item);
        let frame = private::place(target, item);
        request::spill(target.module, item);
        legalise::finish(target, item);
        versions.scalar = Some(group::build(target, kernel, item, 1, frame));
    } else {
        item.erase();
    }

    let widths = [full, masked].into_iter().flatten().map(|group| group.width).collect();
    kernel.cpu.candidate_widths = candidate_widths(prediction, widths);
    if let Some(jammed) = jammed {
        kernel.cpu.candidate_widths = jam::candidate_widths(jammed.width, full.or(masked));
    }
    kernel.cpu.streamed_bytes = full.map_or(0, |full| full.streamed_bytes);
    reserve_scratch(kernel, &versions);
    (versions, vectors.err())
}

/// The widths that the runtime's autotuner should time, the likeliest first, given those of the
/// vector versions.
fn candidate_widths(prediction: Prediction, mut widths: Vec<u32>) -> Vec<u32> {
    widths.dedup();
    match prediction {
        _ if widths.is_empty() => {}
        Prediction::Vector => widths.clear(),
        Prediction::ProbablyVector => widths.insert(1, 1),
        Prediction::ProbablyScalar => widths.insert(0, 1),
    }
    widths
}

/// Sets the width and scratch sizes of `kernel` to suit all of `versions`.
pub fn reserve_scratch(kernel: &mut Kernel, versions: &Versions) {
    let groups = [versions.full, versions.masked, versions.jammed, versions.scalar, versions.flat];
    for Group { width, frame_bytes, .. } in groups.into_iter().flatten() {
        kernel.width = kernel.width.max(width);
        if kernel.has_barriers {
            kernel.cpu.scratch_per_lane =
                kernel.cpu.scratch_per_lane.max(frame_bytes.div_ceil(width.into()));
        } else {
            kernel.cpu.scratch_per_group = kernel.cpu.scratch_per_group.max(frame_bytes);
        }
    }
}

/// Brings `item` into the form that is vectorised, and plans its versions. `inspect` sees what the
/// plan is based on.
pub fn plan(
    target: &Target,
    item: Value,
    kernel: &Kernel,
    forced: Option<u32>,
    inspect: impl FnOnce(&Analysis),
) -> Result<Plan, ScalarReason> {
    if forced == Some(1) || !kernel.sees_sub_groups && row_length(item, kernel) == Some(1) {
        return Err(ScalarReason::Narrow);
    }
    bound_ids(target, item);
    let register = target.register_lanes();
    reshape(target, item, || Analysis::of(target, item, register))?;
    spin_waits::separate_lanes(target, item)?;
    // The plan must see private arrays as the vectoriser will.
    let sample = interleave::with_lanes(target, item, register);
    let analysis = Analysis::of(target, sample, register).inspect(inspect);
    if let Ok(analysis) = &analysis
        && target.module.has_locations()
    {
        target.remarks.replace(remarks::find(analysis, target.layout));
    }
    let plan = analysis
        .and_then(|analysis| analysis.plan(target, kernel, row_length(item, kernel), forced));
    sample.erase();
    plan
}

/// The most work-items in a row of `item`, whose dimensions are interchanged, if that is known.
fn row_length(item: Value, kernel: &Kernel) -> Option<u32> {
    let mut turned = kernel.clone();
    turned.required_group = kernel.required_group.map(|size| kernel.cpu.loop_sizes(size));
    turned.geometry.sides = kernel.cpu.interchange(kernel.geometry.sides);
    longest_row(item, &turned, 0)
}

/// The full and the masked version.
fn vector_groups(
    target: &Target,
    item: Value,
    kernel: &Kernel,
    forced: Option<u32>,
) -> Result<(Prediction, [Option<Group>; 2]), ScalarReason> {
    let Plan { full, masked, prediction } = plan(target, item, kernel, forced, |_| ())?;
    let build = |width: Option<u32>, role| {
        width.map(|width| vector_group(target, item, kernel, width, role))
    };
    let rest = if full.is_some() { Role::Remainder } else { Role::Any };
    Ok((prediction, [build(full, Role::Full).transpose()?, build(masked, rest).transpose()?]))
}

/// The version of a planned `item` for `width` lanes.
pub fn vector_group(
    target: &Target,
    item: Value,
    kernel: &Kernel,
    width: u32,
    role: Role,
) -> Result<Group, ScalarReason> {
    let item = interleave::with_lanes(target, item, width);
    let frame = private::place(target, item);
    let wide = Analysis::of(target, item, width).map(|analysis| {
        let streamed = if role == Role::Full {
            streaming::candidates(target, &analysis, width)
        } else {
            vec![]
        };
        let bytes: u64 = streamed.iter().map(|&store| streaming::bytes(target, store)).sum();
        let callees = vector_forms::make(target, &analysis, width, role == Role::Full);
        (widen::widen(target, item, &analysis, width, role, &streamed, &callees), bytes as u32)
    });
    item.erase();
    let (wide, streamed_bytes) = wide?;
    Ok(Group { streamed_bytes, ..group_of(target, kernel, wide, width, frame) })
}

/// The group function for `wide`, the code of `width` work-items, which is erased.
fn group_of(target: &Target, kernel: &Kernel, wide: Value, width: u32, frame: Packer) -> Group {
    stage::done("widened", target.module);
    target.run(wide, "mem2reg,adce");
    spin_waits::thin_yields(target, wide);
    request::spill(target.module, wide);
    legalise::finish(target, wide);
    if kernel.has_barriers {
        target.run(wide, "early-cse,instcombine,simplifycfg");
    }
    group::build(target, kernel, wide, width, frame)
}
