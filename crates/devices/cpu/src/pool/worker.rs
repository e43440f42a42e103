//! The main loop of a *worker*: a thread that belongs to the pool.
//!
//! A worker spins and then parks. At any time it is in one of four states, and keeps the pool's
//! [`ThreadCounts`] up to date with which, since others decide from those whether to wake a thread:
//!
//! - *Searching*: it polls for a callback to run, a ready job to start, or a team (the threads that
//!   share one large job) to join.
//! - *Working* on such a job. It is counted as awake, but not as searching.
//! - *In a callback* of the application's, which may block. It is not counted, so another takes
//!   over.
//! - *Asleep*, and not counted. After a long sleep its thread ends.
//!
//! A *waiter* is a thread of the application that runs commands itself while it blocks in a call
//! such as `clFinish`. Workers make way for waiters.
//!
//! A *job* is a command that is ready to run, and `start` is the function that runs one. The
//! worker's `ThreadContext` holds its current job, and its `workspace`, the local and private
//! memory for work-groups. `FloatMode` is the processor's floating-point control state, which
//! kernels need at its default and a callback may change.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::{hint, ptr};

use sluice_os::now;
use sluice_os::sync::{thread, thread_local};

use super::sleep::Unparker;
use super::{
    Outcome, POLLS_PER_ROUND, Pool, ROUNDS_PER_YIELD, SHORT_NANOS, Start, Task, ThreadContext,
    ThreadCounts,
};
use crate::arch::FloatMode;

/// With this many workers stuck in callbacks, further callbacks queue for a thread of their own.
const MAX_IN_CALLBACKS: usize = 16;
/// How many times a worker pauses before it takes a job that a waiter may be coming for.
const GRACE_PAUSES: u32 = 48;

thread_local! {
    /// The pool of this thread, while it is a worker in a callback that has not submitted anything.
    static RETURNS_TO: Cell<Option<&'static Pool>> = const { Cell::new(None) };
}

struct Worker {
    pool: &'static Pool,
    unparker: Arc<Unparker>,
    context: ThreadContext,
    /// When it last read the clock while idle.
    idle_at: u64,
    /// When it will stop spinning, and sleep.
    sleeps_at: u64,
    /// How many jobs had been submitted when `sleeps_at` last passed.
    pushes_seen: u64,
    /// How many waiters had come when it last took a job.
    waiter_arrivals_seen: usize,
}

impl Pool {
    /// Works as a new worker until it is not needed. Whoever started the thread has already counted
    /// it as searching.
    pub fn serve(&'static self, start: impl Start) {
        FloatMode::DEFAULT.set();
        let (unparker, context) = (Unparker::for_this_thread(), ThreadContext::default());
        let mut worker = Worker {
            pool: self,
            unparker,
            context,
            idle_at: 0,
            sleeps_at: 0,
            pushes_seen: 0,
            waiter_arrivals_seen: 0,
        };
        while let Some(task) = worker.next_task() {
            // Jobs that came while this was the only searching worker woke nobody, so wake another
            // for them.
            if self.counts.remove(ThreadCounts::SEARCHING).searching() == 0 {
                self.wake_for_work();
            }
            match self.perform(task, &mut worker.context, start) {
                Some(outcome) => worker.finish(outcome),
                None => self.counts.add(ThreadCounts::SEARCHING),
            }
        }
    }
}

/// Whether the calling thread is likely to be searching soon, and has no other job to come back to.
/// Most callbacks that enqueue do little else, and return before another worker could be woken.
#[inline]
pub fn will_search(pool: &Pool) -> bool {
    RETURNS_TO.take().is_some_and(|own| ptr::eq(own, pool))
}

impl Worker {
    /// Ends a job's event, runs its callbacks and resumes searching. If a job that this made ready
    /// should run next on this thread, that is left in its context.
    fn finish(&mut self, outcome: Outcome) {
        let pool = self.pool;
        // Whoever hears of the end may submit at once, and should find this worker searching
        // already. But a failure is first written to standard error, which may block.
        let callbacks = if outcome.is_ok() {
            pool.counts.add(ThreadCounts::SEARCHING);
            pool.finish(&mut self.context, outcome)
        } else {
            let callbacks = pool.finish(&mut self.context, outcome);
            pool.counts.add(ThreadCounts::SEARCHING);
            callbacks
        };
        if callbacks.is_empty() && pool.ready.is_empty() {
            return;
        }
        // The job that this one made ready goes to the queue after all, so that it neither waits
        // for a callback nor overtakes older jobs.
        if let Some(job) = self.context.job.take() {
            pool.ready.push(job);
        }
        if !callbacks.is_empty() {
            self.call_back(|| callbacks.run());
        }
    }

    /// Runs the application's callbacks. They may block, so the worker is not counted meanwhile,
    /// and another takes over. If too many workers are doing so, `run` is dropped instead, which
    /// sends its callbacks to the thread that usually runs them.
    fn call_back(&mut self, run: impl FnOnce()) {
        let pool = self.pool;
        if pool.in_callbacks.fetch_add(1, Relaxed) < MAX_IN_CALLBACKS {
            pool.counts.remove(ThreadCounts::SEARCHING_WORKER);
            pool.wake_for_work();
            RETURNS_TO.set(Some(pool));
            run();
            RETURNS_TO.set(None);
            FloatMode::DEFAULT.set();
            pool.counts.add(ThreadCounts::SEARCHING_WORKER);
        }
        pool.in_callbacks.fetch_sub(1, Relaxed);
    }

    /// Finds something to do, and sleeps while there is nothing. Returns `None` when the thread
    /// should end.
    fn next_task(&mut self) -> Option<Task> {
        if self.context.job.is_some() {
            return Some(Task::Start);
        }
        loop {
            if let Some(task) = self.poll() {
                return Some(task);
            }
            self.context.workspace.trim();
            if !self.pool.sleep(&self.unparker) {
                return None;
            }
            self.idle_at = 0;
        }
    }

    /// Spins, looking for work. Returns `None` when it is time to sleep.
    fn poll(&mut self) -> Option<Task> {
        let pool = self.pool;
        // The oldest ready job, as of the round before.
        let mut passed_over = None;
        for round in 1u32.. {
            self.run_handed_off_callback();

            // Waiters may have taken the cores. One worker stays even so, for the jobs that none of
            // them waits for.
            let counts = pool.counts.get();
            let has_core = counts.awake() <= pool.cores;
            if !has_core && counts.workers() > 1 {
                break;
            }

            // An application that waited for its last job will likely wait for the next, and run it
            // sooner than it could be moved to this core. So that job is passed over once.
            let expects_waiter = counts.waiter_arrivals() != self.waiter_arrivals_seen;
            let oldest = pool.ready.oldest();
            let was_passed_over = oldest.is_some() && oldest == passed_over;
            if (!expects_waiter || was_passed_over)
                && let Some(task) = pool.ready.poll(None, &mut self.context.job)
            {
                self.waiter_arrivals_seen = counts.waiter_arrivals();
                return Some(task);
            }
            passed_over = oldest;

            if has_core && let Some(team) = pool.running.poll(None) {
                return Some(Task::Join(team));
            }

            // One core is left to the application, which is about to hear that its work is done.
            let is_surplus = counts.searching() >= pool.cores.max(2);
            let may_sleep = is_surplus || !self.should_keep_spinning(round == 1, counts);
            if may_sleep && oldest.is_none() {
                break;
            }
            self.pause(round, expects_waiter);
        }
        None
    }

    /// Runs the callback that another thread has left for a searching worker, if there is one.
    #[inline(always)]
    fn run_handed_off_callback(&mut self) {
        let slot = &self.pool.callback_slot;
        if slot.is_full()
            && let Some(callback) = slot.replace(None)
        {
            self.call_back(|| callback.run());
        }
    }

    /// Waits between two rounds of polling. A callback cuts that short, and so does a job, unless
    /// it is being left for a waiter.
    #[inline(always)]
    fn pause(&self, round: u32, expects_waiter: bool) {
        if round.is_multiple_of(ROUNDS_PER_YIELD) {
            thread::yield_now();
        }
        let pauses = if expects_waiter { GRACE_PAUSES } else { POLLS_PER_ROUND };
        for _ in 0..pauses {
            let has_job = !expects_waiter && !self.pool.ready.is_empty();
            if has_job || self.pool.callback_slot.is_full() {
                break;
            }
            hint::spin_loop();
        }
    }

    /// Whether the time for spinning has yet to run out. `was_busy` says that the worker has only
    /// just begun to poll.
    ///
    /// That time starts afresh only after work that took longer than `SHORT_NANOS`, so a trickle of
    /// tiny jobs does not keep every worker awake. But the last worker stays for as long as jobs
    /// come, even if waiters take them all.
    fn should_keep_spinning(&mut self, was_busy: bool, counts: ThreadCounts) -> bool {
        let (pool, now) = (self.pool, now());
        let mut starts_afresh = was_busy && now - self.idle_at > SHORT_NANOS;
        if now >= self.sleeps_at && counts.workers() == 1 {
            let pushes = pool.ready.pushes();
            starts_afresh |= pushes != self.pushes_seen;
            self.pushes_seen = pushes;
        }
        if starts_afresh {
            self.sleeps_at = now + pool.spin_nanos;
        }
        self.idle_at = now;
        now < self.sleeps_at
    }
}
