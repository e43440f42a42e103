//! Measures this process's resident set: those of its pages that are in physical memory.

use std::{fs, io};

/// The size of the resident set, in bytes.
pub fn bytes() -> io::Result<u64> {
    status_bytes("VmRSS:")
}

/// The part of [`bytes`] that no file backs: the heap and the stacks, but not the code.
pub fn anonymous_bytes() -> Option<u64> {
    const PAGE_BYTES: u64 = 4096;
    // The line starts with three counts of pages: all, the resident ones, and of those the ones
    // that files back.
    let line = fs::read_to_string("/proc/self/statm").ok()?;
    let mut pages = line.split(' ').skip(1).map(|field| field.parse::<u64>().ok());
    let (resident, from_files) = (pages.next()??, pages.next()??);
    Some(resident.saturating_sub(from_files) * PAGE_BYTES)
}

/// The most that [`bytes`] has been, since the process began or [`reset_peak`] was called.
pub fn peak_bytes() -> io::Result<u64> {
    status_bytes("VmHWM:")
}

/// Lowers [`peak_bytes`] to the present size.
pub fn reset_peak() -> io::Result<()> {
    // The file takes a number that says what to reset.
    fs::write("/proc/self/clear_refs", "5")
}

fn status_bytes(label: &str) -> io::Result<u64> {
    let status = fs::read_to_string("/proc/self/status")?;
    match crate::memory::field(&status, label) {
        Some(kibibytes) => Ok(kibibytes << 10),
        None => Err(io::Error::other(format!("`/proc/self/status` has no `{label}`"))),
    }
}
