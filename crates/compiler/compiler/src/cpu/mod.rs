//! The CPU back end: from item functions to an LLVM module for x86-64.
//!
//! An *item function* is the IR of one work-item of a kernel. It first goes through
//! whole-function vectorisation, which puts one work-item in each SIMD lane. Only then is it cut at
//! its barriers into regions, and each region put in a loop over the work-group. `versions` has
//! that order in one place, and `docs/internals/vectoriser.md` the reasons.
//!
//! A kernel's *versions* are its versions for whole vectors, for masked vectors and for scalar
//! code. A *child* is a kernel that `enqueue_kernel` launches, and a *batch* entry runs many
//! children of one work-item each in one call.

mod analysis;
mod arrivals;
mod build;
mod bundle;
mod callee;
mod children;
mod component_tests;
mod cost;
mod division;
mod entry;
mod explain;
mod fields;
mod flatten;
mod float_mode;
mod group;
mod ids;
mod inner_loops;
mod interchange;
mod interleave;
mod iterations;
mod jam;
mod legalise;
mod legality;
mod loops;
mod masks;
mod opaque;
mod padding;
mod placeholder;
mod plan;
mod pointers;
mod prepare;
mod private;
mod products;
mod remarks;
mod request;
mod reshape;
mod serial;
mod spin_waits;
mod streaming;
mod sub_groups;
mod target;
mod tree_height;
mod triples;
mod vector_forms;
mod versions;
mod widen;

use sluice_abi::compile::Simd;
use sluice_abi::program::Kernel;

use self::entry::FEWEST_MASKED;
pub use self::explain::explain;
use self::target::Target;
use crate::vectorised::Vectorised;
use crate::{Error, Generated, Lowered, LoweredKernel, Primitive, Result, stage};

/// The widest vector: a mask must fit an integer register, and a wide access must stay within the
/// padding around a thread's local and scratch memory.
const MOST_LANES: u32 = sluice_abi::cpu::MAX_VECTOR_WIDTH;
/// Marks the functions that kernels call, and so also the clones that are made of them. They are
/// legalised last, since their vector forms are made from them.
const HELPER: &str = "sluice.helper";
/// Tidies the functions that run a work-group. The front end has done the heavy work, once for all
/// versions.
const PASSES: &str = "mem2reg,early-cse,simplifycfg,instcombine,loop-mssa(licm),loop-load-elim,early-cse<memssa>,adce,simplifycfg";

/// Generates an [`Entry`](sluice_abi::cpu::Entry) for each kernel.
pub fn generate(lowered: Lowered, simd: Simd, width: Option<u32>) -> Result<Generated> {
    check_width(width)?;
    let Lowered { module, kernels } = lowered;
    let target = Target::new(&module, simd)?;
    module.functions().into_iter().for_each(legalise::map_scopes);
    for function in module.definitions() {
        if kernels.iter().all(|kernel| kernel.item != function) {
            function.add_string_attribute(HELPER, "");
        }
    }
    // A kernel may ask for a child's sub-group size, which is the child's vector width. That is not
    // yet chosen, so such queries read a table, which is filled once all kernels are compiled.
    let widths = sub_groups::Widths::new(&module, kernels.len());
    let most_items = children::largest_ranges(&target, &kernels);
    let kernels = kernels.into_iter().zip(most_items);
    let kernels = kernels.map(|(kernel, most_items)| compile(&target, kernel, most_items, width));
    let (kernels, vectorised): (Vec<_>, _) = kernels.collect::<Result<_>>()?;
    for function in module.definitions() {
        if function.string_attribute(HELPER).is_some() {
            legalise::finish(&target, function);
        }
    }
    widths.fill(&kernels);
    module.definitions().into_iter().for_each(serial::inline);
    module.run_passes("globaldce", None);
    // So far the data layout has listed no native 64-bit integer, so that passes would not widen
    // values and halve a vector's lanes. Vectorising is done, so the real layout takes its place.
    module.retarget(&target.machine);
    stage::done("groups", &module);
    for function in module.functions().into_iter().filter(|found| !found.is_declaration()) {
        legalise::lower_unshared_atomics(function);
        target.run(function, PASSES);
        if simd < Simd::Avx512 {
            masks::unpack(&target, function);
        }
        padding::pad(&target, function);
        tree_height::reduce(&target, function);
        // These come last, since passes would undo them. The first avoids vector moves that trap
        // on an unaligned address. The two guards avoid bugs in LLVM's code generator. The last
        // gives opaque operations their instructions.
        legalise::distrust_alignment(function);
        legalise::guard_high_products(function);
        legalise::guard_interleaved_stores(function);
        opaque::lower(&target, function);
    }
    // For DWARF, this makes the source's functions appear inlined into the generated ones.
    module.root_locations();
    stage::done("optimised", &module);
    Ok(Generated { machine: target.machine, module, kernels, vectorised })
}

/// Completes the descriptions of kernels that get no code yet. Their sizes are upper bounds.
pub fn describe(lowered: Lowered, simd: Simd, width: Option<u32>) -> Result<Vec<Kernel>> {
    check_width(width)?;
    let target = Target::new(&lowered.module, simd)?;
    let describe = |LoweredKernel { item, mut kernel }| {
        let asks_size =
            |it| matches!(it, Primitive::EnqueuedLocalSize(_) | Primitive::GroupCount(_));
        prepare::prepare(&target, item, &mut kernel)?;
        kernel.sees_groups = kernel.sees_sub_groups
            || Primitive::any_in(item, asks_size)
            || (0..3).any(|dim| ids::sees_groups(item, dim));
        kernel.dimensions = Primitive::dimensions_in(item);
        if kernel.has_barriers {
            kernel.cpu.scratch_per_lane = kernel.private_bytes;
        }
        Ok(Kernel { width: width.unwrap_or(target.register_lanes()), ..kernel })
    };
    lowered.kernels.into_iter().map(describe).collect()
}

fn check_width(forced: Option<u32>) -> Result<()> {
    match forced {
        Some(width) if !width.is_power_of_two() || width > MOST_LANES => Err(Error::new(format!(
            "the vector width `{width}` is not a power of two up to {MOST_LANES}"
        ))),
        _ => Ok(()),
    }
}

/// `most_items` is the largest range that the kernel can be run over, if that is known.
fn compile(
    target: &Target,
    lowered: LoweredKernel,
    most_items: Option<u64>,
    mut width: Option<u32>,
) -> Result<(Kernel, Vectorised)> {
    let LoweredKernel { item, mut kernel } = lowered;

    if kernel.required_group == Some([1; 3]) {
        fields::split(target, item);
    }
    prepare::prepare(target, item, &mut kernel)?;
    component_tests::reroll(target, item);
    division::narrow(item);
    arrivals::thin(target, item);
    spin_waits::prepare(target, item, &mut kernel);
    // The work-items of a group that waits each go their own way, and its continuation must have
    // the same sub-groups.
    if kernel.suspends && kernel.has_barriers {
        width = Some(1);
    }
    let sees_sub_groups = kernel.sees_sub_groups;
    // Fewer than `FEWEST_MASKED` work-items run faster one by one than in a masked vector.
    if let Some(items) = most_items.filter(|&items| items < FEWEST_MASKED && !sees_sub_groups) {
        if items == 1 {
            children::batch::build(target, item, &mut kernel, width);
        }
        width = Some(1);
    }
    let (versions, scalar_reason) = match sees_sub_groups {
        true => sub_groups::build(target, item, &mut kernel, width)?,
        false => versions::build(target, item, &mut kernel, width),
    };
    entry::build(target, &kernel, versions);
    Ok((kernel, Vectorised { scalar_reason, remarks: target.remarks.take() }))
}
