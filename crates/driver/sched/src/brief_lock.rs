//! A lock for a few instructions, which a forked child can still take.
//!
//! Invariant: in one process, one thread at a time has the value.
//!
//! A thread that holds a lock at a `fork` does not exist in the child, and an ordinary mutex would
//! stay locked there for ever. This one records the holder's process. A child that finds it held by
//! an ancestor takes it over, and first mends the value, which may be half changed.
//!
//! Nobody sleeps on it, so letting go is a plain store.

use std::hint;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use crate::Process;
use crate::sync::{AtomicU32, UnsafeCell, thread};

const FREE: u32 = 0;
/// A thread that finds the lock held polls this often, then yields until the second count, and from
/// then on naps, in case the holder has a lower priority.
const SPINS: u32 = if cfg!(models) { 1 } else { 64 };
const YIELDS: u32 = 128;
const NAP: Duration = Duration::from_micros(50);

/// A value that no thread holds for long, or while it waits for anything.
#[derive(Default)]
pub struct BriefLock<T> {
    holder: AtomicU32,
    value: UnsafeCell<T>,
}

// SAFETY: the module's invariant gives each thread the value alone.
unsafe impl<T: Send> Sync for BriefLock<T> {}

/// The value of a [`BriefLock`], until this is dropped.
pub struct BriefGuard<'a, T> {
    holder: &'a AtomicU32,
    value: *mut T,
}

impl<T> BriefLock<T> {
    /// A lock that is free.
    #[cfg(not(models))]
    pub const fn new(value: T) -> Self {
        Self { holder: AtomicU32::new(FREE), value: UnsafeCell::new(value) }
    }

    /// A simulated one cannot be a constant.
    #[cfg(models)]
    pub fn new(value: T) -> Self {
        Self { holder: AtomicU32::new(FREE), value: UnsafeCell::new(value) }
    }

    /// Takes the lock. If it was held at a fork, `mend` gets the value first. That must neither use
    /// nor drop any part that a holder may have been changing.
    #[inline]
    pub fn lock(&self, mend: impl FnOnce(&mut T)) -> BriefGuard<'_, T> {
        let own = Process::current().number() + 1;
        let is_ours = self.holder.compare_exchange(FREE, own, Acquire, Relaxed).is_ok();
        let was_orphaned = !is_ours && self.contend(own) != FREE;
        let mut guard = BriefGuard { holder: &self.holder, value: self.value.get() };
        if was_orphaned {
            mend(&mut guard);
        }
        guard
    }

    /// Returns the holder that it replaced.
    #[cold]
    fn contend(&self, own: u32) -> u32 {
        let mut tries = 0u32;
        loop {
            let take = |holder| (holder != own).then_some(own);
            if let Ok(holder) = self.holder.fetch_update(Acquire, Relaxed, take) {
                return holder;
            }
            tries = tries.saturating_add(1);
            match tries {
                ..SPINS => hint::spin_loop(),
                SPINS..YIELDS => thread::yield_now(),
                _ => thread::sleep(NAP),
            }
        }
    }
}

impl<T> Deref for BriefGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: this guard holds the lock, and borrows it.
        unsafe { &*self.value }
    }
}

impl<T> DerefMut for BriefGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as above.
        unsafe { &mut *self.value }
    }
}

impl<T> Drop for BriefGuard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.holder.store(FREE, Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_take_turns() {
        let count = BriefLock::new(0u32);
        let add = || (0..50_000).for_each(|_| *count.lock(|_| panic!("nothing forked")) += 1);
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(add))));
        assert_eq!(*count.lock(|_| ()), 200_000);
    }

    #[test]
    fn a_lock_that_another_process_holds_is_mended_once() {
        let count = BriefLock::new(0);
        count.holder.store(u32::MAX, Relaxed);
        for _ in 0..2 {
            assert_eq!(*count.lock(|count| *count += 1), 1);
        }
    }
}

/// Empties a value that may be half changed, without dropping it.
pub(crate) fn forsake<T: Default>(value: &mut T) {
    std::mem::forget(std::mem::take(value));
}
