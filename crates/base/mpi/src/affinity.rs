//! Reads and sets which processors a thread may run on.

use std::collections::BTreeSet;
use std::{fs, thread};

use rustix::thread::{CpuSet, Pid, sched_getaffinity, sched_setaffinity};

/// A set of processors, by their numbers.
pub type Processors = BTreeSet<usize>;

/// Those of the thread with this id, or with 0 of the caller. A process's id is its first thread's.
pub fn of(thread: u32) -> Option<Processors> {
    let set = sched_getaffinity(Pid::from_raw(thread.cast_signed())).ok()?;
    Some((0..CpuSet::MAX_CPU).filter(|&processor| set.is_set(processor)).collect())
}

/// Those that any thread of this process may use.
pub fn of_every_thread() -> Processors {
    let threads = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    let ids = threads.filter_map(|thread| thread.file_name().to_str()?.parse().ok());
    ids.chain([0]).filter_map(of).flatten().collect()
}

/// Binds the thread with this id, or with 0 the caller. If that is refused, it stays as it was.
pub fn set(thread: u32, processors: impl IntoIterator<Item = usize>) {
    let mut set = CpuSet::new();
    processors.into_iter().filter(|&it| it < CpuSet::MAX_CPU).for_each(|it| set.set(it));
    let _ = sched_setaffinity(Pid::from_raw(thread.cast_signed()), &set);
}

/// Asks `question` on a thread that is bound to as many of `processors` as the system allows.
pub fn on_new_thread<T: Send + 'static>(
    processors: Processors,
    question: fn() -> Option<T>,
) -> Option<T> {
    let ask = move || {
        set(0, processors);
        question()
    };
    thread::Builder::new().spawn(ask).ok()?.join().ok()?
}
