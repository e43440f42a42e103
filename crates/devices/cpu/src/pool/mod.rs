//! The thread pool that runs commands. A *job* is a command whose wait list has ended.
//!
//! There are two kinds of thread. *Workers* belong to the pool, and are started as needed.
//! *Waiters* are the application's threads, which help while they block in a call such as
//! `clFinish`. Both take jobs from one [`ReadyQueue`], and join [`Team`]s: the threads that share a
//! large job. Together they number no more than the cores, except for moments.
//!
//! Workers are woken as in Go's scheduler. An idle worker spins for a while before it sleeps, and
//! is then said to be *searching*. While one is searching, a new job wakes nobody, and so makes no
//! system call.
//!
//! Invariant: while a job is ready, a worker is searching or will be, unless every core is busy.
//!
//! Whoever adds work then reads the [`ThreadCounts`], and wakes a worker only if none is searching.
//! Whoever stops searching or frees a core changes the counts and then looks for work, in
//! [`Pool::wake_for_work`]. All four steps are sequentially consistent, so, as in Dekker's
//! algorithm, at least one side sees the other, and no wake-up is lost.
//!
//! One sleeping worker may act as the *monitor*, which wakes on a timer to look for work that
//! nobody was woken for. `cfg(models)` is the build for the model checker `loom`.

mod guided;
mod handoff;
#[cfg(all(test, models))]
pub mod models;
mod ready;
mod sleep;
mod team;
#[cfg(all(test, not(models)))]
mod tests;
mod thread_counts;
mod waiter;
mod worker;

use std::sync::Arc;

use crossbeam_utils::CachePadded;
use sluice_device::{Error, Job, catch_panic};
use sluice_os::affinity::Affinity;
use sluice_os::sync::AtomicUsize;
use sluice_sched::Callbacks;

pub use self::guided::GuidedSchedule;
use self::handoff::CallbackSlot;
use self::ready::ReadyQueue;
use self::sleep::Sleepers;
pub use self::team::{Length, Role, SHORT_NANOS, SharedWork};
use self::team::{RunningJobs, Team};
use self::thread_counts::{AtomicThreadCounts, ThreadCounts};
use crate::workspace::Workspace;

/// How long an idle thread polls before it sleeps: a few times what waking it would take.
const SPIN_NANOS: u64 = 60_000;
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
    spin_nanos: u64,
    affinity: Affinity,
    /// The body of each worker's thread.
    worker: fn(&'static Self),
    counts: CachePadded<AtomicThreadCounts>,
    ready: CachePadded<ReadyQueue>,
    running: CachePadded<RunningJobs>,
    /// An event callback that was left for a searching worker to run.
    callback_slot: CachePadded<CallbackSlot>,
    sleepers: CachePadded<Sleepers>,
    /// How many workers are running the application's callbacks.
    in_callbacks: AtomicUsize,
}

/// What a worker or a waiter needs to run commands.
#[derive(Default)]
pub struct ThreadContext {
    /// The job that it is about to start, or to end. A job is large, so it is worked on here and
    /// not passed along.
    pub job: Option<Job>,
    /// Local and private memory for the work-groups that it runs.
    pub workspace: Workspace,
}

/// How a job's work went.
pub type Outcome = Result<(), Error>;

/// Starts the job in a thread's context, and does as much of it as that thread can. It returns
/// `None` if other threads are still at it, in which case the job moves to the context of the last
/// to finish.
pub trait Start: Fn(&'static Pool, &mut ThreadContext) -> Option<Outcome> + Copy {}

impl<F: Fn(&'static Pool, &mut ThreadContext) -> Option<Outcome> + Copy> Start for F {}

/// Something for a thread to do.
enum Task {
    /// Start the job that is in its context.
    Start,
    /// Help a team, which already counts the thread as a member.
    Join(Arc<Team>),
}

impl Pool {
    /// A pool that runs `threads` at once, or else as many as the process's share of the
    /// processors. Its workers keep to `affinity`, or else to the caller's. Each runs `worker`,
    /// which calls [`Self::serve`].
    pub fn new(
        threads: Option<usize>,
        affinity: Option<Affinity>,
        worker: fn(&'static Self),
    ) -> Self {
        // In an MPI job, this is the rank's share of the processors.
        let available = sluice_mpi::threads();
        let spin_nanos = if available > 1 { SPIN_NANOS } else { 0 };
        let affinity = affinity.unwrap_or_else(Affinity::current);
        Self::with(threads.unwrap_or(available), spin_nanos, affinity, worker)
    }

    fn with(cores: usize, spin_nanos: u64, affinity: Affinity, worker: fn(&'static Self)) -> Self {
        Self {
            cores,
            spin_nanos,
            affinity,
            worker,
            counts: CachePadded::default(),
            ready: CachePadded::default(),
            running: CachePadded::default(),
            callback_slot: CachePadded::default(),
            sleepers: CachePadded::default(),
            in_callbacks: AtomicUsize::new(0),
        }
    }

    /// How many threads work at once.
    pub fn cores(&self) -> usize {
        self.cores
    }

    /// How long an idle thread may poll.
    pub fn spin_nanos(&self) -> u64 {
        self.spin_nanos
    }

    /// Whether some job waits for a thread.
    pub fn has_ready_job(&self) -> bool {
        !self.ready.is_empty()
    }

    /// Has some thread start `job`.
    pub fn submit(&'static self, job: Job) {
        self.ready.offer(job, |job| self.publish(job));
    }

    /// Forms a team for the job in `context`, and runs `work` with whichever threads come to help.
    /// If this thread is the last to leave the team, the job is back in `context` and its outcome
    /// is returned.
    pub fn lead(
        &'static self,
        context: &mut ThreadContext,
        work: impl SharedWork,
        length: Length,
    ) -> Option<Outcome> {
        let team = Team::new(context.job.take()?, work, length);
        self.running.insert(team.clone());
        // Short work is not worth waking a thread for. In case it proves long, a sleeping worker is
        // asked to act as *monitor*, which looks for work on a timer.
        match length {
            Length::Short => self.request_monitor(),
            Length::Long => self.wake_helpers(team.work.helpers_wanted().saturating_sub(1)),
        }
        team.participate(Role::Leader, &mut context.workspace);
        self.running.leave(team, context)
    }

    /// Wakes workers for teams that could use `helpers_wanted` more threads, if cores are free and
    /// too few are searching. When there is nothing to do, this is one load of a word that seldom
    /// changes.
    #[inline]
    pub fn wake_helpers(&'static self, helpers_wanted: u64) {
        let is_needed = |now: ThreadCounts| {
            now.awake() < self.cores && (now.searching() as u64) < helpers_wanted
        };
        for _ in 0..FAN_OUT {
            if !self.wake_if(is_needed) {
                break;
            }
        }
    }

    /// Queues a job, and makes sure that some worker will find it.
    fn publish(&'static self, job: Job) {
        self.ready.push(job);
        // A worker that submits from a callback will soon search again, so the monitor is enough.
        if worker::will_search(self) { self.request_monitor() } else { self.wake_for_job() }
    }

    /// Wakes a worker for a ready job, unless one is searching. A waiter takes only the jobs that
    /// its blocking call waits for, so one worker is allowed even if waiters fill every core.
    fn wake_for_job(&'static self) {
        self.wake_if(|now| {
            now.searching() == 0 && (now.awake() < self.cores || now.workers() == 0)
        });
    }

    /// Wakes workers for any work that others may have left to the calling thread, on seeing that
    /// it was searching or had a core. A thread calls this whenever either ceases to be true.
    fn wake_for_work(&'static self) {
        self.release_unclaimed_callback();
        if !self.ready.is_empty() {
            self.wake_for_job();
        }
        let demand = self.running.demand();
        self.wake_helpers(demand.helpers_wanted);
        // A team whose work was expected to be short cannot be joined yet, and may prove long.
        if demand.has_unopened {
            self.request_monitor();
        }
    }

    /// Does a task. Returns an outcome if there is then a job in `context` for this thread to
    /// finish.
    fn perform(
        &'static self,
        task: Task,
        context: &mut ThreadContext,
        start: impl Start,
    ) -> Option<Outcome> {
        let work = || match task {
            Task::Start => start(self, context),
            Task::Join(team) => {
                self.wake_helpers(team.work.helpers_wanted().saturating_sub(1));
                team.participate(Role::Helper, &mut context.workspace);
                self.running.leave(team, context)
            }
        };
        // Were a panic to end the thread, it would still be counted as awake.
        let outcome = catch_panic(work).unwrap_or_else(|error| Some(Err(error)));
        // `uses` holds the command's buffers. Freeing one may take long, so it is done here, before
        // a worker counts as searching again.
        context.job.as_mut()?.uses.clear();
        outcome
    }

    /// Ends the event of the job in `context`, and returns the callbacks that are then due.
    ///
    /// If the job succeeded, the first job that this makes ready takes its place in `context`, and
    /// so bypasses the queue. A failure is reported on standard error, which may block, so then no
    /// successor is kept waiting for this thread.
    fn finish(&self, context: &mut ThreadContext, outcome: Outcome) -> Callbacks {
        let job = context.job.take().expect("an outcome comes with its job");
        let finish = || match outcome {
            Ok(()) => self.ready.catch_successor(&mut context.job, || job.finish(Ok(()))),
            Err(_) => job.finish(outcome),
        };
        // A panic drops the job, which fails it.
        catch_panic(finish).unwrap_or_default()
    }
}
