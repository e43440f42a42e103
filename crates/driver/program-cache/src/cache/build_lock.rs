//! Keeps threads and processes that want the same program from all compiling it (a cache stampede).
//! One takes a lock and compiles, while the rest wait and then find the result in the cache.
//!
//! Invariant: nobody waits for a holder that is dead or stays stopped, nor for longer than a build
//! may take. The lock only saves work: to go ahead without it costs a second compilation.
//!
//! Processes take a POSIX record lock on a file that is named for the program. It dies with its
//! holder, and a forked child does not inherit it. It does not exclude a process's own threads, so
//! those first take a striped lock: one word of a table, chosen by the program's hash. The word
//! holds the id of the process, so in a forked child it counts as free.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::{Duration, Instant};
use std::{process, thread};

use blake3::Hash;
use sluice_os::file;

/// The longest sleep between two tries. A blocking lock could not be given up without a signal.
const LONGEST_PAUSE: Duration = Duration::from_millis(20);
/// Waiters give up on a holder that has been stopped for longer than this. Shorter stops are
/// normal, since a tracer stops a process at each of its system calls.
const LONGEST_STOP: Duration = Duration::from_secs(1);

/// The words of the striped lock. There are so many that two programs seldom share one. If they do,
/// they are built one after the other.
static STRIPES: [AtomicU32; 1 << 16] = [const { AtomicU32::new(0) }; _];

/// Makes others wait until it is dropped.
pub struct BuildLock {
    // This must be dropped first. A record lock belongs to the whole process, so closing the file
    // later would release the lock that the next thread had taken.
    _processes: Option<FileLock>,
    _threads: ThreadLock,
}

struct ThreadLock(&'static AtomicU32);

struct FileLock {
    _file: File,
    path: PathBuf,
}

impl BuildLock {
    /// Waits for whoever is building the program with this `key`, whose lock file is at `path`.
    /// Gives `None` if another thread is still building it after `timeout`.
    pub fn acquire(path: &Path, key: Hash, timeout: Duration) -> Option<Self> {
        let start = Instant::now();
        // It backs off in proportion to the wait so far, and gives `None` when time is up.
        let pause = || {
            thread::sleep((start.elapsed() / 8).min(LONGEST_PAUSE));
            (start.elapsed() < timeout).then_some(())
        };
        let stripe = ThreadLock::take(key, pause)?;
        Some(Self { _processes: FileLock::take(path, pause), _threads: stripe })
    }
}

impl ThreadLock {
    fn take(key: Hash, pause: impl Fn() -> Option<()>) -> Option<Self> {
        let &[low, high, ..] = key.as_bytes();
        let (stripe, this) =
            (&STRIPES[usize::from(u16::from_le_bytes([low, high]))], process::id());
        while stripe.swap(this, Acquire) == this {
            pause()?;
        }
        Some(Self(stripe))
    }
}

impl Drop for ThreadLock {
    fn drop(&mut self) {
        self.0.store(0, Release);
    }
}

impl FileLock {
    fn take(path: &Path, pause: impl Fn() -> Option<()>) -> Option<Self> {
        let file = file::open_private(path).ok()?;
        let mut seen_running = Instant::now();
        // Where the file system has no locks, everyone is a holder.
        while !file::try_lock(&file).unwrap_or(true) {
            if !file::is_lock_holder_stopped(&file) {
                seen_running = Instant::now();
            } else if seen_running.elapsed() > LONGEST_STOP {
                return None;
            }
            pause()?;
        }
        // A holder that died has left the file, and one waiter takes over. One that finished has
        // deleted it, and if its result was not kept, the waiters had best compile side by side.
        file::is_at(&file, path).then(|| Self { _file: file, path: path.into() })
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
