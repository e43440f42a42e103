//! Propagates the start, the end and the failure of commands along the edges of the dependency
//! graph.
//!
//! This is Kahn's topological order, run as events happen: each node counts the predecessors that
//! keep it from starting, and starts at zero. A predecessor stops counting when it ends, or sooner
//! if it is *issued*: put in the device's own order, such as a GPU's stream, where a successor for
//! the same device (the same *domain*) can be queued behind it.
//!
//! Invariant: a command starts at most once, and ends exactly once.
//!
//! Only [`advance`] moves a node to `Started` or `Ended`, under the node's lock, and it is called
//! after each change that could allow either. What follows from that goes on the thread's work
//! list, never on its stack, since chains run to a million links. Starting a command may finish it
//! at once; such a nested call only adds to the list that the outer call is working through.
//!
//! The one exception to that rule about `advance` is [`fail_if_inherited`], for *inherited*
//! commands: those enqueued before a fork, which the child cannot end.
//!
//! A *fence* names an issued command's point in its device's order. A `Cause` is one original
//! failure, shared by all the commands that fail because of it. A command's *epoch* counts the
//! failures that the application knew of when it was enqueued. Its *place* is its position in its
//! queue, with that queue's log of the failures that no API call has returned yet.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::Arc;

use sluice_os::now;
use sluice_os::sync::thread_local;

use super::node::{Edge, EdgeKind, Fences, Phase, State, Waits};
use super::{Completion, Event};
use crate::failure::Cause;
use crate::profile::Timing;
use crate::{Callbacks, Failure, Fence, Stage};

enum Step {
    Start(Event, Fences),
    /// Drops the work of a command that failed before it started, then ends it.
    Discard(Event),
    Issued(Event, Fence),
    Ended(Edge, Option<Arc<Cause>>),
}

/// A queue that allocates nothing while it has one step at a time, as along a chain.
#[derive(Default)]
struct Steps {
    first: Option<Step>,
    rest: VecDeque<Step>,
}

impl Steps {
    fn push_back(&mut self, step: Step) {
        match self.first {
            None if self.rest.is_empty() => self.first = Some(step),
            _ => self.rest.push_back(step),
        }
    }

    fn pop_front(&mut self) -> Option<Step> {
        self.first.take().or_else(|| self.rest.pop_front())
    }
}

#[derive(Default)]
struct Walk {
    steps: Steps,
    due: Callbacks,
}

thread_local! {
    /// The walk that an outer call on this thread is working through, or null. It lives on that
    /// call's stack, because a thread-local value would need a destructor. Registering one takes the
    /// dynamic loader's lock, which a library's constructor may hold while it waits for this thread.
    static ACTIVE: Cell<*const RefCell<Walk>> = const { Cell::new(ptr::null()) };
}

/// Applies `change`, then everything that follows from it. Returns the callbacks that became due.
fn walk(change: impl FnOnce(&mut Walk)) -> Callbacks {
    // SAFETY: the pointer is set only below, while its walk is alive and panics are caught.
    if let Some(outer) = unsafe { ACTIVE.get().as_ref() } {
        change(&mut outer.borrow_mut());
        return Callbacks::default();
    }
    let list = RefCell::default();
    change(&mut list.borrow_mut());
    ACTIVE.set(&raw const list);
    // A panic loses one step, and the others are still taken.
    while catch_unwind(AssertUnwindSafe(|| take_steps(&list))).is_err() {}
    ACTIVE.set(ptr::null());
    list.into_inner().due
}

fn take_steps(list: &RefCell<Walk>) {
    let mut held = list.borrow_mut();
    while let Some(step) = held.steps.pop_front() {
        match step {
            Step::Start(event, after) => {
                drop(held);
                let completion = Completion::new(event.clone(), after);
                // A panic drops the completion, which fails the command.
                event.0.work.start(completion);
                held = list.borrow_mut();
            }
            Step::Discard(event) => {
                drop(held);
                let _ = catch_unwind(AssertUnwindSafe(|| event.0.work.discard()));
                held = list.borrow_mut();
                end(&event, &mut event.0.state(), &mut held);
            }
            Step::Issued(event, fence) => on_issued(&event, fence, &mut held),
            Step::Ended(edge, cause) => on_ended(&edge, cause, &mut held),
        }
    }
}

/// Makes a new command wait for `predecessors`, and starts it if it need not.
pub(crate) fn link<'a>(
    event: &Event,
    predecessors: impl Iterator<Item = (&'a Event, EdgeKind)>,
) -> Callbacks {
    let mut added = Waits::default();
    let mut after = Fences::new();
    let mut causes = Vec::new();
    for (predecessor, kind) in predecessors {
        fail_if_inherited(predecessor);
        let mut state = predecessor.0.state();
        if state.phase == Phase::Ended {
            let cause = state.failure.as_ref().map(|(_, cause)| cause);
            causes.extend(cause.filter(|cause| propagates(cause, kind, event)).cloned());
            pass_hidden_failure(predecessor, kind, event);
            continue;
        }
        let fence = state.fence.filter(|_| same_domain(predecessor, event));
        state.successors.push(Edge { to: event.clone(), kind, blocks: fence.is_none() });
        after.extend(fence);
        added.blocking += i32::from(fence.is_none());
        added.unended += 1;
        added.unended_in_queue += i32::from(kind == EdgeKind::QueueOrder);
    }
    walk(|walk| {
        let mut state = event.0.state();
        state.waits.blocking += added.blocking;
        state.waits.unended += added.unended;
        state.waits.unended_in_queue += added.unended_in_queue;
        state.after.extend(after);
        causes.into_iter().for_each(|cause| state.inherit(cause));
        state.phase = Phase::Waiting;
        advance(event, &mut state, walk);
    })
}

/// Lets the successors in the command's own domain start.
pub(super) fn issue(event: &Event, fence: Fence) -> Callbacks {
    walk(|walk| {
        let mut state = event.0.state();
        state.fence = Some(fence);
        for edge in &mut state.successors {
            if edge.blocks && same_domain(event, &edge.to) {
                edge.blocks = false;
                walk.steps.push_back(Step::Issued(edge.to.clone(), fence));
            }
        }
    })
}

/// Records the end of the command's own work.
pub(super) fn finish(event: &Event, failure: Option<(Failure, Arc<Cause>)>) -> Callbacks {
    walk(|walk| {
        let mut state = event.0.state();
        if failure.is_some() {
            state.failure = failure;
        }
        state.phase = Phase::Finished;
        advance(event, &mut state, walk);
    })
}

/// A command that was pending at a fork runs only in the parent. In the child it fails as soon as
/// anything depends on it, since the thread that would end it is not there.
#[inline]
pub(super) fn fail_if_inherited(event: &Event) {
    if event.0.attributes.is_inherited() && !event.is_ended() {
        walk(|walk| {
            let mut state = event.0.state();
            if state.phase != Phase::Ended {
                state.failure = Some((Failure::Abandoned, Arc::new(Cause::new())));
                end(event, &mut state, walk);
            }
        });
    }
}

fn same_domain(a: &Event, b: &Event) -> bool {
    a.0.attributes.domain.is_some() && a.0.attributes.domain == b.0.attributes.domain
}

/// Whether a failure passes along an edge to `successor`. Through a wait list it always does.
/// Through the queue's order it does unless the application knew of it when it enqueued
/// `successor`.
fn propagates(cause: &Cause, kind: EdgeKind, successor: &Event) -> bool {
    kind == EdgeKind::WaitList || !cause.was_known(successor.0.attributes.epoch)
}

/// A command may have run behind a failure that only callbacks know of. A successor that has its
/// event in a wait list uses that incomplete result too, so the next blocking call of that
/// successor's queue must return it.
#[inline]
fn pass_hidden_failure(ended: &Event, kind: EdgeKind, successor: &Event) {
    if kind == EdgeKind::WaitList
        && let (Some(from), Some(to)) = (&ended.0.attributes.place, &successor.0.attributes.place)
        && let Some(cause) = from.failures.last_hidden(from.position)
        && cause.was_known(ended.0.attributes.epoch)
    {
        to.failures.record(to.position, Failure::Dependency, &cause);
    }
}

fn on_issued(event: &Event, fence: Fence, walk: &mut Walk) {
    let mut state = event.0.state();
    state.waits.blocking -= 1;
    debug_assert!(
        state.phase != Phase::Waiting || state.waits.blocking >= 0,
        "an edge stops blocking once"
    );
    state.after.push(fence);
    advance(event, &mut state, walk);
}

fn on_ended(edge: &Edge, cause: Option<Arc<Cause>>, walk: &mut Walk) {
    let mut state = edge.to.0.state();
    if state.phase == Phase::Ended {
        return;
    }
    state.waits.blocking -= i32::from(edge.blocks);
    state.waits.unended -= 1;
    state.waits.unended_in_queue -= i32::from(edge.kind == EdgeKind::QueueOrder);
    debug_assert!(state.phase == Phase::Linking || state.waits.unended >= 0, "an edge ends once");
    if let Some(cause) = cause.filter(|cause| propagates(cause, edge.kind, &edge.to)) {
        state.inherit(cause);
    } else if edge.to.0.attributes.is_inherited() {
        state.inherit(Arc::new(Cause::new()));
    }
    advance(&edge.to, &mut state, walk);
}

/// Moves a node to its next phase, if its counts allow.
fn advance(event: &Event, state: &mut State, walk: &mut Walk) {
    let will_fail = state.failure.is_some();
    match state.phase {
        // A command that will fail gives up on its wait list, but later commands of its queue rely
        // on it to keep them behind the earlier ones.
        Phase::Waiting if will_fail && state.waits.unended_in_queue == 0 => {
            state.phase = Phase::Started;
            walk.steps.push_back(Step::Discard(event.clone()));
        }
        Phase::Waiting if !will_fail && state.waits.blocking == 0 => {
            state.phase = Phase::Started;
            if let Some(timing) = &mut state.timing {
                timing.profile.submitted = now();
            }
            event.0.reach(Stage::Submitted, state, &mut walk.due);
            walk.steps.push_back(Step::Start(event.clone(), std::mem::take(&mut state.after)));
        }
        // Its device has said that it runs as soon as its issued predecessors end, and they have.
        Phase::RunningNext if state.waits.unended == 0 => {
            state.phase = Phase::Started;
            event.0.reach(Stage::Running, state, &mut walk.due);
        }
        // Its own work is over, and its predecessors have ended too.
        Phase::Finished if state.waits.unended == 0 => end(event, state, walk),
        _ => {}
    }
}

fn end(event: &Event, state: &mut State, walk: &mut Walk) {
    state.phase = Phase::Ended;
    // A profiled command's times are completed, and given to a tracer's hook if there is one.
    if let Some(Timing { profile, hook }) = state.timing.as_deref_mut() {
        profile.close();
        // An inherited command is the parent process's to tell of.
        if let Some(hook) = hook.filter(|_| !event.0.attributes.is_inherited()) {
            (hook.call)(hook.id, profile, state.failure.as_ref().map(|(it, _)| *it));
        }
    }
    event.0.log_failure(state);
    event.0.reach(Stage::Ended, state, &mut walk.due);
    let cause = state.failure.as_ref().map(|(_, cause)| cause);
    let successors = std::mem::take(&mut state.successors);
    for edge in successors {
        pass_hidden_failure(event, edge.kind, &edge.to);
        walk.steps.push_back(Step::Ended(edge, cause.cloned()));
    }
}
