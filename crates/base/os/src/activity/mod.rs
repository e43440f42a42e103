//! Tells what each thread of this process is doing: whether it runs, what it is blocked in, and how
//! often it has been woken. The command `sluice check` uses this to find stalls and deadlocks in an
//! application.
//!
//! A thread is *stuck* if only another thread of the process could wake it: it waits with no time
//! limit, on a private futex or for a signal that nothing is going to send. Its *wakeups* are its
//! voluntary context switches. Threads are known by the ids that [`thread::id`](crate::thread::id)
//! gives, and Linux describes each under `/proc/self/task`.

mod alarms;

use std::fs;
use std::os::unix::fs::MetadataExt;

pub use self::alarms::{is_alarm_handler_due, is_any_handler_due};
use crate::{Process, mappings};

const THREADS: &str = "/proc/self/task";
/// The null pointer that a system call is given in place of a timeout.
const NO_TIME_LIMIT: u64 = 0;

/// What a blocked thread is waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// Only for time to pass.
    Sleep,
    /// A lock, a semaphore, a condition variable or the like.
    Lock,
    /// Anything else, such as input.
    Other,
}

/// The ids of all the process's threads, or `None` if the system does not say.
pub fn thread_ids() -> Option<Vec<u32>> {
    let entries = fs::read_dir(THREADS).ok()?;
    entries.map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect()
}

/// How many threads the process has, or 0 if the system does not say. It costs less than listing
/// them.
pub fn thread_count() -> usize {
    // A directory has a link from its parent, one from itself, and one from each directory in it.
    fs::metadata(THREADS).map_or(0, |it| it.nlink().saturating_sub(2) as usize)
}

/// Whether a thread is running, or waiting only for a processor.
pub fn is_running(thread: u32) -> bool {
    status(thread, "State:").is_some_and(|state| state.starts_with('R'))
}

/// What a thread is blocked in. `None` if it is not blocked, or the system does not say.
pub fn wait_of(thread: u32) -> Option<Wait> {
    let (number, _) = system_call(thread)?;
    Some(match number {
        libc::SYS_nanosleep | libc::SYS_clock_nanosleep => Wait::Sleep,
        libc::SYS_futex => Wait::Lock,
        _ => Wait::Other,
    })
}

/// How many times a thread has blocked, or `None` if the system does not say.
pub fn wakeups(thread: u32) -> Option<u64> {
    status(thread, "voluntary_ctxt_switches:")?.parse().ok()
}

/// The same for the calling thread, with one system call.
pub fn own_wakeups() -> u64 {
    // SAFETY: zeros are a valid `rusage`, and the call only fills it.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_THREAD, &mut usage);
        usage
    };
    usage.ru_nvcsw.cast_unsigned()
}

/// A thread's count of [`wakeups`] if it is stuck. `None` if it is not, or the system does not say.
pub fn wakeups_if_stuck(thread: u32) -> Option<u64> {
    // A main thread that has called `pthread_exit` stays listed, as a zombie.
    if status(thread, "State:")?.starts_with('Z') {
        return Some(0);
    }
    let is_stuck = match system_call(thread)? {
        (libc::SYS_futex, [address, operation, _, NO_TIME_LIMIT]) => {
            // Another process could wake a futex in a shared mapping.
            operation & libc::FUTEX_PRIVATE_FLAG as u64 != 0 || mappings::is_private(address)
        }
        (libc::SYS_pause | libc::SYS_rt_sigsuspend, _) => {
            !is_signal_coming(alarms::is_caught(libc::SIGALRM))
        }
        // This call returns for a signal even if that has no handler.
        (libc::SYS_rt_sigtimedwait, [_, _, NO_TIME_LIMIT, _]) => !is_signal_coming(true),
        _ => false,
    };
    if is_stuck { wakeups(thread) } else { None }
}

/// Whether the program has arranged for a signal, or its parent or a child may send one. One from
/// outside cannot be foreseen. `takes_alarm` says that `SIGALRM` would wake the thread. A
/// generation above 0 means that this process was forked from one that had loaded Sluice.
fn is_signal_coming(takes_alarm: bool) -> bool {
    takes_alarm && alarms::next_alarm().is_some()
        || alarms::has_timers()
        || alarms::has_children()
        || Process::current().generation() > 0
}

/// The number of the system call in which a thread is blocked, and its first arguments.
fn system_call(thread: u32) -> Option<(i64, [u64; 4])> {
    let call = fs::read_to_string(format!("{THREADS}/{thread}/syscall")).ok()?;
    let mut words = call.split(' ');
    let number = words.next()?.parse().ok()?;
    let mut argument = || u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok();
    Some((number, [argument()?, argument()?, argument()?, argument()?]))
}

/// One field of a thread's `status` file.
fn status(thread: u32, field: &str) -> Option<String> {
    let bytes = fs::read(format!("{THREADS}/{thread}/status")).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    text.lines().find_map(|line| Some(line.strip_prefix(field)?.trim().to_owned()))
}
