//! The local size when the application gives none: a greedy heuristic for occupancy and for
//! coalesced accesses.

use sluice_device::Info;

/// Larger groups gain nothing, and a GPU cannot start smaller ones fast enough for a short kernel.
const USUAL_ITEMS: u64 = 256;
const WARP: u64 = 32;

/// A local size for a kernel whose groups can have at most `max_threads` work-items. It divides
/// `global_size` if `must_divide`.
pub(super) fn choose(
    info: &Info,
    max_threads: u32,
    global_size: [u64; 3],
    must_divide: bool,
) -> [u32; 3] {
    let items = global_size.into_iter().fold(1, u64::saturating_mul);
    let wanted = group_items(items / u64::from(info.compute_units), max_threads.into());
    local_size(global_size, wanted, info.max_group_size, must_divide)
}

/// How many work-items to put in a group, given each multiprocessor's share of them, and the most
/// that a group can have.
fn group_items(share: u64, limit: u64) -> u64 {
    // A small range is spread over the multiprocessors.
    let mut items = 1 << share.clamp(2 * WARP, USUAL_ITEMS).min(limit).ilog2();
    // A limit below the device's is how many threads a multiprocessor has registers for. Those of
    // the threads that do not make up a whole group would stay idle, so groups shrink while that
    // remainder is large.
    while items > 4 * WARP && limit % items >= items / 2 {
        items /= 2;
    }
    items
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
        assert_eq!(group_items(1 << 20, 1024), 256);
        assert_eq!(group_items(1 << 20, 512), 256);
        assert_eq!(group_items(1 << 20, 384), 128);
        assert_eq!(group_items(200, 1024), 128);
        assert_eq!(group_items(0, 1024), 64);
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
