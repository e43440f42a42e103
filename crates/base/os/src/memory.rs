//! Committing virtual memory, and how much the process may have in its container and on its
//! machine.
//!
//! Linux limits a container's memory with *control groups* (cgroups). They form a tree of folders,
//! in one of two versions, and a process is bound by its own group and by each ancestor of that.

use std::ffi::c_void;
use std::fs;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;

use crate::file::read_number;

/// The names that one version of control groups uses.
struct Version {
    root: &'static str,
    limit: &'static str,
    usage: &'static str,
    /// The lines of `memory.stat` that count cached files, which the system drops when it must.
    cached: [&'static str; 2],
}

const V1: Version = Version {
    root: "/sys/fs/cgroup/memory",
    limit: "memory.limit_in_bytes",
    usage: "memory.usage_in_bytes",
    cached: ["total_active_file", "total_inactive_file"],
};
const V2: Version = Version {
    root: "/sys/fs/cgroup",
    limit: "memory.max",
    usage: "memory.current",
    cached: ["active_file", "inactive_file"],
};

/// A control group that holds the process, and limits its memory.
struct Group {
    version: &'static Version,
    folder: PathBuf,
    limit: u64,
}

/// As much of `bytes` as the limits of the process's control groups allow.
pub(crate) fn within_limits(bytes: u64) -> u64 {
    groups().iter().map(|group| group.limit).fold(bytes, u64::min)
}

/// Whether `bytes` more can be used now, without the system ending some process to find them.
pub fn can_spare(bytes: u64) -> bool {
    let machine = fs::read_to_string("/proc/meminfo").unwrap_or_default();
    field(&machine, "MemAvailable:").is_none_or(|kibibytes| kibibytes << 10 >= bytes)
        && groups().iter().all(|group| group.can_spare(bytes))
}

/// Whether the process may map `bytes` more, which `ulimit -v` or strict overcommit may forbid.
pub fn can_map(bytes: usize) -> bool {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: the mapping is new, and nothing else learns of it.
    unsafe {
        let start = libc::mmap(null_mut(), bytes, libc::PROT_WRITE, flags, -1, 0);
        start != libc::MAP_FAILED && libc::munmap(start, bytes) == 0
    }
}

/// Has the C library's allocator take `bytes` more than it needs whenever it asks the system for
/// memory, and serve smaller requests from its heap. That spares system calls.
///
/// # Safety
/// The process must have no other thread, since the allocator reads these settings with no lock.
pub unsafe fn grow_heap_in_steps_of(bytes: i32) {
    for setting in [libc::M_TOP_PAD, libc::M_MMAP_THRESHOLD] {
        // SAFETY: this only tunes the allocator, which no other thread is using.
        unsafe { libc::mallopt(setting, bytes) };
    }
}

/// An environment variable, and its value, that tune the C library's allocator for a program such
/// as the compiler, which makes and frees very many small objects. The heap gets huge pages, and
/// each thread keeps more of what it has freed. These can be set only as a program starts.
pub const ALLOCATOR_TUNING: (&str, &str) = (
    "GLIBC_TUNABLES",
    "glibc.malloc.hugetlb=1:glibc.malloc.tcache_count=4000:glibc.malloc.mxfast=0",
);

/// Zeroed pages that a forked child shares with its parent. Unlike private ones they are never
/// copied on write, so a device that has pinned them goes on seeing what the process sees.
pub struct SharedPages {
    address: u64,
    bytes: u64,
}

impl SharedPages {
    /// `None` if the system refuses.
    pub fn new(bytes: u64) -> Option<Self> {
        let (access, flags) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_ANONYMOUS);
        // SAFETY: the mapping is new.
        let start = unsafe { libc::mmap(null_mut(), bytes as usize, access, flags, -1, 0) };
        (start != libc::MAP_FAILED).then(|| Self { address: start as u64, bytes })
    }

    /// The first byte.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// How many there are.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }
}

impl Drop for SharedPages {
    fn drop(&mut self) {
        // SAFETY: it owns the mapping, and lends out no reference to it.
        unsafe { libc::munmap(self.address as *mut c_void, self.bytes as usize) };
    }
}

/// Puts new, zeroed pages at the `bytes` from `address`. Returns whether it could.
///
/// # Safety
/// As for [`decommit`].
pub unsafe fn commit(address: u64, bytes: u64) -> bool {
    let (start, size) = (address as *mut c_void, bytes as usize);
    // SAFETY: the caller owns the range, and nothing is using it.
    unsafe {
        // Access is allowed in a step of its own, whose failure leaves no hole in the range.
        if !decommit(address, bytes)
            || libc::mprotect(start, size, libc::PROT_READ | libc::PROT_WRITE) != 0
        {
            return false;
        }
        // Without huge pages it is merely slower.
        libc::madvise(start, size, libc::MADV_HUGEPAGE);
    }
    true
}

/// Frees the pages at the `bytes` from `address`, which stay reserved but cannot be accessed.
/// Returns whether it could.
///
/// # Safety
/// The caller must have reserved the range, and nothing may be using it.
pub unsafe fn decommit(address: u64, bytes: u64) -> bool {
    let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    let start = address as *mut c_void;
    // SAFETY: the caller owns the range, and nothing is using it.
    unsafe { libc::mmap(start, bytes as usize, libc::PROT_NONE, flags, -1, 0) == start }
}

impl Group {
    fn can_spare(&self, bytes: u64) -> bool {
        let used = read_number(self.folder.join(self.version.usage)).unwrap_or(0);
        let missing = (used + bytes).saturating_sub(self.limit);
        missing == 0 || missing <= self.cached_bytes()
    }

    fn cached_bytes(&self) -> u64 {
        let counts = fs::read_to_string(self.folder.join("memory.stat")).unwrap_or_default();
        self.version.cached.iter().filter_map(|name| field(&counts, name)).sum()
    }
}

/// The groups that limit this process: its own, and any ancestor of that. In a container the
/// group's path often does not exist, and its files are at the root, which is tried as an ancestor.
fn groups() -> Vec<Group> {
    let memberships = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let lineage = |(version, path): (&'static Version, &'_ str)| -> Vec<Group> {
        let limited = |path| {
            let folder = Path::new(version.root).join(path);
            Some(Group { version, limit: read_number(folder.join(version.limit))?, folder })
        };
        Path::new(path.trim_start_matches('/')).ancestors().filter_map(limited).collect()
    };
    memberships.lines().filter_map(membership).flat_map(lineage).collect()
}

/// The group in a line of `/proc/self/cgroup`, if it can limit memory.
fn membership(line: &str) -> Option<(&'static Version, &str)> {
    let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
    match controllers {
        "" => Some((&V2, path)),
        _ => controllers.split(',').any(|name| name == "memory").then_some((&V1, path)),
    }
}

/// The number on the line that starts with the word `name`.
pub(crate) fn field(text: &str, name: &str) -> Option<u64> {
    let mut lines = text.lines().map(str::split_whitespace);
    lines.find_map(|mut words| (words.next()? == name).then(|| words.next()?.parse().ok())?)
}
