//! The ready queue: jobs whose wait lists have ended, and which no thread has started.
//!
//! It is first in, first out, under a mutex. The pool's own threads take the oldest job. A
//! *waiter*, a thread of the application that helps while it blocks on an event, takes only a job
//! that this event *covers*: one that must end before the event can.
//!
//! There is also a scheduler bypass, as in TBB: a thread that ends one job keeps the first job that
//! this makes ready, and runs it next.
//!
//! A *job* is a command with the handle that ends its event. `Task::Start` tells the caller to
//! start the job that has been put in its `slot`.

use std::cell::Cell;
use std::collections::VecDeque;
use std::ptr;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use sluice_device::Job;
use sluice_os::sync::{AtomicU64, AtomicUsize, Mutex, lock, thread_local};
use sluice_os::unless_held;
use sluice_sched::Event;

use super::Task;

/// How far into the queue a waiter looks for a job of its own.
const WAITER_LOOKAHEAD: usize = 16;

/// A queue whose length can be polled without its lock.
#[derive(Default)]
pub struct ReadyQueue {
    jobs: Mutex<VecDeque<Job>>,
    length: AtomicUsize,
    pushes: AtomicU64,
}

impl ReadyQueue {
    pub fn is_empty(&self) -> bool {
        self.length.load(SeqCst) == 0
    }

    /// How many jobs there have ever been.
    pub fn pushes(&self) -> u64 {
        self.pushes.load(Relaxed)
    }

    /// The serial number of the oldest job, if there is one. A poller can tell from it whether the
    /// same job is still at the front. It is read without the lock, so it may be out of date.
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

    /// Moves the oldest job to `slot`, or the oldest that `awaited` covers if that is given. This
    /// gives up rather than sleep on the lock, so callers poll.
    pub fn poll(&self, awaited: Option<&Event>, slot: &mut Option<Job>) -> Option<Task> {
        if self.is_empty() {
            return None;
        }
        let mut jobs = unless_held(self.jobs.try_lock())?;
        let is_allowed = |job: &Job| awaited.is_none_or(|e| e.covers(job.completion.event()));
        let index = jobs.iter().take(WAITER_LOOKAHEAD).position(is_allowed)?;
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
        struct Restore(Option<Bypass>);
        impl Drop for Restore {
            fn drop(&mut self) {
                BYPASS.set(self.0);
            }
        }

        let _restore = Restore(BYPASS.replace(Some(Bypass { ready: self, slot })));
        end()
    }

    /// Gives `job` to a [`catch_successor`](Self::catch_successor) on this thread, or else to
    /// `otherwise`.
    #[inline]
    pub fn offer(&self, job: Job, otherwise: impl FnOnce(Job)) {
        match BYPASS.get() {
            Some(bypass) if ptr::eq(bypass.ready, self) => {
                BYPASS.set(None);
                // SAFETY: the bypass is set only while the slot's borrower waits for `end`.
                unsafe { *bypass.slot = Some(job) };
            }
            _ => otherwise(job),
        }
    }
}

/// Where this thread wants the next job that it submits to the queue `ready`.
#[derive(Clone, Copy)]
struct Bypass {
    ready: *const ReadyQueue,
    slot: *mut Option<Job>,
}

thread_local!(static BYPASS: Cell<Option<Bypass>> = const { Cell::new(None) });
