//! A heuristic that finds a parent kernel which collects the results of its children, although
//! `CLK_ENQUEUE_FLAGS_WAIT_KERNEL` or `WAIT_WORK_GROUP` makes those start only after it.
//!
//! The flag orders the two, so this is no race, and reading old values is allowed. So it gets a
//! remark and no finding, and only where the old values can hardly be meant: one work-item, after
//! its enqueue, reads several elements that are still zero and that the child then writes. Any sign
//! that the launch relies on the child running after its parent withdraws the remark. A *remark* is
//! a line in the summary of `sluice check`, and a *finding* is an error. A [`Strand`] names a
//! work-item of a kernel.
//!
//! Here a `Race` is only a pair of accesses, the parent's read and the child's write, each with its
//! *site*: the compiler's number for its place in the source. One remark is made for each pair of
//! source lines, which is what a `FindingKey` identifies.

use std::ops::Range;

use rustc_hash::FxHashMap;
use sluice_abi::observe::Kind;

use super::cell::WORD_BYTES;
use super::happens_before::{NodeId, Strand};
use super::report::Race;
use crate::check::findings::{FindingKey, Findings};

/// The size that an element is taken to have, if its type does not say.
const LIKELY_ELEMENT_BYTES: u64 = 8;

#[derive(Default)]
pub struct EarlyReads {
    /// Whether the launch counts on the order: a child has touched what its parent wrote after the
    /// enqueue, or has overwritten a value other than zero that the parent read then.
    is_intended: bool,
    /// For each work-item, the first address that it read too soon, until one has read several.
    firsts: FxHashMap<(NodeId, u64), u64>,
    /// Whether some work-item has read several elements too soon.
    has_read_several: bool,
    suspects: FxHashMap<FindingKey, Race>,
}

impl EarlyReads {
    pub fn note_intended(&mut self) {
        self.is_intended = true;
    }

    /// `reader` found zeros in `words`, which a child that it had enqueued now writes.
    pub fn suspect(&mut self, race: Race, reader: Strand, words: Range<u64>, findings: &Findings) {
        if !self.has_read_several {
            let element = match findings.checked.object(race.object).element_bytes {
                0 => LIKELY_ELEMENT_BYTES,
                bytes => bytes,
            };
            let first = *self.firsts.entry((reader.node, reader.item)).or_insert(words.start);
            self.has_read_several =
                first.abs_diff(words.end - WORD_BYTES) >= element.max(WORD_BYTES);
        }
        let key = findings.key(Kind::ChildResultRace, race.sides.map(|side| side.site));
        self.suspects.entry(key).or_insert(race);
    }

    pub fn report(self, findings: &Findings) {
        if self.has_read_several && !self.is_intended {
            for race in self.suspects.values() {
                findings.remark(race.describe_early_read(&findings.checked));
            }
        }
    }
}

/// Cuts `bytes` into runs of words, and says of each whether it holds only zeros.
///
/// # Safety
/// The bytes must be readable.
pub unsafe fn split_by_zeros(bytes: Range<u64>, mut take: impl FnMut(Range<u64>, bool)) {
    let word_end = |at: u64| bytes.end.min((at + 1).next_multiple_of(WORD_BYTES));
    // SAFETY: the caller vouches for it. Kernels may be writing them, and any value will do.
    let is_zero = |at: u64| unsafe { (at as *const u8).read_volatile() == 0 };
    let was_zero = |at: u64| (at..word_end(at)).all(is_zero);
    let mut start = bytes.start;
    while start < bytes.end {
        let (zero, mut end) = (was_zero(start), word_end(start));
        while end < bytes.end && was_zero(end) == zero {
            end = word_end(end);
        }
        take(start..end, zero);
        start = end;
    }
}
