//! Buffer coherence: which of a buffer's copies, one in each memory, hold its latest bytes.
//!
//! This is a write-invalidate protocol with a directory by byte range. To read adds a memory to the
//! *holders* of a range, and to write leaves it the only one. Stale bytes *migrate*, by one *hop*
//! to or from the host, or by two through it. A command *claims* a range to say how it will use it.
//!
//! Invariant: a copy that is marked current holds the latest bytes, once the hops to it have ended.
//!
//! A command claims its ranges when it becomes ready to run, and the directory is updated at once,
//! as if the command had already run. That is sound because any command that the application
//! ordered after it is not ready until it has ended, or is on the same device and runs behind it
//! there. Commands that are not ordered can meet only as readers, or on disjoint bytes; these wait
//! for the same hops in flight.
//!
//! A command on a GPU may claim while its predecessors there still run. It then only ever moves
//! bytes that are stale on that GPU, which those predecessors therefore do not use.

use std::collections::BTreeMap;
use std::ops::Range;

use sluice_os::Process;
use sluice_sched::{Completion, Event, Stage, Status};
use smallvec::SmallVec;

use super::in_flight::{Hop, InFlight};
use crate::index::{HOST, MemoryIndex};

/// What a command does with a range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Read,
    /// It may read any byte, and may write any.
    Modify,
    /// It has no use for the old bytes.
    Overwrite,
}

/// A hop that the caller of [`Coherence::claim`] must have a device make. It starts once `after`
/// have ended, and `completion` then ends its event.
pub(crate) struct Migration {
    pub hop: Hop,
    pub after: Vec<Event>,
    pub completion: Completion,
}

/// The state of one buffer's copies, which its sub-buffers and other views share.
pub(crate) struct Coherence {
    size: u64,
    /// Where the first byte is current.
    first: Holders,
    /// Each offset at which that changes, and where the bytes from there on are current.
    changes: BTreeMap<u64, Holders>,
    in_flight: InFlight,
    /// How many more claims may pass before the next *sweep*, which looks at every hop in flight
    /// and removes those that have ended.
    claims_until_sweep: usize,
    /// The process in which those hops began.
    process: Process,
}

/// The memories whose copy of some bytes is current, with a bit for each. None is set for bytes
/// that were never used.
type Holders = u64;

impl Coherence {
    /// For `size` bytes, which are undefined unless they are in some `memory`.
    pub fn new(size: u64, memory: Option<MemoryIndex>) -> Self {
        Self {
            size,
            first: memory.map_or(0, MemoryIndex::bit),
            changes: BTreeMap::new(),
            in_flight: InFlight::default(),
            claims_until_sweep: 0,
            process: Process::current(),
        }
    }

    /// Whether a claim would change nothing. That is the usual case, of one device that has had
    /// the bytes to itself.
    pub fn is_only_at(&self, range: &Range<u64>, memory: MemoryIndex) -> bool {
        if self.in_flight.count() > 0 {
            return false;
        }
        if self.changes.is_empty() {
            return self.first == memory.bit();
        }
        self.parts(range).all(|(_, holders)| holders == memory.bit())
    }

    /// Makes `range`, which is not empty, current in `memory`. Returns the migrations that this
    /// takes, and adds to `waits` all that must end before the bytes are touched.
    pub fn claim(
        &mut self,
        range: &Range<u64>,
        memory: MemoryIndex,
        mode: Mode,
        waits: &mut Vec<Event>,
    ) -> Vec<Migration> {
        debug_assert!(range.start < range.end && range.end <= self.size);
        let here = memory.bit();
        let mut migrations = Vec::new();
        self.forget_ended(range);
        if mode != Mode::Overwrite {
            let is_stale = |&(_, holders): &(_, u64)| holders != 0 && holders & here == 0;
            for (part, holders) in self.parts(range).filter(is_stale).collect::<Vec<_>>() {
                // The host's copy is the source if it is current. Else the bytes go by way of it.
                let from = MemoryIndex::first_in(holders);
                if from != HOST {
                    migrations.push(self.begin(Hop { range: part.clone(), from, to: HOST }));
                }
                if memory != HOST {
                    migrations.push(self.begin(Hop { range: part, from: HOST, to: memory }));
                }
            }
        }
        waits.extend(self.arriving(range, memory));
        self.update(range, |holders| if mode == Mode::Read { holders | here } else { here });
        migrations
    }

    /// Records a hop as in flight, behind those that still write its source or its target.
    fn begin(&mut self, hop: Hop) -> Migration {
        debug_assert!((hop.from == HOST) != (hop.to == HOST));
        let after = self.arriving(&hop.range, hop.from).chain(self.arriving(&hop.range, hop.to));
        let after = after.collect();
        let (event, completion) = Event::manual();
        self.update(&hop.range, |holders| holders | hop.to.bit());
        self.in_flight.add(hop.clone(), event);
        Migration { hop, after, completion }
    }

    /// The events of the hops in flight that write some of `range` in `memory`.
    fn arriving(&self, range: &Range<u64>, memory: MemoryIndex) -> impl Iterator<Item = Event> {
        let hops = self.in_flight.overlapping(range).filter(move |(hop, _)| hop.to == memory);
        hops.map(|(_, event)| event.clone())
    }

    /// Removes the hops that have ended. A hop that failed is undone, latest first, so that the
    /// next claim tries it again. So is one that was under way at a fork, since it ends only in the
    /// parent.
    ///
    /// This looks at every hop. So, unless one within `range` needs undoing, a sweep that leaves n
    /// hops is followed by n claims without one. That keeps the amortised cost of a claim constant.
    fn forget_ended(&mut self, range: &Range<u64>) {
        let is_forked = self.process != Process::current();
        self.process = Process::current();
        let has_failed = |(_, event): &(Hop, Event)| matches!(event.status(), Status::Failed(_));
        if self.claims_until_sweep > 0
            && !is_forked
            && !self.in_flight.overlapping(range).any(has_failed)
        {
            self.claims_until_sweep -= 1;
            return;
        }
        let ended = self.in_flight.remove(|event| is_forked || event.is_ended());
        self.claims_until_sweep = self.in_flight.count();
        for (hop, event) in ended {
            if event.status() != Status::Reached(Stage::Ended) {
                self.update(&hop.range, |holders| match holders & !hop.to.bit() {
                    0 => hop.from.bit(),
                    others => others,
                });
            }
        }
    }

    /// Where the byte at `offset` is current.
    fn holders_at(&self, offset: u64) -> Holders {
        self.changes.range(..=offset).next_back().map_or(self.first, |(_, &holders)| holders)
    }

    /// Cuts `range`, which is not empty, where its holders change.
    fn parts(&self, range: &Range<u64>) -> impl Iterator<Item = (Range<u64>, Holders)> {
        let changes = self.changes.range(range.start + 1..range.end).map(|(&at, &to)| (at, to));
        let mut current = (range.start, self.holders_at(range.start));
        changes.chain([(range.end, 0)]).map(move |next| {
            let (start, holders) = std::mem::replace(&mut current, next);
            (start..next.0, holders)
        })
    }

    /// Applies `change` to the holders of each byte in `range`, and merges neighbouring parts that
    /// are then equal. It takes time only for the parts within `range`, however many the storage
    /// has.
    fn update(&mut self, range: &Range<u64>, change: impl Fn(Holders) -> Holders) {
        let parts: SmallVec<[_; 2]> =
            self.parts(range).map(|(it, old)| (it.start, change(old))).collect();
        let beyond = (range.end < self.size).then(|| (range.end, self.holders_at(range.end)));
        let mut before = range.start.checked_sub(1).map(|offset| self.holders_at(offset));
        for (start, holders) in parts.into_iter().chain(beyond) {
            match before.replace(holders) {
                None => self.first = holders,
                Some(before) if before == holders => _ = self.changes.remove(&start),
                Some(_) => _ = self.changes.insert(start, holders),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Quadratic work would run far past the limit.
    #[test]
    fn many_small_parts_can_be_on_their_way_at_once() {
        const PARTS: u64 = 100_000;
        let device = MemoryIndex::first_in(0b10);
        let (mut coherence, mut waits) = (Coherence::new(2 * PARTS, Some(device)), Vec::new());
        let (mut migrations, start) = (Vec::new(), std::time::Instant::now());
        for part in (0..PARTS).rev() {
            let range = 2 * part..2 * part + 1;
            migrations.extend(coherence.claim(&range, HOST, Mode::Modify, &mut waits));
            assert!(start.elapsed().as_secs() < 120);
        }
        assert_eq!([migrations.len(), waits.len()], [PARTS as usize; 2]);
        let back = coherence.claim(&(0..2 * PARTS), device, Mode::Modify, &mut waits);
        assert_eq!(back.len(), PARTS as usize);
        assert!(back.iter().all(|migration| migration.after.len() == 1));
        assert!(coherence.changes.is_empty());
    }
}
