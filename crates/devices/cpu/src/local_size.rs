//! Chooses the size of a work-group, when the application gives no local size.
//!
//! The choice is greedy, one dimension at a time. It starts with the dimension that the kernel is
//! vectorised along, where consecutive work-items go in the lanes of a vector, and takes in further
//! rows only if they are short. A group is kept small enough that each core gets several.

use sluice_abi::cpu::MAX_GROUP_ITEMS;
use sluice_abi::program::Kernel;

/// A range of at most this many work-items is one group.
const SMALL_RANGE: u64 = 64;
/// A dimension of at most this many work-items is not divided among groups.
const SHORT_SIDE: u64 = 4;
/// Enough for cores to finish together when groups differ in cost.
const GROUPS_PER_CORE: u64 = 8;
/// A group's scratch memory, which holds its large private arrays and the values that are live
/// across barriers, should stay in the second-level cache.
const SCRATCH_BYTES: u64 = 256 << 10;

/// A local size for `global`, which has no zero.
#[inline]
pub fn choose(kernel: &Kernel, global: [u64; 3], cores: usize) -> [u32; 3] {
    if let Some(required) = kernel.required_group {
        return required;
    }
    debug_assert!(!global.contains(&0));
    let items = global.into_iter().fold(1, u64::saturating_mul);
    if items <= SMALL_RANGE && kernel.cpu.scratch_per_lane <= SCRATCH_BYTES / SMALL_RANGE {
        return global.map(|size| size as u32);
    }
    // `interchange` swaps the vectorised dimension with dimension 0, and then swaps it back.
    let global = kernel.cpu.interchange(global);
    let local = cut(kernel, global, ideal_items(kernel, items, cores as u64));
    kernel.cpu.interchange(local)
}

/// Gives each dimension in turn as much as it can use of `room` work-items.
fn cut(kernel: &Kernel, global: [u64; 3], mut room: u64) -> [u32; 3] {
    let width = u64::from(kernel.width);
    let mut local = [1; 3];
    // The work-items along a short dimension, such as a pixel's channels, mostly share cache lines.
    for dimension in (1..3).filter(|&dimension| global[dimension] <= SHORT_SIDE) {
        if room >= 2 * width * global[dimension] {
            local[dimension] = global[dimension] as u32;
            room /= global[dimension].next_power_of_two();
        }
    }
    for (dimension, &size) in global.iter().enumerate() {
        if local[dimension] > 1 {
            continue;
        }
        // A child kernel, which is made from a block, is not worth a search for a divisor, unless
        // its groups must all be the same size.
        let chosen = if size <= room {
            size
        } else if size.is_multiple_of(room) || (kernel.is_block && !kernel.uniform_groups) {
            room
        } else if dimension > 0 {
            divisors(size, room).max().unwrap_or(1)
        } else if kernel.geometry.whole_vectors[kernel.cpu.lane_dimension] {
            // The code may have no means to run a partial vector.
            width * divisors(size / width, (room / width).max(1)).max().unwrap_or(1)
        } else {
            let longest = MAX_GROUP_ITEMS / (local[1] * local[2]);
            row_length(size, room, longest.into(), width, kernel.uniform_groups)
        };
        local[dimension] = chosen as u32;
        room = (room / chosen).max(1);
    }
    local
}

/// The best size for a group in a range of `items`: a power of two, and at least one vector.
fn ideal_items(kernel: &Kernel, items: u64, cores: u64) -> u64 {
    let width = u64::from(kernel.width);
    let largest = if kernel.has_barriers || kernel.enqueues { 256 } else { 1024 };
    let ideal = (items / (cores * GROUPS_PER_CORE)).clamp(16, largest);
    let fitting = SCRATCH_BYTES.checked_div(kernel.cpu.scratch_per_lane).unwrap_or(ideal);
    (1 << ideal.min(fitting).max(1).ilog2()).max(width)
}

/// Chooses the local size in the vectorised dimension, whose global size is `size`, to be near
/// `ideal` and at most `longest`. A vector has `width` work-items. A divisor of `size` is preferred
/// even where it is not required, since many programs assume that all groups are the same size.
fn row_length(size: u64, ideal: u64, longest: u64, width: u64, must_divide: bool) -> u64 {
    // Time for each work-item. Starting a group costs about as much as a vector, and a group
    // beyond the ideal leaves cores idle.
    let cost = |length: u64| {
        let vectors = (length.div_ceil(width) + 1) as f64;
        vectors / length as f64 * (length as f64 / ideal as f64).max(1.0).sqrt()
    };
    let best = divisors(size, longest).min_by(|&a, &b| cost(a).total_cmp(&cost(b)));
    match best {
        Some(best) if must_divide || cost(best) < 1.5 * cost(ideal) => best,
        _ => ideal,
    }
}

/// The divisors of `number` up to `limit`, in no order.
fn divisors(number: u64, limit: u64) -> impl Iterator<Item = u64> {
    (1..=number.isqrt().min(limit))
        .filter(move |&small| number.is_multiple_of(small))
        .flat_map(move |small| [small, number / small])
        .filter(move |&divisor| divisor <= limit)
}

#[cfg(test)]
mod tests {
    use sluice_abi::cpu::CpuKernel;

    use super::*;

    fn kernel(uniform_groups: bool) -> Kernel {
        Kernel { width: 8, uniform_groups, ..Kernel::default() }
    }

    #[test]
    fn uniform_groups_divide_the_range_and_fit() {
        let sizes = [1, 2, 7, 64, 65, 97, 1000, 1080, 4093, 4099, 65_536, 1_000_003, 3 << 30];
        for (x, y, cores) in sizes.iter().flat_map(|&x| sizes.map(|y| (x, y, 1 + x as usize % 64)))
        {
            let global = [x, y, 3];
            let local = choose(&kernel(true), global, cores).map(u64::from);
            assert!((0..3).all(|d| global[d].is_multiple_of(local[d])), "{global:?}: {local:?}");
            assert!(local.iter().product::<u64>() <= MAX_GROUP_ITEMS.into(), "{global:?}");
        }
    }

    #[test]
    fn rows_are_long_and_every_core_has_groups() {
        assert_eq!(choose(&kernel(true), [1 << 24, 1, 1], 16), [1024, 1, 1]);
        assert_eq!(choose(&kernel(true), [4096, 1, 1], 16), [32, 1, 1]);
        assert_eq!(choose(&kernel(true), [1920, 1080, 1], 16), [960, 1, 1]);
        assert_eq!(choose(&kernel(true), [16, 1 << 20, 1], 16), [16, 64, 1]);
        assert_eq!(choose(&kernel(true), [8, 8, 1], 16), [8, 8, 1]);
    }

    #[test]
    fn rows_lie_along_the_lanes() {
        let interchanged =
            Kernel { cpu: CpuKernel { lane_dimension: 1, ..CpuKernel::default() }, ..kernel(true) };
        assert_eq!(choose(&interchanged, [1080, 1920, 1], 16), [1, 960, 1]);
        assert_eq!(choose(&interchanged, [3, 1 << 20, 1], 16), [3, 256, 1]);
    }

    #[test]
    fn a_prime_range_still_fills_vectors_where_it_may() {
        assert_eq!(choose(&kernel(false), [1_000_003, 1, 1], 4), [1024, 1, 1]);
        assert_eq!(choose(&kernel(true), [1009, 1009, 1], 4), [1009, 1, 1]);
    }

    #[test]
    fn large_private_arrays_make_groups_small() {
        let greedy = Kernel {
            cpu: CpuKernel { scratch_per_lane: 1 << 20, ..CpuKernel::default() },
            ..kernel(true)
        };
        assert_eq!(choose(&greedy, [1 << 20, 1, 1], 2), [8, 1, 1]);
    }
}
