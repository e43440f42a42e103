//! Kernel specialisation under a code-size budget: decides which kernels get further entries.
//!
//! A specialised entry serves only *plain* launches: one grid of full work-groups, with no offset,
//! ids that fit in 32 bits, and aligned buffers that do not overlap. It may also be
//! thread-coarsened, so that one CUDA block runs several work-groups.
//!
//! NVIDIA's driver compiles every entry when it loads a program. So a kernel gets only those that
//! are likely to pay, and a program only so much extra code, which goes greedily to its smallest
//! kernels.
//!
//! `item` is an *item function*: the IR of one work-item of a kernel.
//!
//! A kernel gets none if it calls `printf`, and so has `formats`, if it enqueues, or if it
//! `is_block`, a closure that `enqueue_kernel` launches.

use sluice_abi::gpu::{GPU_MAX_GROUP_ITEMS, SpecialisedEntry};
use sluice_abi::program::Kernel;

use super::{buffers, coarsen, entry, pointers};
use crate::LoweredKernel;
use crate::cfg::Cfg;
use crate::ir::{Linkage, Machine, Module, Value};

/// The number of instructions after which a program gets no further specialised entries.
const PROGRAM_BUDGET: usize = 8000;
/// The most instructions in a kernel that gets any.
const MAX_KERNEL: usize = 1500;
/// A larger kernel has too many values alive to be coarsened, or to be held to a number of
/// registers.
const MAX_SMALL_KERNEL: usize = 600;

/// Adds the specialised entries, lists them in each kernel's description, and returns their
/// entries.
pub fn add(module: &Module, kernels: &mut [LoweredKernel], machine: &Machine) -> Vec<Value> {
    let mut kernels: Vec<_> = kernels.iter_mut().collect();
    kernels.sort_by_cached_key(|kernel| size(kernel.item));
    let (mut entries, mut spent) = (Vec::new(), 0);
    for lowered in kernels {
        if spent >= PROGRAM_BUDGET {
            break;
        }
        let (found, kernel) = (find(module, lowered, machine), &mut lowered.kernel);
        for Candidate { specialised, code, wants_registers } in found {
            let entry = entry::specialised(module, kernel, specialised, code);
            if wants_registers {
                offer_registers(entry, kernel);
            }
            spent += size(code);
            entries.push(entry);
            kernel.gpu.specialised_entries.push(specialised);
        }
    }
    entries
}

/// The code for a specialised entry, before the entry itself is made.
pub struct Candidate {
    pub specialised: SpecialisedEntry,
    /// What each thread runs: the IR of one work-item, or of several if it is coarsened.
    pub code: Value,
    wants_registers: bool,
}

/// The specialised entries that are likely to pay for one kernel, the fastest first.
pub fn find(module: &Module, lowered: &LoweredKernel, machine: &Machine) -> Vec<Candidate> {
    if !may_have_any(lowered) {
        return Vec::new();
    }
    let (item, kernel) = (plain_copy(lowered.item), &lowered.kernel);
    let Some(cfg) = Cfg::of(item) else { return Vec::new() };
    let is_small = size(item) <= MAX_SMALL_KERNEL;
    let wants_registers =
        is_small && cfg.loops().iter().any(|it| pointers::streams_from_buffer(&cfg, it));
    buffers::add_metadata(item, kernel);
    let single = buffers::may_gain(item, kernel, &cfg).then_some((SpecialisedEntry::SINGLE, item));
    let coarsened = if is_small { coarsen::threads(module, item, kernel, machine) } else { None };
    let found = coarsened.into_iter().chain(single);
    found.map(|(specialised, code)| Candidate { specialised, code, wants_registers }).collect()
}

/// Left alone, the driver saves registers by issuing each load just before its use. Given a limit,
/// it uses what it needs to issue the loads of an unrolled loop together.
fn offer_registers(entry: Value, kernel: &Kernel) {
    const IN_A_BLOCK: u32 = 64 << 10;
    let items =
        kernel.required_group.map_or(1, |sides| sides.into_iter().fold(1, u32::saturating_mul));
    let most = (IN_A_BLOCK / items.clamp(512, GPU_MAX_GROUP_ITEMS).next_power_of_two()).to_string();
    entry.add_string_attribute("nvvm.maxnreg", &most);
}

fn may_have_any(LoweredKernel { item, kernel }: &LoweredKernel) -> bool {
    !kernel.is_block && !kernel.enqueues && kernel.formats.is_empty() && size(*item) <= MAX_KERNEL
}

fn size(function: Value) -> usize {
    function.instructions().len()
}

/// A copy of `item` without what `restrict` and lifetimes say, which holds for one work-item only.
fn plain_copy(item: Value) -> Value {
    let copy = item.clone_function();
    copy.set_linkage(Linkage::LLVMInternalLinkage);
    copy.forget_scopes();
    copy.run_passes("loop-simplify", None);
    copy
}
