//! Putting workers to sleep, and waking or starting them.
//!
//! The waker counts a worker as searching before it runs, so a burst of work wakes one and not all.
//!
//! No worker is woken for work that is expected to be brief. In case that is wrong, one sleeper
//! keeps *watch*: it looks at the teams now and then, for as long as such work keeps coming. It
//! also finds a job that a callback left for its own thread, if that callback goes on for long.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::time::Duration;

use sluice_device::Error;
use sluice_sched::IDLE_LIFE;
use sluice_sched::sync::thread::{self, Thread};
use sluice_sched::sync::{AtomicBool, Instant, Mutex, lock};

use super::{Census, Pool};
use crate::os;

/// The longest that a misjudged launch runs on one core.
const WATCH_INTERVAL: Duration = Duration::from_micros(500);

#[derive(Default)]
pub struct Sleepers {
    /// The last to sleep wakes first, since its cache is the warmest.
    stack: Mutex<Vec<Arc<Alarm>>>,
    is_watch_wanted: AtomicBool,
    is_watched: AtomicBool,
}

/// The means to wake one worker.
pub struct Alarm {
    thread: Thread,
    has_rung: AtomicBool,
}

impl Alarm {
    pub fn for_this_thread() -> Arc<Self> {
        Arc::new(Self { thread: thread::current(), has_rung: AtomicBool::new(false) })
    }
}

impl Pool {
    /// Adds a searching worker if `is_needed`, and returns whether it was.
    #[inline]
    pub(super) fn wake_if(&'static self, is_needed: impl Fn(Census) -> bool) -> bool {
        let was_needed = self.census.add_if(Census::SEARCHING_WORKER, is_needed);
        if was_needed {
            self.wake();
        }
        was_needed
    }

    #[cold]
    fn wake(&'static self) {
        let sleeper = lock(&self.sleepers.stack).pop();
        if let Some(alarm) = sleeper {
            alarm.has_rung.store(true, Release);
            alarm.thread.unpark();
        } else if let Err(cause) = os::spawn(self.affinity, move || (self.worker)(self))
            && self.census.remove(Census::SEARCHING_WORKER).workers() == 0
        {
            let error = Error::no_thread(&cause);
            for job in self.ready.take_all() {
                job.finish(Err(error.clone()));
            }
        }
    }

    /// Sees to it that a worker will look at the teams soon.
    pub(super) fn keep_watch(&'static self) {
        let Sleepers { is_watch_wanted, is_watched, .. } = &*self.sleepers;
        if !is_watch_wanted.load(SeqCst) {
            is_watch_wanted.store(true, SeqCst);
        }
        if !is_watched.load(SeqCst) {
            self.wake_if(|now| now.searching() == 0 && now.awake() < self.cores);
        }
    }

    /// Takes a searching worker out of the census until it is woken. Returns false if it was not
    /// woken for so long that its thread should end.
    pub(super) fn sleep(&'static self, alarm: &Arc<Alarm>) -> bool {
        let Sleepers { stack, is_watch_wanted, is_watched } = &*self.sleepers;
        alarm.has_rung.store(false, Relaxed);
        // Under the lock, so that whoever sees the free core finds this worker and starts no other.
        let mut sleepers = lock(stack);
        sleepers.push(alarm.clone());
        self.census.remove(Census::SEARCHING_WORKER);
        drop(sleepers);

        let is_asleep = || !alarm.has_rung.load(Acquire);
        let take_watch = || is_watch_wanted.load(SeqCst) && !is_watched.swap(true, SeqCst);
        loop {
            let is_watching = take_watch();
            self.wake_for_work();
            if is_watching {
                while is_asleep() && is_watch_wanted.swap(false, SeqCst) {
                    thread::park_timeout(WATCH_INTERVAL);
                    self.wake_for_work();
                }
                is_watched.store(false, SeqCst);
            } else if is_asleep() {
                let since = Instant::now();
                thread::park_timeout(IDLE_LIFE);
                // A worker that is no longer on the stack is about to be woken.
                let leave = || lock(stack).extract_if(.., |it| Arc::ptr_eq(it, alarm)).count() > 0;
                if since.elapsed() >= IDLE_LIFE && leave() {
                    return false;
                }
            }
            if !is_asleep() {
                return true;
            }
        }
    }
}
