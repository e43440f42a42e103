//! The access that this process has to its mapped memory, as Linux lists it in `/proc/self/maps`.

use std::fs;
use std::ops::Range;

/// Lets the pages that hold `range` be read and written, though they may have been read-only.
/// Returns whether they now can be.
///
/// # Safety
/// The pages must hold only data, since they lose the right to be executed.
pub unsafe fn make_writable(range: Range<usize>) -> bool {
    // SAFETY: it takes no pointer.
    let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let start = range.start / page_bytes * page_bytes;
    // SAFETY: the pages hold only data, which loses no access. The system rounds the length up to
    // whole pages.
    unsafe {
        libc::mprotect(start as _, range.end - start, libc::PROT_READ | libc::PROT_WRITE) == 0
    }
}

/// Whether code on the main thread's stack may be executed.
pub fn is_stack_executable() -> bool {
    permissions(|_, line| line.ends_with("[stack]")).is_some_and(|it| it.contains('x'))
}

/// Whether `address` is known to be in a mapping that no other process shares.
pub(crate) fn is_private(address: u64) -> bool {
    permissions(|range, _| range.contains(&address)).is_some_and(|it| !it.ends_with('s'))
}

/// The permissions, such as `rw-p`, of the first mapping for which `wanted` holds. That is given
/// each one's addresses and its whole line.
fn permissions(wanted: impl Fn(Range<u64>, &str) -> bool) -> Option<String> {
    // The process's own directory is empty once its main thread has ended.
    let maps = fs::read("/proc/thread-self/maps").ok()?;
    String::from_utf8_lossy(&maps).lines().find_map(|line| {
        let mut fields = line.split(' ');
        let (start, end) = fields.next()?.split_once('-')?;
        let addresses = u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?;
        if wanted(addresses, line) { fields.next().map(str::to_owned) } else { None }
    })
}
