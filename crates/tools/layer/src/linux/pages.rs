//! Rounds ranges of addresses to pages, and reads the program's memory without risk of a fault, by
//! `process_vm_readv`.

use std::ops::Range;

pub const PAGE_BYTES: u64 = 4096;

/// The whole pages that hold `range`.
pub fn around(range: &Range<u64>) -> Range<u64> {
    range.start & !(PAGE_BYTES - 1)..range.end.saturating_add(PAGE_BYTES - 1) & !(PAGE_BYTES - 1)
}

/// Copies pieces of memory one after another, and is safe whatever their addresses.
///
/// Returns `None` if any cannot be read, or the system does not allow this.
pub fn read(pieces: impl Iterator<Item = Range<u64>>) -> Option<Vec<u8>> {
    let vector = |start: u64, iov_len: usize| libc::iovec { iov_base: start as _, iov_len };
    let from: Vec<_> = pieces.map(|it| vector(it.start, (it.end - it.start) as usize)).collect();
    let mut bytes = vec![0; from.iter().map(|piece| piece.iov_len).sum()];
    let to = vector(bytes.as_mut_ptr() as u64, bytes.len());
    // SAFETY: it writes only to `bytes`, and the system checks the other addresses.
    let copied = unsafe {
        libc::process_vm_readv(libc::gettid(), &to, 1, from.as_ptr(), from.len() as u64, 0)
    };
    (copied == bytes.len() as isize).then_some(bytes)
}
