//! A lazily made value of which each process has its own.
//!
//! Invariant: once its fork handlers have run, a child never uses a value that its parent's threads
//! may have been changing.
//!
//! A child inherits its parent's memory but not its threads, so an inherited thread pool has no
//! threads, and an inherited mutex may stay locked for ever. Each value here is therefore tagged
//! with the process that made it, as a `Process`: a count that rises by one in each forked child. A
//! child that finds another's tag makes a new value, and leaks the old one.

use std::marker::PhantomData;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::Process;

/// A value that is made when it is first needed in each process, and never dropped.
pub struct PerProcess<T: 'static> {
    /// Null, or a box that is never freed.
    slot: AtomicPtr<Slot<T>>,
    is_for_preloaded_code: bool,
    /// Threads share the value, so this is `Sync` only if that is.
    shared: PhantomData<&'static T>,
}

struct Slot<T: 'static> {
    owner: Process,
    /// The value that this one replaces, which an ancestor of the owner made.
    inherited: Option<&'static T>,
    /// Only the owner's threads fill it or wait for it, so a fork cannot strand a waiter.
    value: OnceLock<T>,
}

impl<T> PerProcess<T> {
    /// Holds nothing yet.
    pub const fn empty() -> Self {
        Self {
            slot: AtomicPtr::new(ptr::null_mut()),
            is_for_preloaded_code: false,
            shared: PhantomData,
        }
    }

    /// The same, for code that stands in for the C library's functions, and so is called from
    /// signal handlers and from other libraries' fork handlers. The memory allocator may be locked
    /// during such a fork handler. So a child goes on using its parent's value until this crate's
    /// own fork handler has run, and finding the value needs no thread-local variable.
    pub const fn for_preloaded_code() -> Self {
        Self { is_for_preloaded_code: true, ..Self::empty() }
    }

    /// This process's value, if it has made one.
    #[inline]
    pub fn existing(&self) -> Option<&'static T> {
        let slot = self.slot()?;
        if slot.owner == self.process() { slot.value.get() } else { None }
    }

    /// This process's value. If there is none, one thread calls `make`, and others wait for it.
    #[inline]
    pub fn get(&self, make: impl FnOnce() -> T) -> &'static T {
        self.get_or_inherit(|_| make())
    }

    /// The same, for a value that starts as its default.
    #[inline]
    pub fn get_or_default(&self) -> &'static T
    where
        T: Default,
    {
        self.get(T::default)
    }

    /// The same, but `make` is given the value of the process that this one was forked from, if
    /// there is one. It must not wait for any lock in the inherited value.
    #[inline]
    pub fn get_or_inherit(&self, make: impl FnOnce(Option<&T>) -> T) -> &'static T {
        self.existing().unwrap_or_else(|| {
            let slot = self.own_slot();
            slot.value.get_or_init(|| make(slot.inherited))
        })
    }

    /// `as_last_recorded` is one load, and takes a new child for its parent until this crate's fork
    /// handler has run. `current` is right even before that.
    #[inline]
    fn process(&self) -> Process {
        if self.is_for_preloaded_code { Process::as_last_recorded() } else { Process::current() }
    }

    #[inline]
    fn slot(&self) -> Option<&'static Slot<T>> {
        // SAFETY: it is null, or a box that `own_slot` filled before it published and leaked it.
        unsafe { self.slot.load(Acquire).as_ref() }
    }

    /// This process's slot, which is put in place if need be.
    #[cold]
    fn own_slot(&self) -> &'static Slot<T> {
        let owner = self.process();
        loop {
            let held = self.slot();
            if let Some(slot) = held
                && slot.owner == owner
            {
                return slot;
            }
            let inherited = held.and_then(|slot| slot.value.get());
            let new = Box::into_raw(Box::new(Slot { owner, inherited, value: OnceLock::new() }));
            let held = held.map_or(ptr::null(), ptr::from_ref).cast_mut();
            // Whichever thread wins this race, the next round finds its slot.
            let _ = self.slot.compare_exchange(held, new, Release, Relaxed);
        }
    }
}
