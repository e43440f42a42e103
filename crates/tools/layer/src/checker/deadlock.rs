//! Finds and reports a deadlock on a user event: every thread waits, no callback is on its way, and
//! a command waits for a user event that is unset. The report follows the wait-for graph from a
//! waiting thread to that event.
//!
//! A command is *gated* while it waits, directly or not, for an unset user event, and is *placed*
//! in the happens-before order once it does not. A [`Node`] is a command or a user event, and its
//! `title` is what a report calls it: a kernel's name, or else a noun after the given article.
//!
//! A `CallSite` is the call stack of one of the program's OpenCL calls. `findings::report` records
//! a mistake for `sluice check` to print, and returns a `Mistake`, by which it can later be
//! withdrawn.

use std::sync::Arc;

use sluice_record::check::Kind;

use crate::Map;
use crate::call_site::CallSite;
use crate::findings::{self, Mistake, Report};
use crate::order::{HappensBefore, Node, Nodes};

/// A report shows at most this many threads, and about this many commands of each one's path.
const MOST_SHOWN: usize = 6;

/// The blocked threads and the outstanding callbacks, any of which might set a user event if it
/// could run.
#[derive(Default)]
pub struct Waits {
    /// The threads whose OpenCL call began by waiting for an unset user event, by their ids.
    pub threads: Map<u32, Waiter>,
    /// The callbacks that have not returned, by the checker's serial numbers for them.
    pub callbacks: Map<u64, Callback>,
    /// The deadlock that has been reported. That ends the process, unless the program has a timer
    /// set whose `SIGALRM` handler might yet wake a thread.
    pub reported: Option<Mistake>,
}

/// A thread that is blocked in an OpenCL call.
pub struct Waiter {
    pub function: &'static str,
    pub site: CallSite,
    pub awaited: Nodes,
}

pub struct Callback {
    /// The command or user event that it is for, if that is known.
    pub node: Option<Arc<Node>>,
    pub has_started: bool,
    /// Whether it is the work of `node` itself, as a native kernel is, and so never runs if that
    /// fails.
    pub is_command: bool,
}

impl Waiter {
    /// The first thing that it awaits which is an unset user event, or is gated by one.
    fn blocker(&self) -> Option<&Arc<Node>> {
        self.awaited.iter().find(|node| !node.is_placed())
    }
}

impl Waits {
    /// The threads that are waiting for an unset user event.
    pub fn stuck_threads(&self) -> Vec<u32> {
        self.threads.iter().filter(|(_, it)| it.blocker().is_some()).map(|(&id, _)| id).collect()
    }

    /// Whether something waits for an unset user event, and no callback is on its way.
    pub fn may_be_deadlock(&self, order: &HappensBefore) -> bool {
        let is_coming = |it: &Callback| {
            let may_run =
                |node: &Node| node.is_placed() && !(it.is_command && order.is_known_complete(node));
            !it.has_started && it.node.as_deref().is_none_or(may_run)
        };
        (order.has_gated() || !self.threads.is_empty() || !self.callbacks.is_empty())
            && !self.callbacks.values().any(is_coming)
    }

    /// Reports the deadlock, now that no thread can go on. Returns `None`, and reports nothing,
    /// unless a user event is to blame.
    pub fn report(&self, order: &HappensBefore) -> Option<Mistake> {
        let mut waiters: Vec<_> =
            self.threads.iter().filter(|(_, it)| it.blocker().is_some()).collect();
        waiters.sort_by_key(|(id, _)| **id);
        let called_back = self.callbacks.values().filter_map(|callback| callback.node.as_ref());
        let called_back = called_back.filter(|node| !node.is_placed()).min_by_key(|node| node.id);
        let waited_for = waiters.first().and_then(|(_, waiter)| waiter.blocker());
        let first = waited_for.or(called_back).or(order.first_gated())?;

        Some(findings::report(Kind::Deadlock, &[&first.site], || {
            let mut places = Vec::new();
            let mut shown = Vec::new();
            for (_, waiter) in waiters.iter().take(MOST_SHOWN) {
                let Some(blocker) = waiter.blocker() else { continue };
                let who = if places.is_empty() { "a thread" } else { "another thread" };
                let label = format!(
                    "{who} waits here, in `{}`, for {}",
                    waiter.function,
                    blocker.title("a")
                );
                places.push((waiter.site.place(), label));
                places.extend(describe_path(order, blocker, &mut shown));
            }
            if places.is_empty() {
                places.extend(describe_path(order, first, &mut shown));
            }
            Report {
                message: "every thread waits, and none is left to set a user event".into(),
                places,
                help: "call `clSetUserEventStatus` before the wait, or from a thread or callback \
                       that does not itself depend on the event"
                    .into(),
            }
        }))
    }
}

/// The places from `node` to the user event that holds it up, stopping at the first node whose id
/// is in `shown`, which the report has described already.
fn describe_path(
    order: &HappensBefore,
    node: &Node,
    shown: &mut Vec<u64>,
) -> Vec<(sluice_record::check::Place, String)> {
    let path: Vec<_> = order.path_to_user_event(node).collect();
    let skipped = path.len().saturating_sub(MOST_SHOWN);
    let kept = path.iter().enumerate().filter(|(index, _)| *index == 0 || *index > skipped);
    let mut places = Vec::new();
    for (index, node) in kept {
        if shown.contains(&node.id) {
            break;
        }
        shown.push(node.id);
        let label = match path.get(index + 1) {
            Some(_) if index == 0 && skipped > 0 => {
                let next = path[skipped + 1].title("a");
                format!(
                    "{} is enqueued here, and waits through {skipped} more commands for {next}",
                    node.title("the")
                )
            }
            Some(next) => {
                format!("{} is enqueued here, and waits for {}", node.title("the"), next.title("a"))
            }
            None => "the user event is made here, and is never set".into(),
        };
        places.push((node.site.place(), label));
    }
    places
}
