//! The happens-before graph of a launch and its descendants, and reachability queries on it.
//!
//! The nodes form the tree of enqueues. They are kernels, and also markers, user events and atomic
//! releases, which count as children with no work. A node starts after the part of its parent that
//! its `kernel_enqueue_flags_t` names, and after the whole subtree of each node in its wait list. A
//! *strand*, as in Cilk, is what one work-item does between two of its enqueues or barriers.
//!
//! A *continuation*, which goes on with work-items that have waited, is a child in the tree but a
//! part of its parent's kernel. A child whose flags make it wait for any part follows all of them.
//!
//! There can be millions of nodes, which rules out vector clocks. Order along the tree is instead a
//! level-ancestor query, answered in logarithmic time with skew-binary jump pointers. Order through
//! wait lists is a depth-first search backwards from the later node, which caches what it learns.
//!
//! Invariant: a strand that must precede a node's start has been added before the node starts. So
//! the number of strands serves as a clock, and a search need not look at nodes older than a
//! strand.

use sluice_abi::checks::{ANY_ITEM, Caller, GROUP_SHIFT};
use sluice_abi::nested::{NO_WAIT, WAIT_KERNEL};

pub type NodeId = u32;
pub type StrandId = u32;

/// The host's launch. It is its own parent.
pub const ROOT: NodeId = 0;
/// The end of a list, no node, or a time that has not come.
const NONE: u32 = u32::MAX;
const MOST_BYTES: usize = 1 << 30;

pub struct HappensBefore {
    nodes: Vec<Node>,
    strands: Vec<Strand>,
    /// The cells of lists of nodes: a node, and the next cell.
    links: Vec<(NodeId, u32)>,
    /// How many searches there have been, which numbers the current one.
    searches: u64,
    /// The work lists of a search, kept for their memory: the nodes whose starts it has yet to
    /// visit, and the lists in `links` that it has yet to go through.
    starts: Vec<NodeId>,
    lists: Vec<u32>,
    /// Likewise, the lists of continuations whose starts it has yet to visit.
    continuations: Vec<u32>,
}

#[derive(Clone, Copy)]
pub struct Strand {
    pub node: NodeId,
    /// The work-item: its group's linear id in the bits from [`GROUP_SHIFT`] up, and its local id
    /// in those below. It is `ANY_ITEM` in a kernel where it does not matter which work-item does
    /// what.
    pub item: u64,
    /// It grows with each barrier that the work-item passes.
    pub epoch: u64,
}

#[derive(Clone, Copy)]
pub struct Node {
    pub parent: NodeId,
    /// The kernel that it is a part of: itself, unless it is a continuation.
    pub kernel: NodeId,
    /// The list, in `links`, of all this kernel's continuations.
    continuations: u32,
    /// The work-item that enqueued it.
    pub caller: Caller,
    /// The clock when it was enqueued.
    enqueued: StrandId,
    /// Its `kernel_enqueue_flags_t`.
    pub flags: u32,
    /// Whether it has a child that, by its enqueue flags, waits for this kernel or for one of its
    /// work-groups.
    pub is_awaited: bool,
    depth: u32,
    /// An ancestor, chosen so that any other is a logarithmic number of steps away.
    jump: NodeId,
    /// The nearest of itself and its ancestors that waits for some node.
    waiter: NodeId,
    /// The list, in `links`, of the nodes that it waits for.
    waits: u32,
    /// The list of the nodes outside its subtree that its descendants wait for.
    inner_waits: u32,
    /// The clock when it started.
    started: StrandId,
    /// The last node that was found to start after its whole subtree.
    known_successor: NodeId,
    /// Of its children, the one whose `known_successor` was set most recently.
    last_awaited_child: NodeId,
    /// The numbers of the last searches that visited its start, and its end.
    reached: [u64; 2],
}

impl Node {
    /// The node of the host's launch, which also gives the initial fields of any other.
    fn fresh() -> Self {
        Self {
            parent: ROOT,
            kernel: ROOT,
            continuations: NONE,
            caller: Caller::default(),
            enqueued: 0,
            flags: NO_WAIT,
            is_awaited: false,
            depth: 0,
            jump: ROOT,
            waiter: NONE,
            waits: NONE,
            inner_waits: NONE,
            started: NONE,
            known_successor: NONE,
            last_awaited_child: ROOT,
            reached: [0; 2],
        }
    }
}

impl Default for HappensBefore {
    fn default() -> Self {
        let (strands, links, searches, starts, lists, continuations) = Default::default();
        Self { nodes: vec![Node::fresh()], strands, links, searches, starts, lists, continuations }
    }
}

impl HappensBefore {
    pub fn bytes(&self) -> usize {
        size_of_val(&self.nodes[..]) + size_of_val(&self.strands[..]) + size_of_val(&self.links[..])
    }

    pub fn is_full(&self) -> bool {
        self.bytes() > MOST_BYTES
    }

    /// Starts again with only a root.
    pub fn clear(&mut self) {
        self.nodes.splice(.., [Node::fresh()]);
        self.strands.clear();
        self.links.clear();
    }

    pub fn node(&self, node: NodeId) -> &Node {
        &self.nodes[node as usize]
    }

    pub fn strand(&self, strand: StrandId) -> Strand {
        self.strands[strand as usize]
    }

    pub fn add_strand(&mut self, node: NodeId, item: u64, epoch: u64) -> StrandId {
        self.strands.push(Strand { node, item, epoch });
        self.now() - 1
    }

    /// Adds a child of `parent`, which `caller` has enqueued with these `flags`.
    pub fn add_node(&mut self, parent: NodeId, caller: Caller, flags: u32) -> NodeId {
        self.nodes[parent as usize].is_awaited |= flags != NO_WAIT;
        let above = self.node(parent);
        let (near, far) = (self.node(above.jump), self.node(self.node(above.jump).jump));
        // If the parent's jump and the one after it are equally long, this one spans them both.
        let is_even = above.depth - near.depth == near.depth - far.depth;
        self.nodes.push(Node {
            parent,
            kernel: self.nodes.len() as NodeId,
            caller,
            enqueued: self.now(),
            flags,
            depth: above.depth + 1,
            jump: if is_even { near.jump } else { parent },
            waiter: above.waiter,
            ..Node::fresh()
        });
        self.nodes.len() as NodeId - 1
    }

    /// Makes the new `node` a part of its parent's kernel.
    pub fn mark_continuation(&mut self, node: NodeId) {
        let kernel = self.enqueuer(node);
        self.nodes[node as usize].kernel = kernel;
        self.nodes[kernel as usize].continuations =
            self.link(node, self.node(kernel).continuations);
    }

    /// The kernel that enqueued `node`, from any of its parts.
    pub fn enqueuer(&self, node: NodeId) -> NodeId {
        self.node(self.node(node).parent).kernel
    }

    /// The kernel that `node` waits for by its flags, if that has continuations. Which group each of
    /// those belongs to is not known, so a wait for one group counts as a wait for all.
    fn awaited_in_parts(&self, node: NodeId) -> Option<NodeId> {
        let kernel = (self.node(node).flags != NO_WAIT).then(|| self.enqueuer(node))?;
        (self.node(kernel).continuations != NONE).then_some(kernel)
    }

    /// Notes when the first work-items of `node` run.
    pub fn start(&mut self, node: NodeId) {
        let now = self.now();
        let started = &mut self.nodes[node as usize].started;
        *started = now.min(*started);
        if self.awaited_in_parts(node).is_some() {
            // The tree does not show this order, so searches must stop here.
            self.nodes[node as usize].waiter = node;
        }
    }

    /// Makes `node` start after the whole subtree of `awaited`. Its ancestors then end after that
    /// too.
    pub fn add_wait(&mut self, node: NodeId, awaited: NodeId) {
        self.nodes[node as usize].waits = self.link(awaited, self.node(node).waits);
        self.nodes[node as usize].waiter = node;
        let mut above = self.node(node).parent;
        while !self.contains(above, awaited) {
            let (list, longer) = (self.node(above).inner_waits, self.links.len() as u32);
            if self.link(awaited, list) != longer {
                return;
            }
            self.nodes[above as usize].inner_waits = longer;
            above = self.node(above).parent;
        }
    }

    /// Orders the rest of the running kernel `node` after `awaited`, as an atomic acquire does.
    pub fn resume_after(&mut self, node: NodeId, awaited: NodeId) {
        self.add_wait(node, awaited);
        self.nodes[node as usize].started = self.now();
    }

    /// Whether `node` is `top` or a descendant of it.
    pub fn contains(&self, top: NodeId, node: NodeId) -> bool {
        self.ancestor(node, self.node(top).depth) == top
    }

    /// The child of `top` that `node` is, or descends from.
    pub fn branch_of(&self, top: NodeId, node: NodeId) -> Option<NodeId> {
        let child = self.ancestor(node, self.node(top).depth + 1);
        (child != top && self.node(child).parent == top).then_some(child)
    }

    /// Like [`branch_of`](Self::branch_of), but it looks past the continuations of `kernel`.
    pub fn child_of(&self, kernel: NodeId, node: NodeId) -> Option<NodeId> {
        std::iter::successors(Some(kernel), |&part| self.branch_of(part, node))
            .find(|&below| self.node(below).kernel != kernel)
    }

    /// Whether `strand` must end before `later` starts. `None` if that is not known after `budget`
    /// steps back through wait lists.
    pub fn precedes(&mut self, strand: StrandId, later: NodeId, mut budget: u64) -> Option<bool> {
        let owner = self.strand(strand).node;
        // First try what earlier searches have cached, and the tree alone.
        let is_known = |node| self.node(node).known_successor == later;
        let Node { parent, last_awaited_child, .. } = *self.node(owner);
        if is_known(owner)
            || is_known(parent)
            || is_known(last_awaited_child) && self.enqueue_follows(strand, last_awaited_child)
            || self.enqueue_follows(strand, later)
        {
            return Some(true);
        }
        // Search back from the start of `later`. The start of a node follows the start of each
        // ancestor, and the end of all that it waits for.
        self.searches += 1;
        self.starts.clear();
        self.continuations.clear();
        self.reach_start(later);
        let (mut steps, mut is_found) = (0, false);
        while let Some(start) = self.next_start(is_found) {
            if steps > budget {
                return if is_found { Some(true) } else { None };
            }
            let Node { started, parent, waits, .. } = *self.node(start);
            // A node that started before the strand began cannot follow it.
            if started <= strand {
                continue;
            }
            self.reach_start(self.node(parent).waiter);
            let mut follows = self.node(owner).known_successor == start;
            if let Some(kernel) = self.awaited_in_parts(start) {
                follows |= self.node(owner).kernel == kernel;
                self.continuations.push(self.node(kernel).continuations);
            }
            self.lists.push(waits);
            while let Some(awaited) = self.next_awaited() {
                steps += 1;
                self.nodes[awaited as usize].known_successor = later;
                let above = self.node(awaited).parent;
                self.nodes[above as usize].last_awaited_child = awaited;
                follows |= !is_found && self.contains(awaited, owner);
            }
            if follows {
                self.nodes[owner as usize].known_successor = later;
            }
            if !is_found && (follows || self.enqueue_follows(strand, start)) {
                // The answer is known, but searching as far again caches it for more nodes. So many
                // queries about one wait list take linear time in all.
                (is_found, budget) = (true, 2 * steps);
            }
        }
        Some(is_found)
    }

    /// The next start for the search to visit. A kernel may have a continuation for each work-item,
    /// so those come last, and only while the answer is not known.
    fn next_start(&mut self, is_found: bool) -> Option<NodeId> {
        while self.starts.is_empty() && !is_found {
            let cell = self.continuations.pop()?;
            if let Some(&(continuation, next)) = self.links.get(cell as usize) {
                self.continuations.push(next);
                self.reach_start(continuation);
            }
        }
        self.starts.pop()
    }

    /// The next node of the search's lists whose end it has not reached yet.
    fn next_awaited(&mut self) -> Option<NodeId> {
        loop {
            let cell = self.lists.pop()?;
            let Some(&(awaited, next)) = self.links.get(cell as usize) else { continue };
            self.lists.push(next);
            let node = &mut self.nodes[awaited as usize];
            if std::mem::replace(&mut node.reached[1], self.searches) != self.searches {
                self.lists.push(node.inner_waits);
                self.reach_start(awaited);
                return Some(awaited);
            }
        }
    }

    /// Adds the start of a node to the search's work list, unless it has been there.
    fn reach_start(&mut self, id: NodeId) {
        if let Some(node) = self.nodes.get_mut(id as usize)
            && std::mem::replace(&mut node.reached[0], self.searches) != self.searches
        {
            self.starts.push(id);
        }
    }

    /// Whether `node` descends from the kernel of `strand`, by an enqueue that follows the strand.
    fn enqueue_follows(&self, strand: StrandId, node: NodeId) -> bool {
        let Strand { node: owner, item, epoch } = self.strand(strand);
        let Some(child) = self.branch_of(owner, node) else { return false };
        let Node { caller, enqueued, flags, .. } = *self.node(child);
        let is_in_group = item >> GROUP_SHIFT == caller.item >> GROUP_SHIFT;
        match flags {
            NO_WAIT => {
                item == caller.item && strand < enqueued || is_in_group && epoch < caller.epoch
            }
            WAIT_KERNEL => true,
            // `CLK_ENQUEUE_FLAGS_WAIT_WORK_GROUP`.
            _ => is_in_group,
        }
    }

    /// Whether `node` descends from the kernel of `strand` by an enqueue that comes before the
    /// strand, but whose flags make it wait.
    pub fn is_deferred(&self, node: NodeId, strand: StrandId) -> bool {
        let Strand { node: owner, item, epoch } = self.strand(strand);
        if item == ANY_ITEM || !self.node(owner).is_awaited {
            return false;
        }
        let Some(child) = self.branch_of(owner, node) else { return false };
        let Node { caller, enqueued, flags, .. } = *self.node(child);
        let is_in_group = item >> GROUP_SHIFT == caller.item >> GROUP_SHIFT;
        flags != NO_WAIT
            && (item == caller.item && strand >= enqueued || is_in_group && epoch > caller.epoch)
    }

    /// The ancestor of `node` at `depth`, or the node itself if it is not that deep.
    fn ancestor(&self, mut node: NodeId, depth: u32) -> NodeId {
        while self.node(node).depth > depth {
            let Node { jump, parent, .. } = *self.node(node);
            node = if self.node(jump).depth >= depth { jump } else { parent };
        }
        node
    }

    /// Puts `node` in front of a list, unless it is in front already. Returns the list.
    fn link(&mut self, node: NodeId, list: u32) -> u32 {
        if self.links.get(list as usize).is_some_and(|first| first.0 == node) {
            return list;
        }
        self.links.push((node, list));
        self.links.len() as u32 - 1
    }

    fn now(&self) -> StrandId {
        self.strands.len() as StrandId
    }
}
