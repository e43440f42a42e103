//! How far a command's failure spreads, which depends on whether the application knows of it.
//!
//! A failure passes to the later commands of its queue, so that none of them gives an incomplete
//! result. That must stop somewhere, or the queue would be useless for ever. It stops at the first
//! command enqueued after the application learnt of it. A logical clock, the [`Epoch`], tells which
//! came first.
//!
//! A failure is *known* once a callback or a call has reported it, and *returned* once a call has.
//! The two differ because the callback may be a library's, which keeps it to itself. A failure that
//! is known but not returned is *hidden*. So that a hidden failure is not lost, it stays in the
//! [`FailureLog`] of each queue that it reached, until a call has returned it. If a command of
//! another queue waits for a later command of such a queue, the failure is copied to that other
//! queue's log too.

use std::sync::Arc;
use std::sync::atomic::{self, Ordering};

use sluice_os::sync::{AtomicBool, AtomicU64};
use sluice_os::{SpinLock, reset_without_drop};

use crate::in_callback::is_in_callback;

/// Why a command failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// It was ended with this code.
    Code(i32),
    /// Something that it waited for failed.
    Dependency,
    /// Its [`Completion`](crate::Completion) was dropped. That is the handle with which its device
    /// should have ended it.
    Abandoned,
}

static FAILURES_KNOWN: atomic::AtomicU64 = atomic::AtomicU64::new(0);

/// How many failures the application knew of at some moment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Epoch(u64);

impl Epoch {
    pub fn now() -> Self {
        Self(FAILURES_KNOWN.load(Ordering::Acquire))
    }
}

/// One original failure, shared by all the commands that it brought down.
#[derive(Debug)]
pub(crate) struct Cause {
    /// The first epoch in which it was known, or [`Self::UNKNOWN`].
    known_from: AtomicU64,
    is_returned: AtomicBool,
}

impl Cause {
    const UNKNOWN: u64 = u64::MAX;

    pub fn new() -> Self {
        Self { known_from: AtomicU64::new(Self::UNKNOWN), is_returned: AtomicBool::new(false) }
    }

    /// Records that some part of the application knows, so that queues take new work.
    pub fn make_known(&self) {
        let epoch = FAILURES_KNOWN.fetch_add(1, Ordering::AcqRel) + 1;
        self.known_from.fetch_min(epoch, Ordering::AcqRel);
    }

    /// Records that a call returns it, or that the application caused it. Returns whether this is
    /// the first time.
    pub fn acknowledge(&self) -> bool {
        let is_first = !self.is_returned.swap(true, Ordering::AcqRel);
        self.make_known();
        is_first
    }

    /// Records that the current call returns it, and returns whether none had before. A call inside
    /// a callback may be a library's, so it only makes the failure known.
    pub fn report(&self) -> bool {
        if is_in_callback() {
            self.make_known();
            return !self.is_returned();
        }
        self.acknowledge()
    }

    pub fn is_returned(&self) -> bool {
        self.is_returned.load(Ordering::Acquire)
    }

    pub fn was_known(&self, epoch: Epoch) -> bool {
        self.known_from.load(Ordering::Acquire) <= epoch.0
    }

    pub fn is_known(&self) -> bool {
        self.known_from.load(Ordering::Acquire) != Self::UNKNOWN
    }
}

/// The failed commands of one queue whose causes no call has returned.
#[derive(Default)]
pub(crate) struct FailureLog {
    /// Spares a queue with no failure the lock.
    has_entries: AtomicBool,
    /// If the lock was held at a fork, `reset_without_drop` gives the child an empty list.
    entries: SpinLock<Vec<Entry>>,
}

/// How far back a log is searched for a cause that is recorded again.
const RECENT_ENTRIES: usize = 16;

struct Entry {
    position: u64,
    failure: Failure,
    cause: Arc<Cause>,
}

impl FailureLog {
    /// Notes that the command at `position` has failed.
    #[cold]
    pub fn record(&self, position: u64, failure: Failure, cause: &Arc<Cause>) {
        if cause.is_returned() {
            return;
        }
        let mut entries = self.entries.lock(reset_without_drop);
        let mut recent = entries.iter_mut().rev().take(RECENT_ENTRIES);
        if let Some(same) = recent.find(|entry| Arc::ptr_eq(&entry.cause, cause)) {
            same.position = same.position.min(position);
            return;
        }
        if entries.len() == entries.capacity() {
            prune(&mut entries);
        }
        entries.push(Entry { position, failure, cause: cause.clone() });
        self.has_entries.store(true, Ordering::Release);
    }

    /// The last failure up to `position` that only callbacks know of.
    #[inline]
    pub fn last_hidden(&self, position: u64) -> Option<Arc<Cause>> {
        if !self.has_entries.load(Ordering::Acquire) {
            return None;
        }
        let mut entries = self.entries.lock(reset_without_drop);
        while entries.pop_if(|entry| entry.cause.is_returned()).is_some() {}
        self.has_entries.store(!entries.is_empty(), Ordering::Release);
        let is_hidden = |cause: &Cause| cause.is_known() && !cause.is_returned();
        let last = entries.iter().rfind(|it| it.position <= position && is_hidden(&it.cause))?;
        Some(last.cause.clone())
    }

    /// Reports the failures up to `position` that only callbacks know of, and returns the
    /// first. One that nothing knows of yet still follows the edges of the graph.
    #[inline]
    pub fn take(&self, position: u64) -> Option<Failure> {
        if !self.has_entries.load(Ordering::Acquire) {
            return None;
        }
        let (mut entries, mut first) = (self.entries.lock(reset_without_drop), None);
        entries.retain(|entry| {
            if entry.position <= position && entry.cause.is_known() && entry.cause.report() {
                first.get_or_insert(entry.failure);
            }
            !entry.cause.is_returned() && (entry.cause.is_known() || !entry.is_unreachable())
        });
        self.has_entries.store(!entries.is_empty(), Ordering::Release);
        first
    }
}

impl Entry {
    /// Whether no event is left through which the application could hear of the cause.
    fn is_unreachable(&self) -> bool {
        Arc::strong_count(&self.cause) == 1
    }
}

/// Keeps the log short in a program that makes no blocking call, at a constant cost for each entry.
/// One call returns all the logged failures together, so of those that no event refers to, the
/// earliest will do.
fn prune(entries: &mut Vec<Entry>) {
    entries.retain(|entry| !entry.cause.is_returned());
    let unreachable = entries.extract_if(.., |entry| entry.is_unreachable());
    let earliest =
        unreachable.filter(|entry| entry.cause.is_known()).min_by_key(|entry| entry.position);
    entries.splice(..0, earliest);
    entries.reserve(entries.len());
}

#[cfg(all(test, not(models)))]
mod tests {
    use super::*;

    #[test]
    fn a_log_that_is_never_read_stays_short_and_keeps_the_earliest() {
        let log = FailureLog::default();
        for position in 1..10_000 {
            let cause = Arc::new(Cause::new());
            log.record(position, Failure::Code(-(position as i32)), &cause);
            cause.make_known();
        }
        assert!(log.entries.lock(reset_without_drop).capacity() < 20);
        assert_eq!([0, 1, 1].map(|it| log.take(it)), [None, Some(Failure::Code(-1)), None]);
    }
}
