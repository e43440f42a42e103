//! A simulated clock for model checking. It moves only when it is read or advanced, so each
//! interleaving of a test can be repeated exactly.

use std::cell::Cell;
use std::time::Duration;

/// How far each reading moves the clock. A few readings then outlast any pause that is measured in
/// microseconds.
const TICK_NANOS: u64 = 5_000;

thread_local!(static CLOCK: Cell<u64> = const { Cell::new(0) });

pub fn now() -> u64 {
    CLOCK.set(CLOCK.get() + TICK_NANOS);
    CLOCK.get()
}

pub(super) fn reset() {
    CLOCK.set(0);
}

pub(super) fn advance(by: Duration) {
    CLOCK.set(CLOCK.get() + by.as_nanos() as u64);
}

pub struct Instant(u64);

impl Instant {
    pub fn now() -> Self {
        Self(now())
    }

    pub fn elapsed(&self) -> Duration {
        Duration::from_nanos(now() - self.0)
    }
}
