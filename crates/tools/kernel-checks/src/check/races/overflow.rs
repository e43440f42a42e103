//! The accesses that the race detector has evicted from its shadow memory, which has four [`Cell`]s
//! (records of one access) for each 4-byte word. Eviction happens when many unordered kernels read
//! one word. They are kept in a list for each *page* of 64 bytes, which is searched linearly when a
//! new access could conflict with one of them. An access's *mode* is whether it writes, and whether
//! it is atomic. The `Comparer` knows which accesses are ordered, and reports the races.
//!
//! Both the number of entries and the time spent searching them are bounded. Past either bound a
//! race may be missed, and [`Overflow::has_missed`] is set once a new access could have raced with
//! an entry that was dropped or not searched.

use super::cell::{Cell, Comparer, WORD_BYTES};

const MOST_ENTRIES: usize = 16 << 20;
/// How many entries may be looked at: so many in any case, and so many more for each that is added.
const FREE_STEPS: usize = 4 << 20;
const STEPS_PER_ENTRY: usize = 64;

/// Which list a page has. The default is none.
#[derive(Clone, Copy, Default)]
pub struct ListId(u32);

#[derive(Default)]
pub struct Overflow {
    lists: Vec<List>,
    added: usize,
    steps: usize,
    pub has_missed: bool,
}

#[derive(Default)]
struct List {
    /// Each access, with a bit for each byte of the page that it touched.
    entries: Vec<(Cell, u64)>,
    /// For each mode, the bytes that have been touched in it, and those of which an entry was lost.
    touched: [u64; Cell::MODES],
    lost: [u64; Cell::MODES],
}

impl Overflow {
    /// Adds an access to a page's list, which is made if need be. `bytes` has a bit for each byte
    /// of the page that it touched.
    pub fn add(&mut self, id: &mut ListId, cell: Cell, bytes: u64) {
        if id.0 == 0 {
            self.lists.push(List::default());
            *id = ListId(self.lists.len() as u32);
        }
        let list = &mut self.lists[id.0 as usize - 1];
        list.touched[cell.mode()] |= bytes;
        match list.entries.last_mut() {
            Some((last, its_bytes)) if last.differs_only_in_bytes(cell) => *its_bytes |= bytes,
            _ if self.added == MOST_ENTRIES => list.lost[cell.mode()] |= bytes,
            _ => {
                list.entries.push((cell, bytes));
                self.added += 1;
            }
        }
    }

    /// Compares a new access to these bytes of the page at `start` with those in the page's list.
    #[inline]
    pub fn compare(
        &mut self,
        id: ListId,
        new: Cell,
        start: u64,
        bytes: u64,
        comparer: &mut impl Comparer,
    ) {
        let Some(list) = self.lists.get_mut((id.0 as usize).wrapping_sub(1)) else { return };
        let conflicts = |by_mode: &[u64; Cell::MODES]| {
            (0..Cell::MODES).any(|mode| by_mode[mode] & bytes != 0 && new.conflicts_with_mode(mode))
        };
        if !conflicts(&list.touched) {
            return;
        }
        self.has_missed |= conflicts(&list.lost);
        self.steps += list.entries.len();
        if self.steps > FREE_STEPS + STEPS_PER_ENTRY * self.added {
            self.has_missed = true;
            return;
        }
        list.entries.retain_mut(|(old, its_bytes)| {
            let common = *its_bytes & bytes;
            let words = u64::from(common.count_ones()).div_ceil(WORD_BYTES);
            if common != 0
                && old.conflicts_with(new)
                && comparer.conflict(*old, start + u64::from(common.trailing_zeros()), words)
                && new.is_plain_write()
            {
                // Whatever would race with the old access races with this one.
                *its_bytes &= !common;
            }
            *its_bytes != 0
        });
    }
}
