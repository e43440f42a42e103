//! A spin lock whose value a forked child always finds whole.
//!
//! Invariant: no fork happens while the value is being changed.
//!
//! A writer holds up other threads' forks until it unlocks. A reader does not: if a fork comes
//! while one holds the lock, the child takes the lock over and has nothing to repair. Readers
//! exclude each other too.
//!
//! `defer_forks` makes other threads' calls of `fork` wait until its guard is dropped. The closure
//! that `SpinLock::lock` takes is the repair that a child would make. `cfg(models)` is the build in
//! which the model checker `loom` runs this code, with simulated atomics and threads.

use std::ops::{Deref, DerefMut};

use crate::{ForkGuard, SpinGuard, SpinLock, defer_forks};

/// A value that is read often and changed seldom, and that no thread holds for long.
#[derive(Default)]
pub struct ForkSafe<T>(SpinLock<T>);

struct Writer<'a, T> {
    // Fields are dropped in order, so the lock is free before a fork can go ahead.
    guard: SpinGuard<'a, T>,
    _no_forks: ForkGuard,
}

impl<T> ForkSafe<T> {
    /// A lock that is free.
    #[cfg(not(models))]
    pub const fn new(value: T) -> Self {
        Self(SpinLock::new(value))
    }

    /// Takes the lock, to look. This costs less than a mutex.
    #[inline]
    pub fn read(&self) -> impl Deref<Target = T> {
        self.0.lock(|_| ())
    }

    /// Takes the lock, to make changes.
    pub fn write(&self) -> impl DerefMut<Target = T> {
        let _no_forks = defer_forks();
        Writer { guard: self.0.lock(|_| ()), _no_forks }
    }
}

impl<T> Deref for Writer<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.guard
    }
}

impl<T> DerefMut for Writer<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.guard
    }
}
