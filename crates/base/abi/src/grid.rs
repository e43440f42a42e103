//! Finds the [facts](GridFacts) of a launch on a GPU, where a range runs as CUDA *grids*.
//!
//! Each further variant keeps a launch waiting for the compiler. So these facts sort launches into
//! a few classes, and are exact only where that pays.

use crate::facts::{Geometry, GridFacts};
use crate::gpu::GPU_MAX_COARSENED_LOCAL_BYTES;
use crate::launch::{MEMORY_ALIGN, Range};
use crate::program::Kernel;

/// The most blocks in a grid, for each dimension.
pub const MAX_GRID: [u64; 3] = [i32::MAX as u64, 65_535, 65_535];
/// The largest global size of a plain launch, in each dimension.
pub const MAX_PLAIN_SIZE: u32 = 1 << 30;
/// In a group of up to this many, each thread can have all the registers that it can name.
pub const ROOMY_GROUP_ITEMS: u32 = 256;

/// Coarsening must leave each multiprocessor about this many threads to switch between.
const LEAST_THREADS: u64 = 448;
/// A kernel with more instructions is never coarsened.
const MOST_COARSENED_INSTRUCTIONS: u32 = 1500;
/// A kernel with more instructions is too slow to compile for each size of group.
const MOST_EXACT_INSTRUCTIONS: u32 = 5000;

/// A launch of `kernel`, as far as its facts go.
#[derive(Clone, Copy)]
pub struct GridLaunch<'a> {
    /// As the build described it.
    pub kernel: &'a Kernel,
    /// Its local size is set.
    pub range: &'a Range,
    /// The size of the area for `local` arguments.
    pub local_bytes: u32,
    /// As [`GridFacts::are_buffers_apart`].
    pub are_buffers_apart: bool,
}

impl GridLaunch<'_> {
    /// What a variant may know of it, on a GPU with this many multiprocessors.
    #[inline]
    pub fn geometry(&self, multiprocessors: u32) -> Geometry {
        let Self { kernel, range, are_buffers_apart, .. } = *self;
        let all = Geometry::of(range);
        let fits = |dim: usize| {
            let most = MAX_GRID[dim] * u64::from(range.local_size[dim]);
            range.global_size[dim] <= most.min(MAX_PLAIN_SIZE.into())
        };
        let is_plain = all.has_no_offset && all.group.is_some() && (0..3).all(fits);
        let may_coarsen =
            is_plain && are_buffers_apart && kernel.instructions <= MOST_COARSENED_INSTRUCTIONS;
        let grid = GridFacts {
            group_bound: (range.group_items() as u32).next_power_of_two().max(ROOMY_GROUP_ITEMS),
            is_plain,
            are_buffers_apart,
            has_groups_of_one: are_buffers_apart && range.group_items() == 1,
            most_coarsening: if may_coarsen {
                self.most_coarsening(multiprocessors)
            } else {
                [0; 2]
            },
        };
        // The exact size pays where work-items cooperate, since their loops then have known counts.
        let is_exact = kernel.has_barriers && kernel.instructions <= MOST_EXACT_INSTRUCTIONS;
        let mut sides = all.sides;
        // Applications often try a kernel on one work-item before they launch many.
        if sides == [1; 3] {
            sides[..range.work_dim as usize].fill(0);
        }
        Geometry { group: all.group.filter(|_| is_exact), sides, grid, ..Geometry::default() }
    }

    fn most_coarsening(&self, multiprocessors: u32) -> [u8; 2] {
        let Range { global_size, local_size, .. } = *self.range;
        let (items, multiprocessors) = (self.range.group_items(), u64::from(multiprocessors));
        let threads = global_size.into_iter().fold(1, u64::saturating_mul);
        let least = (multiprocessors * LEAST_THREADS).max(multiprocessors * 7 / 4 * items);
        let local_bytes = self.kernel.local_bytes + self.local_bytes.next_multiple_of(MEMORY_ALIGN);
        [0, 1].map(|dim| {
            let pays = |&groups: &u8| {
                threads >= least * u64::from(groups)
                    && global_size[dim] >= u64::from(local_size[dim]) * u64::from(groups)
                    && local_bytes * u32::from(groups) <= GPU_MAX_COARSENED_LOCAL_BYTES
            };
            [4, 2].into_iter().find(pays).unwrap_or(1)
        })
    }
}

/// The local size in a large launch of `kernel`, for which the application has perhaps `given` one.
pub fn likely_group(kernel: &Kernel, given: Option<[u32; 3]>) -> [u32; 3] {
    kernel.required_group.or(given).unwrap_or([ROOMY_GROUP_ITEMS, 1, 1])
}

/// What is known of a large launch of `kernel` whose buffers do not overlap, in `work_dim`
/// dimensions and groups of `local_size`.
pub fn typical(kernel: &Kernel, work_dim: u32, local_size: [u32; 3]) -> Geometry {
    let groups = |dim: usize| if dim < work_dim as usize { 1 << 15 } else { 1 };
    let global_size = [0, 1, 2].map(|dim| groups(dim) * u64::from(local_size[dim]));
    let range = Range { global_offset: [0; 3], global_size, local_size, work_dim };
    let launch = GridLaunch { kernel, range: &range, local_bytes: 0, are_buffers_apart: true };
    launch.geometry(1).lasting(work_dim)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn range(global_size: [u64; 3], local_size: [u32; 3]) -> Range {
        Range { global_size, local_size, work_dim: 2, ..Range::default() }
    }

    fn facts(range: &Range, local_bytes: u32) -> GridFacts {
        let kernel = &Kernel::default();
        GridLaunch { kernel, range, local_bytes, are_buffers_apart: true }.geometry(132).grid
    }

    #[test]
    fn a_plain_range_is_one_grid_of_full_groups_from_zero() {
        let mut plain = range([1 << 30, 65_535, 1], [256, 1, 1]);
        assert!(facts(&plain, 0).is_plain);
        plain.global_offset[2] = 1;
        assert!(!facts(&plain, 0).is_plain);
        assert!(!facts(&range([1 << 31, 1, 1], [256, 1, 1]), 0).is_plain);
        assert!(!facts(&range([256, 65_536, 1], [256, 1, 1]), 0).is_plain);
        assert!(!facts(&range([256, 3, 1], [128, 2, 1]), 0).is_plain);
    }

    #[test]
    fn threads_are_coarsened_only_when_there_are_plenty_of_groups() {
        let most = |global, local, bytes| facts(&range(global, local), bytes).most_coarsening;
        assert_eq!(most([512, 512, 1], [16, 16, 1], 0), [4, 4]);
        assert_eq!(most([512, 512, 1], [16, 16, 1], 10_000), [2, 2]);
        assert_eq!(most([512, 256, 1], [8, 8, 1], 0), [2, 2]);
        assert_eq!(most([512, 512, 1], [32, 32, 1], 0), [1, 1]);
        assert_eq!(most([1 << 24, 1, 1], [256, 1, 1], 0), [4, 1]);
    }

    #[test]
    fn groups_of_any_size_share_three_bounds() {
        let bound = |items| facts(&range([1 << 20, 1, 1], [items, 1, 1]), 0).group_bound;
        assert_eq!([1, 256, 257, 512, 513, 1024].map(bound), [256, 256, 512, 512, 1024, 1024]);
    }
}
