//! The process's clock, its forks and its exit.
//!
//! Invariant: a forked child never uses what its parent's other threads may have been changing.
//! It starts afresh with each [`PerProcess`] value, and leaks the parent's.

use std::marker::PhantomData;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};
use std::sync::{Once, OnceLock};

/// How many forks lie between the first process and this one.
static GENERATION: AtomicU32 = AtomicU32::new(0);

/// Nanoseconds of `CLOCK_MONOTONIC`.
pub fn now() -> u64 {
    read_clock(libc::CLOCK_MONOTONIC)
}

/// Nanoseconds for which the process's threads have run.
pub fn time_run() -> u64 {
    read_clock(libc::CLOCK_PROCESS_CPUTIME_ID)
}

/// The same for the thread with this id.
pub fn time_run_by(thread: u32) -> u64 {
    // This is how Linux numbers a thread's clock.
    read_clock(!(thread as libc::clockid_t) << 3 | 6)
}

fn read_clock(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it fills `time`.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Nanoseconds in a millisecond.
pub const MILLISECOND: u64 = 1_000_000;

/// Lets another thread run, without going through the layer's own `sched_yield`.
pub fn yield_now() {
    // SAFETY: it has no arguments.
    unsafe { libc::syscall(libc::SYS_sched_yield) };
}

const THREADS: &str = "/proc/self/task";

pub fn thread_ids() -> Option<Vec<u32>> {
    let entries = std::fs::read_dir(THREADS).ok()?;
    entries.map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect()
}

/// It is 0 if the system does not say.
pub fn thread_count() -> usize {
    // A directory has a link from its parent, one from itself, and one from each directory in it.
    std::fs::metadata(THREADS).map_or(0, |it| it.nlink().saturating_sub(2) as usize)
}

/// Whether the program that it runs began in another process.
pub fn is_forked() -> bool {
    GENERATION.load(Ordering::Relaxed) > 0
}

/// Prepares for `fork`. Handlers that are registered later run outside these.
pub fn follow_forks() {
    static DONE: Once = Once::new();
    extern "C" fn in_child() {
        GENERATION.fetch_add(1, Ordering::Relaxed);
    }
    // SAFETY: both only register handlers, which last as long as the process.
    DONE.call_once(|| unsafe {
        dlmalloc::enable_alloc_after_fork();
        libc::pthread_atfork(None, None, Some(in_child));
    });
}

/// A value that each process makes for itself, when it first needs it.
pub struct PerProcess<T: 'static>(AtomicPtr<Slot<T>>, PhantomData<T>);

struct Slot<T: 'static> {
    generation: u32,
    parent: Option<&'static T>,
    value: OnceLock<T>,
}

impl<T> PerProcess<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()), PhantomData)
    }

    pub fn get(&'static self) -> &'static T
    where
        T: Default,
    {
        self.get_or(|_| T::default())
    }

    /// The value, if this process has made one.
    pub fn existing(&'static self) -> Option<&'static T> {
        // SAFETY: it is null, or a box that is never freed.
        let slot = unsafe { self.0.load(Ordering::Acquire).as_ref() }?;
        slot.value.get().filter(|_| slot.generation == GENERATION.load(Ordering::Relaxed))
    }

    /// `make` is given the value of the process that this was forked from. It must not wait for
    /// any lock in that.
    pub fn get_or(&'static self, make: impl FnOnce(Option<&T>) -> T) -> &'static T {
        let generation = GENERATION.load(Ordering::Relaxed);
        loop {
            let seen = self.0.load(Ordering::Acquire);
            // SAFETY: it is null, or a box that is never freed.
            let parent = match unsafe { seen.as_ref() } {
                Some(slot) if slot.generation == generation => {
                    return slot.value.get_or_init(|| make(slot.parent));
                }
                older => older.and_then(|slot| slot.value.get()),
            };
            follow_forks();
            let fresh = Box::leak(Box::new(Slot { generation, parent, value: OnceLock::new() }));
            // Whichever thread wins, the next turn finds its slot.
            let _ = self.0.compare_exchange(seen, fresh, Ordering::AcqRel, Ordering::Relaxed);
        }
    }
}

/// Ends the process at once. Its other threads must all be blocked.
pub fn end(status: i32) -> ! {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
        fn fflush_unlocked(stream: *mut libc::FILE) -> i32;
    }
    // SAFETY: no other thread is running, though one may hold the stream's lock.
    unsafe {
        fflush_unlocked(stdout);
        libc::_exit(status)
    }
}
