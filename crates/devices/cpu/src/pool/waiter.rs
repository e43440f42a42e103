//! A *waiter*: a thread of the application that runs commands while it blocks on an event, as in
//! `clFinish`. That is quicker than handing a short command to another thread and sleeping.
//!
//! A waiter runs only commands that its event *covers*: its own, and those before it in the same
//! queue that it must follow. So it never returns later for having helped. It runs no callbacks,
//! since the application may hold locks.
//!
//! A *job* is a command that is ready to run, and `start` is the function that runs one. *Workers*
//! are the pool's own threads, and a *searching* one is idle and polls for work. A `Workspace` is a
//! thread's local and private memory for work-groups.

use std::cell::Cell;
use std::hint;

use sluice_os::now;
use sluice_os::sync::thread;
use sluice_os::thread::stack_left;
use sluice_sched::Event;

use super::{POLLS_PER_ROUND, Pool, ROUNDS_PER_YIELD, Start, Task, ThreadContext, ThreadCounts};
use crate::arch::FloatMode;
use crate::workspace::Workspace;

/// A thread with less stack than this runs no kernels.
const STACK_BYTES: usize = 1 << 20;

thread_local!(static WORKSPACE: Cell<Workspace> = Cell::default());

/// A thread that is helping. Dropping this restores its floating-point mode and gives up its core.
struct Waiter {
    pool: &'static Pool,
    context: ThreadContext,
    own_mode: FloatMode,
}

impl Pool {
    /// Works toward `event` until it has ended, or there has been nothing to do for a while.
    pub fn help(&'static self, event: &Event, start: impl Start) {
        // The check is skipped under the model checker `loom` (`models`).
        if stack_left() < STACK_BYTES && !cfg!(models) {
            return;
        }
        let mut waiter = Waiter::enter(self);
        while let Some(task) = waiter.search(event) {
            let context = &mut waiter.context;
            let Some(outcome) = self.perform(task, context, start) else { continue };
            self.finish(context, outcome);
            // Ending a job leaves the first that it made ready in the context. If the event does
            // not cover that one, it goes to the workers.
            if let Some(job) = context.job.take_if(|job| !event.covers(job.completion.event())) {
                self.publish(job);
            }
        }
    }
}

impl Waiter {
    fn enter(pool: &'static Pool) -> Self {
        pool.counts.add(ThreadCounts::NEW_WAITER);
        let own_mode = FloatMode::current();
        FloatMode::DEFAULT.set();
        // An exit handler runs after the thread's own workspace is destroyed.
        let workspace = WORKSPACE.try_with(Cell::take).unwrap_or_default();
        Self { pool, context: ThreadContext { job: None, workspace }, own_mode }
    }

    /// Polls for a job to start or a team of threads to join. Returns `None` once `event` has
    /// ended, or when the thread should sleep instead.
    fn search(&mut self, event: &Event) -> Option<Task> {
        if self.context.job.is_some() {
            return Some(Task::Start);
        }
        let pool = self.pool;
        let mut gives_up_at = None;
        for round in 1u32.. {
            for _ in 0..POLLS_PER_ROUND {
                if event.is_ended() {
                    return None;
                }
                if let Some(task) = pool.ready.poll(Some(event), &mut self.context.job) {
                    return Some(task);
                }
                hint::spin_loop();
            }
            // Give up if too many threads are busy. Idle workers do not count, since they will make
            // way.
            let counts = pool.counts.get();
            if counts.awake() - counts.searching() > pool.cores {
                break;
            }
            if let Some(team) = pool.running.poll(Some(event)) {
                return Some(Task::Join(team));
            }
            let now = now();
            if now >= *gives_up_at.get_or_insert(now + pool.spin_nanos) {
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
        self.context.workspace.trim();
        let _ = WORKSPACE.try_with(|kept| kept.set(std::mem::take(&mut self.context.workspace)));
        self.pool.counts.remove(ThreadCounts::WAITER);
        self.pool.wake_for_work();
    }
}
