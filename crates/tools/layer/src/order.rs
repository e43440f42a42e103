//! The happens-before relation between commands, by vector clocks over a chain decomposition.
//!
//! Commands are partitioned into *chains*, along which each happens before the next. An in-order
//! queue needs one, and an out-of-order queue one for each command that is independent of the
//! others. A command's vector clock gives, for each chain, the last command on it that happens
//! before.
//!
//! This also tracks which commands the program *knows* to be complete, by a wait, a poll or a
//! callback. A chain is forgotten once all of it is known to be complete, so clocks stay short
//! however long the run. What one host thread learns, all are taken to know, since the checker
//! (`sluice check`) sees only OpenCL calls, and cannot see how they tell each other.
//!
//! A command is *placed* when it gets its chain and clock, and it follows all that was known to be
//! complete by then. That is when it is enqueued, unless it is *gated*: it waits, directly or not,
//! for a user event that is unset. Then it is placed when the last such event is set.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use sluice_record::trace::CommandKind;
use smallvec::SmallVec;

use crate::Map;
use crate::call_site::CallSite;
use crate::handles::Handle;

/// The most chains of one out-of-order queue. Beyond it, commands are taken to follow old ones,
/// which may hide a race but never invents one.
const MOST_CHAINS: usize = 64;

/// Identifies a command, and rises with each one. A chain has the id of its first command.
pub type Id = u64;
pub type Nodes = SmallVec<[Arc<Node>; 2]>;

/// A command or a user event.
pub struct Node {
    pub id: Id,
    pub kind: CommandKind,
    /// The name of its kernel, if it has one.
    pub kernel: Option<Arc<str>>,
    /// Where the program enqueued or made it.
    pub site: CallSite,
    /// `None` for a user event.
    pub queue: Option<QueueId>,
    /// Its chain and its clock, once it is placed.
    position: OnceLock<(Id, VectorClock)>,
    has_false_dependency: AtomicBool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct QueueId {
    index: usize,
    is_in_order: bool,
}

/// For each chain, sorted, the last command on it that happens before some point.
#[derive(Clone, Default)]
pub struct VectorClock(SmallVec<[(Id, Id); 2]>);

/// The order of all the process's commands.
#[derive(Default)]
pub struct HappensBefore {
    chains: Map<Id, Chain>,
    queues: Vec<Queue>,
    queue_ids: Map<Handle, QueueId>,
    /// The commands that wait for an unset user event, and so cannot be placed yet.
    gated: Map<Id, Gated>,
    /// For each of those, and each unset user event, the commands that wait for it.
    dependents: Map<Id, SmallVec<[Id; 2]>>,
}

struct Chain {
    last: Arc<Node>,
    /// The last command on it that is known to be complete.
    known: Id,
}

#[derive(Default)]
struct Queue {
    /// What every later command follows.
    barrier: Option<Arc<Node>>,
    chains: Vec<Id>,
    /// Its gated commands. Each of its commands is, or happens before, one of these, the barrier or
    /// the end of one of its chains.
    gated: Vec<Arc<Node>>,
    /// Commands below this id have been flushed.
    flushed: Id,
    /// The command that was last enqueued.
    newest: Id,
}

/// A command that waits for an unset user event.
struct Gated {
    node: Arc<Node>,
    /// All that it directly follows.
    after: Nodes,
    /// How many of those are not placed yet.
    unplaced: usize,
}

/// The ids go on in a forked child, so that none there is mistaken for its parent's.
static LAST_ID: AtomicU64 = AtomicU64::new(0);

impl Node {
    pub fn new(
        kind: CommandKind,
        kernel: Option<Arc<str>>,
        site: CallSite,
        queue: Option<QueueId>,
    ) -> Arc<Self> {
        let id = LAST_ID.fetch_add(1, Ordering::Relaxed) + 1;
        let (position, has_false_dependency) = Default::default();
        Arc::new(Self { id, kind, kernel, site, queue, position, has_false_dependency })
    }

    pub fn is_placed(&self) -> bool {
        self.position.get().is_some()
    }

    /// Whether it was put behind a command that it does not really follow, because its queue had
    /// [`MOST_CHAINS`] already.
    pub fn has_false_dependency(&self) -> bool {
        self.has_false_dependency.load(Ordering::Relaxed)
    }

    pub fn chain(&self) -> Option<Id> {
        self.position.get().map(|(chain, _)| *chain)
    }

    /// Whether it comes after `other` in one in-order queue.
    pub fn follows(&self, other: &Self) -> bool {
        self.queue == other.queue
            && self.queue.is_some_and(|it| it.is_in_order)
            && self.id > other.id
    }

    /// Whether it is `other`, or is sure to end before that does.
    pub fn happens_before(&self, other: &Self) -> bool {
        let clock = other.position.get().map(|(_, clock)| clock);
        self.chain().zip(clock).is_some_and(|(chain, clock)| clock.on(chain) >= self.id)
    }

    pub fn noun(&self) -> &'static str {
        match self.kind {
            _ if self.queue.is_none() => "user event",
            CommandKind::Kernel => "kernel",
            CommandKind::Read => "read",
            CommandKind::Write => "write",
            CommandKind::Copy => "copy",
            CommandKind::Fill => "fill",
            CommandKind::Map => "map",
            CommandKind::Unmap => "unmap",
            CommandKind::Marker => "marker",
            CommandKind::Barrier => "barrier",
            CommandKind::Other => "command",
        }
    }

    /// What a report calls it, after `article` unless it has a name.
    pub fn title(&self, article: &str) -> String {
        match &self.kernel {
            Some(name) => format!("kernel `{name}`"),
            None if article == "a" && self.kind == CommandKind::Unmap => "an unmap".into(),
            None => format!("{article} {}", self.noun()),
        }
    }
}

impl VectorClock {
    /// The last command on `chain` that happens before this point, or 0.
    pub fn on(&self, chain: Id) -> Id {
        self.0.binary_search_by_key(&chain, |entry| entry.0).map_or(0, |index| self.0[index].1)
    }

    fn raise(&mut self, chain: Id, to: Id) {
        match self.0.binary_search_by_key(&chain, |entry| entry.0) {
            Ok(index) => self.0[index].1 = self.0[index].1.max(to),
            Err(index) => self.0.insert(index, (chain, to)),
        }
        debug_assert!(self.0.is_sorted_by_key(|entry| entry.0));
    }
}

impl HappensBefore {
    /// The id of the queue with this handle, which is added if it is new.
    pub fn queue(&mut self, handle: Handle, is_in_order: bool) -> QueueId {
        let id = self.queue_ids.entry(handle).or_insert_with(|| {
            self.queues.push(Queue::default());
            QueueId { index: self.queues.len() - 1, is_in_order }
        });
        id.is_in_order = is_in_order;
        *id
    }

    pub fn known_queue(&self, handle: Handle) -> Option<QueueId> {
        self.queue_ids.get(&handle).copied()
    }

    /// Says that the handle now stands for a new queue.
    pub fn forget_queue(&mut self, handle: Handle) {
        self.queue_ids.remove(&handle);
    }

    /// A few commands whose completion implies that of all the queue's commands.
    pub fn ends_of(&mut self, queue: QueueId) -> Nodes {
        let Queue { barrier, chains, gated, .. } = &mut self.queues[queue.index];
        gated.retain(|node| !node.is_placed());
        let ends = chains.iter().filter_map(|chain| Some(&self.chains.get(chain)?.last));
        barrier.iter().chain(ends).chain(&*gated).cloned().collect()
    }

    /// The same for every command that is placed.
    pub fn all_ends(&self) -> impl Iterator<Item = Arc<Node>> {
        self.chains.values().map(|chain| chain.last.clone())
    }

    /// Adds a command behind its wait list and whatever its queue puts before it. Returns all that
    /// it follows, if it is now to be [placed](Self::place).
    pub fn add(
        &mut self,
        node: &Arc<Node>,
        mut after: Nodes,
        has_wait_list: bool,
    ) -> Option<Nodes> {
        let id = node.queue?;
        // A marker or barrier with no wait list waits for all the earlier commands of its queue.
        let follows_all =
            !has_wait_list && matches!(node.kind, CommandKind::Marker | CommandKind::Barrier);
        if follows_all {
            after.extend(self.ends_of(id));
        }
        let queue = &mut self.queues[id.index];
        queue.newest = node.id;
        after.extend(queue.barrier.clone());
        if id.is_in_order || node.kind == CommandKind::Barrier {
            queue.barrier = Some(node.clone());
        }
        if id.is_in_order || follows_all {
            queue.gated.clear();
        }
        let mut unplaced = 0;
        for earlier in after.iter().filter(|earlier| !earlier.is_placed()) {
            self.dependents.entry(earlier.id).or_default().push(node.id);
            unplaced += 1;
        }
        if unplaced == 0 {
            return Some(after);
        }
        // Pruning only when the list is full keeps the cost of each push constant on average.
        if queue.gated.len() == queue.gated.capacity() {
            queue.gated.retain(|node| !node.is_placed());
            queue.gated.reserve(queue.gated.len());
        }
        queue.gated.push(node.clone());
        self.gated.insert(node.id, Gated { node: node.clone(), after, unplaced });
        None
    }

    /// Sets a user event. Returns the commands that are now to be placed, in order, each with all
    /// that it follows. A failure ends its dependents at once, whatever else they wait for.
    pub fn set_user_event(&mut self, event: &Node, has_failed: bool) -> Vec<(Arc<Node>, Nodes)> {
        let _ = event.position.set(Default::default());
        let (mut freed, mut due) = (Vec::new(), BTreeSet::from([event.id]));
        while let Some(id) = due.pop_first() {
            freed.extend(self.gated.remove(&id).map(|gated| (gated.node, gated.after)));
            for dependent in self.dependents.remove(&id).unwrap_or_default() {
                if let Some(gated) = self.gated.get_mut(&dependent) {
                    gated.unplaced -= 1;
                    if gated.unplaced == 0 || has_failed {
                        due.insert(dependent);
                    }
                }
            }
        }
        freed
    }

    /// Joins `clock` with that of `node`, and leaves out what is known to be complete.
    pub fn advance(&self, clock: &mut VectorClock, node: &Node) {
        self.unknown_up_to(node).for_each(|(chain, id)| clock.raise(chain, id));
    }

    /// On each chain, the last command that is `node` or before it, if that is not known complete.
    fn unknown_up_to(&self, node: &Node) -> impl Iterator<Item = (Id, Id)> {
        let entries =
            node.position.get().into_iter().flat_map(|(_, clock)| clock.0.iter().copied());
        entries.filter(|&(chain, id)| id > self.known_complete_on(chain))
    }

    /// Puts a command on a chain, with a `clock` that is past all that it follows. It extends a
    /// chain of its queue whose last command it follows, or else starts a new one.
    pub fn place(&mut self, node: &Arc<Node>, mut clock: VectorClock) {
        let Some(queue) = node.queue else { return };
        let own = &mut self.queues[queue.index].chains;
        own.retain(|chain| self.chains.contains_key(chain));
        let last = |chain: &Id| self.chains[chain].last.id;
        // A gated command is placed late, and must not go behind a newer one: ids rise along a
        // chain.
        let open = own.iter().copied().filter(|chain| last(chain) < node.id);
        let extended = open.clone().find(|chain| clock.on(*chain) == last(chain));
        let is_at_limit = extended.is_none() && own.len() >= MOST_CHAINS;
        let chain = if is_at_limit { open.min_by_key(last) } else { extended };
        node.has_false_dependency.store(chain != extended, Ordering::Relaxed);
        let chain = chain.unwrap_or_else(|| {
            own.push(node.id);
            node.id
        });
        clock.raise(chain, node.id);
        let _ = node.position.set((chain, clock));
        let known = self.chains.get(&chain).map_or(0, |chain| chain.known);
        self.chains.insert(chain, Chain { last: node.clone(), known });
    }

    /// The last command of a chain that is known to be complete. A forgotten chain is complete
    /// throughout.
    pub fn known_complete_on(&self, chain: Id) -> Id {
        self.chains.get(&chain).map_or(Id::MAX, |chain| chain.known)
    }

    pub fn is_known_complete(&self, node: &Node) -> bool {
        node.chain().is_some_and(|chain| node.id <= self.known_complete_on(chain))
    }

    /// The program has learnt that `node` has started, so all before it are complete. With
    /// `has_ended`, so is `node` itself.
    pub fn learn(&mut self, node: &Node, has_ended: bool) {
        let Some((_, clock)) = node.position.get() else { return };
        for &(id, last) in &clock.0 {
            let Some(chain) = self.chains.get_mut(&id) else { continue };
            chain.known = chain.known.max(last - Id::from(last == node.id && !has_ended));
            if chain.known == chain.last.id {
                self.chains.remove(&id);
            }
        }
    }

    /// Marks all the commands that are in `queue` as flushed.
    pub fn flush(&mut self, queue: QueueId) {
        self.queues[queue.index].flushed = LAST_ID.load(Ordering::Relaxed) + 1;
    }

    /// The command that was last put in `queue`.
    pub fn newest(&self, queue: QueueId) -> Id {
        self.queues[queue.index].newest
    }

    /// A queue that must be flushed before `node` is sure to run: its own, or one that it waits
    /// for.
    pub fn unflushed(&self, node: &Node) -> Option<QueueId> {
        let others =
            self.unknown_up_to(node).map(|(chain, id)| (self.chains[&chain].last.queue, id));
        let own = (!self.is_known_complete(node)).then_some((node.queue, node.id));
        let is_unflushed = |queue: &QueueId, id| id >= self.queues[queue.index].flushed;
        own.into_iter()
            .chain(others)
            .find_map(|(queue, id)| queue.filter(|it| is_unflushed(it, id)))
    }

    /// The first command that waits for an unset user event.
    pub fn first_gated(&self) -> Option<&Arc<Node>> {
        self.gated.values().map(|gated| &gated.node).min_by_key(|node| node.id)
    }

    /// Whether `node` is an unset user event for which a command waits.
    pub fn is_awaited_user_event(&self, node: &Node) -> bool {
        node.queue.is_none() && self.dependents.contains_key(&node.id)
    }

    pub fn has_gated(&self) -> bool {
        !self.gated.is_empty()
    }

    /// From a gated command, a path through what each waits for, to an unset user event.
    pub fn path_to_user_event<'a>(&'a self, from: &'a Node) -> impl Iterator<Item = &'a Node> {
        std::iter::successors(Some(from), |node| {
            let unplaced = self.gated.get(&node.id)?.after.iter().filter(|it| !it.is_placed());
            unplaced.min_by_key(|it| (it.queue.is_some(), it.id)).map(Arc::as_ref)
        })
    }
}
