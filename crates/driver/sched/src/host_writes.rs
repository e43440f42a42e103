//! Which host memory may still change before a command starts.
//!
//! A small `clEnqueueWriteBuffer` copies its source during the call. It may do so only if no
//! command that it waits for, directly or not (no *ancestor*), could still fill that source, as a
//! read does. Searching the graph for each write would take quadratic time. So this is a forward
//! data-flow analysis, done as commands are enqueued: each gets a conservative summary of what its
//! ancestors may write, merged from those of its predecessors. A summary has a bounded size, and
//! never changes.
//!
//! Invariant: if an ancestor that has not ended may write some host memory, the summary names an
//! event that has not ended, with a range that holds that memory.
//!
//! A command's `HostWrite` is the host memory that it may write itself. Its `WriteSummary` names at
//! most two events: until `anywhere` ends, any host memory may change, and until `within` ends,
//! some ranges may. One event *covers* another if it is known to end no sooner.

use std::ops::Range;
use std::slice;
use std::sync::atomic::{Ordering, fence};
use std::sync::{Arc, Weak};

use smallvec::SmallVec;

use crate::event::node::{Attributes, EdgeKind, HostWrite, Node, Ranges, WriteSummary};
use crate::event::walk;
use crate::{Event, NoWork};

/// What a command that is being enqueued has to wait for.
#[derive(Default)]
pub struct Ancestors {
    are_pending: bool,
    writing_anywhere: Events,
    writing_within: Events,
    /// These hold all that `writing_within` may write.
    ranges: Ranges,
}

/// How many ranges a summary keeps apart.
const MAX_RANGES: usize = 8;

type Events = SmallVec<[Event; 2]>;

impl Ancestors {
    /// Whether the command will start at once, unless one of them has failed.
    pub fn have_ended(&self) -> bool {
        !self.are_pending
    }

    /// Whether any of `range` may change before the command starts.
    pub fn may_write(&self, range: &Range<u64>) -> bool {
        let overlaps = |it: &Range<u64>| it.start < range.end && range.start < it.end;
        !self.writing_anywhere.is_empty() || self.ranges.iter().any(overlaps)
    }

    /// Merges in what `predecessor` and its own ancestors may write.
    #[inline]
    pub(crate) fn add(&mut self, predecessor: &Event) {
        if predecessor.is_ended() {
            return;
        }
        self.are_pending = true;
        let Attributes { host_write, ancestors, .. } = &predecessor.0.attributes;
        if let Some(event) = ancestors.anywhere.as_ref().and_then(if_pending) {
            add_unless_covered(&mut self.writing_anywhere, event);
        }
        if let Some((event, ranges)) = &ancestors.within
            && let Some(event) = if_pending(event)
        {
            self.add_within(event, ranges);
        }
        match *host_write {
            HostWrite::Nothing => {}
            HostWrite::Between(start, end) => {
                self.add_within(predecessor.clone(), slice::from_ref(&(start..end)))
            }
            HostWrite::Anywhere => {
                add_unless_covered(&mut self.writing_anywhere, predecessor.clone());
            }
        }
    }

    fn add_within(&mut self, event: Event, ranges: &[Range<u64>]) {
        add_unless_covered(&mut self.writing_within, event);
        if self.ranges.is_empty() {
            self.ranges = ranges.into();
        } else {
            ranges.iter().for_each(|range| add_range(&mut self.ranges, range.clone()));
        }
    }

    #[inline]
    pub(crate) fn summary(&self) -> WriteSummary {
        WriteSummary {
            anywhere: last_of(&self.writing_anywhere),
            within: last_of(&self.writing_within).map(|last| (last, self.ranges.clone())),
        }
    }
}

/// Adds `new` to sorted ranges that do not touch. If that makes too many, the closest two are
/// joined.
fn add_range(ranges: &mut Ranges, mut new: Range<u64>) {
    let at = ranges.partition_point(|range| range.end < new.start);
    while ranges.get(at).is_some_and(|range| range.start <= new.end) {
        let touching = ranges.remove(at);
        new = new.start.min(touching.start)..new.end.max(touching.end);
    }
    ranges.insert(at, new);
    if ranges.len() > MAX_RANGES
        && let Some(at) = (1..ranges.len()).min_by_key(|&at| ranges[at].start - ranges[at - 1].end)
    {
        ranges[at - 1].end = ranges.remove(at).end;
    }
}

fn if_pending(node: &Weak<Node>) -> Option<Event> {
    let Some(event) = node.upgrade().map(Event) else {
        // It has ended and been freed. A failed upgrade does not by itself order what it wrote
        // before this thread's reads, as seeing its stage does.
        fence(Ordering::Acquire);
        return None;
    };
    (!event.is_ended()).then_some(event)
}

/// Adds `event` to a list that is to be waited for. Of two commands that are known to end in order,
/// as those of an in-order queue do, only the later is kept.
fn add_unless_covered(events: &mut Events, event: Event) {
    match events.last_mut() {
        Some(last) if last.covers(&event) => {}
        Some(last) if event.covers(last) => *last = event,
        _ => events.push(event),
    }
}

/// An event that ends when all of `events` have.
#[inline]
fn last_of(events: &[Event]) -> Option<Weak<Node>> {
    match events {
        [] => None,
        [only] => Some(Arc::downgrade(&only.0)),
        _ => {
            // This is a node with no work, which joins the events. They keep it alive. With this
            // kind of edge, it waits for all of them even if one fails.
            let join = Node::create(NoWork, Attributes::unqueued(), None);
            walk::link(&join, events.iter().map(|event| (event, EdgeKind::QueueOrder)));
            Some(Arc::downgrade(&join.0))
        }
    }
}
