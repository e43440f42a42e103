//! Ends a child kernel whose own work-items are done. Its record, the memory that describes it, is
//! freed, and the children that it enqueued with `CLK_ENQUEUE_FLAGS_WAIT_KERNEL` stop waiting for
//! it.
//!
//! Its event, if it has one, ends only once its descendants have too. A child's *scope* is the
//! innermost event that waits for it in that way: its own, or an ancestor's.
//!
//! A worker thread is *in* the scope of the child that it runs. It subtracts the children that it
//! has ended from that event's count only when it enters another scope, or none. `self.counter`
//! counts pending children and their memory, and the *root* is the kernel that the host launched.

use std::sync::atomic::Ordering::Relaxed;

use sluice_os::now;

use super::{NestedWorker, cost};
use crate::nested::child::{Child, ChildRef, Kind, WaitingList};
use crate::nested::events::Event;
use crate::nested::task::Task;

/// How many children that waited for their parent are made ready at once.
const MOST_RELEASED: usize = 512;

impl<'a> NestedWorker<'a> {
    /// The child's own event, if it has one and times are wanted.
    pub(super) fn profiled_event(&self, child: ChildRef) -> Option<&'a Event> {
        if self.nested.config.profiled && child.kind.has_event() {
            let event = self.nested.events.get(child.scope?);
            Some(if self.scope.is_gate { self.nested.events.get(event.outer()?) } else { event })
        } else {
            None
        }
    }

    /// Ends a child without running it, because an event that it waited for has failed.
    #[cold]
    pub(super) fn cancel(&mut self, child: Child) {
        if let Some(event) = child.get().scope {
            self.nested.events.get(event).has_failed.store(true, Relaxed);
        }
        if child.get().kind.is_kernel() {
            self.nested.has_cancelled_children.store(true, Relaxed);
        }
        self.end(child, None);
    }

    /// Frees a child, and releases the children of its own that were `waiting` for its end. The
    /// worker must be in its scope.
    #[inline(always)]
    pub(super) fn end(&mut self, child: Child, waiting: Option<WaitingList>) {
        debug_assert!(child.get().scope == self.scope.event);
        if let Some(event) = self.profiled_event(child.get()) {
            event.note_end();
        }
        let (kind, class) = (child.get().kind, child.get().class);
        if kind == Kind::Root {
            self.nested.root.ended.store(now(), Relaxed);
        } else {
            self.counter.subtract(cost(kind, class));
        }
        // SAFETY: a record holds its own class, and stays within the launch that allocated it.
        unsafe { self.state.cache.put(&self.nested.allocator, class, child.into_chunk()) };
        self.count_ended_child();
        if let Some(list) = waiting {
            self.release(list);
        }
        if kind.has_event() || self.scope.is_gate {
            // Leaving its scope ends its event, unless it has descendants. What waits for that
            // event is best run here and next.
            self.enter_scope(None);
        }
    }

    /// Tells a list of children that their parent has ended. Most of a long list is left for later
    /// as one task, so it takes no room in a deque, and each record is still in the cache when its
    /// child runs.
    #[inline]
    pub(super) fn release(&mut self, list: WaitingList) {
        let (first, rest) = list.split_at(MOST_RELEASED);
        if let Some(rest) = rest {
            self.push(Task::Release(rest));
        }
        for dependency in first {
            if let Some(ready) = dependency.satisfy() {
                self.run_next(ready);
            }
        }
    }
}
