//! Callbacks that were due as soon as they were set.
//!
//! A short command often ends before the application can set its callback. The worker that ran it
//! is then still searching, and starts the callback much sooner than a thread could be woken.
//!
//! Invariant: an errand stays here only while a worker is searching. Whoever leaves one, and
//! whoever stops searching, then calls [`Pool::return_errand`], as the pool does for jobs.

use std::sync::atomic::Ordering::SeqCst;

use sluice_sched::sync::{AtomicBool, Mutex, lock};
use sluice_sched::{Callbacks, Errand};

use super::Pool;

/// Room for one errand, which can be polled without its lock.
#[derive(Default)]
pub struct Tray {
    errand: Mutex<Option<Errand>>,
    is_full: AtomicBool,
}

impl Tray {
    pub fn is_full(&self) -> bool {
        self.is_full.load(SeqCst)
    }

    /// Returns what it held.
    pub fn replace(&self, errand: Option<Errand>) -> Option<Errand> {
        let mut held = lock(&self.errand);
        self.is_full.store(errand.is_some(), SeqCst);
        std::mem::replace(&mut held, errand)
    }
}

impl Pool {
    /// Has a searching worker run `due`, if that is quicker than the usual way.
    pub fn call_back(&self, due: Callbacks) {
        if self.census.get().searching() > 0
            && let Some(errand) = due.into_errand()
        {
            drop(self.tray.replace(Some(errand)));
            self.return_errand();
        }
    }

    /// Sends an errand the usual way, if no worker will come for it.
    #[inline]
    pub(super) fn return_errand(&self) {
        if self.tray.is_full() && self.census.get().searching() == 0 {
            drop(self.tray.replace(None));
        }
    }
}
