//! Jobs that no thread has started.

use std::cell::Cell;
use std::collections::VecDeque;
use std::ptr;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use sluice_device::Job;
use sluice_sched::sync::{AtomicU64, AtomicUsize, Mutex, lock, thread_local};
use sluice_sched::{Event, unless_held};

use super::Task;

/// How far into the queue a waiter looks for a job of its own.
const WAITER_REACH: usize = 16;

/// A queue whose length can be polled without its lock.
#[derive(Default)]
pub struct Ready {
    jobs: Mutex<VecDeque<Job>>,
    length: AtomicUsize,
    pushes: AtomicU64,
}

impl Ready {
    pub fn is_empty(&self) -> bool {
        self.length.load(SeqCst) == 0
    }

    /// How many jobs there have ever been.
    pub fn pushes(&self) -> u64 {
        self.pushes.load(Relaxed)
    }

    /// If there is a job, a number that tells the oldest from any later one. It is a hint.
    pub fn oldest(&self) -> Option<u64> {
        let length = self.length.load(Relaxed) as u64;
        (length > 0).then(|| self.pushes().wrapping_sub(length))
    }

    pub fn push(&self, job: Job) {
        let mut jobs = lock(&self.jobs);
        jobs.push_back(job);
        self.pushes.store(self.pushes() + 1, Relaxed);
        self.length.store(jobs.len(), SeqCst);
    }

    /// Moves the oldest job to `slot`, or for a waiter the oldest that its event covers. This gives
    /// up rather than sleep on the lock, so callers poll.
    pub fn poll(&self, awaited: Option<&Event>, slot: &mut Option<Job>) -> Option<Task> {
        if self.is_empty() {
            return None;
        }
        let mut jobs = unless_held(self.jobs.try_lock())?;
        let is_allowed = |job: &Job| awaited.is_none_or(|e| e.covers(job.completion.event()));
        let index = jobs.iter().take(WAITER_REACH).position(is_allowed)?;
        self.length.store(jobs.len() - 1, Relaxed);
        *slot = jobs.remove(index);
        Some(Task::Start)
    }

    pub fn take_all(&self) -> VecDeque<Job> {
        let mut jobs = lock(&self.jobs);
        self.length.store(0, Relaxed);
        std::mem::take(&mut jobs)
    }

    /// Calls `end`, and keeps in `slot` the first job that it makes ready. A chain of
    /// commands then stays on one core, and takes no lock here.
    pub fn catch_successor<T>(&self, slot: &mut Option<Job>, end: impl FnOnce() -> T) -> T {
        struct Restore(Option<Catcher>);
        impl Drop for Restore {
            fn drop(&mut self) {
                CATCHER.set(self.0);
            }
        }

        let _restore = Restore(CATCHER.replace(Some(Catcher { ready: self, slot })));
        end()
    }

    /// Gives `job` to a [`catch_successor`](Self::catch_successor) on this thread, or else to
    /// `otherwise`.
    #[inline]
    pub fn offer(&self, job: Job, otherwise: impl FnOnce(Job)) {
        match CATCHER.get() {
            Some(catcher) if ptr::eq(catcher.ready, self) => {
                CATCHER.set(None);
                // SAFETY: the catcher is set only while the slot's borrower waits for `end`.
                unsafe { *catcher.slot = Some(job) };
            }
            _ => otherwise(job),
        }
    }
}

#[derive(Clone, Copy)]
struct Catcher {
    ready: *const Ready,
    slot: *mut Option<Job>,
}

thread_local!(static CATCHER: Cell<Option<Catcher>> = const { Cell::new(None) });
