//! Queue order, as edges.

use std::sync::Arc;

use crate::backlog::Backlog;
use crate::brief_lock::forsake;
use crate::event::node::{EdgeKind, Node, Origin, Place};
use crate::event::walk;
use crate::failure::{Cause, Epoch, FailureLog};
use crate::recent::Recent;
use crate::{
    Ancestors, BriefGuard, BriefLock, Domain, Event, Failure, HostWrite, NoWork, Process, Witness,
    Work,
};

/// How a command relates to the rest of its queue, beyond its wait list.
#[derive(Clone, Copy, Debug, Default)]
pub struct Placement {
    /// It waits for every earlier command.
    pub follows_earlier: bool,
    /// Every later command waits for it.
    pub holds_later: bool,
    /// Set if its device can run it behind issued predecessors.
    pub domain: Option<Domain>,
    /// Whether to record its times.
    pub profiled: bool,
    /// Whether the application gets its event, or blocks on it.
    pub watched: bool,
    /// Who is to hear of its end, if it is profiled.
    pub witness: Option<Witness>,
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
        witness: None,
        host_write: HostWrite::Nothing,
    };
}

/// A sequence of commands. It has no thread, and dropping it cancels nothing.
#[derive(Default)]
pub struct Queue {
    failures: Arc<FailureLog>,
    ends: BriefLock<Ends>,
}

/// Waiting for `barrier` and all of `loose` is waiting for every command so far.
#[derive(Default)]
struct Ends {
    enqueued: u64,
    /// The last command that holds later ones back.
    barrier: Option<Event>,
    loose: Vec<Event>,
    backlog: Backlog,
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
        let Placement {
            follows_earlier,
            holds_later,
            domain,
            profiled,
            watched,
            witness,
            host_write,
        } = placement;
        let (wait_list, mut ancestors) = (wait_list.into_iter(), Ancestors::default());
        wait_list.clone().for_each(|before| ancestors.add(before));
        let mut ends = self.ends();
        let loose = if follows_earlier { &ends.loose[..] } else { &[] };
        ends.barrier.iter().chain(loose).for_each(|before| ancestors.add(before));

        ends.enqueued += 1;
        let (process, position) = (Process::current(), ends.enqueued);
        let failures = self.failures.clone();
        let place = Some(Place { process, failures, position, follows_all: follows_earlier });
        let (epoch, work, ancestors) = (Epoch::now(), make(&ancestors), ancestors.summary());
        let origin = Origin { place, domain, profiled, watched, epoch, host_write, ancestors };
        let event = ends.recent.renew(|| Node::create(work, origin, witness));

        let earlier = if follows_earlier { std::mem::take(&mut ends.loose) } else { Vec::new() };
        let barrier = if holds_later {
            ends.barrier.replace(event.clone())
        } else {
            ends.add_loose(event.clone());
            ends.barrier.clone()
        };
        let pause = ends.backlog.note(position, &event);
        drop(ends);

        let in_queue = barrier.iter().chain(&earlier).map(|before| (before, EdgeKind::QueueOrder));
        let listed = wait_list.map(|before| (before, EdgeKind::WaitList));
        walk::link(&event, in_queue.chain(listed.map(|(before, kind)| (before as &Event, kind))));
        if let Some(pause) = pause.filter(|pause| !pause.sit_out()) {
            self.ends().backlog.relent(&pause);
        }
        event
    }

    /// Frees what it keeps of past commands, now that it may stay idle for long.
    pub fn rest(&self) {
        let shed = self.ends().recent.shed();
        drop(shed);
    }

    /// An event that [covers](Event::covers) every command so far, or `None` if there was none.
    pub fn end(&self) -> Option<Event> {
        let ends = self.ends();
        if ends.loose.is_empty() {
            return ends.barrier.clone();
        }
        drop(ends);
        Some(self.push(NoWork, Placement { follows_earlier: true, ..Placement::default() }, []))
    }

    /// If a fork came while another thread was enqueueing, the child has lost track of the commands
    /// that were pending. They never run there, which its next blocking call must say.
    #[inline]
    fn ends(&self) -> BriefGuard<'_, Ends> {
        self.ends.lock(|torn| {
            forsake(torn);
            let cause = Arc::new(Cause::new());
            cause.make_known();
            self.failures.record(0, Failure::Abandoned, &cause);
        })
    }
}

impl Ends {
    /// Forgets settled commands whenever the list would grow, which keeps it in proportion to
    /// those pending at a constant cost for each.
    fn add_loose(&mut self, event: Event) {
        if self.loose.len() == self.loose.capacity() {
            self.loose.retain(|loose| !loose.is_settled());
            self.loose.reserve(self.loose.len());
        }
        self.loose.push(event);
    }
}
