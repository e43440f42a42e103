//! Takes the standard library's locks without regard to poisoning.
//!
//! Sluice catches its panics, and fails only the call or the command in which the panic happened.
//! If a lock that was held at the time stayed unusable, other threads would wait for ever.

use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError, TryLockResult};

/// Takes a lock, even if a thread has panicked while it held it.
pub fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The guard from a `try_lock` or the like, unless the lock is held. As with [`lock`], an earlier
/// panic does not count: a thread that polls the lock would do so for ever.
#[inline]
pub fn unless_held<G>(attempt: TryLockResult<G>) -> Option<G> {
    match attempt {
        Ok(guard) => Some(guard),
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        Err(TryLockError::WouldBlock) => None,
    }
}
