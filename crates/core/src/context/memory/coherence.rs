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

use std::ops::Range;

use sluice_sched::{Completion, Event, Process, Stage, Status};
use smallvec::{SmallVec, smallvec};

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
    /// They cover the storage in order, and neighbours differ.
    runs: SmallVec<[Run; 2]>,
    /// Hops that are not known to have ended.
    arrivals: Vec<(Hop, Event)>,
    /// The one in which they began.
    process: Process,
}

/// Bytes that are current in the same places, from the end of the run before.
#[derive(Clone, Copy)]
struct Run {
    end: u64,
    /// A bit for each place. None is set for bytes that were never used.
    places: u64,
}

impl Coherence {
    /// For `size` bytes, which are undefined unless they are in some `place`.
    pub fn new(size: u64, place: Option<usize>) -> Self {
        let places = place.map_or(0, |place| 1 << place);
        Self {
            runs: smallvec![Run { end: size, places }],
            arrivals: Vec::new(),
            process: Process::current(),
        }
    }

    /// Whether a claim would change nothing. That is the usual case, of one device that has had
    /// the bytes to itself.
    pub fn is_only_at(&self, range: &Range<u64>, place: usize) -> bool {
        self.arrivals.is_empty() && self.parts(range).all(|(_, places)| places == 1 << place)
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
        self.arrivals.push((hop.clone(), event));
        Migration { hop, after, completion }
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

    /// Cuts `range` where its places change.
    fn parts(&self, range: &Range<u64>) -> impl Iterator<Item = (Range<u64>, u64)> {
        let first = self.runs.partition_point(|run| run.end <= range.start);
        let mut start = range.start;
        self.runs[first..].iter().map_while(move |run| {
            let part = start..run.end.min(range.end);
            start = part.end;
            (!part.is_empty()).then_some((part, run.places))
        })
    }

    fn update(&mut self, range: &Range<u64>, change: impl Fn(u64) -> u64) {
        let first = if range.start == 0 { 0 } else { self.cut(range.start) + 1 };
        let last = self.cut(range.end);
        for run in &mut self.runs[first..=last] {
            run.places = change(run.places);
        }
        self.runs.dedup_by(|next, run| {
            let is_same = next.places == run.places;
            if is_same {
                run.end = next.end;
            }
            is_same
        });
    }

    /// Makes a run end at `offset`, and returns its index.
    fn cut(&mut self, offset: u64) -> usize {
        let index = self.runs.partition_point(|run| run.end < offset);
        if self.runs[index].end != offset {
            self.runs.insert(index, Run { end: offset, ..self.runs[index] });
        }
        index
    }
}
