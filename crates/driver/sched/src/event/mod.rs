//! The two handles on a command in the dependency graph: its [`Event`], to look at and wait for,
//! and its [`Completion`], with which its device ends it.
//!
//! A failure passes to the later commands of its queue until the application *knows* of it, from a
//! call or a callback. One that only callbacks were told of is *hidden*, and the queue's next
//! blocking call still returns it. A command is *inherited* if it was enqueued before this process
//! was forked, and then it fails here.
//!
//! A failure's *cause* is shared by all the commands that it made fail, and records whether it is
//! known and whether a call has returned it. A command's *epoch* is the number of failures that
//! were known when it was enqueued. Its *place* is its position in its queue, with that queue's log
//! of failures. The module `walk` moves commands along the graph's edges.

mod completion;
pub(crate) mod node;
pub(crate) mod walk;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use sluice_os::sync;

use self::node::{Attributes, EdgeKind, Fences, Node, Phase, status_for_callback};
use crate::in_callback::is_in_callback;
use crate::{Callbacks, Failure, Fence, NoWork, Profile, Stage, Status, Work};

/// A reference to one command in the graph.
#[derive(Clone)]
pub struct Event(pub(crate) Arc<Node>);

/// Reports a started command's progress.
#[derive(Debug)]
pub struct Completion {
    event: Event,
    after: Fences,
    is_finished: bool,
}

impl Event {
    /// An event that ends when its owner says so.
    pub fn manual() -> (Self, Completion) {
        let event = Node::create(NoWork, Attributes::unqueued(), None);
        let mut state = event.0.state();
        state.phase = Phase::Started;
        event.0.reach(Stage::Submitted, &mut state, &mut Callbacks::default());
        drop(state);
        (event.clone(), Completion::new(event, Fences::new()))
    }

    /// A command in no queue, which starts when all of `after` are complete.
    pub fn spawn<'a>(work: impl Work, after: impl IntoIterator<Item = &'a Event>) -> Self {
        let event = Node::create(work, Attributes::unqueued(), None);
        walk::link(&event, after.into_iter().map(|before| (before, EdgeKind::WaitList)));
        event
    }

    /// Whether it is complete or failed. This takes no lock.
    pub fn is_ended(&self) -> bool {
        self.0.stage() == Stage::Ended
    }

    /// Where it stands now.
    pub fn status(&self) -> Status {
        walk::fail_if_inherited(self);
        match self.0.stage() {
            Stage::Ended => match self.0.state().failure {
                Some((failure, _)) => Status::Failed(failure),
                None => Status::Reached(Stage::Ended),
            },
            stage => Status::Reached(stage),
        }
    }

    /// The same, for the application, which then knows of any failure. If a callback asks, which
    /// may be a library's, the queue's next blocking call still returns the failure.
    pub fn report_status(&self) -> Status {
        let mut status = self.status();
        if status == Status::Reached(Stage::Ended) && self.adopt_hidden_failure() {
            status = Status::Failed(Failure::Dependency);
        }
        if let Status::Failed(_) = status
            && let Some((_, cause)) = &self.0.state().failure
        {
            cause.report();
        }
        status
    }

    /// A program that only polls makes no blocking call that could return a hidden failure. So if
    /// this complete command ran behind a failure that only callbacks know of, it counts as failed
    /// from here on. Returns whether that happened.
    fn adopt_hidden_failure(&self) -> bool {
        let Attributes { place: Some(place), epoch, .. } = &self.0.attributes else { return false };
        let Some(cause) = place.failures.last_hidden(place.position) else { return false };
        if is_in_callback() || !cause.was_known(*epoch) || self.take_hidden_failure().is_none() {
            return false;
        }
        self.0.state().failure = Some((Failure::Dependency, cause));
        true
    }

    /// Records that a call returns this event's failure, so that queues take new work. Returns
    /// whether it had failed, and no call had returned that yet.
    pub fn acknowledge(&self) -> bool {
        self.is_ended() && self.0.state().failure.as_ref().is_some_and(|(_, cause)| cause.report())
    }

    /// For a blocking call that has waited for this command: a failure in its queue, up to this
    /// command, of which only callbacks have been told. The call must return it. No later one
    /// will, unless this one is inside a callback.
    #[inline]
    pub fn take_hidden_failure(&self) -> Option<Failure> {
        let place = self.0.attributes.place.as_ref()?;
        place.failures.take(place.position)
    }

    /// Whether it has ended, and has no failure left to pass to later commands of its queue.
    pub(crate) fn can_be_forgotten(&self) -> bool {
        self.is_ended() && self.0.state().failure.as_ref().is_none_or(|(_, cause)| cause.is_known())
    }

    /// Its times, once it has ended, if it was profiled.
    pub fn profile(&self) -> Option<Profile> {
        let state = self.0.state();
        state.timing.as_ref().map(|timing| timing.profile).filter(|_| state.phase == Phase::Ended)
    }

    /// Calls `callback` once, when `stage` is reached or the command fails. It is returned if it is
    /// due already. See [`Callbacks`] for the thread that it runs on.
    pub fn on(&self, stage: Stage, callback: impl FnOnce(Status) + Send + 'static) -> Callbacks {
        walk::fail_if_inherited(self);
        let mut due = Callbacks::default();
        let mut state = self.0.state();
        let reached = self.0.stage();
        if stage <= reached {
            let failure = state.failure.as_ref().filter(|_| reached == Stage::Ended);
            due.push(Box::new(callback), status_for_callback(stage, failure));
            return due;
        }
        // Most events get one callback, and a first push would make room for four.
        let is_first = state.callbacks.is_empty();
        state.callbacks.reserve_exact(is_first.into());
        state.callbacks.push((stage, Box::new(callback)));
        due
    }

    /// Says that the device has put this started command in its own order, such as a stream, at the
    /// point that `fence` names. Successors may then run before the host hears how the command
    /// went, so a device says this only of commands whose failure would stop those too.
    pub fn issued(&self, fence: Fence) -> Callbacks {
        walk::issue(self, fence)
    }

    /// Whether `other` is known to end no later than this. A thread that waits for this event may
    /// then run `other` itself, however long that takes.
    pub fn covers(&self, other: &Event) -> bool {
        if Arc::ptr_eq(&self.0, &other.0) {
            return true;
        }
        let (Some(late), Some(early)) = (&self.0.attributes.place, &other.0.attributes.place)
        else {
            return false;
        };
        // `follows_all` says that a command ends only after all earlier ones of its queue. Two
        // commands are in one queue if they share its log of failures.
        late.follows_all
            && Arc::ptr_eq(&late.failures, &early.failures)
            && late.position > early.position
    }

    /// Waits for the end. First `help` may spin, or run commands that this event
    /// [covers](Self::covers); when it returns, the thread sleeps.
    pub fn wait(&self, help: impl FnOnce(&Event)) -> Result<(), Failure> {
        walk::fail_if_inherited(self);
        if !self.is_ended() {
            help(self);
        }
        while !self.is_ended() {
            self.sleep(None);
        }
        self.0.state().failure.as_ref().map_or(Ok(()), |(failure, _)| Err(*failure))
    }

    /// Sleeps until the end, or for at most `limit`. It may also return for no reason.
    pub fn sleep(&self, limit: Option<Duration>) {
        let mut state = self.0.state();
        let stage = self.0.stage();
        if stage != Stage::Ended {
            state.has_sleepers = true;
            drop(state);
            sync::sleep_while(&self.0.stage, stage as u32, limit);
        }
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Event({:p}, {:?})", Arc::as_ptr(&self.0).cast::<()>(), self.0.stage())
    }
}
