//! A heuristic that tells, from how a program polls a command that it never flushed, whether it is
//! stalled on that.
//!
//! Polls are counted in *runs*, during which nothing is added to the command's queue. A long run is
//! a stall, unless another thread might still flush.

use sluice_os::clock;

use super::OTHER_THREADS_GRACE;
use crate::MILLISECOND;
use crate::checker::liveness;
use crate::order::{Id, QueueId};
use crate::thread::Thread;

/// A program is stalled that has polled so often, or a few times over so long, with no new command.
const MOST_POLLS: u32 = 64;
const FEW_POLLS: u32 = 3;
const POLLING_TIME: u64 = 200 * MILLISECOND;

pub struct Polls {
    /// The queue that needs a flush.
    pub queue: QueueId,
    /// Whether a mistake has been reported, to be withdrawn if the program flushes.
    pub is_suspect: bool,
    /// How many runs have begun. A new command in the queue ends one.
    runs: u32,
    run: Run,
}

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
        match self.run.is_stall() {
            true => Verdict::Stalled,
            false if self.runs >= MOST_POLLS => Verdict::Busy,
            false => Verdict::Undecided,
        }
    }
}

impl Run {
    fn is_stall(&mut self) -> bool {
        let waited = clock::monotonic() - self.since;
        let can_another_proceed = || liveness::can_another_proceed(Thread::current().id());
        (self.count >= MOST_POLLS || self.count >= FEW_POLLS && waited > POLLING_TIME)
            && (waited > OTHER_THREADS_GRACE
                || !*self.can_another_proceed.get_or_insert_with(can_another_proceed))
    }
}
