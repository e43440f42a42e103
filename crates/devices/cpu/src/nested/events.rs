//! Device events.
//!
//! A kernel holds an event as its place in the family's table and that place's generation. The
//! generation moves on when the last reference is released, and starts somewhere new in each
//! family. So a stale, doubly released or made-up handle names nothing, and is ignored.
//!
//! A place is reused once its event has no references and nothing more to do.

use std::num::NonZeroU32;
use std::sync::atomic;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use sluice_sched::now;
use sluice_sched::sync::{AtomicBool, AtomicU32, AtomicU64, Mutex, MutexGuard, lock};

use super::EventId;
use super::child::{ChildRef, EdgeRef};
use super::recycle::{BATCH, Depot, Spares};

/// What a live event counts for against the memory cap.
pub const EVENT_BYTES: i64 = size_of::<Event>() as i64;

/// A family's events.
pub struct Events {
    table: boxcar::Vec<Box<[Event; BATCH]>>,
    depot: Depot<EventId>,
    first_generation: u32,
}

/// One place in the table.
#[derive(Default)]
pub struct Event {
    /// How many [claims](super::member) keep it from ending.
    claims: AtomicU64,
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
    /// It ends with its last claim.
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

/// What is left to do when an event has ended.
pub struct Ending {
    pub waiters: Option<EdgeRef>,
    pub has_failed: bool,
    pub outer: Option<EventId>,
    /// Whether its place should be recycled.
    pub is_unreferenced: bool,
}

impl Events {
    pub fn new() -> Self {
        // An odd step near 2^32 over the golden ratio keeps families far apart.
        static NEXT: atomic::AtomicU32 = atomic::AtomicU32::new(1);
        let first_generation = NEXT.fetch_add(0x9e37_79b9, Relaxed);
        Self { table: boxcar::Vec::new(), depot: Depot::default(), first_generation }
    }

    pub fn get(&self, id: EventId) -> &Event {
        self.place(id).expect("an id comes from this table")
    }

    /// The event that `handle` names, unless it has been released.
    pub fn find(&self, handle: u64) -> Option<(EventId, &Event)> {
        let id = EventId(NonZeroU32::new(handle as u32)?);
        Some((id, self.place(id).filter(|event| event.is_named_by(handle))?))
    }

    /// Makes an event with one reference and one claim, and returns its handle too. Returns `None`
    /// if the table is full.
    pub fn create(
        &self,
        spares: &mut Spares<EventId>,
        phase: Phase,
        outer: Option<EventId>,
        is_profiled: bool,
    ) -> Option<(EventId, u64)> {
        let id = spares.take(&self.depot, 0, |spares| self.grow(spares))?;
        let event = self.get(id);
        event.claims.store(1, Relaxed);
        event.has_failed.store(false, Relaxed);
        let profile = is_profiled.then(Box::default);
        *lock(&event.state) = State { references: 1, phase, outer, waiters: None, profile };
        Some((id, u64::from(event.generation.load(Relaxed)) << 32 | u64::from(id.0.get())))
    }

    pub fn recycle(&self, spares: &mut Spares<EventId>, id: EventId) {
        spares.put(id, &self.depot, 0);
    }

    fn place(&self, EventId(id): EventId) -> Option<&Event> {
        let index = id.get() as usize - 1;
        Some(&self.table.get(index / BATCH)?[index % BATCH])
    }

    fn grow(&self, spares: &mut Vec<EventId>) {
        let new = |_| Event { generation: self.first_generation.into(), ..Event::default() };
        let first = self.table.push(Box::new(std::array::from_fn(new))) * BATCH + 1;
        // The last id is left out, since it could spell `CLK_NULL_EVENT`.
        if first + BATCH < u32::MAX as usize {
            let ids = (first..first + BATCH).rev().filter_map(|id| NonZeroU32::new(id as u32));
            spares.extend(ids.map(EventId));
        }
    }
}

impl Event {
    fn is_named_by(&self, handle: u64) -> bool {
        self.generation.load(Relaxed) == (handle >> 32) as u32
    }

    /// Takes the lock, unless another thread has released `handle` since it was found.
    fn lock_for(&self, handle: u64) -> Option<MutexGuard<'_, State>> {
        Some(lock(&self.state)).filter(|state| state.references > 0 && self.is_named_by(handle))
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
        // Nothing can set a user event now, so its waiters are stuck wherever it is.
        state.phase != Phase::Command
    }

    /// Makes `child` wait through its edge `index`. Returns false if there is nothing to wait for.
    ///
    /// # Safety
    /// As for [`ChildRef::set_edge`].
    pub unsafe fn add_waiter(&self, handle: u64, child: ChildRef, index: usize) -> bool {
        let Some(mut state) = self.lock_for(handle) else { return false };
        match state.phase {
            Phase::User | Phase::Command => {
                // SAFETY: the caller vouches for the edge.
                state.waiters = Some(unsafe { child.set_edge(index, state.waiters) });
                return true;
            }
            Phase::Failed => child.is_doomed.store(true, Relaxed),
            Phase::Complete => {}
        }
        false
    }

    /// Ends a user event. Returns `None` for any other, or for one that has ended.
    pub fn set_status(&self, handle: u64, has_failed: bool) -> Option<Ending> {
        let mut state = self.lock_for(handle).filter(|state| state.phase == Phase::User)?;
        Some(state.end(has_failed))
    }

    /// Adds claims. The caller must have one already.
    pub fn claim(&self, count: u64) {
        self.claims.fetch_add(count, Relaxed);
    }

    /// Gives up claims, and ends the event if they were the last.
    pub fn unclaim(&self, count: u64) -> Option<Ending> {
        let is_last = self.claims.fetch_sub(count, AcqRel) == count;
        is_last.then(|| lock(&self.state).end(self.has_failed.load(Relaxed)))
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

    /// Has the times written to `into` when the event completes, or now if it has.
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
    fn end(&mut self, has_failed: bool) -> Ending {
        self.phase = if has_failed { Phase::Failed } else { Phase::Complete };
        if let Some(profile) = self.profile.as_mut().filter(|_| !has_failed) {
            profile.completed = now();
            profile.deliver();
        }
        let (waiters, outer) = (self.waiters.take(), self.outer);
        Ending { waiters, has_failed, outer, is_unreferenced: self.references == 0 }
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
