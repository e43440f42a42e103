//! The time.

use std::sync::OnceLock;
use std::time::Instant;

use crate::fill_once;

/// Nanoseconds on a monotonic clock, never 0. Every profile and device timer uses it.
pub fn now() -> u64 {
    static ORIGIN: OnceLock<Instant> = OnceLock::new();
    fill_once(&ORIGIN, Instant::now).elapsed().as_nanos() as u64 + 1
}
