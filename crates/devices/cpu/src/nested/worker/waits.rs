//! What a worker thread does for work-items that wait (`cl_sluice_wait`) or poll.
//!
//! The compiler ends such a work-item, and enqueues a *continuation*, a child that goes on from
//! there. So a wait holds no thread. Little else is needed:
//!
//! - A *join* is a user event in whose join counter one work-item's children count.
//! - A *gate* is an event that stands for the end of a kernel with suspended work-items. It is the
//!   scope of the kernel and its continuations, and not of its children, which may wait for it.
//! - A continuation that *yields* is put off until the worker has nothing else to run.
//! - A *stash* is a chunk of the launch's memory, with a copy of a suspended group's.
//!
//! A child's *scope* is the innermost event that waits for it. `Stopped` is the error which says
//! that the whole launch has failed.

use std::ptr::{self, NonNull};

use sluice_abi::nested::{EVENT_FAILED, EVENT_PENDING};

use super::NestedWorker;
use crate::nested::allocator::{Chunk, SizeClass};
use crate::nested::child::{Child, ChildRef, Kind};
use crate::nested::events::Phase;
use crate::nested::task::Task;
use crate::nested::usage::Delta;
use crate::nested::{EventId, Stopped};

/// What a kernel that waits may ask about its own record.
#[derive(Default)]
pub struct Running {
    local_bytes: u32,
    has_failed_dependency: bool,
}

impl Running {
    pub fn of(child: ChildRef) -> Self {
        let has_failed_dependency = child.has_failed_dependency();
        Self { local_bytes: child.local_bytes, has_failed_dependency }
    }
}

impl NestedWorker<'_> {
    /// Counts a new child in the event that is to wait for it, and returns that event.
    #[inline(always)]
    pub(super) fn count_in_scope(&mut self, kind: Kind, join: u64) -> Option<EventId> {
        if join == 0 && (!self.scope.is_gate || kind.is_continuation()) {
            self.count_new_child();
            return self.scope.event;
        }
        self.count_outside_scope(join)
    }

    fn count_outside_scope(&mut self, join: u64) -> Option<EventId> {
        let events = &self.nested.events;
        let outer = match self.scope.event {
            Some(gate) if self.scope.is_gate => events.get(gate).outer(),
            scope => scope,
        };
        let join = events.find(join);
        // A join counts once in the event around it, for all its children.
        if join.is_none_or(|(_, join)| join.join(outer)) {
            if !self.scope.is_gate {
                self.count_new_child();
            } else if let Some(outer) = outer {
                // The gate holds a count there, and the running kernel holds one in the gate.
                events.get(outer).add_unfinished(1);
            }
        }
        join.map(|(id, _)| id).or(outer)
    }

    /// Makes a gate the scope of a kernel that is about to start, unless it is a continuation and so
    /// has one. The gate takes over the kernel's count in its old scope.
    #[cold]
    pub(super) fn enter_gate(&mut self, child: &mut Child) -> Result<(), Stopped> {
        if !child.get().kind.is_continuation() {
            let (gate, handle) = self.create_event(Phase::Command, child.get().scope)?;
            self.nested.events.get(gate).release(handle);
            child.header_mut().scope = Some(gate);
            self.prepare_to_run(child.get());
        }
        Ok(())
    }

    /// Keeps a continuation that yields out of the deque.
    #[cold]
    pub(super) fn put_off(&mut self, mut child: Child) {
        child.header_mut().kind = Kind::Continuation;
        self.state.yielded.push(child);
    }

    /// Gives a turn to each continuation that has been put off, the oldest first.
    #[cold]
    pub(super) fn resume_yielded(&mut self) {
        while let Some(child) = self.state.yielded.pop() {
            self.push(Task::Start(child));
        }
    }

    fn stash_class(&self, words: u32) -> Result<(SizeClass, Delta), Stopped> {
        let class = SizeClass::fitting(8 * words as usize).ok_or_else(|| self.out_of_memory())?;
        Ok((class, Delta { children: 0, bytes: class.bytes() as i64 }))
    }

    /// # Safety
    /// `from` must have this many words, at least one.
    pub(super) unsafe fn stash(&mut self, from: *const u64, words: u32) -> Result<u64, Stopped> {
        self.nested.check()?;
        let (class, cost) = self.stash_class(words)?;
        self.add_usage(cost)?;
        let chunk = self.allocate(class)?.into_raw().as_ptr();
        // SAFETY: the chunk is aligned, unshared and large enough. The caller vouches for `from`.
        unsafe { chunk.cast::<u64>().copy_from_nonoverlapping(from, words as usize) };
        Ok(chunk.expose_provenance() as u64)
    }

    /// # Safety
    /// `stash` must be of this launch and of this many words, and not be used again. `to` must have
    /// room for it.
    pub(super) unsafe fn unstash(
        &mut self,
        stash: u64,
        to: *mut u64,
        words: u32,
    ) -> Result<(), Stopped> {
        let (class, cost) = self.stash_class(words)?;
        let chunk = ptr::with_exposed_provenance_mut::<u8>(stash as usize);
        // SAFETY: the caller vouches that this is a chunk which `stash` took for that class.
        unsafe {
            to.copy_from_nonoverlapping(chunk.cast(), words as usize);
            let chunk = Chunk::from_raw(NonNull::new_unchecked(chunk));
            self.state.cache.put(&self.nested.allocator, class, chunk);
        }
        self.counter.subtract(cost);
        Ok(())
    }

    pub(super) fn event_status(&mut self, handle: u64) -> Result<i32, Stopped> {
        Ok(match self.nested.events.find(handle).map(|(_, event)| event.phase()) {
            Some(Phase::User | Phase::Join | Phase::Command) => EVENT_PENDING,
            Some(Phase::Complete) => 0,
            Some(Phase::Failed) | None => EVENT_FAILED,
        })
    }

    pub(super) fn wait_status(&mut self) -> Result<i32, Stopped> {
        Ok(if self.running.has_failed_dependency { EVENT_FAILED } else { 0 })
    }

    pub(super) fn local_argument_bytes(&mut self) -> Result<u32, Stopped> {
        Ok(self.running.local_bytes)
    }
}
