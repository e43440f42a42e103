//! Noticing that the GPU has finished something.
//!
//! The driver's own callbacks take 50 µs, and its waits burn a core. So the counters are polled:
//! constantly just after any activity, then at intervals that grow with the silence, which keeps
//! both the added delay and the cost a small part of the wait.

use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use sluice_sched::Event;

use crate::engine::Engine;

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

/// The body of a GPU's progress thread.
pub(crate) fn run(engine: &'static Engine) {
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
            thread::park();
        } else if silence > SPIN {
            thread::park_timeout((silence / NAP_FRACTION).min(LONGEST_NAP));
        } else {
            relax(silence);
        }
    }
}

/// Polls on a waiting thread for a while, which spares it a sleep if the wait is short.
pub(crate) fn help(engine: &'static Engine, event: &Event) {
    engine.tend(false);
    let start = Instant::now();
    engine.helpers.fetch_add(1, Relaxed);
    loop {
        engine.poll();
        let waited = start.elapsed();
        if event.is_ended() || waited > SPIN {
            break;
        }
        relax(waited);
    }
    engine.helpers.fetch_sub(1, Relaxed);
}

/// One turn of a spin. After the first microseconds, other threads get the core if they want it.
fn relax(spun: Duration) {
    if spun > LINGER { thread::yield_now() } else { pause() }
}

/// Leaves shared cache lines alone for a moment, since a launching thread writes to them.
pub(crate) fn pause() {
    (0..8).for_each(|_| std::hint::spin_loop());
}
