//! Which host memory may still change before a command starts.
//!
//! A small `clEnqueueWriteBuffer` copies its source during the call. It may do so only if no
//! command that it waits for, directly or not (no *ancestor*), could still fill that source, as a
//! read does. Searching the graph for each write would take quadratic time. So this is a forward
//! data-flow analysis, done as commands are enqueued: each gets a conservative summary of what its
//! ancestors may write, merged from those of its predecessors. A summary has a constant size, and
//! never changes.
//!
//! Invariant: if an ancestor that has not ended may write some host memory, the summary names an
//! event that has not ended, with a range that holds that memory.

use std::ops::Range;
use std::sync::atomic::{Ordering, fence};
use std::sync::{Arc, Weak};

use smallvec::SmallVec;

use crate::event::node::{Attributes, EdgeKind, HostWrite, Node, WriteSummary};
use crate::event::walk;
use crate::{Event, NoWork};

/// What a command that is being enqueued has to wait for.
#[derive(Default)]
pub struct Ancestors {
    are_pending: bool,
    writing_anywhere: Events,
    writing_within: Events,
    /// The smallest range that holds all that `writing_within` may write.
    hull: Option<Range<u64>>,
}

type Events = SmallVec<[Event; 2]>;

impl Ancestors {
    /// Whether the command will start at once, unless one of them has failed.
    pub fn have_ended(&self) -> bool {
        !self.are_pending
    }

    /// Whether any of `range` may change before the command starts.
    pub fn may_write(&self, range: &Range<u64>) -> bool {
        let overlaps = |hull: &Range<u64>| hull.start < range.end && range.start < hull.end;
        !self.writing_anywhere.is_empty() || self.hull.as_ref().is_some_and(overlaps)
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
        if let Some((event, range)) = &ancestors.within
            && let Some(event) = if_pending(event)
        {
            self.add_within(event, range.clone());
        }
        match *host_write {
            HostWrite::Nothing => {}
            HostWrite::Between(start, end) => self.add_within(predecessor.clone(), start..end),
            HostWrite::Anywhere => {
                add_unless_covered(&mut self.writing_anywhere, predecessor.clone());
            }
        }
    }

    fn add_within(&mut self, event: Event, range: Range<u64>) {
        add_unless_covered(&mut self.writing_within, event);
        let hull = self.hull.get_or_insert(range.clone());
        *hull = hull.start.min(range.start)..hull.end.max(range.end);
    }

    #[inline]
    pub(crate) fn summary(&self) -> WriteSummary {
        WriteSummary {
            anywhere: last_of(&self.writing_anywhere),
            within: last_of(&self.writing_within).zip(self.hull.clone()),
        }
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
            // Its predecessors keep it alive. With this kind of edge, it waits even if one fails.
            let join = Node::create(NoWork, Attributes::unqueued(), None);
            walk::link(&join, events.iter().map(|event| (event, EdgeKind::QueueOrder)));
            Some(Arc::downgrade(&join.0))
        }
    }
}
