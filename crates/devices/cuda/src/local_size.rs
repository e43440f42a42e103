//! The local size when the application gives none: a greedy heuristic for occupancy and for
//! coalesced accesses.

use sluice_abi::grid::ROOMY_GROUP_ITEMS;
use sluice_abi::program::Kernel;
use sluice_device::Info;

const WARP: u64 = 32;
/// A kernel with more instructions is likely to need more than the 64 registers that each thread
/// of the largest group can have.
const MOST_LIGHT_INSTRUCTIONS: u32 = 1500;

/// The largest group that is likely to suit `kernel`. Only work-items that cooperate gain from a
/// large one, and only if they can keep their values in registers there.
pub(crate) fn largest(info: &Info, kernel: &Kernel) -> u32 {
    match kernel.required_group {
        Some(sides) => sides.into_iter().fold(1, u32::saturating_mul).min(info.max_group_items),
        None if kernel.has_barriers && kernel.instructions <= MOST_LIGHT_INSTRUCTIONS => {
            info.max_group_items
        }
        None => ROOMY_GROUP_ITEMS,
    }
}

/// A local size for `kernel`. It divides `global_size` if the kernel needs uniform groups.
pub(crate) fn choose(info: &Info, kernel: &Kernel, global_size: [u64; 3]) -> [u32; 3] {
    let items = global_size.into_iter().fold(1, u64::saturating_mul);
    let wanted = group_items(items / u64::from(info.compute_units));
    local_size(global_size, wanted, info.max_group_size, kernel.uniform_groups)
}

/// How many work-items to put in a group, given each multiprocessor's share of them. A small range
/// is spread over the multiprocessors. Larger groups than these gain nothing, and a GPU cannot
/// start smaller ones fast enough for a short kernel.
fn group_items(share: u64) -> u64 {
    1 << share.clamp(2 * WARP, ROOMY_GROUP_ITEMS.into()).ilog2()
}

/// Up to `items` work-items, along dimension 0 first, because neighbours there share memory
/// transactions. Partial groups take further CUDA launches, since all blocks of one launch have the
/// same size, so they are used only to avoid narrow rows.
fn local_size(
    global_size: [u64; 3],
    mut items: u64,
    limits: [u32; 3],
    must_divide: bool,
) -> [u32; 3] {
    std::array::from_fn(|dim| {
        let (size, most) = (global_size[dim], items.min(limits[dim].into()));
        let divisors = || (1..=most.min(size)).rev().filter(|divisor| size % divisor == 0);
        let whole_warps = divisors().find(|divisor| divisor % (2 * WARP) == 0);
        let divisor = whole_warps.or_else(|| divisors().next()).unwrap_or(1);
        let is_narrow = size > most && divisor * 4 < most;
        let chosen = if is_narrow && !must_divide { most } else { divisor };
        items /= chosen;
        chosen as u32
    })
}

#[cfg(test)]
mod tests {
    use super::{group_items, local_size};

    #[test]
    fn groups_shrink_to_occupy_the_multiprocessors() {
        assert_eq!([1 << 20, 200, 0].map(group_items), [256, 128, 64]);
    }

    #[test]
    fn local_sizes_fill_warps_and_divide_when_they_must() {
        let choose = |global, must_divide| local_size(global, 256, [1024, 1024, 64], must_divide);
        assert_eq!(choose([4096, 4096, 1], true), [256, 1, 1]);
        assert_eq!(choose([1920, 1080, 1], true), [192, 1, 1]);
        assert_eq!(choose([16, 100, 1], true), [16, 10, 1]);
        assert_eq!(choose([1, 1, 4096], true), [1, 1, 64]);
        assert_eq!(choose([10007, 1, 1], true), [1, 1, 1]);
        assert_eq!(choose([10007, 1, 1], false), [256, 1, 1]);
    }
}
