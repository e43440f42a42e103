//! Finds a parent that collects the results of children which start only after it.
//!
//! A flag orders the two, so this is no race, and reading old values is allowed. So it gets a
//! remark and no finding, and only where they can hardly be meant: one work-item, after its
//! enqueue, reads several elements that are still zero and that the child then writes. Any sign
//! that the launch counts on the order clears it.

use std::ops::Range;

use rustc_hash::FxHashMap;
use sluice_abi::observe::Kind;

use super::mark::WORD_BYTES;
use super::order::{NodeId, Strand};
use super::report::Race;
use crate::check::findings::{Findings, Mistake};

/// The size that an element is taken to have, if its type does not say.
const LIKELY_ELEMENT_BYTES: u64 = 8;

#[derive(Default)]
pub struct Premature {
    /// Whether a child has met what its parent wrote after the enqueue, or a value that it read.
    is_intended: bool,
    /// For each work-item, the first address that it read too soon, until one has read several.
    firsts: FxHashMap<(NodeId, u64), u64>,
    has_gathered: bool,
    suspects: FxHashMap<Mistake, Race>,
}

impl Premature {
    pub fn acquit(&mut self) {
        self.is_intended = true;
    }

    /// `reader` found zeros in `words`, which a child that it had enqueued now writes.
    pub fn suspect(&mut self, race: Race, reader: Strand, words: Range<u64>, findings: &Findings) {
        if !self.has_gathered {
            let element = match findings.checked.object(race.object).element_bytes {
                0 => LIKELY_ELEMENT_BYTES,
                bytes => bytes,
            };
            let first = *self.firsts.entry((reader.node, reader.item)).or_insert(words.start);
            self.has_gathered = first.abs_diff(words.end - WORD_BYTES) >= element.max(WORD_BYTES);
        }
        let mistake = findings.mistake(Kind::ChildResultRace, race.sides.map(|side| side.site));
        self.suspects.entry(mistake).or_insert(race);
    }

    pub fn report(self, findings: &Findings) {
        if self.has_gathered && !self.is_intended {
            for race in self.suspects.values() {
                findings.remark(race.describe_premature(&findings.checked));
            }
        }
    }
}

/// Cuts `bytes` into runs of words, and says of each whether it holds only zeros.
///
/// # Safety
/// The bytes must be readable.
pub unsafe fn split_at_blanks(bytes: Range<u64>, mut take: impl FnMut(Range<u64>, bool)) {
    let word_end = |at: u64| bytes.end.min((at + 1).next_multiple_of(WORD_BYTES));
    // SAFETY: the caller vouches for it. Kernels may be writing them, and any value will do.
    let is_zero = |at: u64| unsafe { (at as *const u8).read_volatile() == 0 };
    let is_blank = |at: u64| (at..word_end(at)).all(is_zero);
    let mut start = bytes.start;
    while start < bytes.end {
        let (blank, mut end) = (is_blank(start), word_end(start));
        while end < bytes.end && is_blank(end) == blank {
            end = word_end(end);
        }
        take(start..end, blank);
        start = end;
    }
}
