//! The copies between memories (*hops*) that are in flight for one buffer, indexed for overlap
//! queries.
//!
//! They are sorted by their first byte. A query scans from the start of its range minus the length
//! of the longest copy, since no copy that starts earlier can reach the range. So no interval tree
//! is needed.
//!
//! A *memory* is the host's or a device's own, and a *migration* brings a buffer's latest bytes to
//! one that lacks them.

use std::collections::BTreeMap;
use std::ops::Range;

use sluice_sched::Event;

use crate::index::MemoryIndex;

/// One leg of a migration: a copy from one memory to another, one of which is the host's.
#[derive(Clone)]
pub(crate) struct Hop {
    pub range: Range<u64>,
    pub from: MemoryIndex,
    pub to: MemoryIndex,
}

/// Hops that are not known to have ended, each with its event.
#[derive(Default)]
pub(super) struct InFlight {
    /// By their first byte, and then by age.
    hops: BTreeMap<(u64, u64), (Hop, Event)>,
    /// How many there have ever been.
    added: u64,
    /// None has more bytes than this, which bounds how far back a search must begin.
    longest: u64,
}

impl InFlight {
    pub fn count(&self) -> usize {
        self.hops.len()
    }

    pub fn add(&mut self, hop: Hop, event: Event) {
        debug_assert!(hop.range.start < hop.range.end);
        self.longest = self.longest.max(hop.range.end - hop.range.start);
        self.hops.insert((hop.range.start, self.added), (hop, event));
        self.added += 1;
    }

    /// Those that share a byte with `range`.
    pub fn overlapping(&self, range: &Range<u64>) -> impl Iterator<Item = &(Hop, Event)> {
        let keys = (range.start.saturating_sub(self.longest), 0)..(range.end, 0);
        self.hops.range(keys).map(|(_, it)| it).filter(|(hop, _)| hop.range.end > range.start)
    }

    /// Takes out those whose events are `wanted`, the latest first.
    pub fn remove(&mut self, wanted: impl Fn(&Event) -> bool) -> Vec<(Hop, Event)> {
        let mut removed = Vec::from_iter(self.hops.extract_if(.., |_, (_, event)| wanted(event)));
        removed.sort_unstable_by_key(|&((_, age), _)| age);
        let lengths = self.hops.values().map(|(hop, _)| hop.range.end - hop.range.start);
        self.longest = lengths.max().unwrap_or(0);
        removed.into_iter().rev().map(|(_, hop)| hop).collect()
    }
}
