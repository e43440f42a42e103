//! Processor affinity: reads and sets which processors a thread may run on.
//!
//! A thread is named by the system's id for it, or by 0 for the calling thread. A process's id is
//! that of its first thread.

mod openmp;
mod wake;

use std::collections::BTreeSet;
use std::{fs, io, thread};

use rustix::thread::{CpuSet, Pid, sched_getaffinity, sched_setaffinity};

// If OpenMP has bound each thread to a few processors, this gives those that the process had
// before.
pub use openmp::processors as before_openmp;
pub use wake::WakePlacement;

/// A set of processors, by their numbers.
pub type Processors = BTreeSet<usize>;

/// No processor with this number or a higher one can be used.
pub const MAX_PROCESSORS: usize = CpuSet::MAX_CPU;

/// A set of processors in the system's own form, ready for threads to be bound to.
#[derive(Clone, Copy)]
pub struct Affinity(CpuSet);

impl Affinity {
    /// The processors that are [`usable`] from the calling thread.
    pub fn current() -> Self {
        Self::from_iter(usable())
    }

    /// The set of the processors with these numbers.
    pub fn of(processors: &[usize]) -> Self {
        Self::from_iter(processors.iter().copied())
    }

    /// The numbers of its processors, in rising order.
    pub fn processors(&self) -> Vec<usize> {
        (0..MAX_PROCESSORS).filter(|&processor| self.0.is_set(processor)).collect()
    }

    /// Binds `thread` to these processors. If that is refused, it stays as it was.
    pub fn bind(&self, thread: u32) {
        let _ = sched_setaffinity(Pid::from_raw(thread.cast_signed()), &self.0);
    }
}

impl FromIterator<usize> for Affinity {
    fn from_iter<I: IntoIterator<Item = usize>>(processors: I) -> Self {
        let mut set = CpuSet::new();
        processors.into_iter().filter(|&it| it < MAX_PROCESSORS).for_each(|it| set.set(it));
        Self(set)
    }
}

/// The processors that `thread` may run on.
pub fn of(thread: u32) -> Option<Processors> {
    let set = sched_getaffinity(Pid::from_raw(thread.cast_signed())).ok()?;
    Some(Affinity(set).processors().into_iter().collect())
}

/// The processors that Sluice's threads may use: the calling thread's, or the whole process's if
/// OpenMP has bound each thread to a few.
pub fn usable() -> Processors {
    before_openmp().cloned().or_else(|| of(0)).unwrap_or_default()
}

/// Keeps the calling thread, and those that it starts, to the first `count` of its processors.
pub fn keep_to_first(count: usize) -> io::Result<()> {
    let allowed = Affinity(sched_getaffinity(None)?).processors();
    Ok(sched_setaffinity(None, &Affinity::from_iter(allowed.into_iter().take(count)).0)?)
}

/// Frees `thread` from an affinity that it inherited from a thread which OpenMP has bound to one
/// *place*, such as a core. An affinity that was set in any other way stays.
pub fn leave_openmp_place(thread: u32) {
    if let Some(all) = before_openmp() {
        Affinity::from_iter(all.iter().copied()).bind(thread);
    }
}

/// Calls `question` on a new thread that is bound to as many of `processors` as the system allows.
/// The caller's own affinity is left alone.
pub fn on_new_thread<T: Send + 'static>(
    processors: Processors,
    question: fn() -> Option<T>,
) -> Option<T> {
    let ask = move || {
        Affinity::from_iter(processors).bind(0);
        question()
    };
    thread::Builder::new().spawn(ask).ok()?.join().ok()?
}

/// The processors that any thread of this process may use.
fn of_every_thread() -> Processors {
    let threads = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    let ids = threads.filter_map(|thread| thread.file_name().to_str()?.parse().ok());
    ids.chain([0]).filter_map(of).flatten().collect()
}
