//! A fork-aware spin lock: a test-and-set lock with back-off, which a forked child can still take.
//!
//! Invariant: in one process, one thread at a time has the value.
//!
//! A thread that holds a lock at a `fork` does not exist in the child, and an ordinary mutex would
//! stay locked there for ever. This one records which process holds it. A child that finds it held
//! by an ancestor takes it over, and first repairs the value, which may be half changed.
//!
//! No waiter needs to be woken, so unlocking is a plain store.
//!
//! A process is known by its *generation*, a count that rises by one in each forked child.
//! `cfg(models)` is the build in which the model checker `loom` runs this code, with simulated
//! atomics and threads.

use std::hint;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use crate::Process;
use crate::sync::{AtomicU32, UnsafeCell, thread};

const FREE: u32 = 0;
/// A thread that finds the lock held polls this often, then yields until the second count, and from
/// then on sleeps, in case the holder has a lower priority.
const SPINS: u32 = if cfg!(models) { 1 } else { 64 };
const YIELDS: u32 = 128;
const SLEEP: Duration = Duration::from_micros(50);

/// A value that no thread holds for long, or while it waits for anything.
#[derive(Default)]
pub struct SpinLock<T> {
    /// [`FREE`], or one more than the generation of the process that holds it.
    holder: AtomicU32,
    value: UnsafeCell<T>,
}

// SAFETY: the module's invariant gives each thread the value alone.
unsafe impl<T: Send> Sync for SpinLock<T> {}

/// The value of a [`SpinLock`], until this is dropped.
pub struct SpinGuard<'a, T> {
    holder: &'a AtomicU32,
    value: *mut T,
}

impl<T> SpinLock<T> {
    /// A lock that is free.
    #[cfg(not(models))]
    pub const fn new(value: T) -> Self {
        Self { holder: AtomicU32::new(FREE), value: UnsafeCell::new(value) }
    }

    /// A lock that is free. Under the model checker it cannot be a constant.
    #[cfg(models)]
    pub fn new(value: T) -> Self {
        Self { holder: AtomicU32::new(FREE), value: UnsafeCell::new(value) }
    }

    /// Takes the lock. If it was held at a fork, `repair` gets the value first. That must neither
    /// use nor drop any part that a holder may have been changing.
    #[inline]
    pub fn lock(&self, repair: impl FnOnce(&mut T)) -> SpinGuard<'_, T> {
        let own = Process::current().generation() + 1;
        let is_ours = self.holder.compare_exchange(FREE, own, Acquire, Relaxed).is_ok();
        let was_orphaned = !is_ours && self.contend(own) != FREE;
        let mut guard = SpinGuard { holder: &self.holder, value: self.value.get() };
        if was_orphaned {
            repair(&mut guard);
        }
        guard
    }

    /// Waits until no thread of this process holds the lock, and takes it. Returns the holder that
    /// it replaced.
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
                _ => thread::sleep(SLEEP),
            }
        }
    }
}

/// A repair for [`SpinLock::lock`] that gives up the old value. That is leaked, since it may be
/// half changed and so unsafe to drop.
pub fn reset_without_drop<T: Default>(value: &mut T) {
    std::mem::forget(std::mem::take(value));
}

impl<T> Deref for SpinGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: this guard holds the lock, and borrows it.
        unsafe { &*self.value }
    }
}

impl<T> DerefMut for SpinGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this guard holds the lock, and is itself borrowed exclusively.
        unsafe { &mut *self.value }
    }
}

impl<T> Drop for SpinGuard<'_, T> {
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
        let count = SpinLock::new(0u32);
        let add = || (0..50_000).for_each(|_| *count.lock(|_| panic!("nothing forked")) += 1);
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(add))));
        assert_eq!(*count.lock(|_| ()), 200_000);
    }

    #[test]
    fn a_lock_that_another_process_holds_is_repaired_once() {
        let count = SpinLock::new(0);
        count.holder.store(u32::MAX, Relaxed);
        for _ in 0..2 {
            assert_eq!(*count.lock(|count| *count += 1), 1);
        }
    }
}
