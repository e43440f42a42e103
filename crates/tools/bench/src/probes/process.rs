//! Measures the benchmark process's own resident memory and processor time.

use std::time::Duration;

use anyhow::{Context, Result};
use sluice_os::{clock, resident};

/// The bytes of physical memory that the process has now.
pub fn resident_bytes() -> Result<f64> {
    Ok(resident::bytes()? as f64)
}

/// The most that the process had during `step`, beyond what it had before.
pub fn peak_bytes_of(step: impl FnOnce() -> Result<()>) -> Result<f64> {
    resident::reset_peak().context("cannot reset the peak of memory")?;
    let before = resident_bytes()?;
    step()?;
    Ok(resident::peak_bytes()? as f64 - before)
}

/// The processor time that all threads have used.
pub fn cpu_time() -> Duration {
    Duration::from_nanos(clock::process_cpu_time())
}
