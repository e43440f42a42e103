//! Chooses between a kernel's general entry and its specialised entries, by an estimate of
//! occupancy.
//!
//! A specialised entry is compiled for *plain* launches: one grid of full work-groups, with no
//! offset, ids that fit in 32 bits, and buffers that do not overlap. It may also be
//! thread-coarsened, so that one CUDA block runs several work-groups. A launch takes the first that
//! spills no more registers than the general entry, and leaves the GPU enough threads.
//!
//! An *entry* is a CUDA function that was compiled from the kernel, and the general one can run any
//! launch. A `Shape` is an entry with its launch configuration.

use sluice_abi::gpu::{GPU_MAX_COARSENED_LOCAL_BYTES, MAX_PLAIN_SIZE, SpecialisedEntry};
use sluice_abi::launch::{Launch, MEMORY_ALIGN};
use sluice_device::{KernelLaunch, Module};

use super::{MAX_GRID, Shape};
use crate::module::GpuModule;

/// Coarsening must leave each multiprocessor about this many threads to switch between.
const LEAST_THREADS: u64 = 448;
/// The most threads that a multiprocessor holds, and the registers that each can then have.
const MOST_THREADS: u64 = 2048;
const FREE_REGISTERS: u32 = 32;

/// The shape of the launch's one grid, if it can take a specialised entry.
pub(super) fn shape(module: &GpuModule, command: &KernelLaunch) -> Option<Shape> {
    choose(module, command).map(|(_, shape)| shape)
}

/// Which entry the launch takes, for the log.
pub(crate) fn variant_name(command: &KernelLaunch) -> String {
    match choose(GpuModule::of(&*command.module), command) {
        None => "the general entry".into(),
        Some((SpecialisedEntry::SINGLE, _)) => "the specialised entry".into(),
        Some((SpecialisedEntry { groups, dimension }, _)) => {
            format!("the entry coarsened by {groups} along dimension {dimension}")
        }
    }
}

#[inline]
fn choose(module: &GpuModule, command: &KernelLaunch) -> Option<(SpecialisedEntry, Shape)> {
    let launch = &command.launch;
    if !command.are_buffers_apart || !has_plain_range(launch) {
        return None;
    }
    // The local memory of one group: the kernel's own variables, and its `local` arguments.
    let declared = module.program().kernels[command.kernel].local_bytes;
    let area = command.local_bytes.next_multiple_of(MEMORY_ALIGN);
    let (general, multiprocessors) =
        (module.entry(command.kernel), module.multiprocessors().into());
    let (specialised, function) =
        module.specialised_entries(command.kernel).find(|&(specialised, function)| {
            // `SINGLE` is the specialised entry that is not coarsened.
            let pays = if specialised == SpecialisedEntry::SINGLE {
                !lowers_occupancy(function.registers, general.registers, launch, multiprocessors)
            } else {
                (declared + area) * specialised.groups <= GPU_MAX_COARSENED_LOCAL_BYTES
                    && fills_the_gpu(specialised, launch, multiprocessors)
            };
            let spills = function.private_bytes > general.private_bytes;
            pays && !spills && launch.range.group_items() <= function.max_threads.into()
        })?;
    let shape = Shape {
        function: function.handle,
        blocks: specialised.blocks(launch.group_count).map(|blocks| blocks as u32),
        threads: launch.range.local_size,
        shared_bytes: if specialised == SpecialisedEntry::SINGLE {
            command.local_bytes
        } else {
            area * specialised.groups
        },
    };
    Some((specialised, shape))
}

fn has_plain_range(Launch { range, group_count, .. }: &Launch) -> bool {
    (0..3).all(|dim| {
        range.global_offset[dim] == 0
            && range.global_size[dim] <= MAX_PLAIN_SIZE.into()
            && group_count[dim] <= MAX_GRID[dim]
            && group_count[dim] * u64::from(range.local_size[dim]) == range.global_size[dim]
    })
}

/// Whether an entry has so many more registers than `usual` that far fewer threads run at once,
/// in a launch that has threads to spare.
fn lowers_occupancy(registers: u32, usual: u32, launch: &Launch, multiprocessors: u64) -> bool {
    let threads = launch.groups().saturating_mul(launch.range.group_items());
    4 * registers > 5 * usual.max(FREE_REGISTERS) && threads > multiprocessors * MOST_THREADS
}

/// Whether enough coarsened blocks are left to keep every multiprocessor busy.
fn fills_the_gpu(specialised: SpecialisedEntry, launch: &Launch, multiprocessors: u64) -> bool {
    let blocks = launch.groups() / u64::from(specialised.groups);
    launch.group_count[specialised.dimension] >= specialised.groups.into()
        && blocks >= multiprocessors * 7 / 4
        && blocks.saturating_mul(launch.range.group_items()) >= multiprocessors * LEAST_THREADS
}

#[cfg(test)]
mod tests {
    use sluice_abi::launch::Range;

    use super::*;

    fn launch(global_size: [u64; 3], local_size: [u32; 3]) -> Launch {
        Launch::new(Range { global_size, local_size, ..Range::default() }, 0)
    }

    #[test]
    fn a_plain_range_is_one_grid_of_full_groups_from_zero() {
        let mut plain = launch([1 << 30, 65_535, 1], [256, 1, 1]);
        assert!(has_plain_range(&plain));
        plain.range.global_offset[2] = 1;
        assert!(!has_plain_range(&plain));
        assert!(!has_plain_range(&launch([1 << 31, 1, 1], [256, 1, 1])));
        assert!(!has_plain_range(&launch([256, 65_536, 1], [256, 1, 1])));
        assert!(!has_plain_range(&launch([256, 3, 1], [128, 2, 1])));
    }

    #[test]
    fn many_registers_count_only_against_a_large_launch() {
        let crowds = |registers, items| {
            lowers_occupancy(registers, 20, &launch([items, 1, 1], [64, 1, 1]), 132)
        };
        assert!(crowds(80, 1 << 20));
        assert!(!crowds(80, 8192) && !crowds(40, 1 << 20));
    }

    #[test]
    fn threads_are_coarsened_only_when_there_are_plenty_of_groups() {
        let rows = SpecialisedEntry { groups: 4, dimension: 1 };
        let fills = |global, local| fills_the_gpu(rows, &launch(global, local), 132);
        assert!(fills([512, 512, 1], [16, 16, 1]));
        assert!(!fills([512, 256, 1], [8, 8, 1]));
        assert!(!fills([512, 512, 1], [32, 32, 1]));
        assert!(!fills([1 << 24, 3, 1], [256, 1, 1]));
    }
}
