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

/// The permissions of the first mapping for which `wanted` holds, such as `rw-p`. It is given each
/// one's addresses, and its line of `/proc/self/maps`.
pub fn permissions(wanted: impl Fn(Range<u64>, &str) -> bool) -> Option<String> {
    let maps = std::fs::read("/proc/thread-self/maps").ok()?;
    String::from_utf8_lossy(&maps).lines().find_map(|line| {
        let mut fields = line.split([' ', '-']).map(|field| u64::from_str_radix(field, 16).ok());
        let addresses = fields.next()??..fields.next()??;
        wanted(addresses, line).then(|| line.split(' ').nth(1).map(str::to_owned))?
    })
}
