//! Work stealing: how a worker thread finds the next child kernel to run.
//!
//! It first takes its *successor*, a child that it has just made ready and kept out of its deque.
//! Then it pops the newest task of its own deque. Then it steals the older half of another
//! worker's, trying its last victim first and the others round robin, with exponential back-off
//! between attempts.
//!
//! A task's *scope* is the innermost event that waits for it. A worker subtracts the children that
//! it has ended from that event's count only when it leaves the scope. `nested` is the state that
//! all workers of the host's launch share, and each has a *slot* there that holds its deque.

use std::hint;
use std::sync::atomic::Ordering::Relaxed;

use sluice_os::now;

use super::NestedWorker;
use crate::nested::task::Task;

/// The most tasks that move in one steal, during which the owner cannot pop.
const MOST_STOLEN: usize = 128;
/// Stolen tasks that are done in less time than this were hardly worth the cache misses that they
/// cost the victim.
const SMALL_STEAL_NANOS: u64 = 4_000;
/// After such a steal a thief waits this long for each idle worker, while more tasks build up. So a
/// lone parent of tiny children is stolen from about this often, however many cores there are.
const STEAL_BACKOFF_NANOS: u64 = 3_000;
/// It waits no longer than this, since other kinds of work may come.
const LONGEST_WAIT_NANOS: u64 = 50_000;
/// How long a worker with no task stays while others have one. Leaving and joining again would
/// cost more than waiting for one small child to enqueue the next.
const LINGER_NANOS: u64 = 30_000;
/// Looking at a deque slows its owner too, so the pauses between looks double up to this many.
const MOST_PAUSES: u32 = 32;

/// What a worker remembers of its last steal.
#[derive(Default)]
pub struct Thief {
    /// Which worker's deque it stole from.
    victim: usize,
    /// When it last succeeded.
    stole_at: u64,
}

impl NestedWorker<'_> {
    /// The next task, or `None` if the worker should leave the launch. Small children that should
    /// run together with that task are left in `self.state.batch`.
    #[inline]
    pub(super) fn next_task(&mut self) -> Option<Task> {
        loop {
            if let Some(child) = self.successor.take() {
                return Some(Task::Start(child));
            }
            if let Some(task) = self.pop() {
                return Some(task);
            }
            // Leaving the last task's scope may end its event, and so make more children ready.
            if self.scope.event.is_some() {
                self.enter_scope(None);
            } else if !self.state.yielded.is_empty() {
                // What they poll for may be in the hands of a thread that is busy, or has no core.
                if self.nested.busy_workers.load(Relaxed) > 1 {
                    match self.steal() {
                        Some(task) => return Some(task),
                        None => std::thread::yield_now(),
                    }
                }
                self.resume_yielded();
            } else {
                return self.search();
            }
        }
    }

    /// Moves the oldest task in its deque to the back, so that it runs next.
    #[cold]
    pub(super) fn promote_oldest(&mut self) {
        let mut oldest = None;
        self.slot.tasks.steal(1, |task| oldest = Some(task));
        if let Some(task) = oldest {
            self.push_successor();
            self.tasks.push(task);
        }
    }

    /// Steals a task, unless none turns up soon.
    fn search(&mut self) -> Option<Task> {
        let nested = self.nested;
        // Add this worker's count of pending children to the launch's totals before it goes idle.
        self.counter.flush();
        let busy_workers = nested.busy_workers.fetch_sub(1, Relaxed) - 1;
        if busy_workers == 0 {
            return None;
        }
        let mut steals_at = now();
        let spin_nanos = nested.pool.spin_nanos();
        if steals_at - self.thief.stole_at < SMALL_STEAL_NANOS {
            let idle = nested.slots.count().saturating_sub(busy_workers) as u64;
            steals_at += (idle * STEAL_BACKOFF_NANOS).min(LONGEST_WAIT_NANOS).min(spin_nanos);
        }
        let gives_up_at = steals_at + spin_nanos.min(LINGER_NANOS);
        let mut pauses = 2;
        while nested.busy_workers.load(Relaxed) > 0 && nested.check().is_ok() {
            let now = now();
            if now >= steals_at
                && let Some(task) = self.steal()
            {
                self.thief.stole_at = now;
                nested.busy_workers.fetch_add(1, Relaxed);
                return Some(task);
            }
            // Another of the host's commands that waits for a thread is a better use of this one.
            if now >= gives_up_at || nested.pool.has_ready_job() {
                break;
            }
            (0..pauses).for_each(|_| hint::spin_loop());
            pauses = MOST_PAUSES.min(2 * pauses);
        }
        None
    }

    /// Moves tasks from the first other deque that has some, and returns one of them.
    fn steal(&mut self) -> Option<Task> {
        let (slots, start) = (&self.nested.slots, self.thief.victim);
        let mut stolen = [None; MOST_STOLEN];
        for index in (start..slots.count()).chain(0..start) {
            let Some(slot) = slots.get(index).filter(|slot| slot.tasks.len() > 0) else { continue };
            let mut count = 0;
            slot.tasks.steal(MOST_STOLEN, |task| {
                stolen[count] = Some(task);
                count += 1;
            });
            let mut stolen = stolen.iter().map_while(|task| *task);
            if let Some(oldest) = stolen.next() {
                self.thief.victim = index;
                stolen.for_each(|task| self.tasks.push(task));
                self.nested.pool.wake_helpers(count as u64 - 1);
                // SAFETY: the task has just been taken from a deque.
                return Some(unsafe { Task::unpack(oldest) });
            }
        }
        None
    }
}
