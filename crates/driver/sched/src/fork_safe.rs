//! A lock whose value a forked child always finds whole.
//!
//! Invariant: no fork happens while the value is being changed.
//!
//! Only a writer defers forks. A reader that is lost to one has left nothing to mend.

use std::ops::{Deref, DerefMut};

use crate::{BriefGuard, BriefLock, Deferral, defer_forks};

/// A value that is read often and changed seldom, and that no thread holds for long.
#[derive(Default)]
pub struct ForkSafe<T>(BriefLock<T>);

struct Writer<'a, T> {
    guard: BriefGuard<'a, T>,
    _deferral: Deferral,
}

impl<T> ForkSafe<T> {
    /// A lock that is free.
    #[cfg(not(models))]
    pub const fn new(value: T) -> Self {
        Self(BriefLock::new(value))
    }

    /// Takes the lock, to look. This costs less than a mutex.
    #[inline]
    pub fn read(&self) -> impl Deref<Target = T> {
        self.0.lock(|_| ())
    }

    /// Takes the lock, to make changes.
    pub fn write(&self) -> impl DerefMut<Target = T> {
        let _deferral = defer_forks();
        Writer { guard: self.0.lock(|_| ()), _deferral }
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
