//! The threads that run commands.
//!
//! There are two kinds. *Workers* belong to the pool, and are started as needed. *Waiters* are the
//! application's threads, lent while they wait. Both take [`Ready`] jobs and join [`Team`]s, and
//! together they number no more than the cores, except for moments.
//!
//! Invariant: while a job is ready, a worker is searching or will be, unless every core is busy.
//!
//! Whoever adds work then reads the [`Census`], and wakes a worker only if none is searching.
//! Whoever stops searching or frees a core changes the census and then looks for work, in
//! [`Pool::wake_for_work`]. All four steps are sequentially consistent, so one side sees the
//! other. While a worker is searching, then, a launch makes no system call.

mod census;
mod claims;
mod errands;
#[cfg(all(test, models))]
pub mod models;
mod ready;
mod sleep;
mod team;
#[cfg(all(test, not(models)))]
mod tests;
mod waiter;
mod worker;

use std::sync::Arc;

use crossbeam_utils::CachePadded;
use sluice_device::{Error, Job, catch_panic};
use sluice_sched::Callbacks;
use sluice_sched::sync::AtomicUsize;

use self::census::{AtomicCensus, Census};
pub use self::claims::Claims;
use self::errands::Tray;
use self::ready::Ready;
use self::sleep::Sleepers;
pub use self::team::{BRIEF_NANOS, Pace, Role, SharedWork};
use self::team::{Board, Team};
use crate::os::Affinity;
use crate::workspace::Workspace;

/// How long an idle thread polls before it sleeps: a few times what waking it would take.
const PATIENCE_NANOS: u64 = 60_000;
/// An idle thread looks at the teams and the clock once in this many polls, since looking at a
/// team slows its members.
const POLLS_PER_ROUND: u32 = if cfg!(models) { 1 } else { 16 };
/// It offers its core to other threads once in this many rounds.
const ROUNDS_PER_YIELD: u32 = if cfg!(models) { 1 } else { 16 };
/// How many workers one thread wakes for a team. Each of them wakes more.
const FAN_OUT: usize = 2;

/// One device's threads, and the work that they can take.
pub struct Pool {
    cores: usize,
    /// 0 on a single processor, where polling only delays what it waits for.
    patience_nanos: u64,
    affinity: Affinity,
    worker: fn(&'static Self),
    census: CachePadded<AtomicCensus>,
    ready: CachePadded<Ready>,
    board: CachePadded<Board>,
    tray: CachePadded<Tray>,
    sleepers: CachePadded<Sleepers>,
    in_callbacks: AtomicUsize,
}

/// What a thread runs commands with.
#[derive(Default)]
pub struct Desk {
    /// The job that it is about to start, or to end. A job is large, so it is worked on here and
    /// not passed along.
    pub job: Option<Job>,
    pub workspace: Workspace,
}

/// How a job's work went.
pub type Outcome = Result<(), Error>;

/// Starts the job on a desk, and does as much of it as this thread can. It returns `None` if other
/// threads are still at it, in which case the job moves to the desk of the last.
pub trait Start: Fn(&'static Pool, &mut Desk) -> Option<Outcome> + Copy {}

impl<F: Fn(&'static Pool, &mut Desk) -> Option<Outcome> + Copy> Start for F {}

/// Something for a thread to do.
enum Task {
    /// The job is on its desk.
    Start,
    /// The thread is a member already.
    Join(Arc<Team>),
}

impl Pool {
    /// A pool for `threads`, or else for the process's share of the processors. Its workers keep
    /// to `affinity`, or else to the caller's. Each runs `worker`, which calls [`Self::serve`].
    pub fn new(
        threads: Option<usize>,
        affinity: Option<Affinity>,
        worker: fn(&'static Self),
    ) -> Self {
        let available = sluice_mpi::threads();
        let patience_nanos = if available > 1 { PATIENCE_NANOS } else { 0 };
        let affinity = affinity.unwrap_or_else(Affinity::current);
        Self::with(threads.unwrap_or(available), patience_nanos, affinity, worker)
    }

    fn with(
        cores: usize,
        patience_nanos: u64,
        affinity: Affinity,
        worker: fn(&'static Self),
    ) -> Self {
        Self {
            cores,
            patience_nanos,
            affinity,
            worker,
            census: CachePadded::default(),
            ready: CachePadded::default(),
            board: CachePadded::default(),
            tray: CachePadded::default(),
            sleepers: CachePadded::default(),
            in_callbacks: AtomicUsize::new(0),
        }
    }

    /// How many threads work at once.
    pub fn cores(&self) -> usize {
        self.cores
    }

    /// How long an idle thread may poll.
    pub fn patience_nanos(&self) -> u64 {
        self.patience_nanos
    }

    /// Whether some job waits for a thread.
    pub fn has_ready_job(&self) -> bool {
        !self.ready.is_empty()
    }

    /// Has some thread start `job`.
    pub fn submit(&'static self, job: Job) {
        self.ready.offer(job, |job| self.publish(job));
    }

    /// Runs `work` for the job on `desk`, with whichever threads come to help. The job comes back,
    /// with an outcome, if this thread is the last to leave.
    pub fn lead(
        &'static self,
        desk: &mut Desk,
        work: impl SharedWork,
        pace: Pace,
    ) -> Option<Outcome> {
        let team = Team::new(desk.job.take()?, work, pace);
        self.board.post(team.clone());
        match pace {
            Pace::Brief => self.keep_watch(),
            Pace::Long => self.recruit(team.work.openings().saturating_sub(1)),
        }
        team.take_part(Role::Leader, &mut desk.workspace);
        self.board.leave(team, desk)
    }

    /// Wakes workers for `openings` in teams, if cores are free and too few are searching. When
    /// there is nothing to do, this is one load of a word that seldom changes.
    #[inline]
    pub fn recruit(&'static self, openings: u64) {
        let is_short =
            |now: Census| now.awake() < self.cores && (now.searching() as u64) < openings;
        for _ in 0..FAN_OUT {
            if !self.wake_if(is_short) {
                break;
            }
        }
    }

    fn publish(&'static self, job: Job) {
        self.ready.push(job);
        if worker::will_search(self) { self.keep_watch() } else { self.wake_for_job() }
    }

    /// Waiters take only their own jobs, so one worker is allowed however many of them there are.
    fn wake_for_job(&'static self) {
        self.wake_if(|now| {
            now.searching() == 0 && (now.awake() < self.cores || now.workers() == 0)
        });
    }

    /// Wakes workers for anything that was left to the calling thread.
    fn wake_for_work(&'static self) {
        self.return_errand();
        if !self.ready.is_empty() {
            self.wake_for_job();
        }
        let needs = self.board.needs();
        self.recruit(needs.openings);
        if needs.has_unopened {
            self.keep_watch();
        }
    }

    /// Returns an outcome if there is now a job on `desk` for this thread to end.
    fn perform(&'static self, task: Task, desk: &mut Desk, start: impl Start) -> Option<Outcome> {
        let work = || match task {
            Task::Start => start(self, desk),
            Task::Join(team) => {
                self.recruit(team.work.openings().saturating_sub(1));
                team.take_part(Role::Recruit, &mut desk.workspace);
                self.board.leave(team, desk)
            }
        };
        // Were a panic to end the thread, the census would go on counting it.
        let outcome = catch_panic(work).unwrap_or_else(|error| Some(Err(error)));
        // Letting go of a buffer may take long.
        desk.job.as_mut()?.uses.clear();
        outcome
    }

    /// Ends the job on `desk`. If it went well, its first successor takes its place. Reporting a
    /// failure writes to standard error, which may block, so then nothing is held back.
    fn finish(&self, desk: &mut Desk, outcome: Outcome) -> Callbacks {
        let job = desk.job.take().expect("an outcome comes with its job");
        let finish = || match outcome {
            Ok(()) => self.ready.catch_successor(&mut desk.job, || job.finish(Ok(()))),
            Err(_) => job.finish(outcome),
        };
        // A panic drops the job, which fails it.
        catch_panic(finish).unwrap_or_default()
    }
}
