//! The soak test's watchdog, which ends the process when a *round*, the work of one random seed,
//! fails or hangs. It aborts, so that a debugger or a core dump shows where every thread was.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{process, thread};

/// A round that takes this long has hung.
const TIME_LIMIT: Duration = Duration::from_secs(120);

/// Knows when each round that is under way began, by its seed.
pub struct Watchdog(Arc<Mutex<BTreeMap<u64, Instant>>>);

impl Watchdog {
    /// Watches until it is dropped.
    pub fn start() -> Self {
        let watchdog = Self(Arc::default());
        let rounds = Arc::downgrade(&watchdog.0);
        thread::spawn(move || {
            while let Some(rounds) = rounds.upgrade() {
                abort_if_hung(&rounds.lock().unwrap());
                // A hang gives no sign, so this looks for one periodically.
                thread::sleep(Duration::from_secs(1));
            }
        });
        watchdog
    }

    pub fn guard(&self, seed: u64, round: impl FnOnce()) {
        self.0.lock().unwrap().insert(seed, Instant::now());
        if catch_unwind(AssertUnwindSafe(round)).is_err() {
            eprintln!("soak: a wrong result, with seed {seed}");
            process::abort();
        }
        self.0.lock().unwrap().remove(&seed);
    }
}

/// Rounds wait for one another, so the oldest is not always the one at fault.
fn abort_if_hung(rounds: &BTreeMap<u64, Instant>) {
    if rounds.values().any(|start| start.elapsed() > TIME_LIMIT) {
        eprintln!("soak: a hang of {TIME_LIMIT:?}, with seeds {:?} under way", rounds.keys());
        process::abort();
    }
}
