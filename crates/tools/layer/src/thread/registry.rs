//! The registry of the process's threads, through which one thread tells the others of a new
//! *watch*: host memory that a non-blocking transfer is using, and whose accesses they must trap.
//!
//! It also finds the threads that will not trap them, so that the user can be told of that *gap* in
//! the check. A thread's [`Side`] says whose code it is running: the program's, or the driver's.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};

use sluice_os::{PerProcess, activity, lock};

use super::status::{Side, State, Status};
use crate::{Map, watch};

/// The system lists a thread for a moment after it has ended, so this many are remembered.
const REMEMBERED_ENDS: usize = 256;

#[derive(Default)]
struct Registry {
    threads: Map<u32, Arc<Status>>,
    /// The ids of the threads that ended last, the newest first.
    ended: std::collections::VecDeque<u32>,
}

/// A forked child gets an empty one.
static REGISTRY: PerProcess<Mutex<Registry>> = PerProcess::for_preloaded_code();
/// How many threads have been asked for, and have not added themselves yet.
static STARTING: AtomicUsize = AtomicUsize::new(0);
/// Whether a thread has been found that never added itself.
static HAS_UNKNOWN: AtomicBool = AtomicBool::new(false);
static IS_CONCURRENT: AtomicBool = AtomicBool::new(false);

pub fn add(id: u32, status: Arc<Status>) {
    lock(REGISTRY.get_or_default()).threads.insert(id, status);
}

pub fn remove(id: u32) {
    let mut registry = lock(REGISTRY.get_or_default());
    registry.threads.remove(&id);
    registry.ended.truncate(REMEMBERED_ENDS - 1);
    registry.ended.push_front(id);
}

/// Whose code a thread is running. One that is not listed is taken to run the program's.
pub fn side_of(id: u32) -> Side {
    lock(REGISTRY.get_or_default()).threads.get(&id).map_or(Side::Program, |status| status.side())
}

/// A thread is about to be made. Until [`started`], it is not taken for an unknown one.
pub fn starting() {
    STARTING.fetch_add(1, SeqCst);
}

/// A thread that was starting has added itself, or could not be made.
pub fn started() {
    STARTING.fetch_sub(1, SeqCst);
}

/// Says that the program's code will run on more than one thread.
pub fn expect_concurrency() {
    IS_CONCURRENT.store(true, SeqCst);
}

/// Whether a watch may begin while a thread runs the program's code, so that each must be ready.
pub fn is_concurrent() -> bool {
    IS_CONCURRENT.load(SeqCst)
}

/// Resets the counts in a forked child, which has one thread.
pub fn forked() {
    STARTING.store(0, SeqCst);
    HAS_UNKNOWN.store(false, SeqCst);
    IS_CONCURRENT.store(false, SeqCst);
}

/// Tells every thread but `own` that there is a new watch. Reports a gap in the check if one of the
/// program's threads will not see it.
pub fn announce_watch(own: u32) {
    let registry = lock(REGISTRY.get_or_default());
    let mut is_any_unwatched = false;
    for (&id, status) in registry.threads.iter().filter(|(id, _)| **id != own) {
        // This signals a thread that would not otherwise notice the watch. One that is `Unwatched`
        // has no trapping set up at all.
        status.request(id);
        is_any_unwatched |= status.state() == State::Unwatched && status.side().is_programs();
    }
    let known = registry.threads.len();
    drop(registry);
    if is_any_unwatched {
        watch::report_gap(watch::THREAD_UNWATCHED);
    }
    if HAS_UNKNOWN.load(SeqCst) || activity::thread_count() > known && has_unknown_thread() {
        HAS_UNKNOWN.store(true, SeqCst);
        watch::report_gap(
            "a thread that was not started by `pthread_create` or `thrd_create` could not be \
             watched, so its uses of host memory may have been missed",
        );
    }
}

fn has_unknown_thread() -> bool {
    let ids = activity::thread_ids().unwrap_or_default();
    if STARTING.load(SeqCst) > 0 {
        return false;
    }
    let Registry { threads, ended } = &*lock(REGISTRY.get_or_default());
    ids.iter().any(|id| !threads.contains_key(id) && !ended.contains(id))
}
