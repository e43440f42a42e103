//! How a member finds its next task: its successor, then its own newest, then another's oldest.

use std::hint;
use std::sync::atomic::Ordering::Relaxed;

use sluice_sched::now;

use super::Member;
use crate::nested::task::Task;

/// The most tasks that move in one theft, which keeps the owner from its deque.
const MOST_STOLEN: usize = 128;
/// A haul that is done in less was hardly worth the cache misses that it cost the victim.
const POOR_HAUL_NANOS: u64 = 4_000;
/// After such a haul a thief waits this long for each idle member, while a larger one builds up. So
/// a lone parent of tiny children is robbed about this often, however many cores there are.
const THEFT_INTERVAL_NANOS: u64 = 3_000;
/// It waits no longer than this, since other kinds of work may come.
const LONGEST_WAIT_NANOS: u64 = 50_000;
/// How long a member with no task stays while others have one. Leaving and joining again would
/// cost more than a link of a chain does.
const LINGER_NANOS: u64 = 30_000;
/// Looking at a deque slows its owner too, so the pauses between looks double up to this many.
const MOST_PAUSES: u32 = 32;

/// What a member remembers of its last theft.
#[derive(Default)]
pub struct Thief {
    victim: usize,
    stole_at: u64,
}

impl Member<'_> {
    /// The next task. Children that should run with it are left in the kit's batch.
    #[inline]
    pub(super) fn next_task(&mut self) -> Option<Task> {
        loop {
            if let Some(child) = self.successor.take() {
                return Some(Task::Start(child));
            }
            if let Some(task) = self.pop() {
                return Some(task);
            }
            if self.scope.event.is_some() {
                self.enter_scope(None);
            } else {
                return self.search();
            }
        }
    }

    /// Puts its oldest task where the newest is taken.
    #[cold]
    pub(super) fn promote_oldest(&mut self) {
        let mut oldest = None;
        self.seat.tasks.steal(1, |task| oldest = Some(task));
        if let Some(task) = oldest {
            self.share_successor();
            self.tasks.push(task);
        }
    }

    /// Steals a task, unless none turns up soon.
    fn search(&mut self) -> Option<Task> {
        let family = self.family;
        self.account.post();
        let busy = family.busy.fetch_sub(1, Relaxed) - 1;
        if busy == 0 {
            return None;
        }
        let mut steals_at = now();
        let patience = family.pool.spin_nanos();
        if steals_at - self.thief.stole_at < POOR_HAUL_NANOS {
            let idle = family.seats.count().saturating_sub(busy) as u64;
            steals_at += (idle * THEFT_INTERVAL_NANOS).min(LONGEST_WAIT_NANOS).min(patience);
        }
        let gives_up_at = steals_at + patience.min(LINGER_NANOS);
        let mut pauses = 2;
        while family.busy.load(Relaxed) > 0 && family.check().is_ok() {
            let now = now();
            if now >= steals_at
                && let Some(task) = self.steal()
            {
                self.thief.stole_at = now;
                family.busy.fetch_add(1, Relaxed);
                return Some(task);
            }
            if now >= gives_up_at || family.pool.has_ready_job() {
                break;
            }
            (0..pauses).for_each(|_| hint::spin_loop());
            pauses = MOST_PAUSES.min(2 * pauses);
        }
        None
    }

    /// Moves tasks from the first other deque that has some, and returns one of them.
    fn steal(&mut self) -> Option<Task> {
        let (seats, start) = (&self.family.seats, self.thief.victim);
        let mut haul = [None; MOST_STOLEN];
        for index in (start..seats.count()).chain(0..start) {
            let Some(seat) = seats.get(index).filter(|seat| seat.tasks.len() > 0) else { continue };
            let mut count = 0;
            seat.tasks.steal(MOST_STOLEN, |task| {
                haul[count] = Some(task);
                count += 1;
            });
            let mut haul = haul.iter().map_while(|task| *task);
            if let Some(oldest) = haul.next() {
                self.thief.victim = index;
                haul.for_each(|task| self.tasks.push(task));
                self.family.pool.wake_helpers(count as u64 - 1);
                // SAFETY: the task has just been taken from a deque.
                return Some(unsafe { Task::unpack(oldest) });
            }
        }
        None
    }
}
