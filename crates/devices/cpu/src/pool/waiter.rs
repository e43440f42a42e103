//! An application's thread, lent to the pool while it waits.
//!
//! A waiter runs only commands that its event covers, so it never returns later for having helped.
//! It runs no callbacks, since the application may hold locks.

use std::cell::Cell;
use std::hint;

use sluice_sched::sync::thread;
use sluice_sched::{Event, now};

use super::{Census, Desk, POLLS_PER_ROUND, Pool, ROUNDS_PER_YIELD, Start, Task};
use crate::arch::FloatMode;
use crate::os;
use crate::workspace::Workspace;

/// A thread with less stack than this runs no kernels.
const STACK_BYTES: usize = 1 << 20;

thread_local!(static WORKSPACE: Cell<Workspace> = Cell::default());

/// A thread's place in the pool. Dropping it leaves the thread as it was found.
struct Waiter {
    pool: &'static Pool,
    desk: Desk,
    own_mode: FloatMode,
}

impl Pool {
    /// Works toward `event` until it has ended, or there has been nothing to do for a while.
    pub fn help(&'static self, event: &Event, start: impl Start) {
        if os::stack_left() < STACK_BYTES && !cfg!(models) {
            return;
        }
        let mut waiter = Waiter::enter(self);
        while let Some(task) = waiter.search(event) {
            let desk = &mut waiter.desk;
            let Some(outcome) = self.perform(task, desk, start) else { continue };
            self.finish(desk, outcome);
            if let Some(job) = desk.job.take_if(|job| !event.covers(job.completion.event())) {
                self.publish(job);
            }
        }
    }
}

impl Waiter {
    fn enter(pool: &'static Pool) -> Self {
        pool.census.add(Census::NEW_WAITER);
        let own_mode = FloatMode::current();
        FloatMode::DEFAULT.set();
        // An exit handler runs after the thread's own workspace is destroyed.
        let workspace = WORKSPACE.try_with(Cell::take).unwrap_or_default();
        Self { pool, desk: Desk { job: None, workspace }, own_mode }
    }

    fn search(&mut self, event: &Event) -> Option<Task> {
        if self.desk.job.is_some() {
            return Some(Task::Start);
        }
        let pool = self.pool;
        let mut gives_up_at = None;
        for round in 1u32.. {
            for _ in 0..POLLS_PER_ROUND {
                if event.is_ended() {
                    return None;
                }
                if let Some(task) = pool.ready.poll(Some(event), &mut self.desk.job) {
                    return Some(task);
                }
                hint::spin_loop();
            }
            // A worker that is only searching will make way.
            let census = pool.census.get();
            if census.awake() - census.searching() > pool.cores {
                break;
            }
            if let Some(team) = pool.board.poll(Some(event)) {
                return Some(Task::Join(team));
            }
            let now = now();
            if now >= *gives_up_at.get_or_insert(now + pool.patience_nanos) {
                break;
            }
            if round.is_multiple_of(ROUNDS_PER_YIELD) {
                thread::yield_now();
            }
        }
        None
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        self.own_mode.set();
        self.desk.workspace.trim();
        let _ = WORKSPACE.try_with(|kept| kept.set(std::mem::take(&mut self.desk.workspace)));
        self.pool.census.remove(Census::WAITER);
        self.pool.wake_for_work();
    }
}
