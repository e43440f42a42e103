//! Pages of the program's memory.

use std::ops::Range;

pub const PAGE_BYTES: u64 = 4096;

/// The whole pages that hold `range`.
pub fn around(range: &Range<u64>) -> Range<u64> {
    range.start & !(PAGE_BYTES - 1)..range.end.saturating_add(PAGE_BYTES - 1) & !(PAGE_BYTES - 1)
}

/// Lets pages of data be written. Returns whether they now can be.
pub fn make_writable(range: Range<u64>) -> bool {
    let Range { start, end } = around(&range);
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: data loses no access by it.
    unsafe { libc::mprotect(start as _, (end - start) as usize, access) == 0 }
}
