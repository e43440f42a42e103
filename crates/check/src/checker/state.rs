//! All that the checker knows of commands, and how each of the program's calls changes it.

use std::sync::Arc;

use opencl_sys as cl;

use super::deadlock::{Callback, Waits};
use super::flush::{Flushes, Held};
use super::memory::Storage;
use super::objects::Effects;
use super::races::{History, Race, Touch};
use crate::command::Command;
use crate::handles::{Handle, Handles, Reference};
use crate::host::site::Site;
use crate::observer::Wait;
use crate::order::{Clock, Id, Node, Nodes, Order, QueueId};
use crate::{Map, watch};

#[derive(Default)]
pub struct State {
    pub order: Order,
    pub events: Handles<Arc<Node>>,
    pub flushes: Flushes,
    pub waits: Waits,
    history: History,
    /// Those of the commands that wait for a user event.
    touches: Map<Id, Vec<Touch>>,
    last_callback: u64,
}

impl State {
    /// Returns the command, and its races if it can be placed at once.
    pub fn enqueue(
        &mut self,
        command: &Command<'_>,
        is_in_order: bool,
        site: Site,
        effects: Effects,
    ) -> (Arc<Node>, Vec<Race>) {
        let queue = self.order.queue(command.queue, is_in_order);
        let node = Node::new(command.kind, effects.kernel, site, Some(queue));
        let listed = self.nodes(command.wait_list);
        let races = match self.order.add(&node, listed, !command.wait_list.is_empty()) {
            Some(after) => self.place(&node, &after, effects.touches),
            None => {
                self.touches.insert(node.id, effects.touches);
                Vec::new()
            }
        };
        for (region, role, is_shared) in effects.host {
            watch::add(&node, region, role, is_shared);
        }
        if command.is_blocking {
            self.flush(queue, false);
        }
        (node, races)
    }

    /// The driver has turned down a blocking command, so it touches nothing.
    pub fn refused(&mut self, node: &Node) {
        self.touches.remove(&node.id);
    }

    /// An event that the layer has not seen made, as by an extension, may stand for any command.
    fn nodes(&self, events: &[Handle]) -> Nodes {
        let mut nodes: Nodes =
            events.iter().filter_map(|&event| self.events.get(event).cloned()).collect();
        if nodes.len() < events.len() {
            nodes.extend(self.order.all_ends());
        }
        nodes
    }

    fn place(&mut self, node: &Arc<Node>, after: &Nodes, touches: Vec<Touch>) -> Vec<Race> {
        let mut clock = Clock::default();
        after.iter().for_each(|earlier| self.order.advance(&mut clock, earlier));
        let races = self.history.races(&self.order, node, &touches, &mut clock);
        self.order.place(node, clock);
        self.history.add(&self.order, node, touches);
        races
    }

    /// Returns whether the program gives up an unset user event, for which a command waits.
    pub fn count_event(&mut self, event: Handle, reference: Reference) -> bool {
        let is_gate = self.events.get(event).is_some_and(|node| self.order.is_gate(node));
        self.events.count(event, reference);
        is_gate && self.events.get(event).is_none()
    }

    pub fn set_user_event(&mut self, event: Handle, has_failed: bool) {
        let Some(event) = self.events.get(event).filter(|it| it.queue.is_none()) else { return };
        for (node, after) in self.order.set(event, has_failed) {
            let touches = self.touches.remove(&node.id).filter(|_| !has_failed);
            self.place(&node, &after, touches.unwrap_or_default()).iter().for_each(Race::report);
            if has_failed {
                self.learn(&node, true);
            }
        }
    }

    /// Flushes what a wait flushes. Returns what it waits for.
    pub fn begin_wait(&mut self, wait: Wait<'_>) -> Nodes {
        match wait {
            Wait::Queue(handle) => {
                self.order.known_queue(handle).map_or_else(Nodes::new, |queue| {
                    self.flush(queue, false);
                    self.order.ends_of(queue)
                })
            }
            Wait::Events(events) => {
                let nodes = self.nodes(events);
                nodes
                    .iter()
                    .filter_map(|node| node.queue)
                    .for_each(|queue| self.flush(queue, false));
                nodes
            }
        }
    }

    pub fn flush(&mut self, queue: QueueId, is_release: bool) {
        self.order.flush(queue);
        self.flushes.flushed(queue, is_release);
    }

    pub fn learn(&mut self, node: &Node, has_ended: bool) {
        if !self.order.is_known(node) {
            self.order.learn(node, has_ended);
            watch::retire(|command| self.order.is_known(command));
        }
    }

    /// The program sees `status` for an event, which the layer may not know.
    pub fn learn_status(&mut self, node: Option<&Arc<Node>>, status: i32) {
        if status <= cl::CL_RUNNING {
            let nodes: Nodes = node.map_or_else(
                || self.order.all_ends().collect(),
                |it| Nodes::from_elem(it.clone(), 1),
            );
            nodes.iter().for_each(|node| self.learn(node, status <= cl::CL_COMPLETE));
        }
    }

    /// A memory object is being destroyed, which shows that its commands are complete.
    pub fn learn_unused(&mut self, storage: Storage) {
        self.history.last_users(storage).iter().for_each(|node| self.learn(node, true));
    }

    /// Returns its serial.
    pub fn new_callback(&mut self, callback: Callback) -> u64 {
        self.last_callback += 1;
        self.waits.callbacks.insert(self.last_callback, callback);
        self.last_callback
    }

    pub fn callback_runs(&mut self, serial: u64, node: Option<&Arc<Node>>, status: i32) {
        self.waits.callbacks.entry(serial).and_modify(|callback| callback.has_started = true);
        self.flushes.callback_runs(serial);
        self.learn_status(node, status);
    }

    pub fn due_callbacks(&mut self, is_waiting: bool) -> Vec<Held> {
        self.flushes.due(&self.order, is_waiting)
    }
}
