//! Decides which of a launch's global memory its work-items could race on, and gives that shadow
//! memory.
//!
//! Arguments may alias, so the compiler's summaries of their use are combined for each *region*: a
//! run of buffers or allocations that overlap. A region is left out if nothing writes it, or if
//! each work-item keeps to its own element. A *cell* shadows a *granule* of a few bytes, and an
//! *interval* is what a group does between two barriers.

use std::ops::Range;

use sluice_abi::item_checks::{ItemChecks, Target, Usage, variable_address};
use sluice_abi::program::Kernel;
use sluice_device::KernelLaunch;

use super::shadow::Shadow;
use super::stamp::Clock;
use crate::check::findings::Findings;
use crate::check::regions::{Regions, address_at};

const MOST_CELLS: usize = 1 << 27;
/// The log2 of how many interval numbers a launch with barriers shares among its groups.
const LAUNCH_INTERVAL_BITS: u32 = 28;
/// The same for one group, however many groups there are.
const FEWEST_GROUP_BITS: u32 = 4;

/// Some memory that has cells.
#[derive(Clone)]
pub struct Area {
    pub addresses: Range<u64>,
    pub first_cell: usize,
    pub usage: Usage,
}

impl Area {
    /// The cells whose granules lie wholly in the `bytes` at `address`. There are none if that is
    /// not all in the area.
    #[inline]
    pub fn cells(&self, address: u64, bytes: u32) -> Range<usize> {
        let (Range { start, end }, granule) = (self.addresses.clone(), self.usage.granule);
        if address < start || address.saturating_add(bytes.into()) > end {
            return 0..0;
        }
        let cell = |offset: u64| self.first_cell + (offset >> granule) as usize;
        cell(address - start + (1 << granule) - 1)..cell(address - start + u64::from(bytes))
    }
}

/// The global memory of one launch in which races are looked for.
pub struct GlobalMemory {
    pub shadow: Shadow,
    /// In order of address.
    areas: Vec<Area>,
    first_interval: u64,
    /// The log2 of how many interval numbers each group has.
    group_bits: u32,
}

impl GlobalMemory {
    /// `None` if there is none.
    pub fn of_launch(
        checks: &ItemChecks,
        regions: &Regions,
        launch: &KernelLaunch,
        kernel: &Kernel,
        findings: &Findings,
    ) -> Option<Self> {
        let (mut areas, mut cells, mut has_left_out) = (Vec::new(), 0, false);
        for (addresses, usage) in contended(checks, regions, launch) {
            let addresses = addresses.start >> usage.granule << usage.granule..addresses.end;
            let count = ((addresses.end - addresses.start) >> usage.granule) as usize + 1;
            if cells + count > MOST_CELLS {
                has_left_out = true;
                continue;
            }
            areas.push(Area { addresses, first_cell: cells, usage });
            cells += count;
        }
        areas.sort_unstable_by_key(|area| area.addresses.start);
        let groups = launch.launch.groups();
        let spare_bits = LAUNCH_INTERVAL_BITS.saturating_sub(u64::BITS - groups.leading_zeros());
        let group_bits = if kernel.has_barriers { spare_bits.max(FEWEST_GROUP_BITS) } else { 0 };
        let intervals = groups.saturating_mul(1 << group_bits).min(u64::MAX / 2);
        let shadow = (cells > 0).then(|| Shadow::new(cells, intervals)).flatten();
        let shadow = shadow.filter(|shadow| shadow.has_left(intervals));
        if has_left_out || cells > 0 && shadow.is_none() {
            findings.notice(format!(
                "a launch of `{}` was too large to be checked for all races between its work-items",
                kernel.name
            ));
        }
        let mut shadow = shadow?;
        let first_interval = shadow.next_interval();
        shadow.use_intervals(first_interval + intervals);
        Some(Self { shadow, areas, first_interval, group_bits })
    }

    #[inline]
    pub fn area(&self, address: u64) -> Option<&Area> {
        let after = self.areas.partition_point(|area| area.addresses.start <= address);
        self.areas[..after].last().filter(|area| address <= area.addresses.end)
    }

    /// The clock with which the group with this linear id starts.
    pub fn clock(&self, group: u64) -> Clock {
        let start = |group| self.first_interval + (group << self.group_bits);
        Clock::new(self.first_interval, start(group)..start(group + 1))
    }

    pub fn group_of(&self, interval: u64) -> u64 {
        (interval - self.first_interval) >> self.group_bits
    }
}

/// The regions and variables in which two work-items' accesses may conflict.
fn contended(
    checks: &ItemChecks,
    regions: &Regions,
    launch: &KernelLaunch,
) -> Vec<(Range<u64>, Usage)> {
    let range = launch.launch.range;
    let ids_are_distinct = range.global_size[1..] == [1, 1]
        && range.global_offset[0].saturating_add(range.global_size[0]) <= i32::MAX as u64;
    let mut found = Vec::new();
    for span in regions.spans() {
        // Each use of the region, and the address from which it counts elements.
        let uses = checks.targets.iter().filter_map(|&(target, usage)| match target {
            Target::Argument(offset) => Some(address_at(&launch.arguments, offset))
                .filter(|address| (span.start..=span.end).contains(address))
                .map(|address| (address, usage)),
            Target::Unknown => Some((0, usage)),
            Target::Local | Target::Variable { .. } => None,
        });
        let all = uses.reduce(|(base, all), (address, usage)| {
            let own_element = usage.own_element.filter(|_| address == base);
            (base, all.and(Usage { own_element, ..usage }))
        });
        let all = all.map(|it| it.1).filter(|all| all.own_element.is_none() || !ids_are_distinct);
        found.extend(all.map(|usage| (span, usage)));
    }
    for &(target, usage) in &checks.targets {
        if let Target::Variable { object, bytes } = target {
            found.push((variable_address(object)..variable_address(object) + bytes, usage));
        }
    }
    found.retain(|(_, usage)| usage.writes);
    found
}
