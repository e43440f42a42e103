//! Join counters, which end a child kernel's event once the child and all its descendants have
//! ended.
//!
//! A child's *scope*, like a `finish` block in X10, is its own event, or else that of its nearest
//! ancestor that has one. Each child counts 1 in the join counter of its scope, and each event
//! counts 1 in that of the scope around it. An event ends when its counter reaches 0. A child with
//! no event above it has no scope, and costs nothing here.
//!
//! A worker thread does not subtract at once for a child that it ends. It keeps that count as a
//! *credit*, and spends it on the next child that it enqueues. So a large tree under one event
//! seldom touches the shared counter. Credits delay nothing, because they are subtracted as soon as
//! the worker turns to another scope.

use std::sync::atomic::Ordering::Relaxed;

use super::NestedWorker;
use crate::nested::EventId;
use crate::nested::child::Edge;
use crate::nested::events::{EVENT_BYTES, EndedEvent};
use crate::nested::usage::Delta;

/// How many credits a worker adds to a join counter when it has none to spend.
const CREDIT_BATCH: u64 = 32;

/// The scope of the task that a worker runs, or last ran.
#[derive(Default)]
pub struct Scope {
    pub event: Option<EventId>,
    /// How much of the event's join counter stands for no child, and is this worker's to subtract.
    credits: u64,
    /// Whether it is the gate of the running kernel, in which only continuations count.
    pub is_gate: bool,
}

impl NestedWorker<'_> {
    /// Turns to the scope of another task, or to none. This may end events, and so make children
    /// ready.
    #[inline]
    pub(super) fn enter_scope(&mut self, event: Option<EventId>) {
        if event != self.scope.event {
            let left = std::mem::replace(&mut self.scope, Scope { event, ..Scope::default() });
            if left.credits > 0 {
                self.count_down(left.event, left.credits);
            }
        }
    }

    /// Counts a new child in the current scope.
    #[inline]
    pub(super) fn count_new_child(&mut self) {
        let Some(event) = self.scope.event else { return };
        if self.scope.credits == 0 {
            self.nested.events.get(event).add_unfinished(CREDIT_BATCH);
            self.scope.credits = CREDIT_BATCH;
        }
        self.scope.credits -= 1;
    }

    /// Takes the count of a child of the current scope that has ended, as a credit.
    #[inline]
    pub(super) fn count_ended_child(&mut self) {
        self.scope.credits += 1;
    }

    /// Subtracts credits, and ends events from the inside out. It is a loop, since they nest to any
    /// depth.
    pub(super) fn count_down(&mut self, mut event: Option<EventId>, mut credits: u64) {
        let events = &self.nested.events;
        while let Some(id) = event
            && let Some(ended) = events.get(id).count_down(credits)
        {
            (event, credits) = (ended.outer, 1);
            if ended.has_failed
                && let Some(outer) = ended.outer
            {
                events.get(outer).has_failed.store(true, Relaxed);
            }
            self.notify_waiters(id, ended);
        }
    }

    /// Tells the children that wait for an event that it has ended. Each `Edge` is a node in their
    /// list, and a child that waits for nothing else becomes the next that this worker runs.
    pub(super) fn notify_waiters(&mut self, id: EventId, ended: EndedEvent) {
        let mut waiters = ended.waiters;
        while let Some(edge) = waiters {
            let Edge { dependency, next } = edge.take();
            waiters = next;
            if ended.has_failed {
                dependency.cancel();
            }
            if let Some(child) = dependency.satisfy() {
                self.run_next(child);
            }
        }
        if ended.is_unreferenced {
            self.recycle_event(id);
        }
    }

    /// Frees an event's place in the table, and stops counting it against the launch's cap on
    /// memory.
    pub(super) fn recycle_event(&mut self, id: EventId) {
        self.nested.events.recycle(&mut self.state.free_events, id);
        self.counter.subtract(Delta { children: 0, bytes: EVENT_BYTES });
    }
}
