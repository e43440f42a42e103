//! A heuristic that tells, from how a program polls a command that it never flushed, whether it is
//! stalled on that command. `sluice check` answers such polls with `CL_QUEUED`, as a driver that
//! needs the flush would, and reports a stall as a missing flush.
//!
//! Polls are counted in *runs*, during which nothing is added to the command's queue. A long run is
//! a stall, unless another thread might still flush. That thread is given the time
//! `OTHER_THREADS_GRACE`.

use sluice_os::clock;

use super::OTHER_THREADS_GRACE;
use crate::MILLISECOND;
use crate::checker::liveness;
use crate::order::{Id, QueueId};
use crate::thread::Thread;

/// A run is long once it has `MOST_POLLS`, or has `FEW_POLLS` and has lasted `POLLING_TIME`.
const MOST_POLLS: u32 = 64;
const FEW_POLLS: u32 = 3;
const POLLING_TIME: u64 = 200 * MILLISECOND;

/// The polls of one unflushed command.
pub struct Polls {
    /// The queue that needs a flush.
    pub queue: QueueId,
    /// Whether a mistake has been reported, to be withdrawn if the program flushes.
    pub is_suspect: bool,
    /// How many runs have begun. A new command in the queue ends one.
    runs: u32,
    run: Run,
}

/// The polls since the queue last got a new command.
#[derive(Default)]
struct Run {
    newest_command: Id,
    count: u32,
    since: u64,
    /// Whether another thread could go on, when the program first seemed stalled.
    can_another_proceed: Option<bool>,
}

/// What the polls so far say of the program.
pub enum Verdict {
    Undecided,
    Stalled,
    /// It keeps adding to the queue, and may only be collecting what happens to have ended.
    Busy,
}

impl Polls {
    pub fn new(queue: QueueId) -> Self {
        Self { queue, is_suspect: false, runs: 0, run: Run::default() }
    }

    /// Counts a poll, made while the queue had this newest command.
    pub fn add(&mut self, newest_command: Id) -> Verdict {
        if self.run.newest_command != newest_command {
            self.runs = self.runs.saturating_add(1);
            self.run = Run { newest_command, since: clock::monotonic(), ..Run::default() };
        }
        self.run.count = self.run.count.saturating_add(1);
        if self.run.is_stall() {
            Verdict::Stalled
        } else if self.runs >= MOST_POLLS {
            Verdict::Busy
        } else {
            Verdict::Undecided
        }
    }
}

impl Run {
    fn is_stall(&mut self) -> bool {
        let waited = clock::monotonic() - self.since;
        let has_polled_long =
            self.count >= MOST_POLLS || self.count >= FEW_POLLS && waited > POLLING_TIME;
        if !has_polled_long {
            return false;
        }
        let can_another_proceed = || liveness::can_another_proceed(Thread::current().id());
        waited > OTHER_THREADS_GRACE
            || !*self.can_another_proceed.get_or_insert_with(can_another_proceed)
    }
}
