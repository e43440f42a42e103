//! Failures, and whether the application knows of them.
//!
//! A failure follows queue order so that no later command shows half a result. That must stop
//! somewhere, or the queue would be useless for ever. It stops at the first command enqueued after
//! the application learnt of it. A process-wide [`Epoch`] tells which came first.

use std::sync::atomic::{self, Ordering};

use crate::sync::AtomicU64;

/// Why a command failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// It was ended with this code.
    Code(i32),
    /// Something that it waited for failed.
    Dependency,
    /// Its [`Completion`](crate::Completion) was dropped.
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
    known_from: AtomicU64,
}

impl Cause {
    const UNKNOWN: u64 = u64::MAX;

    pub fn new() -> Self {
        Self { known_from: AtomicU64::new(Self::UNKNOWN) }
    }

    /// Records that the application knows. Returns whether this was news.
    pub fn acknowledge(&self) -> bool {
        let epoch = FAILURES_KNOWN.fetch_add(1, Ordering::AcqRel) + 1;
        self.known_from.fetch_min(epoch, Ordering::AcqRel) == Self::UNKNOWN
    }

    pub fn was_known(&self, epoch: Epoch) -> bool {
        self.known_from.load(Ordering::Acquire) <= epoch.0
    }

    pub fn is_known(&self) -> bool {
        self.known_from.load(Ordering::Acquire) != Self::UNKNOWN
    }
}
