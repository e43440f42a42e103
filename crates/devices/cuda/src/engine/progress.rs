//! Noticing that the GPU has finished something.
//!
//! The driver's own callbacks take 50 µs, and its waits burn a core. So the counters are polled:
//! constantly just after any activity, then at intervals that grow with the silence, which keeps
//! both the added delay and the cost a small part of the wait.
//!
//! Invariant: while a job is in flight, there is a progress thread.
//!
//! The thread is started before a job is issued, and ends only when there is none, both under the
//! engine's lock.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_utils::sync::{Parker, Unparker};
use sluice_device::Error;
use sluice_sched::{Event, IDLE_LIFE, lock};

use super::{Engine, State};

/// How long to poll without sleeping while jobs are in flight.
const SPIN: Duration = Duration::from_millis(2);
/// How long to stay awake with nothing in flight, to save the next submission a system call.
const LINGER: Duration = Duration::from_micros(100);
/// A silence this long means that a burst of submissions is over, and needs its signal.
const LULL: Duration = Duration::from_micros(25);
/// A sleep lasts this fraction of the silence so far.
const NAP_FRACTION: u32 = 64;
const LONGEST_NAP: Duration = Duration::from_millis(2);
/// A busy GPU is tended this often even if it is never silent.
const LONGEST_NEGLECT: Duration = Duration::from_millis(1);

/// The progress thread, which comes and goes.
pub(super) struct Attendant {
    is_present: AtomicBool,
    /// The thread holds this for as long as it lives.
    parker: Mutex<Parker>,
    unparker: Unparker,
}

impl Attendant {
    pub fn new() -> Self {
        let parker = Parker::new();
        Self {
            is_present: false.into(),
            unparker: parker.unparker().clone(),
            parker: parker.into(),
        }
    }

    /// This makes a system call only if the thread is asleep.
    pub fn wake(&self) {
        self.unparker.unpark();
    }
}

impl Engine {
    /// Makes sure that there is a progress thread. The caller holds the lock.
    #[inline]
    pub(super) fn attend(&'static self, _: &State) -> Result<(), Error> {
        if !self.attendant.is_present.load(Relaxed) {
            sluice_sched::spawn(
                "sluice-gpu",
                move || while !self.give_up_on_panic(|| run(self)) {},
            )
            .map_err(|it| Error::no_thread(&it))?;
            self.attendant.is_present.store(true, Relaxed);
        }
        Ok(())
    }

    /// Has the progress thread free something, which `set_aside` puts where it will look.
    pub(super) fn discard(&'static self, set_aside: impl FnOnce()) {
        if self.description.is_inherited() {
            return;
        }
        set_aside();
        if !self.attendant.is_present.load(Relaxed) {
            // If there is no thread to be had, a later one frees it.
            let _ = self.attend(&lock(&self.state));
        }
        self.attendant.wake();
    }

    /// Polls on a waiting thread for a while, which spares it a sleep if the wait is short.
    pub fn help(&'static self, event: &Event) {
        self.tend(false);
        let start = Instant::now();
        self.helpers.fetch_add(1, Relaxed);
        loop {
            self.poll();
            let waited = start.elapsed();
            if event.is_ended() || waited > SPIN {
                break;
            }
            relax(waited);
        }
        self.helpers.fetch_sub(1, Relaxed);
    }

    fn is_busy(&self) -> bool {
        self.is_busy.load(Acquire)
    }

    /// Whether the progress thread should poll even though others are active. Jobs are retired
    /// most cheaply by a thread that waits for them, or that made them and is making more.
    fn needs_polling(&self) -> bool {
        self.is_wanted_soon.load(Relaxed) && self.helpers.load(Relaxed) == 0
    }

    fn activity(&self) -> u64 {
        self.activity.load(Relaxed)
    }

    /// Returns whether the progress thread may end.
    fn dismiss(&self) -> bool {
        let _state = lock(&self.state);
        self.attendant.is_present.store(self.is_busy(), Relaxed);
        !self.is_busy()
    }
}

/// The body of a GPU's progress thread.
fn run(engine: &'static Engine) {
    let parker = lock(&engine.attendant.parker);
    let mut activity = engine.activity();
    let (mut active_at, mut tended_at) = (Instant::now(), Instant::now());
    loop {
        let now = Instant::now();
        if engine.needs_polling() || now - active_at > LULL {
            engine.poll();
        } else {
            (0..8).for_each(|_| pause());
        }
        if activity != engine.activity() {
            (activity, active_at) = (engine.activity(), now);
        }
        let (silence, neglect) = (now - active_at, now - tended_at);
        if neglect > LONGEST_NEGLECT || silence > SPIN {
            engine.collect_garbage();
        }
        if silence.min(neglect) > LULL && engine.is_busy() || neglect > LONGEST_NEGLECT {
            engine.tend(silence > SPIN);
            tended_at = now;
        }
        if !engine.is_busy() && silence > LINGER {
            engine.collect_garbage();
            parker.park_timeout(IDLE_LIFE);
            if now.elapsed() >= IDLE_LIFE && engine.dismiss() {
                // Whoever discarded something just now may have counted on this thread.
                return engine.collect_garbage();
            }
        } else if silence > SPIN {
            parker.park_timeout((silence / NAP_FRACTION).min(LONGEST_NAP));
        } else {
            relax(silence);
        }
    }
}

/// One turn of a spin. After the first microseconds, other threads get the core if they want it.
fn relax(spun: Duration) {
    if spun > LINGER { thread::yield_now() } else { pause() }
}

/// Leaves shared cache lines alone for a moment, since a launching thread writes to them.
pub(super) fn pause() {
    (0..8).for_each(|_| std::hint::spin_loop());
}
