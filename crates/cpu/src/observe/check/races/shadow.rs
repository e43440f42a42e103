//! The latest accesses to each word that has been touched.
//!
//! A word keeps only a few, so a race may be missed where many kernels in no order read one word.
//! What is kept is exact to the byte, so none is made up.

use std::ops::Range;

use rustc_hash::FxHashMap;
use sluice_abi::checks::Mode;

use super::order::StrandId;

pub const WORD_BYTES: u64 = 4;
const PAGE_WORDS: usize = 16;
const PAGE_BYTES: u64 = WORD_BYTES * PAGE_WORDS as u64;
const MOST_BYTES: usize = 2 << 30;

const BYTES: u32 = 0b1111;
const WRITES: u32 = 1 << 4;
const ATOMIC: u32 = 1 << 5;
const BLANK: u32 = 1 << 6;
const SITE_SHIFT: u32 = 7;

type Word = [Mark; 4];

/// An access to some bytes of a word. With no bytes, it is a free place.
#[derive(Clone, Copy, Default)]
pub struct Mark {
    pub strand: StrandId,
    bits: u32,
}

impl Mark {
    pub fn new(strand: StrandId, site: u32, Mode { writes, is_atomic }: Mode) -> Self {
        let mode = u32::from(writes) * WRITES + u32::from(is_atomic) * ATOMIC;
        Self { strand, bits: site << SITE_SHIFT | mode }
    }

    pub fn site(self) -> u32 {
        self.bits >> SITE_SHIFT
    }

    /// The same read, known to have found zeros if `is_blank`.
    pub fn blank(self, is_blank: bool) -> Self {
        Self { bits: self.bits | (u32::from(is_blank) * BLANK), ..self }
    }

    pub fn is_blank(self) -> bool {
        self.bits & BLANK != 0
    }

    fn is_plain_write(self) -> bool {
        self.bits & (WRITES | ATOMIC) == WRITES
    }

    fn conflicts_with(self, other: Self) -> bool {
        (self.bits | other.bits) & WRITES != 0 && self.bits & other.bits & ATOMIC == 0
    }

    fn differs_only_in_bytes(self, other: Self) -> bool {
        self.strand == other.strand && (self.bits ^ other.bits) & !BYTES == 0
    }
}

/// Knows how a new access stands to earlier ones.
pub trait Judge {
    /// Looks into a conflict in `count` words from `address` on. Returns whether the new access
    /// counts as the later of the two.
    fn conflict(&mut self, earlier: Mark, address: u64, count: u64) -> bool;

    /// Whether what races with `earlier` is likely to race with the new access too.
    fn is_stale(&mut self, earlier: Mark) -> bool;
}

#[derive(Default)]
pub struct Shadow {
    /// By address, in units of a page.
    pages: FxHashMap<u64, Page>,
    details: Vec<[Word; PAGE_WORDS]>,
}

/// Wide kernels touch whole pages, whose words then stay alike.
enum Page {
    Alike(Word),
    /// Its words are at this place among the details.
    Detailed(usize),
}

impl Shadow {
    pub fn bytes(&self) -> usize {
        size_of_val(&self.details[..]) + self.pages.capacity() * size_of::<(u64, Page)>()
    }

    pub fn is_full(&self) -> bool {
        self.bytes() > MOST_BYTES
    }

    pub fn clear(&mut self) {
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
        let page =
            self.pages.entry(bytes.start / PAGE_BYTES).or_insert(Page::Alike(Word::default()));
        let place = match page {
            Page::Alike(word) if bytes.end - bytes.start == PAGE_BYTES => {
                let whole = Mark { bits: mark.bits | BYTES, ..mark };
                return record(word, whole, bytes.start, PAGE_WORDS as u64, judge);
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
            record(
                word,
                Mark { bits: mark.bits | ((1 << to) - (1 << from)), ..mark },
                start,
                1,
                judge,
            );
        }
    }
}

/// `word` stands for `count` words from `address` on.
#[inline]
fn record(word: &mut Word, new: Mark, address: u64, count: u64, judge: &mut impl Judge) {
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
        return;
    }
    let free = word.iter().position(|old| old.bits & BYTES == 0);
    word[free.unwrap_or_else(|| least_needed(word, judge))] = new;
}

/// Which mark to forget: a read before a write, a stale one before another, and the newest first.
#[cold]
fn least_needed(word: &Word, judge: &mut impl Judge) -> usize {
    let mut places: [usize; 4] = std::array::from_fn(|place| place);
    places.sort_unstable_by_key(|&place| (word[place].bits & WRITES, !word[place].strand));
    let is_like_first = |&place: &usize| (word[place].bits ^ word[places[0]].bits) & WRITES == 0;
    let mut candidates = places.into_iter().take_while(is_like_first);
    candidates.find(|&place| judge.is_stale(word[place])).unwrap_or(places[0])
}
