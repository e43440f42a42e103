//! Turns the *cap* on the memory of a launch's pending children into the limits of a GPU's *store*,
//! which keeps children and events in fixed-size *cells*.
//!
//! A thread of the CPU runs a tree of children depth first, so the cap has to hold only one *path*
//! from the root. A GPU starts thousands of work-items before it knows what they will enqueue, and
//! cannot suspend them. So it aims to stay under the cap, but has a *reserve* beyond that, for such
//! a path and for a sudden fan-out. The reserve costs nothing until it is used.

use sluice_abi::gpu::{GPU_LEVELS_PAST_CAP, GPU_LISTED_BY_ITEM, GPU_MAX_BUDGET, GPU_MAX_CELLS};

/// The CPU's smallest record, an event. Whatever fits the cap there has no more records than this
/// divides it into, however large a cell is here.
const LEAST_RECORD_BYTES: u64 = 56;
/// With its reserve, a store has a cell for each so many bytes of the cap. That leaves half of the
/// reserve for one path, and half for the paths that run beside it.
const CAP_BYTES_FOR_CELL: u64 = 16;
/// A small cap does not make a GPU any narrower, so the store may always be this large.
const LEAST_STORE_BYTES: u64 = 1 << 30;

/// The fields of the same names in [`sluice_abi::gpu::GpuSetup`].
pub(super) struct Limits {
    pub cell_limit: u32,
    pub cap_cells: u32,
    pub path_cells: u32,
    pub least_budget: u32,
    pub most_listed: u32,
}

impl Limits {
    pub fn new(cap: u64, cell_bytes: u32, device_bytes: u64) -> Self {
        let (cap, cell_bytes) = (cap.min(device_bytes), u64::from(cell_bytes));
        let at_most_all = |cells: u64| cells.min(GPU_MAX_CELLS.into()) as u32;
        // Cell 0 holds nothing, so the cap does not count it.
        let cap_cells = at_most_all(cap / cell_bytes + 1);
        let path_cells = at_most_all(cap / LEAST_RECORD_BYTES);

        let wanted = (cap / CAP_BYTES_FOR_CELL).max(LEAST_STORE_BYTES / cell_bytes);
        // A runaway may fill the reserve, so it leaves half of the device to other uses.
        let cell_limit = at_most_all(wanted.min(device_bytes / 2 / cell_bytes)).max(cap_cells);

        // Half of the reserve lasts for as many levels as a path can have.
        let levels = path_cells.clamp(1, GPU_LEVELS_PAST_CAP);
        let least_budget = ((cell_limit - cap_cells) / 2 / levels).min(cap_cells);
        // The fewer children a ready list may have, the wider each can be before listing it takes
        // another atomic.
        let most_listed = (GPU_MAX_BUDGET * GPU_LISTED_BY_ITEM).clamp(cap_cells, cell_limit);
        Self { cell_limit, cap_cells, path_cells, least_budget, most_listed }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reserve_holds_a_path_beside_the_others() {
        for cap in [1, 128 << 10, 4 << 20, 256 << 20, 4 << 30] {
            let limits = Limits::new(cap, 144, 80 << 30);
            let others = limits.least_budget * limits.path_cells.min(GPU_LEVELS_PAST_CAP);
            assert!(limits.cap_cells + limits.path_cells + others <= limits.cell_limit, "{cap}");
        }
    }

    #[test]
    fn only_the_cap_itself_takes_more_than_half_of_the_device() {
        assert_eq!(Limits::new(2 << 30, 128, 8 << 30).cell_limit, 32 << 20);
        let limits = Limits::new(6 << 30, 128, 8 << 30);
        assert_eq!((limits.cell_limit, limits.least_budget), (limits.cap_cells, 0));
    }
}
