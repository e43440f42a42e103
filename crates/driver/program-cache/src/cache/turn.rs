//! Lets one of those who want the same program compile it, while the rest wait.
//!
//! Invariant: nobody waits for a holder that is dead or stays stopped, nor for longer than a build may
//! take. Nothing else depends on a turn: to go ahead without one costs only a second compilation.
//!
//! Processes take a POSIX record lock on a file for the program. It dies with its holder, and a
//! forked child does not inherit it. It does not keep a process's own threads apart, so they first
//! take a seat in a table. A seat holds the id of its process, so in a forked child it is free.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::{Duration, Instant};
use std::{process, thread};

use blake3::Hash;

use crate::linux;

/// The longest sleep between two tries. A blocking lock could not be given up without a signal.
const LONGEST_PAUSE: Duration = Duration::from_millis(20);
/// A holder may be stopped for this long, as a tracer does at each of its system calls.
const LONGEST_STOP: Duration = Duration::from_secs(1);

/// So many that two programs seldom share one. If they do, they are built one after the other.
static SEATS: [AtomicU32; 1 << 16] = [const { AtomicU32::new(0) }; _];

/// Makes others wait until it is dropped.
pub struct Turn {
    // The lock must go first, or closing it would free the next thread's.
    _lock: Option<Lock>,
    _seat: Seat,
}

struct Seat(&'static AtomicU32);

struct Lock {
    _file: File,
    path: PathBuf,
}

impl Turn {
    /// Waits for whoever is building the program with this `key`, whose lock is at `path`.
    pub fn wait(path: &Path, key: Hash, patience: Duration) -> Option<Self> {
        let start = Instant::now();
        let pause = || {
            thread::sleep((start.elapsed() / 8).min(LONGEST_PAUSE));
            (start.elapsed() < patience).then_some(())
        };
        let seat = Seat::take(key, pause)?;
        Some(Self { _lock: Lock::take(path, pause), _seat: seat })
    }
}

impl Seat {
    fn take(key: Hash, pause: impl Fn() -> Option<()>) -> Option<Self> {
        let &[low, high, ..] = key.as_bytes();
        let (seat, this) = (&SEATS[usize::from(u16::from_le_bytes([low, high]))], process::id());
        while seat.swap(this, Acquire) == this {
            pause()?;
        }
        Some(Self(seat))
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.store(0, Release);
    }
}

impl Lock {
    fn take(path: &Path, pause: impl Fn() -> Option<()>) -> Option<Self> {
        let file = linux::open_private(path).ok()?;
        let mut seen_running = Instant::now();
        // Where the file system has no locks, everyone is a holder.
        while !linux::try_lock(&file).unwrap_or(true) {
            if !linux::holder_is_stopped(&file) {
                seen_running = Instant::now();
            } else if seen_running.elapsed() > LONGEST_STOP {
                return None;
            }
            pause()?;
        }
        // A holder that died has left the file, and one waiter takes over. One that finished has
        // deleted it, and if its result was not kept, the waiters had best compile side by side.
        linux::is_named(&file, path).then(|| Self { _file: file, path: path.into() })
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
