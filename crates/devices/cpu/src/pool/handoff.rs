//! Hands a callback to a worker that is *searching*: awake, and polling for work.
//!
//! A short command often ends before the application can set its event callback, which is then due
//! at once. It must not run on the application's thread, so the usual way is to wake the thread
//! that runs callbacks. But the worker that ran the command is still searching, and can start the
//! callback much sooner. It finds it in a slot that it polls. Dropping a callback that was taken
//! from the slot sends it the usual way.
//!
//! Invariant: a callback stays in the slot only while a worker is searching. Whoever fills the
//! slot, and whoever stops searching, then calls [`Pool::release_unclaimed_callback`].
//!
//! `Callbacks` are those that are due, and a `DeferredCallback` is a lone one that was taken from
//! them for another thread to run.

use std::sync::atomic::Ordering::SeqCst;

use sluice_os::sync::{AtomicBool, Mutex, lock};
use sluice_sched::{Callbacks, DeferredCallback};

use super::Pool;

/// Room for one callback, which can be polled without its lock.
#[derive(Default)]
pub struct CallbackSlot {
    callback: Mutex<Option<DeferredCallback>>,
    is_full: AtomicBool,
}

impl CallbackSlot {
    pub fn is_full(&self) -> bool {
        self.is_full.load(SeqCst)
    }

    /// Returns what it held.
    pub fn replace(&self, callback: Option<DeferredCallback>) -> Option<DeferredCallback> {
        let mut held = lock(&self.callback);
        self.is_full.store(callback.is_some(), SeqCst);
        std::mem::replace(&mut held, callback)
    }
}

impl Pool {
    /// Has a searching worker run `due`, if that is quicker than the usual way.
    pub fn call_back(&self, due: Callbacks) {
        if self.counts.get().searching() > 0
            && let Some(callback) = due.into_deferred()
        {
            drop(self.callback_slot.replace(Some(callback)));
            self.release_unclaimed_callback();
        }
    }

    /// Sends the callback in the slot the usual way, if no worker will come for it.
    #[inline]
    pub(super) fn release_unclaimed_callback(&self) {
        if self.callback_slot.is_full() && self.counts.get().searching() == 0 {
            drop(self.callback_slot.replace(None));
        }
    }
}
