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

/// What a command does with a range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Read,
    /// It may read any byte, and may write any.
    Modify,
    /// It has no use for the old bytes.
    Overwrite,
}

/// A copy from one place to another, one of which is the host.
#[derive(Clone)]
pub(crate) struct Hop {
    pub range: Range<u64>,
    pub from: usize,
    pub to: usize,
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
    /// Hops that are not known to have ended.
    arrivals: Vec<(Hop, Event)>,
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
            arrivals: Vec::new(),
            process: Process::current(),
        }
    }

    /// Whether a claim would change nothing. That is the usual case, of one device that has had
    /// the bytes to itself.
    pub fn is_only_at(&self, range: &Range<u64>, place: usize) -> bool {
        let is_only_here = |places| places == 1 << place;
        if self.changes.is_empty() {
            return self.arrivals.is_empty() && is_only_here(self.first);
        }
        self.arrivals.is_empty() && self.parts(range).all(|(_, places)| is_only_here(places))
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
        self.forget_ended();
        let mut arrivals = Vec::new();
        if mode != Mode::Overwrite {
            let is_stale = |&(_, places): &(_, u64)| places != 0 && places & here == 0;
            for (part, places) in self.parts(range).filter(is_stale).collect::<Vec<_>>() {
                // The lowest place is the host if that will do. Else the bytes go by way of it.
                let from = places.trailing_zeros() as usize;
                let mut previous = None;
                for (from, to) in [(from, HOST), (HOST, place)].into_iter().filter(|(a, b)| a != b)
                {
                    // The parts do not overlap, so a hop follows no new one but that of its own part.
                    let mut after = Vec::from_iter(previous.take());
                    after.extend(self.arriving(&part, from).chain(self.arriving(&part, to)));
                    let (event, completion) = Event::manual();
                    self.update(&part, |places| places | 1 << to);
                    let hop = Hop { range: part.clone(), from, to };
                    arrivals.push((hop.clone(), event.clone()));
                    migrations.push(Migration { hop, after, completion });
                    previous = Some(event);
                }
            }
        }
        self.arrivals.append(&mut arrivals);
        waits.extend(self.arriving(range, place));
        self.update(range, |places| if mode == Mode::Read { places | here } else { here });
        migrations
    }

    fn arriving(&self, range: &Range<u64>, place: usize) -> impl Iterator<Item = Event> {
        let overlaps = |hop: &Hop| hop.range.start < range.end && range.start < hop.range.end;
        let arrivals =
            self.arrivals.iter().filter(move |(hop, _)| hop.to == place && overlaps(hop));
        arrivals.map(|(_, event)| event.clone())
    }

    /// A hop that failed is undone, latest first, so that the next claim tries it again. So is
    /// one that was under way at a fork, since it ends only in the parent.
    fn forget_ended(&mut self) {
        let is_forked = std::mem::replace(&mut self.process, Process::current()) != self.process;
        let ended: Vec<_> =
            self.arrivals.extract_if(.., |(_, event)| is_forked || event.is_ended()).collect();
        for (hop, event) in ended.into_iter().rev() {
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
