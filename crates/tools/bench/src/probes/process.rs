//! The benchmark process's own memory, CPU time and affinity, from Linux.

use std::time::Duration;
use std::{fs, io, mem};

use anyhow::{Context, Result, ensure};

/// The bytes of memory that the process has now.
pub fn resident_bytes() -> Result<f64> {
    status_bytes("VmRSS:")
}

/// The most that the process had during `step`, beyond what it had before.
pub fn peak_bytes_of(step: impl FnOnce() -> Result<()>) -> Result<f64> {
    fs::write("/proc/self/clear_refs", "5").context("cannot reset the peak of memory")?;
    let before = resident_bytes()?;
    step()?;
    Ok(status_bytes("VmHWM:")? - before)
}

fn status_bytes(label: &str) -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix(label));
    let kibibytes = line.with_context(|| format!("`/proc/self/status` has no `{label}`"))?;
    Ok(kibibytes.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0)
}

/// The processor time that all threads have used.
pub fn cpu_time() -> Duration {
    Duration::from_nanos(sluice_os::clock::process_cpu_time())
}

/// Keeps this thread, and those that it starts, to the first `count` processors that it may use.
pub fn set_affinity(count: usize) -> Result<()> {
    // SAFETY: all zeroes is the empty set. Each call gets the set's size, or an index within it.
    unsafe {
        let mut set: libc::cpu_set_t = mem::zeroed();
        let size = size_of_val(&set);
        ensure!(libc::sched_getaffinity(0, size, &mut set) == 0, io::Error::last_os_error());
        let allowed = set;
        for core in (0..8 * size).filter(|&core| libc::CPU_ISSET(core, &allowed)).skip(count) {
            libc::CPU_CLR(core, &mut set);
        }
        ensure!(libc::sched_setaffinity(0, size, &set) == 0, io::Error::last_os_error());
    }
    Ok(())
}
