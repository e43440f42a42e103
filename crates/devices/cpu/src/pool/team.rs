//! Fork-join parallelism within one command. A *team*, as in OpenMP, is the threads that work on it
//! together. The thread that starts the command is its leader, and idle threads join and leave as
//! they please.
//!
//! Invariant: a team's job ends exactly once, after all its work.
//!
//! A thread leaves a team only when it holds no work and finds none. So when the last one leaves,
//! there is none anywhere. That thread gets the job, to end its event, and nobody can join an empty
//! team.
//!
//! A *job* is the command together with its `Completion`, the handle that ends its event. Each
//! thread has a `ThreadContext`, which holds the job that it is to start or end, and a `Workspace`,
//! the local and private memory for its work-groups.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, SeqCst};
use std::sync::{Arc, OnceLock, PoisonError};

use sluice_device::{Error, Job, catch_panic};
use sluice_os::sync::{AtomicUsize, Mutex, RwLock, lock};
use sluice_os::{now, unless_held};
use sluice_sched::{Completion, Event};

use super::{Outcome, ThreadContext};
use crate::workspace::Workspace;

/// Work shorter than this is over before a second thread could be of use.
pub const SHORT_NANOS: u64 = 8_000;

/// The work of a team.
pub trait SharedWork: Send + Sync + 'static {
    /// About how many more threads would find something to do now.
    fn helpers_wanted(&self) -> u64;

    /// Works until this thread finds nothing more.
    fn participate(&self, role: Role, workspace: &mut Workspace);

    /// Makes the other threads leave soon, because one has panicked. This may do nothing if they
    /// will run out of work anyway.
    fn abort(&self, _cause: &Error) {}

    /// Says how it went. This is called once, when every thread has left.
    fn conclude(&self, completion: &Completion) -> Result<(), Error>;
}

/// How a thread came to a team.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It started the command.
    Leader,
    /// It joined later.
    Helper,
}

/// How long work is expected to take.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Length {
    /// Under [`SHORT_NANOS`]. No thread may join the leader until that time has passed.
    Short,
    /// Longer, or unknown.
    Long,
}

/// A running command, and a count of the threads that work on it.
pub struct Team<W: ?Sized = dyn SharedWork> {
    members: AtomicUsize,
    /// Nobody joins before this time.
    opens_at: u64,
    event: Event,
    job: Mutex<Option<Job>>,
    panic: OnceLock<Error>,
    pub work: W,
}

impl Team {
    /// A team of the calling thread alone.
    pub fn new(job: Job, work: impl SharedWork, length: Length) -> Arc<Self> {
        Arc::new(Team {
            members: AtomicUsize::new(1),
            opens_at: if length == Length::Short { now() + SHORT_NANOS } else { 0 },
            event: job.completion.event().clone(),
            job: Mutex::new(Some(job)),
            panic: OnceLock::new(),
            work,
        })
    }

    /// A member that panics must still leave, or the job would never end.
    pub fn participate(&self, role: Role, workspace: &mut Workspace) {
        if let Err(error) = catch_panic(|| self.work.participate(role, workspace)) {
            self.work.abort(self.panic.get_or_init(|| error));
        }
    }

    fn is_open(&self) -> bool {
        self.opens_at == 0 || now() >= self.opens_at
    }

    fn try_join(&self) -> bool {
        self.members.fetch_update(Acquire, Relaxed, |count| (count > 0).then(|| count + 1)).is_ok()
    }
}

/// How much help the running teams could use.
#[derive(Default)]
pub struct Demand {
    /// How many more threads would find work in the teams that can be joined.
    pub helpers_wanted: u64,
    /// Whether a team that was expected to be short, and cannot be joined yet, has work to spare.
    pub has_unopened: bool,
}

/// The teams of the jobs that are running, oldest first.
#[derive(Default)]
pub struct RunningJobs {
    teams: RwLock<Vec<Arc<Team>>>,
    length: AtomicUsize,
}

impl RunningJobs {
    pub fn insert(&self, team: Arc<Team>) {
        self.edit(|teams| teams.push(team));
    }

    /// Joins a team with work to spare. If the thread is waiting for the event `awaited`, it joins
    /// only a team whose job must end before that can. This gives up rather than sleep on the lock,
    /// so callers poll.
    pub fn poll(&self, awaited: Option<&Event>) -> Option<Arc<Team>> {
        if self.length.load(Relaxed) == 0 {
            return None;
        }
        let teams = unless_held(self.teams.try_read())?;
        for team in teams.iter() {
            let is_allowed = awaited.is_none_or(|event| event.covers(&team.event));
            if is_allowed && team.is_open() && team.work.helpers_wanted() > 0 && team.try_join() {
                return Some(team.clone());
            }
        }
        None
    }

    /// Takes the calling thread out of `team`. The last to leave gets the job in its `context`, and
    /// the job's outcome.
    pub fn leave(&self, team: Arc<Team>, context: &mut ThreadContext) -> Option<Outcome> {
        if team.members.fetch_sub(1, AcqRel) > 1 {
            // It may come straight back for work that another holds, so under the model checker
            // `loom` it must let that other thread run.
            #[cfg(models)]
            sluice_os::sync::thread::yield_now();
            return None;
        }
        self.edit(|teams| teams.retain(|other| !Arc::ptr_eq(other, &team)));
        context.job = lock(&team.job).take();
        match team.panic.get() {
            Some(error) => Some(Err(error.clone())),
            None => Some(team.work.conclude(&context.job.as_ref()?.completion)),
        }
    }

    pub fn demand(&self) -> Demand {
        let mut demand = Demand::default();
        if self.length.load(SeqCst) > 0 {
            for team in self.teams.read().unwrap_or_else(PoisonError::into_inner).iter() {
                match team.work.helpers_wanted() {
                    0 => {}
                    some if team.is_open() => {
                        demand.helpers_wanted = demand.helpers_wanted.saturating_add(some)
                    }
                    _ => demand.has_unopened = true,
                }
            }
        }
        demand
    }

    fn edit(&self, edit: impl FnOnce(&mut Vec<Arc<Team>>)) {
        let mut teams = self.teams.write().unwrap_or_else(PoisonError::into_inner);
        edit(&mut teams);
        self.length.store(teams.len(), SeqCst);
    }
}
