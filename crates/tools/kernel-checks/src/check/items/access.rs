//! Sends each access of a [`Group`] to its shadow cells: by one of the fast paths if that applies,
//! and otherwise to the detector, a work-item at a time. The work-items of one call are its
//! *lanes*.

use sluice_abi::cpu::MAX_VECTOR_WIDTH;
use sluice_abi::item_checks::Usage;

use super::detector::Detector;
use super::runs::{self, Digests};
use super::{Group, Lanes};

/// The fast paths take strides up to this, in bytes.
const MOST_STRIDE: u64 = 1 << 20;

impl Group {
    /// Makes the access `number`. Returns the lanes that read uninitialised memory.
    #[inline(always)]
    pub fn access(&mut self, number: u32, lanes: Lanes, digests: Digests) -> u32 {
        // What an update stores is not known yet, so it is taken to differ from all else.
        let modifies = self.accesses[number as usize].modifies;
        let digests =
            Digests { common: if modifies { u64::MAX } else { digests.common }, ..digests };
        let left = self.access_quickly(number, lanes, digests);
        if left == 0 { 0 } else { self.access_each(number, Lanes { mask: left, ..lanes }, digests) }
    }

    /// Tries the fast paths. Returns the lanes that are left.
    #[inline(always)]
    fn access_quickly(&mut self, number: u32, lanes: Lanes, digests: Digests) -> u32 {
        let (Lanes { mask, item, first, .. }, access) = (lanes, &self.accesses[number as usize]);
        let (size, count) = (u64::from(access.bytes), mask.trailing_ones());
        let stride = if mask == 1 { size } else { lanes.stride };
        if mask & mask.wrapping_add(1) != 0 || stride > MOST_STRIDE {
            return mask;
        }
        let bytes = access.bytes.saturating_add((count - 1) * stride as u32);
        if let Some((area, shadow)) =
            self.local.as_mut().filter(|it| it.0.addresses.contains(&first))
        {
            let (cells, clock) = (area.cells(first, bytes), &self.local_clock);
            if access.mode.is_atomic {
                let is_done = access.mode.writes
                    && cells.len() == 1
                    && runs::adds_nothing(shadow.cell(cells.start), clock);
                return if is_done { 0 } else { mask };
            }
            // A quiet read leaves no stamp, so it matters only which cells are read, and not by
            // whom.
            let fits = if access.is_quiet {
                stride <= size
                    && (1..=MAX_VECTOR_WIDTH as usize).contains(&cells.len())
                    && (!area.usage.updates || clock.is_fenced())
            } else {
                stride == size && cells.len() == count as usize && !area.usage.updates
            };
            let stamp = clock.stamp(item, number);
            let is_done = fits && runs::visit_local(shadow, cells, clock, access, stamp, digests);
            return if is_done { 0 } else { mask };
        }
        let Some((global, area)) = self.global.as_ref().and_then(|it| Some((it, it.area(first)?)))
        else {
            return mask;
        };
        let Usage { reads, updates, granule, .. } = area.usage;
        let is_one_cell = size == 1 << granule && (first | stride) & (size - 1) == 0;
        if reads || updates || !is_one_cell || stride == 0 {
            return mask;
        }
        let (cells, step) = (area.cells(first, bytes), (stride >> granule) as usize);
        let (clock, stamp) = (&self.global_clock, self.global_clock.stamp(item, number));
        let made = runs::write_first(&global.shadow, cells, step, clock, stamp, digests);
        (u64::from(mask) >> made << made) as u32
    }

    #[inline(never)]
    fn access_each(&mut self, number: u32, lanes: Lanes, digests: Digests) -> u32 {
        let (accesses, mut left) = (&*self.accesses, lanes.mask);
        let (access, address) = (&accesses[number as usize], lanes.address(left.trailing_zeros()));
        let local = self.local.as_ref().filter(|(area, _)| area.addresses.contains(&address));
        let (area, shadow, clock) = match (local, &self.global) {
            (Some((area, shadow)), _) => (area, shadow, &self.local_clock),
            (None, Some(global)) if let Some(area) = global.area(address) => {
                (area, &global.shadow, &self.global_clock)
            }
            _ => return 0,
        };
        let (is_local, sub_group_size, races) =
            (local.is_some(), self.sub_group_size, &mut self.races);
        let mut detector = Detector {
            shadow,
            clock,
            usage: area.usage,
            is_local,
            accesses,
            access,
            sub_group_size,
            races,
            repeaters: &mut self.repeaters,
        };
        // Two work-items stand for all that read one address, unless it turns out to be
        // uninitialised.
        let is_broadcast = lanes.stride == 0 && !access.mode.writes;
        let (mut uninitialised, mut visited) = (0, 0);
        while left != 0 && !(is_broadcast && visited >= 2 && uninitialised == 0) {
            visited += 1;
            let lane = left.trailing_zeros();
            left &= left - 1;
            let (item, address) = (lanes.item + lane, lanes.address(lane));
            let (cells, stamp) = (area.cells(address, access.bytes), clock.stamp(item, number));
            if let Some(read) = detector.visit(cells, stamp, address, digests.of(lane as usize)) {
                uninitialised |= 1 << lane;
                if read != stamp {
                    self.blamed.insert((number, item), read);
                }
            }
        }
        uninitialised
    }
}
