//! The race detector's shadow memory: the latest accesses to each 4-byte word that has been
//! touched.
//!
//! As in ThreadSanitizer, a word has four [`Cell`]s, and a new access is compared with each. An
//! access that is evicted goes to the [`Overflow`], a slower list for its page, unless whatever
//! would race with it would race with the new one too. What is kept is exact to the byte, so no
//! race is made up.
//!
//! A cell holds an access's bytes, its kind, and its *strand*, the stretch of a work-item's run in
//! which it was made. The [`Comparer`] knows which strands are ordered, and reports races.
//!
//! The shadow is a hash table of *pages* of 64 bytes. While all the words of a page have the same
//! history, it is stored once.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::cell::{BYTES, Cell, Comparer, WORD_BYTES, WRITES};
use super::overflow::{ListId, Overflow};

const PAGE_WORDS: usize = 16;
const PAGE_BYTES: u64 = WORD_BYTES * PAGE_WORDS as u64;
const MOST_BYTES: usize = 2 << 30;

type Word = [Cell; 4];

#[derive(Default)]
pub struct Shadow {
    /// By address, in units of a page. Each has its list of evicted accesses.
    pages: FxHashMap<u64, (Page, ListId)>,
    /// The words of the pages whose words differ.
    details: Vec<[Word; PAGE_WORDS]>,
    overflow: Overflow,
}

/// Kernels with many work-items touch whole pages, whose words then stay alike.
enum Page {
    Alike(Word),
    /// Its words are at this place among the details.
    Detailed(usize),
}

impl Shadow {
    pub fn bytes(&self) -> usize {
        size_of_val(&self.details[..]) + self.pages.capacity() * size_of::<(u64, (Page, ListId))>()
    }

    pub fn is_full(&self) -> bool {
        self.bytes() > MOST_BYTES
    }

    /// Whether some access could not be compared with all the earlier ones.
    pub fn has_missed(&self) -> bool {
        self.overflow.has_missed
    }

    pub fn clear(&mut self) {
        self.overflow = Overflow::default();
        self.pages.clear();
        self.details.clear();
    }

    /// Compares an access to `bytes` with the earlier ones, and remembers it.
    pub fn record(&mut self, bytes: Range<u64>, cell: Cell, comparer: &mut impl Comparer) {
        let mut at = bytes.start;
        while at < bytes.end && !self.is_full() {
            let end = bytes.end.min((at + 1).next_multiple_of(PAGE_BYTES));
            self.record_in_page(at..end, cell, comparer);
            at = end;
        }
    }

    fn record_in_page(&mut self, bytes: Range<u64>, cell: Cell, comparer: &mut impl Comparer) {
        let empty = (Page::Alike(Word::default()), ListId::default());
        let (page, list) = self.pages.entry(bytes.start / PAGE_BYTES).or_insert(empty);
        let (offset, length) = (bytes.start % PAGE_BYTES, bytes.end - bytes.start);
        // A bit for each byte of the page that is touched.
        let touched = u64::MAX >> (PAGE_BYTES - length) << offset;
        self.overflow.compare(*list, cell, bytes.start - offset, touched, comparer);
        let place = match page {
            Page::Alike(word) if bytes.end - bytes.start == PAGE_BYTES => {
                let whole = Cell { bits: cell.bits | BYTES, ..cell };
                if let Some(old) = record(word, whole, bytes.start, PAGE_WORDS as u64, comparer) {
                    let in_each_word = u64::MAX / u64::from(BYTES) * u64::from(old.bits & BYTES);
                    self.overflow.add(list, old, in_each_word);
                }
                return;
            }
            Page::Alike(word) => {
                self.details.push([*word; PAGE_WORDS]);
                *page = Page::Detailed(self.details.len() - 1);
                self.details.len() - 1
            }
            Page::Detailed(place) => *place,
        };
        for start in (bytes.start / WORD_BYTES * WORD_BYTES..bytes.end).step_by(WORD_BYTES as usize)
        {
            let word = &mut self.details[place][(start % PAGE_BYTES / WORD_BYTES) as usize];
            let (from, to) = (bytes.start.saturating_sub(start), WORD_BYTES.min(bytes.end - start));
            let part = Cell { bits: cell.bits | ((1 << to) - (1 << from)), ..cell };
            if let Some(old) = record(word, part, start, 1, comparer) {
                self.overflow.add(list, old, u64::from(old.bits & BYTES) << (start % PAGE_BYTES));
            }
        }
    }
}

/// Compares `new` with the cells of `word`, and stores it there. `word` stands for `count` words
/// from `address` on. Returns an access that has been evicted, and must be kept elsewhere.
#[inline]
fn record(
    word: &mut Word,
    new: Cell,
    address: u64,
    count: u64,
    comparer: &mut impl Comparer,
) -> Option<Cell> {
    for old in word.iter_mut() {
        let common = old.bits & new.bits & BYTES;
        if common != 0
            && old.conflicts_with(new)
            && comparer.conflict(*old, address + u64::from(common.trailing_zeros()), count)
            && new.is_plain_write()
        {
            // Whatever would race with the old access races with this one.
            old.bits &= !common;
        }
    }
    if let Some(same) = word.iter_mut().find(|old| old.differs_only_in_bytes(new)) {
        same.bits |= new.bits;
        return None;
    }
    match word.iter_mut().find(|old| old.bits & BYTES == 0) {
        Some(free) => {
            *free = new;
            None
        }
        None => evict(word, new, comparer),
    }
}

/// Puts `new` in a full word, in place of a cell that it makes redundant. Failing that it evicts
/// and returns the newest read, or else the newest write.
#[cold]
fn evict(word: &mut Word, new: Cell, comparer: &mut impl Comparer) -> Option<Cell> {
    let mut places: [usize; 4] = std::array::from_fn(|place| place);
    places.sort_unstable_by_key(|&place| (word[place].bits & WRITES, !word[place].strand));
    let superseded =
        places.into_iter().find(|&at| new.covers(word[at]) && comparer.is_superseded(word[at]));
    let old = std::mem::replace(&mut word[superseded.unwrap_or(places[0])], new);
    superseded.is_none().then_some(old)
}
