//! Which copies of some bytes are current.
//!
//! Invariant: a copy that is marked current holds the latest bytes, once its arrivals have ended.
//!
//! A command claims its ranges when it becomes ready, and is marked as done with them at once.
//! That is sound because any command that the application ordered after it is not ready until it
//! has ended, or is on the same device and runs behind it there. Commands that are not ordered can
//! meet only as readers, or on disjoint bytes; these share transfers through the arrivals.
//!
//! A command on a GPU may claim while its predecessors there still run. It then only ever moves
//! bytes that are stale on that GPU, which those predecessors therefore do not use.

use std::collections::BTreeMap;
use std::ops::Range;

use sluice_sched::{Completion, Event, Process, Stage, Status};
use smallvec::SmallVec;

use super::HOST;
use super::arrivals::{Arrivals, Hop};

/// What a command does with a range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Read,
    /// It may read any byte, and may write any.
    Modify,
    /// It has no use for the old bytes.
    Overwrite,
}

/// A hop that the claimant must have a device make.
pub(crate) struct Migration {
    pub hop: Hop,
    pub after: Vec<Event>,
    pub completion: Completion,
}

/// The state of one storage's copies.
pub(crate) struct Coherence {
    size: u64,
    /// Where the first byte is current.
    first: Places,
    /// Each offset at which that changes, and where the bytes from there on are current.
    changes: BTreeMap<u64, Places>,
    arrivals: Arrivals,
    /// How many claims may yet pass before the arrivals are all looked at.
    claims_until_sweep: usize,
    /// The one in which they began.
    process: Process,
}

/// A bit for each place. None is set for bytes that were never used.
type Places = u64;

impl Coherence {
    /// For `size` bytes, which are undefined unless they are in some `place`.
    pub fn new(size: u64, place: Option<usize>) -> Self {
        Self {
            size,
            first: place.map_or(0, |place| 1 << place),
            changes: BTreeMap::new(),
            arrivals: Arrivals::default(),
            claims_until_sweep: 0,
            process: Process::current(),
        }
    }

    /// Whether a claim would change nothing. That is the usual case, of one device that has had
    /// the bytes to itself.
    pub fn is_only_at(&self, range: &Range<u64>, place: usize) -> bool {
        if self.arrivals.count() > 0 {
            return false;
        }
        if self.changes.is_empty() {
            return self.first == 1 << place;
        }
        self.parts(range).all(|(_, places)| places == 1 << place)
    }

    /// Makes `range`, which is not empty, current at `place`. Returns the migrations that this
    /// takes, and adds to `waits` all that must end before the bytes are touched.
    pub fn claim(
        &mut self,
        range: &Range<u64>,
        place: usize,
        mode: Mode,
        waits: &mut Vec<Event>,
    ) -> Vec<Migration> {
        let here = 1 << place;
        let mut migrations = Vec::new();
        self.forget_ended(range);
        if mode != Mode::Overwrite {
            let is_stale = |&(_, places): &(_, u64)| places != 0 && places & here == 0;
            for (part, places) in self.parts(range).filter(is_stale).collect::<Vec<_>>() {
                // The lowest place is the host if that will do. Else the bytes go by way of it.
                let from = places.trailing_zeros() as usize;
                if from != HOST {
                    migrations.push(self.begin(Hop { range: part.clone(), from, to: HOST }));
                }
                if place != HOST {
                    migrations.push(self.begin(Hop { range: part, from: HOST, to: place }));
                }
            }
        }
        waits.extend(self.arriving(range, place));
        self.update(range, |places| if mode == Mode::Read { places | here } else { here });
        migrations
    }

    fn begin(&mut self, hop: Hop) -> Migration {
        let after = self.arriving(&hop.range, hop.from).chain(self.arriving(&hop.range, hop.to));
        let after = after.collect();
        let (event, completion) = Event::manual();
        self.update(&hop.range, |places| places | 1 << hop.to);
        self.arrivals.add(hop.clone(), event);
        Migration { hop, after, completion }
    }

    fn arriving(&self, range: &Range<u64>, place: usize) -> impl Iterator<Item = Event> {
        let arrivals = self.arrivals.overlapping(range).filter(move |(hop, _)| hop.to == place);
        arrivals.map(|(_, event)| event.clone())
    }

    /// A hop that failed is undone, latest first, so that the next claim tries it again. So is
    /// one that was under way at a fork, since it ends only in the parent.
    ///
    /// This looks at every hop. So unless one within `range` needs undoing, it waits for as many
    /// claims as it last left hops, which keeps the cost of each claim constant.
    fn forget_ended(&mut self, range: &Range<u64>) {
        let is_forked = std::mem::replace(&mut self.process, Process::current()) != self.process;
        let has_failed = |(_, event): &(Hop, Event)| matches!(event.status(), Status::Failed(_));
        if self.claims_until_sweep > 0
            && !is_forked
            && !self.arrivals.overlapping(range).any(has_failed)
        {
            self.claims_until_sweep -= 1;
            return;
        }
        let ended = self.arrivals.remove(|event| is_forked || event.is_ended());
        self.claims_until_sweep = self.arrivals.count();
        for (hop, event) in ended {
            if event.status() != Status::Reached(Stage::Ended) {
                self.update(&hop.range, |places| match places & !(1 << hop.to) {
                    0 => 1 << hop.from,
                    others => others,
                });
            }
        }
    }

    /// Where the byte at `offset` is current.
    fn places_at(&self, offset: u64) -> Places {
        self.changes.range(..=offset).next_back().map_or(self.first, |(_, &places)| places)
    }

    /// Cuts `range`, which is not empty, where its places change.
    fn parts(&self, range: &Range<u64>) -> impl Iterator<Item = (Range<u64>, Places)> {
        let changes = self.changes.range(range.start + 1..range.end).map(|(&at, &to)| (at, to));
        let mut current = (range.start, self.places_at(range.start));
        changes.chain([(range.end, 0)]).map(move |next| {
            let (start, places) = std::mem::replace(&mut current, next);
            (start..next.0, places)
        })
    }

    /// Takes time only for the parts within `range`, however many the storage has.
    fn update(&mut self, range: &Range<u64>, change: impl Fn(Places) -> Places) {
        let parts: SmallVec<[_; 2]> =
            self.parts(range).map(|(it, old)| (it.start, change(old))).collect();
        let beyond = (range.end < self.size).then(|| (range.end, self.places_at(range.end)));
        let mut before = range.start.checked_sub(1).map(|offset| self.places_at(offset));
        for (start, places) in parts.into_iter().chain(beyond) {
            match before.replace(places) {
                None => self.first = places,
                Some(before) if before == places => _ = self.changes.remove(&start),
                Some(_) => _ = self.changes.insert(start, places),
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
        let (mut coherence, mut waits) = (Coherence::new(2 * PARTS, Some(1)), Vec::new());
        let (mut migrations, start) = (Vec::new(), std::time::Instant::now());
        for part in (0..PARTS).rev() {
            let range = 2 * part..2 * part + 1;
            migrations.extend(coherence.claim(&range, HOST, Mode::Modify, &mut waits));
            assert!(start.elapsed().as_secs() < 120);
        }
        assert_eq!([migrations.len(), waits.len()], [PARTS as usize; 2]);
        let back = coherence.claim(&(0..2 * PARTS), 1, Mode::Modify, &mut waits);
        assert_eq!(back.len(), PARTS as usize);
        assert!(back.iter().all(|migration| migration.after.len() == 1));
        assert!(coherence.changes.is_empty());
    }
}
