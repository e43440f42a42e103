//! The latest accesses to each word that has been touched.
//!
//! A word keeps only a few. One that makes way goes to the [`Overflow`], unless the new access
//! stands for it. What is kept is exact to the byte, so no race is made up.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::mark::{BYTES, Judge, Mark, WORD_BYTES, WRITES};
use super::overflow::{ListId, Overflow};

const PAGE_WORDS: usize = 16;
const PAGE_BYTES: u64 = WORD_BYTES * PAGE_WORDS as u64;
const MOST_BYTES: usize = 2 << 30;

type Word = [Mark; 4];

#[derive(Default)]
pub struct Shadow {
    /// By address, in units of a page.
    pages: FxHashMap<u64, (Page, ListId)>,
    details: Vec<[Word; PAGE_WORDS]>,
    overflow: Overflow,
}

/// Wide kernels touch whole pages, whose words then stay alike.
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

    pub fn record(&mut self, bytes: Range<u64>, mark: Mark, judge: &mut impl Judge) {
        let mut at = bytes.start;
        while at < bytes.end && !self.is_full() {
            let end = bytes.end.min((at + 1).next_multiple_of(PAGE_BYTES));
            self.record_in_page(at..end, mark, judge);
            at = end;
        }
    }

    fn record_in_page(&mut self, bytes: Range<u64>, mark: Mark, judge: &mut impl Judge) {
        let empty = (Page::Alike(Word::default()), ListId::default());
        let (page, list) = self.pages.entry(bytes.start / PAGE_BYTES).or_insert(empty);
        let (offset, length) = (bytes.start % PAGE_BYTES, bytes.end - bytes.start);
        let touched = u64::MAX >> (PAGE_BYTES - length) << offset;
        self.overflow.compare(*list, mark, bytes.start - offset, touched, judge);
        let place = match page {
            Page::Alike(word) if bytes.end - bytes.start == PAGE_BYTES => {
                let whole = Mark { bits: mark.bits | BYTES, ..mark };
                if let Some(old) = record(word, whole, bytes.start, PAGE_WORDS as u64, judge) {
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
            let part = Mark { bits: mark.bits | ((1 << to) - (1 << from)), ..mark };
            if let Some(old) = record(word, part, start, 1, judge) {
                self.overflow.add(list, old, u64::from(old.bits & BYTES) << (start % PAGE_BYTES));
            }
        }
    }
}

/// `word` stands for `count` words from `address` on. Returns an access that has had to make way,
/// and must be kept elsewhere.
#[inline]
fn record(
    word: &mut Word,
    new: Mark,
    address: u64,
    count: u64,
    judge: &mut impl Judge,
) -> Option<Mark> {
    for old in word.iter_mut() {
        let common = old.bits & new.bits & BYTES;
        if common != 0
            && old.conflicts_with(new)
            && judge.conflict(*old, address + u64::from(common.trailing_zeros()), count)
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
        None => make_way(word, new, judge),
    }
}

/// Replaces a mark for which `new` stands. Failing that it returns one, a read rather than a write.
#[cold]
fn make_way(word: &mut Word, new: Mark, judge: &mut impl Judge) -> Option<Mark> {
    let mut places: [usize; 4] = std::array::from_fn(|place| place);
    places.sort_unstable_by_key(|&place| (word[place].bits & WRITES, !word[place].strand));
    let stale = places.into_iter().find(|&at| new.covers(word[at]) && judge.is_stale(word[at]));
    let old = std::mem::replace(&mut word[stale.unwrap_or(places[0])], new);
    stale.is_none().then_some(old)
}
