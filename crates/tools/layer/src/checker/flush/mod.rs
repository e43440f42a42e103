//! Finds programs that await a command which they never flushed, by fault injection.
//!
//! Most drivers run such a command anyway, so the mistake never shows. The checker therefore acts
//! as a driver that does not: it answers polls with `CL_QUEUED`, and *holds* the command's
//! callbacks back. A program that flushes in time sees nothing odd. One that stalls has made the
//! mistake, and is then shown the truth, or has its callback *released*, so that it can go on.
//!
//! A mistake is reported as soon as it is *suspect*, in case the process ends. It is withdrawn if
//! the program flushes after all, and is *proven* if the program stalls, or reacts to the callback.
//! A [`Node`] is a command, and a callback's *serial* is the checker's number for it.
//!
//! A `CallSite` is the call stack of one of the program's OpenCL calls. `order.unflushed(node)` is
//! a queue that must be flushed before the command is sure to run, and a command is *placed* once
//! it waits for no unset user event. A thread's `Activity` is a sample of its state, whose
//! *wakeups* count how often it has blocked and been woken. A `Delay` is a short time for which
//! callbacks are held even if flushed, to expose a thread that fails to wait for them.

mod polls;
mod reaction;

use std::sync::Arc;

use sluice_os::clock;
use sluice_record::check::Kind;

use polls::{Polls, Verdict};
use reaction::{Reaction, Waiter};

use super::delays::Delay;
use crate::MILLISECOND;
use crate::Map;
use crate::call_site::CallSite;
use crate::callback::EventCallback;
use crate::checker::liveness::{self, Activity};
use crate::driver::OwnedEvent;
use crate::findings::{self, Mistake, Report};
use crate::order::{HappensBefore, Id, Node, QueueId};
use crate::thread::Thread;

/// Another thread that can go on is given this long to flush, before the program counts as stalled.
const OTHER_THREADS_GRACE: u64 = 1630 * MILLISECOND;

/// A callback that has been held for this long is suspect.
const SUSPECT_AFTER: u64 = 50 * MILLISECOND;
/// It is released at one of these times, according to what its thread is doing. The times are not
/// round numbers, so that they do not coincide with the end of a program's own sleep or timeout.
const RELEASE_EARLY: u64 = 330 * MILLISECOND;
const RELEASE_AFTER: u64 = 700 * MILLISECOND;
const RELEASE_LATE: u64 = 3300 * MILLISECOND;
/// A thread that has woken so often may be testing a flag.
const SEVERAL_WAKEUPS: u64 = 6;

/// A program that was silent for this long, and then calls OpenCL just after a released callback
/// runs, was awaiting that callback.
const SILENCE: u64 = 200 * MILLISECOND;
const MOST_HELD: usize = 256;

/// This many of each call site's callbacks are held even if they are flushed, so that a thread
/// which fails to wait for one has the time to make its mistake.
const DELAYED_CALLBACKS: u32 = 2;

/// The state of this check.
#[derive(Default)]
pub struct FlushCheck {
    sites: Map<CallSite, SiteHistory>,
    /// How each unflushed command has been polled.
    polls: Map<Id, Polls>,
    held: Vec<HeldCallback>,
    /// Until this is over, even the callbacks of flushed commands stay held.
    pub delay: Option<Delay>,
    suspects: Vec<Suspect>,
    /// When the program, outside any callback, last called OpenCL.
    last_call: u64,
}

/// What the program has done at one call site.
#[derive(Default)]
struct SiteHistory {
    /// How many callbacks it has set there.
    callbacks: u32,
    /// Whether a callback from it has been held to the limit.
    has_stalled: bool,
    /// The mistake, once it is certain. It is then only counted, and nothing more is injected for
    /// it.
    proven: Option<Mistake>,
}

/// A callback that the driver has not been told of.
pub struct HeldCallback {
    pub callback: EventCallback,
    pub node: Arc<Node>,
    /// Its number among the callbacks.
    pub serial: u64,
    site: CallSite,
    since: u64,
    /// The thread that set it, and how often that had woken when it became suspect.
    thread: u32,
    wakeups: u64,
    /// Whether it has since been seen asleep or inside OpenCL. If it is later seen running, it may
    /// merely have finished that sleep or call, and not be spinning on a flag.
    was_occupied: bool,
    _event: OwnedEvent,
}

impl HeldCallback {
    /// Returns what the thread that set it is doing, and how often that has woken since the
    /// callback became suspect.
    fn sample_thread(&mut self) -> (Activity, u64) {
        let activity = Activity::of(self.thread);
        self.was_occupied |= activity.is_asleep() || activity.is_in_opencl;
        (activity, activity.wakeups.saturating_sub(self.wakeups))
    }

    /// How long to hold it. The time is short for a thread that polls a flag or blocks on a lock,
    /// which may be awaiting the callback. A thread that was busy with other things gets longer to
    /// flush.
    fn limit(&self, activity: &Activity, wakeups: u64) -> u64 {
        let alone = match (self.was_occupied, activity.is_running_or_awaiting_lock()) {
            _ if wakeups >= SEVERAL_WAKEUPS => RELEASE_EARLY,
            (true, _) => RELEASE_LATE,
            (false, true) => RELEASE_EARLY,
            (false, false) => RELEASE_AFTER,
        };
        if liveness::can_another_proceed(self.thread) {
            alone.max(OTHER_THREADS_GRACE)
        } else {
            alone
        }
    }
}

/// A finding that is withdrawn if the program flushes `queue`.
struct Suspect {
    mistake: Mistake,
    queue: QueueId,
    site: CallSite,
    /// The serial of the callback, unless the program polled.
    callback: Option<u64>,
    reaction: Reaction,
}

impl FlushCheck {
    /// The program polls `node`, which needs `queue` flushed. Returns whether it may see the truth.
    /// `may_give_up` says that the program could take a single answer of "not yet" for an error,
    /// and never poll again.
    pub fn poll(
        &mut self,
        order: &HappensBefore,
        node: &Node,
        queue: QueueId,
        site: CallSite,
        may_give_up: bool,
    ) -> bool {
        let is_first = !self.polls.contains_key(&node.id);
        let polls = self.polls.entry(node.id).or_insert_with(|| Polls::new(queue));
        let history = self.sites.entry(site.clone()).or_default();
        if let Some(mistake) = history.proven {
            if is_first {
                mistake.count_again();
            }
            return true;
        }
        match polls.add(order.newest(queue)) {
            Verdict::Stalled => {
                history.proven = Some(report(node, queue, &site, false));
                let is_own = |it: &mut Suspect| it.queue == queue && it.callback.is_none();
                self.suspects.extract_if(.., is_own).for_each(|it| it.mistake.withdraw());
                true
            }
            Verdict::Busy => true,
            Verdict::Undecided => {
                // One poll alone is not suspect, since the program may go on to flush.
                if (!is_first || may_give_up) && !polls.is_suspect {
                    polls.is_suspect = true;
                    let mistake = report(node, queue, &site, false);
                    self.suspects.push(Suspect {
                        mistake,
                        queue,
                        site,
                        callback: None,
                        reaction: Reaction::None,
                    });
                }
                false
            }
        }
    }

    /// Whether to hold back a callback for `node`.
    pub fn should_hold(&mut self, order: &HappensBefore, node: &Node, site: &CallSite) -> bool {
        let history = self.sites.entry(site.clone()).or_default();
        history.callbacks = history.callbacks.saturating_add(1);
        let is_unflushed = order.unflushed(node).is_some();
        if let Some(mistake) = history.proven.filter(|_| is_unflushed) {
            mistake.count_again();
        }
        let is_delayed = history.callbacks <= DELAYED_CALLBACKS;
        if is_delayed {
            self.delay = Some(Delay::begin());
        }
        // Programs may count on callbacks coming in order.
        is_delayed || !self.held.is_empty() || is_unflushed && !history.has_stalled
    }

    /// Holds a callback. Returns those for which there is no more room.
    ///
    /// # Safety
    /// `event` must be the callback's event, and its function fit to be called with its data.
    pub unsafe fn hold(
        &mut self,
        callback: EventCallback,
        event: OwnedEvent,
        node: Arc<Node>,
        serial: u64,
        site: CallSite,
    ) -> Vec<HeldCallback> {
        self.held.push(HeldCallback {
            callback,
            node,
            serial,
            site,
            since: clock::monotonic(),
            thread: Thread::current().id(),
            wakeups: 0,
            was_occupied: false,
            _event: event,
        });
        let excess = self.held.len().saturating_sub(MOST_HELD);
        self.held.drain(..excess).collect()
    }

    /// The program has flushed `queue`, perhaps only by releasing it.
    pub fn flushed(&mut self, queue: QueueId, is_release: bool) {
        self.polls.retain(|_, polls| polls.queue != queue);
        let is_in_time = |suspect: &mut Suspect| {
            let is_held = |serial| self.held.iter().any(|held| held.serial == serial);
            suspect.queue == queue && (!is_release || suspect.callback.is_some_and(is_held))
        };
        self.suspects.extract_if(.., is_in_time).for_each(|suspect| suspect.mistake.withdraw());
    }

    /// Takes the callbacks whose commands are flushed. A program that waits needs them at once,
    /// which ends any delay.
    pub fn due(&mut self, order: &HappensBefore, is_waiting: bool) -> Vec<HeldCallback> {
        if is_waiting {
            self.delay = None;
        }
        if self.held.is_empty() || self.delay.is_some() {
            return Vec::new();
        }
        self.held.extract_if(.., |held| order.unflushed(&held.node).is_none()).collect()
    }

    pub fn last_call(&self) -> u64 {
        self.last_call
    }

    pub fn holds_any(&self) -> bool {
        !self.held.is_empty()
    }

    /// Takes the callbacks that have been held for too long, and reports those that have become
    /// suspect. `is_stuck` says that no thread can go on.
    pub fn overdue(&mut self, order: &HappensBefore, is_stuck: bool) -> Vec<HeldCallback> {
        let is_overdue = |held: &mut HeldCallback| {
            let Some(queue) = order.unflushed(&held.node) else { return false };
            // Time behind an unset user event does not count, since no flush would help.
            if !held.node.is_placed() {
                held.since = clock::monotonic();
                return false;
            }
            let (waited, site) = (clock::monotonic() - held.since, held.site.clone());
            let serial = Some(held.serial);
            let is_own = |it: &Suspect| it.callback == serial;
            // Report it once, as a suspect.
            if (is_stuck || waited > SUSPECT_AFTER) && !self.suspects.iter().any(is_own) {
                held.wakeups = held.sample_thread().0.wakeups;
                let (mistake, callback) = (report(&held.node, queue, &site, true), serial);
                self.suspects.push(Suspect {
                    mistake,
                    queue,
                    site: site.clone(),
                    callback,
                    reaction: Reaction::None,
                });
            }
            if !is_stuck && waited <= RELEASE_EARLY {
                return false;
            }
            let (activity, wakeups) = held.sample_thread();
            if !is_stuck && waited <= held.limit(&activity, wakeups) {
                return false;
            }
            // It is released. The mistake is proven if no thread could go on, or else if the
            // program reacts to the callback.
            let history = self.sites.entry(site).or_default();
            history.has_stalled = true;
            if is_stuck {
                history.proven =
                    self.suspects.extract_if(.., |it| is_own(it)).last().map(|it| it.mistake);
            } else if wakeups > 0 || !activity.is_asleep() {
                // A thread in one long sleep is not looking out for anything.
                let reaction = Reaction::Released(Waiter { thread: held.thread, wakeups });
                self.suspects
                    .iter_mut()
                    .filter(|it| is_own(it))
                    .for_each(|it| it.reaction = reaction);
            }
            true
        };
        self.held.extract_if(.., is_overdue).collect()
    }

    /// The driver is about to run the callback with this serial.
    pub fn callback_runs(&mut self, serial: u64) {
        self.suspects
            .iter_mut()
            .filter(|it| it.callback == Some(serial))
            .for_each(|it| it.reaction.callback_starts());
    }

    /// The program, outside any callback, calls OpenCL at `time`.
    pub fn program_calls(&mut self, time: u64) {
        let silence = time.saturating_sub(std::mem::replace(&mut self.last_call, time));
        let was_awaited =
            |suspect: &mut Suspect| silence > SILENCE && suspect.reaction.is_shown_by_call(time);
        for Suspect { mistake, site, .. } in self.suspects.extract_if(.., was_awaited) {
            self.sites.entry(site).or_default().proven = Some(mistake);
        }
    }
}

/// Reports that the program, at `site`, polls or awaits a callback for `node`, though `queue` has
/// not been flushed.
fn report(node: &Node, queue: QueueId, site: &CallSite, is_callback: bool) -> Mistake {
    findings::report(Kind::MissingFlush, &[site, &node.site], || {
        let (action, label, before) = if is_callback {
            ("awaits a callback for", "the callback is set here", "awaiting the callback")
        } else {
            ("polls", "polled here", "polling")
        };
        let (fault, which) = if node.queue == Some(queue) {
            ("that it never flushed", "its queue")
        } else {
            ("that waits for a queue which it never flushed", "each queue that it waits for")
        };
        let enqueued =
            format!("{} is enqueued here, and some drivers never start it", node.title("the"));
        Report {
            message: format!("the program {action} a command {fault}"),
            places: vec![(site.place(), label.into()), (node.site.place(), enqueued)],
            help: format!("call `clFlush` on {which} before {before}"),
        }
    })
}
