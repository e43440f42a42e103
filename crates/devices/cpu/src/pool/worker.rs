//! The life of a thread that belongs to the pool.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::{hint, ptr};

use sluice_sched::now;
use sluice_sched::sync::{thread, thread_local};

use super::sleep::Alarm;
use super::{
    BRIEF_NANOS, Census, Desk, Outcome, POLLS_PER_ROUND, Pool, ROUNDS_PER_YIELD, Start, Task,
};
use crate::arch::FloatMode;

/// With this many workers stuck in callbacks, further callbacks queue for a thread of their own.
const MAX_IN_CALLBACKS: usize = 16;
/// How many times a worker pauses before it takes a job that a waiter may be coming for.
const GRACE_PAUSES: u32 = 48;

thread_local! {
    /// Set while a worker is in a callback that has not submitted anything.
    static RETURNS_TO: Cell<Option<&'static Pool>> = const { Cell::new(None) };
}

struct Worker {
    pool: &'static Pool,
    alarm: Arc<Alarm>,
    desk: Desk,
    /// When it last read the clock while idle.
    idle_at: u64,
    /// When its patience ends.
    sleeps_at: u64,
    /// How many jobs had been submitted when its patience last ended.
    pushes_seen: u64,
    /// How many waiters had come when it last took a job.
    visits_seen: usize,
}

impl Pool {
    /// Works as a new worker, which the census already counts as searching, until it is not needed.
    pub fn serve(&'static self, start: impl Start) {
        FloatMode::DEFAULT.set();
        let (alarm, desk) = (Alarm::for_this_thread(), Desk::default());
        let mut worker = Worker {
            pool: self,
            alarm,
            desk,
            idle_at: 0,
            sleeps_at: 0,
            pushes_seen: 0,
            visits_seen: 0,
        };
        loop {
            let task = if worker.desk.job.is_some() { Some(Task::Start) } else { worker.search() };
            let Some(task) = task else { return };
            if self.census.remove(Census::SEARCH).searching() == 0 {
                self.wake_for_work();
            }
            match self.perform(task, &mut worker.desk, start) {
                Some(outcome) => worker.finish(outcome),
                None => self.census.add(Census::SEARCH),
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
    /// Ends a job and resumes searching. Its successor stays on the desk if it should run here.
    fn finish(&mut self, outcome: Outcome) {
        let pool = self.pool;
        // Whoever hears of the end may submit at once, and should find this worker searching
        // already. But a failure is first written to standard error, which may block.
        let callbacks = if outcome.is_ok() {
            pool.census.add(Census::SEARCH);
            pool.finish(&mut self.desk, outcome)
        } else {
            let callbacks = pool.finish(&mut self.desk, outcome);
            pool.census.add(Census::SEARCH);
            callbacks
        };
        if callbacks.is_empty() && pool.ready.is_empty() {
            return;
        }
        // The successor neither waits for a callback nor overtakes older jobs.
        if let Some(job) = self.desk.job.take() {
            pool.ready.push(job);
        }
        if !callbacks.is_empty() {
            self.call_back(|| callbacks.run());
        }
    }

    /// A callback may block, so the worker leaves the census meanwhile, and another takes over.
    fn call_back(&mut self, run: impl FnOnce()) {
        let pool = self.pool;
        if pool.in_callbacks.fetch_add(1, Relaxed) < MAX_IN_CALLBACKS {
            pool.census.remove(Census::SEARCHING_WORKER);
            pool.wake_for_work();
            RETURNS_TO.set(Some(pool));
            run();
            RETURNS_TO.set(None);
            FloatMode::DEFAULT.set();
            pool.census.add(Census::SEARCHING_WORKER);
        }
        pool.in_callbacks.fetch_sub(1, Relaxed);
    }

    /// Returns `None` when the thread should end.
    fn search(&mut self) -> Option<Task> {
        loop {
            if let Some(task) = self.poll() {
                return Some(task);
            }
            self.desk.workspace.trim();
            if !self.pool.sleep(&self.alarm) {
                return None;
            }
            self.idle_at = 0;
        }
    }

    /// Looks for work until it is time to sleep.
    fn poll(&mut self) -> Option<Task> {
        let pool = self.pool;
        let mut passed_over = None;
        for round in 1u32.. {
            if pool.tray.is_full()
                && let Some(errand) = pool.tray.replace(None)
            {
                self.call_back(|| errand.run());
            }
            let census = pool.census.get();
            let has_core = census.awake() <= pool.cores;
            if !has_core && census.workers() > 1 {
                break;
            }
            // An application that waited for its last job will likely wait for the next, and run
            // it sooner than it could be moved to this core. So that job is passed over once.
            let expects_waiter = census.visits() != self.visits_seen;
            let oldest = pool.ready.oldest();
            if (!expects_waiter || oldest.is_some() && oldest == passed_over)
                && let Some(task) = pool.ready.poll(None, &mut self.desk.job)
            {
                self.visits_seen = census.visits();
                return Some(task);
            }
            passed_over = oldest;
            if has_core && let Some(team) = pool.board.poll(None) {
                return Some(Task::Join(team));
            }
            // One core is left to the application, which is about to hear that its work is done.
            let is_spare = census.searching() >= pool.cores.max(2);
            if (is_spare || !self.has_patience(round == 1, census)) && oldest.is_none() {
                break;
            }
            if round.is_multiple_of(ROUNDS_PER_YIELD) {
                thread::yield_now();
            }
            let pauses = if expects_waiter { GRACE_PAUSES } else { POLLS_PER_ROUND };
            let is_idle = || (expects_waiter || pool.ready.is_empty()) && !pool.tray.is_full();
            for _ in (0..pauses).take_while(|_| is_idle()) {
                hint::spin_loop();
            }
        }
        None
    }

    /// Only real work earns more patience, so a trickle of tiny jobs does not keep every worker
    /// awake. The last one stays for as long as jobs come, even if waiters take them all.
    fn has_patience(&mut self, was_busy: bool, census: Census) -> bool {
        let (pool, now) = (self.pool, now());
        let is_earned = was_busy && now - self.idle_at > BRIEF_NANOS;
        let is_needed = now >= self.sleeps_at && census.workers() == 1 && {
            let pushes = pool.ready.pushes();
            std::mem::replace(&mut self.pushes_seen, pushes) != pushes
        };
        if is_earned || is_needed {
            self.sleeps_at = now + pool.patience_nanos;
        }
        self.idle_at = now;
        now < self.sleeps_at
    }
}
