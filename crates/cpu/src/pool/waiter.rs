//! An application's thread, lent to the pool while it waits.
//!
//! A waiter runs only commands that its event covers, so it never returns later for having helped.
//! It runs no callbacks, since the application may hold locks.

use std::cell::Cell;
use std::{hint, thread};

use sluice_sched::{Event, now};

use super::{Census, POLLS_PER_ROUND, Pool, ROUNDS_PER_YIELD, Task};
use crate::arch::FloatMode;
use crate::os;
use crate::workspace::Workspace;

/// A thread with less stack than this runs no kernels.
const STACK_BYTES: usize = 1 << 20;

thread_local!(static WORKSPACE: Cell<Workspace> = Cell::default());

/// A thread's place in the pool. Dropping it leaves the thread as it was found.
struct Waiter {
    pool: &'static Pool,
    workspace: Workspace,
    own_mode: FloatMode,
}

impl Pool {
    /// Works toward `event` until it has ended, or there has been nothing to do for a while.
    pub fn help(&'static self, event: &Event) {
        if os::stack_left() < STACK_BYTES {
            return;
        }
        let mut waiter = Waiter::enter(self);
        let mut successor = None;
        while let Some(task) = successor.take().map(Task::Start).or_else(|| waiter.search(event)) {
            let Some(done) = self.perform(task, &mut waiter.workspace) else { continue };
            match self.finish(done).1 {
                Some(job) if event.covers(job.completion.event()) => successor = Some(job),
                Some(job) => self.publish(job),
                None => {}
            }
        }
    }
}

impl Waiter {
    fn enter(pool: &'static Pool) -> Self {
        pool.census.add(Census::WAITER);
        let own_mode = FloatMode::current();
        FloatMode::DEFAULT.set();
        // An exit handler runs after the thread's own workspace is destroyed.
        Self { pool, workspace: WORKSPACE.try_with(Cell::take).unwrap_or_default(), own_mode }
    }

    fn search(&self, event: &Event) -> Option<Task> {
        let pool = self.pool;
        let mut gives_up_at = None;
        for round in 1u32.. {
            for _ in 0..POLLS_PER_ROUND {
                if event.is_ended() {
                    return None;
                }
                if let Some(job) = pool.ready.poll(Some(event)) {
                    return Some(Task::Start(job));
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
        self.workspace.trim();
        let _ = WORKSPACE.try_with(|kept| kept.set(std::mem::take(&mut self.workspace)));
        self.pool.census.remove(Census::WAITER);
        self.pool.wake_for_work();
    }
}
