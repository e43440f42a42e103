//! Parks the pool's idle workers, and wakes or starts them.
//!
//! A worker is *searching* while it is awake and polls for work. The waker counts a worker as
//! searching before it runs, so a burst of work wakes one and not all.
//!
//! No worker is woken to help with a job that is expected to be short. In case that is wrong, one
//! sleeper acts as a *monitor*: it wakes on a timer and looks for work, for as long as such jobs
//! keep coming. It also finds a job that a callback enqueued and left for its own thread, if that
//! callback goes on for long.
//!
//! A *job* is a command that is ready to run. `wake_for_work` wakes a worker if any job, or any
//! part of a running one, lacks a thread. `IDLE_LIFE` is how long an idle thread lasts.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::time::Duration;

use sluice_device::Error;
use sluice_os::affinity::WakePlacement;
use sluice_os::sync::thread::{self, Thread};
use sluice_os::sync::{AtomicBool, Instant, Mutex, lock};
use sluice_os::{IDLE_LIFE, spawn};

use super::{Pool, ThreadCounts};

/// How often the monitor looks, and so the longest that a misjudged launch runs on one core.
const MONITOR_INTERVAL: Duration = Duration::from_micros(500);

thread_local! {
    /// Whether this thread belongs to a pool.
    static IS_WORKER: Cell<bool> = const { Cell::new(false) };
}

#[derive(Default)]
pub struct Sleepers {
    /// The last to sleep wakes first, since its cache is the warmest.
    stack: Mutex<Vec<Arc<Unparker>>>,
    /// Whether a monitor has been requested since the monitor last looked.
    is_monitor_wanted: AtomicBool,
    /// Whether some sleeper is the monitor.
    is_monitored: AtomicBool,
}

/// The means to wake one worker.
pub struct Unparker {
    thread: Thread,
    is_notified: AtomicBool,
    placement: WakePlacement,
}

impl Unparker {
    /// Each worker calls this once, as it starts.
    pub fn for_this_thread() -> Arc<Self> {
        IS_WORKER.set(true);
        Arc::new(Self {
            thread: thread::current(),
            is_notified: AtomicBool::new(false),
            placement: WakePlacement::for_this_thread(),
        })
    }

    /// Wakes the worker, which must have been taken off the stack so that its thread cannot end.
    fn notify(&self) {
        // The application's thread is about to go on, or to help, so the worker should run beside
        // it. One worker does not steer another, since it might steer it onto the application. The
        // model checker `loom` runs all its threads on one of the system's.
        if !cfg!(models) && !IS_WORKER.get() {
            self.placement.avoid_this_processor();
        }
        self.is_notified.store(true, Release);
        self.thread.unpark();
    }
}

impl Pool {
    /// Adds a searching worker if `is_needed`, and returns whether it was.
    #[inline]
    pub(super) fn wake_if(&'static self, is_needed: impl Fn(ThreadCounts) -> bool) -> bool {
        let was_needed = self.counts.add_if(ThreadCounts::SEARCHING_WORKER, is_needed);
        if was_needed {
            self.wake();
        }
        was_needed
    }

    /// Unparks a sleeper, or else starts a thread. If that fails and no worker is awake, nothing
    /// would run the ready jobs, so they fail.
    #[cold]
    fn wake(&'static self) {
        // A new worker gets the pool's affinity, even if the application has since pinned the
        // thread that starts it.
        let run = move || {
            self.affinity.bind(0);
            (self.worker)(self);
        };
        let sleeper = lock(&self.sleepers.stack).pop();
        if let Some(unparker) = sleeper {
            unparker.notify();
        } else if let Err(cause) = spawn("sluice-cpu", run)
            && self.counts.remove(ThreadCounts::SEARCHING_WORKER).workers() == 0
        {
            let error = Error::no_thread(&cause);
            for job in self.ready.take_all() {
                job.finish(Err(error.clone()));
            }
        }
    }

    /// Makes sure that some worker will look for work soon, without waking one if there is a
    /// monitor.
    pub(super) fn request_monitor(&'static self) {
        let Sleepers { is_monitor_wanted, is_monitored, .. } = &*self.sleepers;
        if !is_monitor_wanted.load(SeqCst) {
            is_monitor_wanted.store(true, SeqCst);
        }
        if !is_monitored.load(SeqCst) {
            self.wake_if(|now| now.searching() == 0 && now.awake() < self.cores);
        }
    }

    /// Parks the calling worker, which is searching, and does not count it as awake meanwhile.
    /// Returns false if it was not woken for so long that its thread should end.
    pub(super) fn sleep(&'static self, unparker: &Arc<Unparker>) -> bool {
        let Sleepers { stack, is_monitor_wanted, is_monitored } = &*self.sleepers;
        unparker.is_notified.store(false, Relaxed);
        // Under the lock, so that whoever sees the free core finds this worker and starts no other.
        let mut sleepers = lock(stack);
        sleepers.push(unparker.clone());
        self.counts.remove(ThreadCounts::SEARCHING_WORKER);
        drop(sleepers);

        let is_asleep = || !unparker.is_notified.load(Acquire);
        let become_monitor = || is_monitor_wanted.load(SeqCst) && !is_monitored.swap(true, SeqCst);
        loop {
            let is_monitor = become_monitor();
            self.wake_for_work();
            if is_monitor {
                while is_asleep() && is_monitor_wanted.swap(false, SeqCst) {
                    thread::park_timeout(MONITOR_INTERVAL);
                    self.wake_for_work();
                }
                is_monitored.store(false, SeqCst);
            } else if is_asleep() {
                let since = Instant::now();
                thread::park_timeout(IDLE_LIFE);
                // A worker that is no longer on the stack is about to be woken.
                let leave =
                    || lock(stack).extract_if(.., |it| Arc::ptr_eq(it, unparker)).count() > 0;
                if since.elapsed() >= IDLE_LIFE && leave() {
                    return false;
                }
            }
            if !is_asleep() {
                unparker.placement.restore();
                return true;
            }
        }
    }
}
