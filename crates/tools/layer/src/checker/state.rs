//! All that `sluice check` knows of commands, and how each of the program's calls changes it.
//!
//! A [`Node`] is a command or a user event. A command is *placed* once it has its vector clock in
//! the happens-before order, which is when it is checked for races. That is at once, unless it
//! waits for an unset user event. To *learn* of a command is to note that the program knows it to
//! be complete, by a wait, a poll or a callback. That ends the *watches* that trap accesses to its
//! host memory.
//!
//! A *site* is the call stack of one of the program's calls. A *storage* is the address space of a
//! buffer with its sub-buffers, of an image, or of the host. The *ends* of a queue are a few
//! commands whose completion implies that of all its others. A *notice* tells the user that
//! something went unchecked.

use std::sync::Arc;

use opencl_sys as cl;
use sluice_record::trace::CommandKind;

use super::deadlock::{Callback, Waits};
use super::flush::{FlushCheck, HeldCallback};
use super::memory::Storage;
use super::objects::Effects;
use super::races::{History, MemoryUse, Race};
use crate::call_site::CallSite;
use crate::command::{CallbackId, Command};
use crate::handles::{Handle, Handles, Reference};
use crate::observer::Wait;
use crate::order::{HappensBefore, Id, Node, Nodes, QueueId, VectorClock};
use crate::{Map, findings, watch};

/// This many of each call site's native kernels start late, so that a thread which fails to wait
/// for one has the time to make its mistake.
const DELAYED_RUNS: u32 = 2;

#[derive(Default)]
pub struct State {
    pub order: HappensBefore,
    pub events: Handles<Arc<Node>>,
    /// The check for missing flushes. It holds an unflushed command's callbacks back from the
    /// driver, so that a program which awaits one stalls.
    pub flushes: FlushCheck,
    /// The check for deadlock.
    pub waits: Waits,
    /// The check for races.
    history: History,
    /// The uses of memory by the commands that wait for a user event, until those are placed.
    uses: Map<Id, Vec<MemoryUse>>,
    /// The serial number that the last callback was given.
    last_callback: u64,
    /// The queues of each context.
    queues: Map<Handle, Vec<QueueId>>,
    /// How many commands that run the program's code each site has started.
    function_runs: Map<CallSite, u32>,
    /// The last kernel on each chain of ordered commands, unless it is known to be complete.
    last_kernels: Map<Id, Arc<Node>>,
}

impl State {
    pub fn add_queue(&mut self, handle: Handle, is_in_order: bool, context: Handle) {
        self.order.forget_queue(handle);
        let queue = self.order.queue(handle, is_in_order);
        self.queues.entry(context).or_default().push(queue);
    }

    /// Returns the command, and its races if it can be placed at once.
    pub fn enqueue(
        &mut self,
        command: &Command<'_>,
        is_in_order: bool,
        site: CallSite,
        effects: Effects,
    ) -> (Arc<Node>, Vec<Race>) {
        let queue = self.order.queue(command.queue, is_in_order);
        let node = Node::new(command.kind, effects.kernel, site, Some(queue));
        let listed = self.nodes(command.wait_list);
        let races = match self.order.add(&node, listed, !command.wait_list.is_empty()) {
            Some(after) => self.place(&node, &after, effects.uses),
            None => {
                self.uses.insert(node.id, effects.uses);
                Vec::new()
            }
        };
        for (region, role, kernels_may_write) in effects.host {
            watch::add(&node, region, role, kernels_may_write);
        }
        if command.is_blocking {
            self.flush(queue, false);
        }
        (node, races)
    }

    /// The driver has turned down a blocking command, so it touches nothing.
    pub fn refused(&mut self, node: &Node) {
        self.uses.remove(&node.id);
    }

    /// The commands of these events. An event that the layer has not seen made, as by an extension,
    /// is taken to stand for all commands.
    fn nodes(&self, events: &[Handle]) -> Nodes {
        let mut nodes: Nodes =
            events.iter().filter_map(|&event| self.events.get(event).cloned()).collect();
        nodes.iter().for_each(|node| report_false_dependency(node));
        if nodes.len() < events.len() {
            let text = "an event of a command that the layer cannot see was taken to follow all \
                        others, so a missing dependency may have been missed";
            findings::notice(text, None);
            nodes.extend(self.order.all_ends());
        }
        nodes
    }

    /// Places a command behind `after`, and returns its races.
    fn place(&mut self, node: &Arc<Node>, after: &Nodes, uses: Vec<MemoryUse>) -> Vec<Race> {
        let mut clock = VectorClock::default();
        after.iter().for_each(|earlier| self.order.advance(&mut clock, earlier));
        let races = self.history.races(&self.order, node, &uses, &mut clock);
        self.order.place(node, clock);
        self.history.add(&self.order, node, uses);
        if let Some(chain) = node.chain().filter(|_| node.kind == CommandKind::Kernel)
            && self.last_kernels.insert(chain, node.clone()).is_none()
        {
            self.last_kernels.retain(|_, kernel| !self.order.is_known_complete(kernel));
        }
        races
    }

    /// A kernel that could have started, and is not known to be complete.
    pub fn unfinished_kernel(&self) -> Option<Arc<Node>> {
        let unfinished = self.last_kernels.values().filter(|it| !self.order.is_known_complete(it));
        unfinished.min_by_key(|kernel| kernel.id).cloned()
    }

    /// Retains or releases an event. Returns whether the program has released its last reference to
    /// an unset user event for which a command waits.
    pub fn count_event(&mut self, event: Handle, reference: Reference) -> bool {
        let is_awaited_user_event =
            self.events.get(event).is_some_and(|node| self.order.is_awaited_user_event(node));
        self.events.count(event, reference);
        is_awaited_user_event && self.events.get(event).is_none()
    }

    /// Sets a user event, and places the commands that were waiting only for it.
    pub fn set_user_event(&mut self, event: Handle, has_failed: bool) {
        let Some(event) = self.events.get(event).filter(|it| it.queue.is_none()) else { return };
        // A deadlock that was reported has proved false, since a thread could still set an event.
        if let Some(deadlock) = self.waits.reported.take() {
            deadlock.withdraw();
        }
        for (node, after) in self.order.set_user_event(event, has_failed) {
            let uses = self.uses.remove(&node.id).filter(|_| !has_failed);
            self.place(&node, &after, uses.unwrap_or_default()).iter().for_each(Race::report);
            if has_failed {
                self.learn(&node, true);
            }
        }
    }

    /// Flushes what a wait flushes. Returns what it waits for.
    pub fn begin_wait(&mut self, wait: Wait<'_>) -> Nodes {
        match wait {
            Wait::Queue(handle) => {
                let Some(queue) = self.order.known_queue(handle) else { return Nodes::new() };
                self.flush(queue, false);
                self.order.ends_of(queue)
            }
            Wait::Events(events) => {
                let nodes = self.nodes(events);
                for queue in nodes.iter().filter_map(|node| node.queue) {
                    self.flush(queue, false);
                }
                nodes
            }
        }
    }

    /// The program has flushed `queue`. `is_release` says that it did so only by releasing it.
    pub fn flush(&mut self, queue: QueueId, is_release: bool) {
        self.order.flush(queue);
        self.flushes.flushed(queue, is_release);
    }

    /// The program knows that `node` has started, and with `has_ended` that it is complete.
    pub fn learn(&mut self, node: &Node, has_ended: bool) {
        if !self.order.is_known_complete(node) {
            self.order.learn(node, has_ended);
            watch::retire(|command| self.order.is_known_complete(command));
        }
    }

    /// The program sees `status` for the event of `node`. An event that the layer has not seen made
    /// is taken to stand for all commands.
    pub fn learn_status(&mut self, node: Option<&Arc<Node>>, status: i32) {
        if status > cl::CL_RUNNING {
            return;
        }
        let nodes: Nodes = match node {
            Some(node) => {
                report_false_dependency(node);
                Nodes::from_elem(node.clone(), 1)
            }
            None => self.order.all_ends().collect(),
        };
        nodes.iter().for_each(|node| self.learn(node, status <= cl::CL_COMPLETE));
    }

    /// A memory object is being destroyed, which shows that its commands are complete.
    pub fn learn_unused(&mut self, storage: Storage) {
        self.history.last_users(storage).iter().for_each(|node| self.learn(node, true));
    }

    /// A context is being destroyed, which shows the same of all its commands.
    pub fn learn_destroyed(&mut self, context: Handle) {
        for queue in self.queues.remove(&context).unwrap_or_default() {
            self.order.ends_of(queue).iter().for_each(|node| self.learn(node, true));
        }
    }

    /// Notes a callback that is yet to run, and returns a serial number for it.
    pub fn new_callback(&mut self, node: Option<Arc<Node>>) -> u64 {
        let callback = Callback { node, has_started: false, is_command: false };
        self.last_callback += 1;
        self.waits.callbacks.insert(self.last_callback, callback);
        self.last_callback
    }

    /// The program's function with this id is the work of `node`, as a native kernel's is.
    pub fn assign_function(&mut self, CallbackId(serial): CallbackId, node: &Arc<Node>) {
        let callback = Callback { node: Some(node.clone()), has_started: false, is_command: true };
        self.waits.callbacks.insert(serial, callback);
    }

    /// Returns the command whose work the function is, if any, and whether that is to start late.
    pub fn start_function(&mut self, CallbackId(serial): CallbackId) -> Option<(Arc<Node>, bool)> {
        let callback = self.waits.callbacks.get_mut(&serial)?;
        callback.has_started = true;
        let node = callback.node.clone()?;
        let runs = self.function_runs.entry(node.site.clone()).or_default();
        *runs = runs.saturating_add(1);
        Some((node, *runs <= DELAYED_RUNS))
    }

    /// The callback with this serial number starts, and so shows the program `status` for `node`.
    pub fn callback_runs(&mut self, serial: u64, node: Option<&Arc<Node>>, status: i32) {
        self.waits.callbacks.entry(serial).and_modify(|callback| callback.has_started = true);
        self.flushes.callback_runs(serial);
        self.learn_status(node, status);
    }

    /// Takes the callbacks that were held back from the driver, and whose commands have since been
    /// flushed. `is_waiting` says that the program is waiting, which ends any deliberate delay of
    /// them.
    pub fn due_callbacks(&mut self, is_waiting: bool) -> Vec<HeldCallback> {
        self.flushes.due(&self.order, is_waiting)
    }
}

/// The program counts on the event of `node`. The checker tracks only so many independent commands
/// of a queue. If it therefore had to order this command behind one that it does not really follow,
/// this tells the user that a mistake may be missed.
fn report_false_dependency(node: &Node) {
    if node.has_false_dependency() {
        let text = "too many independent commands were pending on one queue to tell them apart, so \
                    a mistake may have been missed";
        findings::notice(text, Some(&node.site));
    }
}
