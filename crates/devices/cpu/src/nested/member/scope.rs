//! When a child's event ends.
//!
//! Invariant: a child's event ends only after the child and all its descendants have.
//!
//! A child's *scope* is its own event, or else its nearest ancestor's. Each child has one claim on
//! its scope, and each event has one on the scope around it. An event ends with its last claim. A
//! child with no event above it has no scope, and costs nothing here.
//!
//! A member keeps the claim of a child that it ends, and gives it to the next that it makes. So a
//! large tree under one event seldom touches that event's counter. Spare claims delay nothing,
//! because they are given up as soon as the member turns to another scope.

use std::sync::atomic::Ordering::Relaxed;

use super::Member;
use crate::nested::EventId;
use crate::nested::child::Edge;
use crate::nested::events::{EVENT_BYTES, Ending};
use crate::nested::ledger::Change;

/// How many claims a member takes when it has none to spare.
const CLAIM_BATCH: u64 = 32;

/// The scope of the task that a member runs, or last ran.
#[derive(Default)]
pub struct Scope {
    pub event: Option<EventId>,
    spare_claims: u64,
}

impl Member<'_> {
    /// Turns to the scope of another task, or to none. This may give the member a successor.
    #[inline]
    pub(super) fn enter_scope(&mut self, event: Option<EventId>) {
        if event != self.scope.event {
            let left = std::mem::replace(&mut self.scope, Scope { event, spare_claims: 0 });
            if left.spare_claims > 0 {
                self.unclaim(left);
            }
        }
    }

    /// Takes a claim on the current scope, for a new child.
    #[inline]
    pub(super) fn take_claim(&mut self) {
        let Some(event) = self.scope.event else { return };
        if self.scope.spare_claims == 0 {
            self.family.events.get(event).claim(CLAIM_BATCH);
            self.scope.spare_claims = CLAIM_BATCH;
        }
        self.scope.spare_claims -= 1;
    }

    /// Keeps the claim of a child that has ended.
    #[inline]
    pub(super) fn keep_claim(&mut self) {
        self.scope.spare_claims += 1;
    }

    /// Ends events from the inside out. It is a loop, since they nest to any depth.
    fn unclaim(&mut self, Scope { mut event, mut spare_claims }: Scope) {
        let events = &self.family.events;
        while let Some(id) = event
            && let Some(ending) = events.get(id).unclaim(spare_claims)
        {
            (event, spare_claims) = (ending.outer, 1);
            if let Some(outer) = ending.outer.filter(|_| ending.has_failed) {
                events.get(outer).has_failed.store(true, Relaxed);
            }
            self.follow_up(id, ending);
        }
    }

    /// Tells the waiters of an event that has ended.
    pub(super) fn follow_up(&mut self, id: EventId, ending: Ending) {
        let mut waiters = ending.waiters;
        while let Some(edge) = waiters {
            let Edge { child, next } = edge.take();
            waiters = next;
            if ending.has_failed {
                child.is_doomed.store(true, Relaxed);
            }
            if child.count_off(1) {
                self.succeed(child);
            }
        }
        if ending.is_unreferenced {
            self.recycle_event(id);
        }
    }

    pub(super) fn recycle_event(&mut self, id: EventId) {
        self.family.events.recycle(&mut self.kit.spare_events, id);
        self.account.refund(Change { children: 0, bytes: EVENT_BYTES });
    }
}
