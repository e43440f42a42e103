//! The events that kernels make and wait for: `clk_event_t`.
//!
//! They live in a generational arena, one for each launch of the host's. A kernel's handle holds an
//! index in the table and the generation of that place. The generation moves on when the last
//! reference is released, and starts somewhere new in each launch. So a stale, doubly released or
//! made-up handle names nothing, and is ignored.
//!
//! The event of a child kernel ends when the child and all its descendants have, which a join
//! counter tracks. The children that wait for an event are on an intrusive list, whose nodes
//! (*edges*) lie in those children's own records. A place is reused once its event has no
//! references and nothing more to do.
//!
//! A *record* is the memory that describes a pending child, a `NewChild` is one that is being
//! enqueued, and an `EdgeRef` owns a list of edges. An event is *inner* to the event of its
//! kernel's nearest ancestor that has one. Unused places are on a free list for each worker thread,
//! with a central list behind those, and the table grows by `BATCH` places at a time.

use std::num::NonZeroU32;
use std::sync::atomic;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use sluice_os::now;
use sluice_os::sync::{AtomicBool, AtomicU32, AtomicU64, Mutex, MutexGuard, lock};

use super::EventId;
use super::child::{EdgeRef, NewChild};
use super::free_list::{BATCH, CentralFreeList, LocalFreeList};

/// What a live event counts for against the cap on memory for a launch's pending children.
pub const EVENT_BYTES: i64 = size_of::<Event>() as i64;

/// A launch's events.
pub struct Events {
    table: boxcar::Vec<Box<[Event; BATCH]>>,
    central: CentralFreeList<EventId>,
    first_generation: u32,
}

/// One place in the table.
#[derive(Default)]
pub struct Event {
    /// The join counter: how many kernels and inner events must still end before this does. Workers
    /// add to it in advance and subtract late, so it may be higher than that.
    unfinished: AtomicU64,
    /// Set if its command, or a descendant of that, did not run.
    pub has_failed: AtomicBool,
    /// It changes under the lock, but may be read without.
    generation: AtomicU32,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    references: u32,
    phase: Phase,
    /// The event of the nearest ancestor that has one.
    outer: Option<EventId>,
    waiters: Option<EdgeRef>,
    profile: Option<Box<Profile>>,
}

/// Who will end an event, or how it ended.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Phase {
    /// A kernel will set its status.
    User,
    /// A user event that children count in. Setting it takes 1 from its join counter, and from then
    /// on it is like a command's.
    Join,
    /// It belongs to a child or a marker, and ends when its join counter reaches 0.
    Command,
    /// All went well.
    #[default]
    Complete,
    /// What waits for it does not run.
    Failed,
}

#[derive(Default)]
struct Profile {
    started: u64,
    ended: u64,
    completed: u64,
    /// Addresses in global memory that want the times.
    captures: Vec<usize>,
}

/// What became of a user event that was set.
pub enum SetEvent {
    Ended(EndedEvent),
    /// The caller has a count of 1 in its join counter to subtract.
    Join,
}

/// What is left to do when an event has ended.
pub struct EndedEvent {
    pub waiters: Option<EdgeRef>,
    pub has_failed: bool,
    pub outer: Option<EventId>,
    /// Whether its place should be recycled.
    pub is_unreferenced: bool,
}

impl Events {
    pub fn new() -> Self {
        // An odd step near 2^32 over the golden ratio keeps launches far apart.
        static NEXT: atomic::AtomicU32 = atomic::AtomicU32::new(1);
        let first_generation = NEXT.fetch_add(0x9e37_79b9, Relaxed);
        Self { table: boxcar::Vec::new(), central: CentralFreeList::default(), first_generation }
    }

    pub fn get(&self, id: EventId) -> &Event {
        self.place(id).expect("an id comes from this table")
    }

    /// The event that `handle` names, unless it has been released.
    pub fn find(&self, handle: u64) -> Option<(EventId, &Event)> {
        let id = EventId(NonZeroU32::new(handle as u32)?);
        Some((id, self.place(id).filter(|event| event.is_named_by(handle))?))
    }

    /// Makes an event with one reference and a join counter of 1, and returns its handle too.
    /// Returns `None` if the table is full.
    pub fn create(
        &self,
        free: &mut LocalFreeList<EventId>,
        phase: Phase,
        outer: Option<EventId>,
        is_profiled: bool,
    ) -> Option<(EventId, u64)> {
        let id = free.take(&self.central, 0, |free| self.grow(free))?;
        let event = self.get(id);
        event.unfinished.store(1, Relaxed);
        event.has_failed.store(false, Relaxed);
        let profile = is_profiled.then(Box::default);
        *lock(&event.state) = State { references: 1, phase, outer, waiters: None, profile };
        Some((id, u64::from(event.generation.load(Relaxed)) << 32 | u64::from(id.0.get())))
    }

    pub fn recycle(&self, free: &mut LocalFreeList<EventId>, id: EventId) {
        free.put(id, &self.central, 0);
    }

    fn place(&self, EventId(id): EventId) -> Option<&Event> {
        let index = id.get() as usize - 1;
        Some(&self.table.get(index / BATCH)?[index % BATCH])
    }

    fn grow(&self, free: &mut Vec<EventId>) {
        let new = |_| Event { generation: self.first_generation.into(), ..Event::default() };
        let first = self.table.push(Box::new(std::array::from_fn(new))) * BATCH + 1;
        // The last id is left out, since it could spell `CLK_NULL_EVENT`.
        if first + BATCH < u32::MAX as usize {
            let ids = (first..first + BATCH).rev().filter_map(|id| NonZeroU32::new(id as u32));
            free.extend(ids.map(EventId));
        }
    }
}

impl Event {
    fn is_named_by(&self, handle: u64) -> bool {
        self.generation.load(Relaxed) == (handle >> 32) as u32
    }

    /// Takes the lock, unless another thread has released `handle` since it was found.
    fn lock_for(&self, handle: u64) -> Option<MutexGuard<'_, State>> {
        let state = lock(&self.state);
        if state.references > 0 && self.is_named_by(handle) { Some(state) } else { None }
    }

    pub fn retain(&self, handle: u64) {
        if let Some(mut state) = self.lock_for(handle) {
            state.references = state.references.saturating_add(1);
        }
    }

    /// Returns whether its place should be recycled.
    pub fn release(&self, handle: u64) -> bool {
        let Some(mut state) = self.lock_for(handle) else { return false };
        state.references -= 1;
        if state.references > 0 {
            return false;
        }
        self.generation.store(self.generation.load(Relaxed).wrapping_add(1), Relaxed);
        // Nothing can set a user event now, so its waiters will never run, and its place can be
        // reused even if it has not ended. A command's event must end first.
        state.phase != Phase::Command
    }

    /// Makes `child` wait for this event, unless it has ended. If it has failed, the child is
    /// cancelled.
    pub fn add_waiter(&self, handle: u64, child: &mut NewChild) {
        if let Some(mut state) = self.lock_for(handle) {
            state.add_waiter(child);
        }
    }

    /// The same, for an event that has no handle and that the caller keeps from ending.
    pub fn add_waiter_while_held(&self, child: &mut NewChild) {
        lock(&self.state).add_waiter(child);
    }

    /// Sets a user event. Returns `None` for any other, or for one that has been set.
    pub fn set_status(&self, handle: u64, has_failed: bool) -> Option<SetEvent> {
        let mut state = self.lock_for(handle)?;
        match state.phase {
            Phase::User => Some(SetEvent::Ended(state.end(has_failed))),
            Phase::Join => {
                state.phase = Phase::Command;
                Some(SetEvent::Join)
            }
            _ => None,
        }
    }

    /// Counts one more child in a user event. Returns whether that has made it a join, which is
    /// then inner to `outer`.
    pub fn join(&self, outer: Option<EventId>) -> bool {
        self.add_unfinished(1);
        let mut state = lock(&self.state);
        state.outer = outer;
        std::mem::replace(&mut state.phase, Phase::Join) == Phase::User
    }

    pub fn phase(&self) -> Phase {
        lock(&self.state).phase
    }

    /// The event that this one is inner to.
    pub fn outer(&self) -> Option<EventId> {
        lock(&self.state).outer
    }

    /// Adds to the join counter. The caller must hold part of the count already.
    pub fn add_unfinished(&self, count: u64) {
        self.unfinished.fetch_add(count, Relaxed);
    }

    /// Subtracts from the join counter, and ends the event if that leaves 0.
    pub fn count_down(&self, count: u64) -> Option<EndedEvent> {
        let before = self.unfinished.fetch_sub(count, AcqRel);
        debug_assert!(before >= count, "an event ends once");
        if before != count {
            return None;
        }
        Some(lock(&self.state).end(self.has_failed.load(Relaxed)))
    }

    /// Records the time at which its kernel starts.
    pub fn note_start(&self) {
        if let Some(profile) = &mut lock(&self.state).profile {
            profile.started = now();
        }
    }

    /// Records the time at which its kernel's own work-items have ended.
    pub fn note_end(&self) {
        if let Some(profile) = &mut lock(&self.state).profile {
            profile.ended = now();
        }
    }

    /// For `capture_event_profiling_info`: has the times written to `into` when the event
    /// completes, or now if it has.
    ///
    /// # Safety
    /// `into` must have room for two values until the launch ends.
    pub unsafe fn capture(&self, handle: u64, into: *mut u64) {
        let Some(mut state) = self.lock_for(handle) else { return };
        let phase = state.phase;
        if let Some(profile) = &mut state.profile {
            profile.captures.push(into.expose_provenance());
            if phase == Phase::Complete {
                profile.deliver();
            }
        }
    }
}

impl State {
    fn add_waiter(&mut self, child: &mut NewChild) {
        match self.phase {
            Phase::User | Phase::Join | Phase::Command => child.wait_in(&mut self.waiters),
            Phase::Failed => child.cancel(),
            Phase::Complete => {}
        }
    }

    fn end(&mut self, has_failed: bool) -> EndedEvent {
        debug_assert!(matches!(self.phase, Phase::User | Phase::Command), "an event ends once");
        self.phase = if has_failed { Phase::Failed } else { Phase::Complete };
        if !has_failed && let Some(profile) = &mut self.profile {
            profile.completed = now();
            profile.deliver();
        }
        let (waiters, outer) = (self.waiters.take(), self.outer);
        EndedEvent { waiters, has_failed, outer, is_unreferenced: self.references == 0 }
    }
}

impl Profile {
    fn deliver(&mut self) {
        // Programs take 0 to mean that nothing was written.
        let times = [self.ended, self.completed].map(|at| at.saturating_sub(self.started).max(1));
        for address in self.captures.drain(..) {
            // SAFETY: `capture`'s caller vouches for the address.
            unsafe { (address as *mut [u64; 2]).write_unaligned(times) };
        }
    }
}
