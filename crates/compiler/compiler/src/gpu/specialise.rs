//! Makes a kernel's entry, with the optimisations that the
//! [facts](sluice_abi::facts::GridFacts) of its launch allow.
//!
//! If the launch's buffers do not overlap, its accesses are marked so, and loads may be
//! speculated. If it also has many groups, it may be thread-coarsened, so that one CUDA block runs
//! several work-groups. If its groups have one work-item, that may get a whole warp for its loops.
//!
//! `item` is an *item function*: the IR of one work-item of a kernel.

use sluice_abi::gpu::{Coarsening, GPU_MAX_GROUP_ITEMS};

use super::coarsen::Outcome;
use super::{buffers, coarsen, entry, parallel_loops, pointers, speculate};
use crate::LoweredKernel;
use crate::cfg::Cfg;
use crate::ir::{Linkage, Machine, Module, Value};
use crate::widths::WARP;

/// A larger kernel has too many values alive to be coarsened, or to be held to a number of
/// registers.
const MAX_SMALL_KERNEL: usize = 600;
/// A loop that loads more numbers than this has enough under way at once, and may need every register.
const FEW_LOADS: u32 = 16;
const OFFERED_REGISTERS: u32 = 128;
const REGISTERS_IN_A_BLOCK: u32 = 64 << 10;

/// Adds the entry of `lowered`, and returns it.
pub fn add_entry(module: &Module, lowered: &mut LoweredKernel, machine: &Machine) -> Value {
    let streams = optimise(module, lowered, machine);
    let entry = entry::of_kernel(module, lowered);
    let (facts, coarsening) = (lowered.kernel.geometry.grid, lowered.kernel.gpu.coarsening);
    // More registers for each thread leave room for fewer threads. That matters only if the launch
    // has more than the GPU can hold.
    let has_threads_to_spare = facts.most_coarsening.contains(&4) && coarsening == Coarsening::NONE;
    // Left alone, the assembler saves registers by issuing each load just before its use. Given a
    // limit, it uses what it needs to issue the loads of an unrolled loop together.
    let offered = (streams && !has_threads_to_spare).then_some(OFFERED_REGISTERS);
    if let Some(wanted) = lowered.kernel.assembler.max_registers.map(u32::from).or(offered) {
        let items = lowered.kernel.required_group.map_or(facts.most_group_items(), |sides| {
            sides.into_iter().fold(1, u32::saturating_mul).min(GPU_MAX_GROUP_ITEMS)
        });
        // Registers are given out to each four warps, and in eights.
        let fitting = REGISTERS_IN_A_BLOCK / items.next_multiple_of(4 * WARP) / 8 * 8;
        entry.add_string_attribute("nvvm.maxnreg", &wanted.min(fitting).to_string());
    }
    entry
}

/// Replaces the item function of `lowered` with what each thread is to run. Returns whether that is
/// a small kernel with a loop that reads a few numbers from buffers.
pub fn optimise(module: &Module, lowered: &mut LoweredKernel, machine: &Machine) -> bool {
    let LoweredKernel { item, kernel } = lowered;
    // This fact is given back only if it is used, so that other code can serve any group.
    let has_groups_of_one = std::mem::take(&mut kernel.geometry.grid.has_groups_of_one);
    // A child kernel may write through any pointer that it has captured.
    if !kernel.geometry.grid.are_buffers_apart || kernel.enqueues {
        return false;
    }
    let is_small = item.instructions().len() <= MAX_SMALL_KERNEL;
    // What `restrict` and lifetimes say holds for one work-item only.
    if is_small {
        item.forget_scopes();
    }
    speculate::short_circuits(*item, kernel, module.layout());
    item.run_passes("loop-simplify", None);
    let streams = is_small
        && Cfg::of(*item).is_some_and(|cfg| {
            let streaming = cfg.loops().iter().filter(|it| pointers::streams_from_buffer(&cfg, it));
            streaming
                .map(|it| pointers::numbers_loaded(&cfg, it))
                .max()
                .is_some_and(|most| most <= FEW_LOADS)
        });
    buffers::add_metadata(*item, kernel);
    if has_groups_of_one
        && let Some(lane) = parallel_loops::distribute(module, *item, kernel, machine)
    {
        item.set_linkage(Linkage::LLVMInternalLinkage);
        (*item, kernel.gpu.has_warp_per_item) = (lane, true);
        let grid = &mut kernel.geometry.grid;
        (grid.has_groups_of_one, grid.most_coarsening) = (true, [0; 2]);
        return streams;
    }
    let may_coarsen = kernel.geometry.grid.most_coarsening != [0; 2] && kernel.formats.is_empty();
    match (is_small && may_coarsen).then(|| coarsen::threads(module, *item, kernel, machine)) {
        Some(Outcome::Done(coarsening, coarsened)) => {
            item.set_linkage(Linkage::LLVMInternalLinkage);
            (kernel.gpu.coarsening, *item) = (coarsening, coarsened);
        }
        // The code would be the same for a launch of any size, so it can serve them all.
        Some(Outcome::Never) | None if !streams => kernel.geometry.grid.most_coarsening = [0; 2],
        _ => {}
    }
    streams
}
