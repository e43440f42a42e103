//! A node of the dependency graph: all that is kept for one command.
//!
//! A command is *issued* once its device has put it in an order of the device's own, such as a
//! GPU's stream, at a point that a [`Fence`] names. Successors for the same device (the same
//! [`Domain`]) may then start before it has ended.
//!
//! No code holds two nodes' locks at once, and none calls out of this crate under one, except to a
//! [`CompletionHook`], through which a tracer gets a command's times.
//!
//! A `Cause` is one original failure, shared by all the commands that fail because of it. It is
//! *known* once the application has been told of it, which `make_known` records, and it then does
//! not pass to commands that are enqueued later. An `Epoch` counts the failures known so far. A
//! queue's `FailureLog` keeps its failures until an API call has returned them.
//!
//! A command's `Work` hands it to its device, with the `Completion` that ends its event. The
//! argument of a `SpinLock`'s `lock` repairs the value in a forked child, if the lock was held at
//! the fork. `reset_without_drop` does so by leaking the value and leaving the default.

use std::mem;
use std::ops::Range;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};

use sluice_os::sync::{AtomicU32, wake_all};
use sluice_os::{Process, SpinGuard, SpinLock, reset_without_drop};
use smallvec::SmallVec;

use super::{Completion, Event};
use crate::callbacks::{Callback, Callbacks};
use crate::failure::{Cause, Epoch, FailureLog};
use crate::profile::Timing;
use crate::{CompletionHook, Domain, Failure, Fence, Stage, Status, Work};

pub(crate) struct Node<S: ?Sized = dyn WorkSlot> {
    pub attributes: Attributes,
    /// A [`Stage`]. It changes only under the lock, but waiters poll it and sleep on it without.
    pub stage: AtomicU32,
    state: SpinLock<State>,
    pub work: S,
}

/// What is fixed when a command is enqueued.
pub(crate) struct Attributes {
    pub place: Option<QueuePosition>,
    pub domain: Option<Domain>,
    pub profiled: bool,
    /// Whether the application gets its event, or blocks on it.
    pub watched: bool,
    /// Which failures the application knew of when it enqueued the command. Those do not reach the
    /// command through its queue's order.
    pub epoch: Epoch,
    pub host_write: HostWrite,
    pub ancestors: WriteSummary,
}

impl Attributes {
    /// For an event that belongs to no queue. It may be a user event, and until the application
    /// sets that it may write any memory.
    pub fn unqueued() -> Self {
        Self {
            place: None,
            domain: None,
            profiled: false,
            watched: true,
            epoch: Epoch::now(),
            host_write: HostWrite::Anywhere,
            ancestors: WriteSummary::default(),
        }
    }

    /// Whether the command was enqueued before this process was forked.
    pub fn is_inherited(&self) -> bool {
        self.place.as_ref().is_some_and(|place| place.process != Process::current())
    }
}

/// A command's position in its queue.
pub(crate) struct QueuePosition {
    pub process: Process,
    /// Its queue's log, whose address also tells one queue from another.
    pub failures: Arc<FailureLog>,
    pub position: u64,
    /// Whether it ends only after everything before it in the queue.
    pub follows_all: bool,
}

#[derive(Default)]
pub(crate) struct State {
    pub phase: Phase,
    pub waits: Waits,
    pub failure: Option<(Failure, Arc<Cause>)>,
    /// Set once the command is issued.
    pub fence: Option<Fence>,
    /// The fences of issued predecessors, until the command starts.
    pub after: Fences,
    pub successors: SmallVec<[Edge; 2]>,
    pub callbacks: Vec<(Stage, Callback)>,
    pub has_sleepers: bool,
    pub timing: Option<Box<Timing>>,
}

pub(crate) type Fences = SmallVec<[Fence; 2]>;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Phase {
    /// Its edges are being added, so `waits` is not yet whole.
    #[default]
    Linking,
    /// Some predecessor keeps it from starting.
    Waiting,
    /// Its work has been handed to its device, or is being discarded.
    Started,
    /// Its device has said that it runs as soon as its issued predecessors end.
    RunningNext,
    /// Its own work is over, but an issued predecessor has not ended.
    Finished,
    Ended,
}

/// Counts of predecessors. While linking they may be negative, because a predecessor can end
/// before the edges are added up.
#[derive(Clone, Copy, Default)]
pub(crate) struct Waits {
    /// Those that keep the command from starting.
    pub blocking: i32,
    /// Those that have not ended.
    pub unended: i32,
    /// Those of `unended` that are before it in its queue.
    pub unended_in_queue: i32,
}

#[derive(Clone)]
pub(crate) struct Edge {
    pub to: Event,
    pub kind: EdgeKind,
    /// False once the predecessor is issued in the successor's domain.
    pub blocks: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum EdgeKind {
    QueueOrder,
    WaitList,
}

/// Holds a command's work in the node's own allocation, whatever its type.
pub(crate) trait WorkSlot: Send + Sync {
    fn start(&self, completion: Completion);
    fn discard(&self);
}

impl<W: Work> WorkSlot for SpinLock<Option<W>> {
    fn start(&self, completion: Completion) {
        let work = self.lock(reset_without_drop).take();
        work.expect("a command starts once").start(completion);
    }

    fn discard(&self) {
        let work = self.lock(reset_without_drop).take();
        drop(work);
    }
}

impl Node {
    pub fn create(work: impl Work, attributes: Attributes, hook: Option<CompletionHook>) -> Event {
        let timing = attributes.profiled.then(|| Timing::begin(hook));
        Event(Arc::new(Node {
            attributes,
            stage: AtomicU32::new(Stage::Queued as u32),
            state: SpinLock::new(State { timing, ..State::default() }),
            work: SpinLock::new(Some(work)),
        }))
    }

    #[inline]
    pub fn state(&self) -> SpinGuard<'_, State> {
        self.state.lock(|state| self.repair(state))
    }

    /// Runs in a forked child if a thread of the parent held the lock. The command fails here,
    /// unless it had ended. Its successors fail in their turn, since they too were enqueued before
    /// the fork.
    #[cold]
    fn repair(&self, state: &mut State) {
        let mut half_changed = mem::ManuallyDrop::new(mem::take(state));
        state.phase = Phase::Ended;
        state.failure = match self.stage() {
            Stage::Ended => half_changed.failure.take(),
            _ => Some((Failure::Abandoned, Arc::new(Cause::new()))),
        };
        self.log_failure(state);
        self.stage.store(Stage::Ended as u32, Ordering::Release);
    }

    /// If the command has failed, leaves that in its queue's log.
    #[inline]
    pub fn log_failure(&self, state: &State) {
        if let (Some((failure, cause)), Some(place)) = (&state.failure, &self.attributes.place) {
            place.failures.record(place.position, *failure, cause);
        }
    }

    pub fn stage(&self) -> Stage {
        Stage::ALL[self.stage.load(Ordering::Acquire) as usize]
    }

    /// Moves on to `stage`, and adds to `due` the callbacks that waited for it.
    pub fn reach(&self, stage: Stage, state: &mut State, due: &mut Callbacks) {
        debug_assert!(
            self.stage() != Stage::Ended || stage == Stage::Ended || self.attributes.is_inherited(),
            "an event that has ended stays so"
        );
        self.stage.store(stage as u32, Ordering::Release);
        if stage == Stage::Ended && state.has_sleepers {
            wake_all(&self.stage);
        }
        if state.callbacks.is_empty() {
            return;
        }
        let failure = state.failure.as_ref().filter(|_| stage == Stage::Ended);
        for (wanted, callback) in state.callbacks.extract_if(.., |(wanted, _)| *wanted <= stage) {
            due.push(callback, status_for_callback(wanted, failure));
        }
    }
}

/// What a callback for `wanted` is told, given the failure of a command that has ended.
pub(crate) fn status_for_callback(
    wanted: Stage,
    failure: Option<&(Failure, Arc<Cause>)>,
) -> Status {
    let Some((failure, cause)) = failure else { return Status::Reached(wanted) };
    cause.make_known();
    Status::Failed(*failure)
}

/// The host memory that may change until a command ends, by its doing or the application's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum HostWrite {
    /// None.
    #[default]
    Nothing,
    /// At most the addresses from the first up to the second.
    Between(u64, u64),
    /// Any.
    Anywhere,
}

/// The host memory that a command's ancestors (all that it waits for, directly or not) may write.
/// The events are weak, or each would keep all earlier ones.
#[derive(Default)]
pub(crate) struct WriteSummary {
    /// Until this ends, any host memory may change.
    pub anywhere: Option<Weak<Node>>,
    /// Until this ends, these ranges may.
    pub within: Option<(Weak<Node>, Ranges)>,
}

/// Ranges of addresses, in order and apart.
pub(crate) type Ranges = SmallVec<[Range<u64>; 1]>;

impl State {
    /// Takes on a predecessor's failure. Of two causes it keeps the one of which the application
    /// knows least: a cause is first unknown, then *known* to a callback, then *returned* by a
    /// call.
    pub fn inherit(&mut self, cause: Arc<Cause>) {
        match &mut self.failure {
            None => self.failure = Some((Failure::Dependency, cause)),
            Some((_, held)) => {
                if held.is_returned() || (held.is_known() && !cause.is_returned()) {
                    *held = cause;
                }
            }
        }
    }
}
