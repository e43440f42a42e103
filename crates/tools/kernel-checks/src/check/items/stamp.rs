//! Logical time for the work-items of one kernel, and the word that records one access.
//!
//! A group runs on one thread, and all its work-items pass a barrier together. So one counter for
//! each group replaces vector clocks: an *interval* is what a group does between two barriers. Each
//! group has its own range of interval numbers, so a number also says which group it belongs to.
//! Numbers only grow from launch to launch, and older ones are ignored, so shadow memory is reused
//! without being cleared.

use std::ops::Range;

use sluice_abi::checks::GROUP_SHIFT;
use sluice_abi::cpu::MAX_VECTOR_WIDTH;
use sluice_abi::item_checks::MOST_ACCESSES;

const ITEM_SHIFT: u32 = MOST_ACCESSES.ilog2();
const INTERVAL_SHIFT: u32 = ITEM_SHIFT + GROUP_SHIFT + 1;
/// One more than the highest interval number.
pub const INTERVALS: u64 = (1 << (63 - INTERVAL_SHIFT)) - 1;

/// An access: from the highest bits down, its interval, its work-item's local linear id, and its
/// number in the compiler's table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stamp(pub u64);

impl Stamp {
    /// Set in a write that other work-items have repeated, with the same value.
    pub const REPEATED: u64 = 1 << (INTERVAL_SHIFT - 1);
    /// Set in a write of a value that came from uninitialised memory.
    pub const POISONED: u64 = 1 << 63;

    pub fn interval(self) -> u64 {
        self.time() >> INTERVAL_SHIFT
    }

    pub fn item(self) -> u32 {
        (self.0 >> ITEM_SHIFT) as u32 % (1 << GROUP_SHIFT)
    }

    pub fn access(self) -> usize {
        self.0 as usize % MOST_ACCESSES
    }

    pub fn has(self, flag: u64) -> bool {
        self.0 & flag != 0
    }

    /// This, and the stamps of the same access by the work-items that follow.
    #[inline]
    pub fn and_next_items(self) -> impl Iterator<Item = Self> {
        (0..MAX_VECTOR_WIDTH as usize).map(move |lane| Self(self.0 + ((lane as u64) << ITEM_SHIFT)))
    }

    /// Whether `earlier` is of the same work-item and interval, and has no flag.
    #[inline]
    pub fn repeats(self, earlier: Self) -> bool {
        (self.0 ^ earlier.0) >> ITEM_SHIFT == 0
    }

    fn time(self) -> u64 {
        self.0 & !Self::POISONED
    }
}

/// Where a running group is in time. Each field is the least stamp of some interval.
#[derive(Clone, Debug, Default)]
pub struct Clock {
    /// Stamps below this are left over from earlier users of the shadow memory.
    oldest: u64,
    group: Range<u64>,
    now: u64,
    /// The group's writes below this are visible to all its work-items.
    fenced: u64,
    /// The group's reads below this have ended.
    settled: u64,
}

impl Clock {
    /// The clock of a group that has the interval numbers in `group`.
    pub fn new(oldest: u64, group: Range<u64>) -> Self {
        let [oldest, now, end] = [oldest, group.start, group.end].map(|it| it << INTERVAL_SHIFT);
        Self { oldest, group: now..end, now, fenced: now, settled: now }
    }

    /// The group has passed a barrier, whose flags may fence this memory. Any barrier orders an
    /// earlier read before a later write, as a kernel needs that stages a tile in local memory and
    /// writes it back in place.
    pub fn pass_barrier(&mut self, is_fenced: bool) {
        let next = self.now + (1 << INTERVAL_SHIFT);
        self.settled = next;
        if next < self.group.end {
            self.now = next;
        }
        if is_fenced || self.has_run_out() {
            self.fenced = next;
        }
    }

    /// Whether the group has used all its numbers, so that its work-items count as ordered.
    pub fn has_run_out(&self) -> bool {
        self.settled == self.group.end
    }

    /// Whether the last barrier fenced this memory.
    #[inline]
    pub fn is_fenced(&self) -> bool {
        self.fenced == self.settled
    }

    #[inline]
    pub fn stamp(&self, item: u32, access: u32) -> Stamp {
        Stamp(self.now | u64::from(item) << ITEM_SHIFT | u64::from(access))
    }

    /// Whether `stamp` records anything.
    #[inline]
    pub fn knows(&self, stamp: Stamp) -> bool {
        stamp.time() >= self.oldest
    }

    #[inline]
    pub fn is_in_group(&self, stamp: Stamp) -> bool {
        self.group.contains(&stamp.time())
    }

    /// Whether `write` is the group's own, not poisoned, and visible to all its work-items.
    #[inline]
    pub fn is_published(&self, write: Stamp) -> bool {
        write.0.wrapping_sub(self.group.start) < self.fenced - self.group.start
    }

    /// The stamps of the writes that all work-items are ordered after, in memory that is the
    /// group's own. Those from before the group are left out if it `must_be_initialised`.
    #[inline]
    pub fn visible(&self, must_be_initialised: bool) -> Range<u64> {
        (if must_be_initialised { self.group.start } else { 0 })..self.fenced
    }

    /// Whether all work-items are ordered after `read`, in memory that is the group's own.
    #[inline]
    pub fn has_ended(&self, read: Stamp) -> bool {
        (read.0 as i64) < self.settled as i64
    }

    /// Whether no barrier or program order puts `earlier`, which `wrote` or not, before what `item`
    /// does now.
    #[inline]
    pub fn is_unordered(&self, earlier: Stamp, wrote: bool, item: u32) -> bool {
        let ordered_below = if wrote { self.fenced } else { self.settled };
        self.knows(earlier)
            && (!self.is_in_group(earlier)
                || earlier.time() >= ordered_below && earlier.item() != item)
    }
}
