//! Command queues: turns the order of a queue, and its barriers, into edges of the dependency
//! graph.
//!
//! A queue runs nothing itself. It remembers only its *tail*, the commands that a new one may have
//! to wait for. In an in-order queue that is the last command. In an out-of-order queue it is the
//! last barrier, and the commands that nothing has yet been ordered after.
//!
//! A command's `Work` hands it to its device, and its `Ancestors` say which host memory the
//! commands that it waits for may still write.
//!
//! A failure is *known* once a callback or an API call has told the application of it. It passes
//! only to commands that were enqueued before then, so each command records an `Epoch`: the number
//! of failures known when it was enqueued. The `FailureLog` keeps the `Cause` of each failure until
//! an API call has returned it, even if a callback has made it known already.

use std::sync::Arc;

use sluice_os::{Process, SpinGuard, SpinLock, reset_without_drop};

use crate::back_pressure::BackPressure;
use crate::event::node::{Attributes, EdgeKind, Node, QueuePosition};
use crate::event::walk;
use crate::failure::{Cause, Epoch, FailureLog};
use crate::recent::Recent;
use crate::{Ancestors, CompletionHook, Domain, Event, Failure, HostWrite, NoWork, Work};

/// How a command relates to the rest of its queue, beyond its wait list.
#[derive(Clone, Copy, Debug, Default)]
pub struct Placement {
    /// It waits for every earlier command.
    pub follows_earlier: bool,
    /// Every later command waits for it.
    pub holds_later: bool,
    /// Set if its device keeps commands in order itself, as on a GPU's stream. It identifies that
    /// device. The command may then start as soon as the device has put its predecessors in such a
    /// stream, without waiting for them to end.
    pub domain: Option<Domain>,
    /// Whether to record its times.
    pub profiled: bool,
    /// Whether the application gets its event, or blocks on it.
    pub watched: bool,
    /// What to call at its end, if it is profiled.
    pub hook: Option<CompletionHook>,
    /// The host memory that may change until it ends.
    pub host_write: HostWrite,
}

impl Placement {
    /// A command of an in-order queue.
    pub const IN_ORDER: Self = Self {
        follows_earlier: true,
        holds_later: true,
        domain: None,
        profiled: false,
        watched: false,
        hook: None,
        host_write: HostWrite::Nothing,
    };
}

/// A sequence of commands. It has no thread, and dropping it cancels nothing.
#[derive(Default)]
pub struct Queue {
    failures: Arc<FailureLog>,
    tail: SpinLock<Tail>,
}

/// Waiting for `barrier` and all of `unordered` is waiting for every command so far.
#[derive(Default)]
struct Tail {
    enqueued: u64,
    /// The last command that holds later ones back.
    barrier: Option<Event>,
    /// The commands that do not hold later ones back, and that none has followed yet.
    unordered: Vec<Event>,
    /// Makes the enqueueing thread pause when too many commands are pending.
    back_pressure: BackPressure,
    /// Keeps past commands, so that they are freed by the thread that enqueues.
    recent: Recent,
}

impl Queue {
    /// Adds a command. If nothing holds it back, it starts before this returns. If thousands are
    /// pending, the call may then pause for a moment.
    #[inline]
    pub fn push<'a>(
        &self,
        work: impl Work,
        placement: Placement,
        wait_list: impl IntoIterator<Item = &'a Event, IntoIter: Clone>,
    ) -> Event {
        self.push_with(|_| work, placement, wait_list)
    }

    /// The same, for work that depends on what it has to wait for. `make` runs under the queue's
    /// lock, so that no other thread's command comes between, and must be brief.
    pub fn push_with<'a, W: Work>(
        &self,
        make: impl FnOnce(&Ancestors) -> W,
        placement: Placement,
        wait_list: impl IntoIterator<Item = &'a Event, IntoIter: Clone>,
    ) -> Event {
        let Placement { follows_earlier, holds_later, domain, profiled, watched, hook, host_write } =
            placement;

        // Find out which host memory the commands that it must wait for may yet write.
        let (wait_list, mut ancestors) = (wait_list.into_iter(), Ancestors::default());
        wait_list.clone().for_each(|before| ancestors.add(before));
        let mut tail = self.tail();
        let unordered = if follows_earlier { &tail.unordered[..] } else { &[] };
        tail.barrier.iter().chain(unordered).for_each(|before| ancestors.add(before));

        // Make its node.
        tail.enqueued += 1;
        let (process, position) = (Process::current(), tail.enqueued);
        let failures = self.failures.clone();
        let place =
            Some(QueuePosition { process, failures, position, follows_all: follows_earlier });
        let (epoch, work, ancestors) = (Epoch::now(), make(&ancestors), ancestors.summary());
        let attributes =
            Attributes { place, domain, profiled, watched, epoch, host_write, ancestors };
        let event = tail.recent.recycle(|| Node::create(work, attributes, hook));

        // Put it in the tail, and take from there the commands that it must follow.
        let earlier =
            if follows_earlier { std::mem::take(&mut tail.unordered) } else { Vec::new() };
        let barrier = if holds_later {
            tail.barrier.replace(event.clone())
        } else {
            tail.add_unordered(event.clone());
            tail.barrier.clone()
        };
        let pause = tail.back_pressure.note(position, &event);
        drop(tail);

        // Add the edges. That may start it, so the lock is not held.
        let in_queue = barrier.iter().chain(&earlier).map(|before| (before, EdgeKind::QueueOrder));
        let listed = wait_list.map(|before| (before, EdgeKind::WaitList));
        walk::link(&event, in_queue.chain(listed.map(|(before, kind)| (before as &Event, kind))));
        // If no command ends during a pause, the queue may be waiting for this thread. Allow more.
        if let Some(pause) = pause
            && !pause.wait()
        {
            self.tail().back_pressure.double_limit(&pause);
        }
        event
    }

    /// Frees what it keeps of past commands, now that it may stay idle for long.
    pub fn trim(&self) {
        let kept = self.tail().recent.take_if_large();
        drop(kept);
    }

    /// An event that ends no sooner than every command so far, or `None` if there was none.
    pub fn end(&self) -> Option<Event> {
        let tail = self.tail();
        if tail.unordered.is_empty() {
            return tail.barrier.clone();
        }
        drop(tail);
        Some(self.push(NoWork, Placement { follows_earlier: true, ..Placement::default() }, []))
    }

    /// Locks the tail. If a fork came while another thread was enqueueing, the child has lost track
    /// of the commands that were pending. They never run there, which its next blocking call must
    /// say. So the closure, which runs only in such a child, empties the tail and logs a failure.
    #[inline]
    fn tail(&self) -> SpinGuard<'_, Tail> {
        self.tail.lock(|half_changed| {
            reset_without_drop(half_changed);
            let cause = Arc::new(Cause::new());
            // Marked as known, it fails no new command. At position 0, it comes before them all.
            cause.make_known();
            self.failures.record(0, Failure::Abandoned, &cause);
        })
    }
}

impl Tail {
    /// Forgets commands that no longer matter whenever the list would grow, which keeps it in
    /// proportion to those pending at a constant cost for each.
    fn add_unordered(&mut self, event: Event) {
        if self.unordered.len() == self.unordered.capacity() {
            self.unordered.retain(|unordered| !unordered.can_be_forgotten());
            self.unordered.reserve(self.unordered.len());
        }
        self.unordered.push(event);
    }
}
