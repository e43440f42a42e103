//! The progress thread, which notices that the GPU has finished jobs (submitted commands), by
//! polling with adaptive back-off.
//!
//! The driver's own callbacks take 50 µs, and its waits burn a core. So each stream counts its
//! finished jobs in pinned memory, and the host polls the counters: constantly just after any
//! activity, then at intervals that grow with the time since. That keeps both the added delay and
//! the cost a small part of the wait. A thread that waits for an event polls too, for a while.
//!
//! Invariant: while a job is on a stream, there is a progress thread.
//!
//! The thread is started before a job is put there, and ends only when there is none, both under
//! the engine's lock.
//!
//! The `Engine` is the state of one GPU. Its `poll` ends the jobs that have finished, and its
//! `service` does the periodic work. *Activity* is any job being put on a stream or taken off. A
//! job is *urgent* if the host must see its end promptly. `IDLE_LIFE` is how long an idle thread
//! lasts.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_utils::sync::{Parker, Unparker};
use sluice_device::Error;
use sluice_os::{IDLE_LIFE, lock, unless_held};
use sluice_sched::Event;

use super::{Engine, State};
use crate::driver;
use crate::launcher::BURST_GAP;
use crate::memory::REUSE_TIME;
use crate::streams::Flush;

/// How long to poll without sleeping while jobs are in flight.
const SPIN: Duration = Duration::from_millis(2);
/// How long to stay awake with nothing in flight, to save the next submission a system call.
const LINGER: Duration = Duration::from_micros(100);
/// While another thread is submitting, the progress thread looks only this often. Each look costs
/// that thread a cache miss.
const LOOK_INTERVAL: Duration = Duration::from_micros(6);
/// A sleep lasts the time since the last activity, divided by this.
const SLEEP_DIVISOR: u32 = 64;
const LONGEST_SLEEP: Duration = Duration::from_millis(2);
/// [`Engine::service`] is called this often even if activity never stops.
const SERVICE_INTERVAL: Duration = Duration::from_millis(1);

/// The handle of the progress thread, which is started on demand and ends when it has long been
/// idle.
pub(super) struct ProgressThread {
    is_running: AtomicBool,
    /// The thread holds this for as long as it lives.
    parker: Mutex<Parker>,
    unparker: Unparker,
}

impl ProgressThread {
    pub fn new() -> Self {
        let parker = Parker::new();
        Self {
            is_running: false.into(),
            unparker: parker.unparker().clone(),
            parker: parker.into(),
        }
    }

    pub fn is_running(&self) -> bool {
        self.is_running.load(Relaxed)
    }

    /// This makes a system call only if the thread is asleep.
    pub fn wake(&self) {
        self.unparker.unpark();
    }
}

impl Engine {
    /// Makes sure that there is a progress thread. The caller holds the lock.
    #[inline]
    pub(super) fn ensure_progress_thread(&'static self, _: &State) -> Result<(), Error> {
        if !self.progress_thread.is_running() {
            // After a panic, the GPU is given up and its jobs fail, and the loop starts again.
            sluice_os::spawn("sluice-gpu", move || while !self.give_up_on_panic(|| run(self)) {})
                .map_err(|it| Error::no_thread(&it))?;
            self.progress_thread.is_running.store(true, Relaxed);
        }
        Ok(())
    }

    /// Has the progress thread free something, which `set_aside` puts where it will look.
    pub(super) fn free_later(&'static self, set_aside: impl FnOnce()) {
        // In a forked child, CUDA cannot be used.
        if self.description.is_inherited() {
            return;
        }
        set_aside();
        if !self.progress_thread.is_running() {
            // If there is no thread to be had, a later one frees it.
            let _ = self.ensure_progress_thread(&lock(&self.state));
        }
        self.progress_thread.wake();
    }

    /// Polls on a waiting thread for a while, which spares it a sleep if the wait is short.
    pub fn help(&'static self, event: &Event) {
        self.service(self.spin_then_lock(), Flush::All, false);
        let mut start = Instant::now();
        self.polling_waiters.fetch_add(1, Relaxed);
        loop {
            self.poll();
            let waited = start.elapsed();
            if event.is_ended() || waited > SPIN {
                break;
            }
            if self.staging.help(self) {
                start = Instant::now();
            } else {
                back_off(waited);
            }
        }
        self.polling_waiters.fetch_sub(1, Relaxed);
    }

    pub(super) fn is_busy(&self) -> bool {
        self.is_busy.load(Acquire)
    }

    /// Whether the progress thread should poll even though others are active. Jobs are ended most
    /// cheaply by a thread that waits for them, or that made them and is making more.
    fn needs_polling(&self) -> bool {
        self.has_urgent_job.load(Relaxed) && self.polling_waiters.load(Relaxed) == 0
    }

    /// Whether it has released memory that it will free later. After a fault it frees none.
    fn keeps_memory(&self) -> bool {
        (self.pool.is_untidy() || self.host_memory.has_released())
            && self.lost.get().is_none()
            && !driver::is_exiting()
    }

    fn activity(&self) -> u64 {
        self.activity.load(Relaxed)
    }

    /// Returns whether the progress thread may end.
    fn may_end_progress_thread(&self) -> bool {
        let _state = lock(&self.state);
        self.progress_thread.is_running.store(self.is_busy(), Relaxed);
        !self.is_busy()
    }
}

/// The body of a GPU's progress thread.
fn run(engine: &'static Engine) {
    let parker = lock(&engine.progress_thread.parker);
    let mut activity = engine.activity();
    let (mut active_at, mut serviced_at) = (Instant::now(), Instant::now());
    loop {
        let now = Instant::now();
        // While a thread is submitting, stay out of its way unless some job's end is urgent.
        if engine.needs_polling() || now - active_at > BURST_GAP {
            engine.poll();
        } else {
            while now.elapsed() < LOOK_INTERVAL {
                pause();
            }
        }
        if activity != engine.activity() {
            (activity, active_at) = (engine.activity(), now);
        }
        let (since_activity, since_service) = (now - active_at, now - serviced_at);
        // Free the memory and the modules that have been dropped.
        if since_service > SERVICE_INTERVAL || since_activity > SPIN {
            engine.collect_garbage();
        }
        // Send the launches that are being batched, and after a long silence look for a fault.
        let is_burst_over = since_activity.min(since_service) > BURST_GAP && engine.is_busy();
        let state = match since_service > SERVICE_INTERVAL {
            true => Some(engine.spin_then_lock()),
            // A thread that holds the lock is in a long driver call, and its burst goes on.
            false => is_burst_over.then(|| unless_held(engine.state.try_lock())).flatten(),
        };
        if let Some(state) = state {
            engine.service(state, Flush::AfterBurst, since_activity > SPIN);
            serviced_at = now;
        }
        // Park if the GPU is idle, sleep briefly if its work is long, and otherwise spin.
        if !engine.is_busy() && since_activity > LINGER {
            engine.collect_garbage();
            // Memory that is being kept for reuse is given back when its time is up.
            let keeps_memory = engine.keeps_memory();
            parker.park_timeout(if keeps_memory { REUSE_TIME } else { IDLE_LIFE });
            if !keeps_memory && now.elapsed() >= IDLE_LIFE && engine.may_end_progress_thread() {
                // Whoever called `free_later` just now may have counted on this thread.
                return engine.collect_garbage();
            }
        } else if since_activity > SPIN {
            parker.park_timeout((since_activity / SLEEP_DIVISOR).min(LONGEST_SLEEP));
        } else {
            back_off(since_activity);
        }
    }
}

/// One turn of a spin. After the first microseconds, other threads get the core if they want it.
fn back_off(spun: Duration) {
    if spun > LINGER { thread::yield_now() } else { pause() }
}

/// Leaves shared cache lines alone for a moment, since a launching thread writes to them.
pub(super) fn pause() {
    (0..8).for_each(|_| std::hint::spin_loop());
}
