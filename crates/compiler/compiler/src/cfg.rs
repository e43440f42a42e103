//! A function's control-flow graph, made acyclic and put in topological order, with its natural
//! loops, dominators and post-dominators.
//!
//! The vectoriser puts a work-item in each SIMD lane. Where lanes diverge at a branch, it runs both
//! sides in this order, so loops are collapsed as in Moll and Hack's partial linearisation. Each
//! loop gains an *end* node. Its back edge goes there, and from there edges go to all of its exits,
//! since a SIMD lane that goes round again may later leave by any. Every return goes to one *sink*.
//!
//! Nodes are numbered so that edges go forward, each loop is one run of numbers from its header to
//! its end, and so is each subtree of [`Cfg::dominator`]. Dominators and post-dominators come from
//! the algorithm of Cooper, Harvey and Kennedy, which needs only one pass on an acyclic graph.
//!
//! `Block` and `Value` are handles to LLVM's basic blocks and values.

use std::collections::HashMap;

use crate::ir::{Block, Value};

/// A position in the order. 0 is the entry.
pub type Node = usize;

/// A natural loop, which holds the nodes `header..=end`.
#[derive(Debug)]
pub struct Loop {
    pub header: Node,
    pub end: Node,
}

/// The graph.
#[derive(Debug, Default)]
pub struct Cfg {
    /// `None` for loop ends and the sink.
    blocks: Vec<Option<Block>>,
    nodes: HashMap<Block, Node>,
    /// In the order of their headers, so outer loops come first.
    loops: Vec<Loop>,
    successors: Vec<Vec<Node>>,
    predecessors: Vec<Vec<Node>>,
    dominators: Vec<Node>,
    post_dominators: Vec<Node>,
}

impl Cfg {
    /// The graph of `function`, unless a loop has several entries or several back edges.
    pub fn of(function: Value) -> Option<Self> {
        let blocks = DominatorTree::of(function);
        let mut cfg = Self::default();
        cfg.order(&blocks, &blocks.loop_headers()?);
        cfg.connect();
        debug_assert!(
            cfg.nodes().all(|node| cfg.successors(node).iter().all(|&to| to > node)),
            "every edge goes forward"
        );
        cfg.find_post_dominators();
        Some(cfg)
    }

    /// Every node, in order.
    pub fn nodes(&self) -> std::ops::Range<Node> {
        0..self.blocks.len()
    }

    /// The node that every return goes to.
    pub fn sink(&self) -> Node {
        self.blocks.len() - 1
    }

    /// The node's block, unless it is a loop's end or the sink.
    pub fn block(&self, node: Node) -> Option<Block> {
        self.blocks[node]
    }

    /// The block's node, unless it is unreachable.
    pub fn node(&self, block: Block) -> Option<Node> {
        self.nodes.get(&block).copied()
    }

    /// A block's successors are in the order of its terminator's.
    pub fn successors(&self, node: Node) -> &[Node] {
        &self.successors[node]
    }

    /// A node's predecessors, each listed once for each of its edges to the node.
    pub fn predecessors(&self, node: Node) -> &[Node] {
        &self.predecessors[node]
    }

    /// The nearest dominator, leaving out those inside a loop that the node is outside of.
    pub fn dominator(&self, node: Node) -> Node {
        self.dominators[node]
    }

    /// The immediate post-dominator: the first node that all paths from this one reach.
    pub fn post_dominator(&self, node: Node) -> Node {
        self.post_dominators[node]
    }

    /// Whether all paths from `from` reach `node`.
    pub fn is_post_dominated_by(&self, mut from: Node, node: Node) -> bool {
        while from < node {
            from = self.post_dominators[from];
        }
        from == node
    }

    /// The nodes that can be reached from `from` and that come before `to`, in order.
    pub fn between(&self, from: Node, to: Node) -> Vec<Node> {
        let mut is_reached = vec![false; self.blocks.len()];
        for node in from..to {
            if node == from || is_reached[node] {
                self.successors[node].iter().for_each(|&next| is_reached[next] = true);
            }
        }
        (from + 1..to).filter(|&node| is_reached[node]).collect()
    }

    /// The loops that hold a node, innermost first.
    pub fn enclosing_loops(&self, node: Node) -> impl Iterator<Item = &Loop> {
        self.loops.iter().rev().filter(move |found| (found.header..=found.end).contains(&node))
    }

    /// Every loop, outer ones first.
    pub fn loops(&self) -> &[Loop] {
        &self.loops
    }

    /// The loop that a node is the header or the end of.
    pub fn loop_at(&self, node: Node) -> Option<&Loop> {
        self.enclosing_loops(node).next().filter(|found| found.header == node || found.end == node)
    }

    /// The block at which a loop is entered.
    pub fn header(&self, found: &Loop) -> Block {
        self.block(found.header).expect("a header is a block")
    }

    /// The block from which a loop goes round again.
    pub fn latch(&self, found: &Loop) -> Block {
        let is_inside = |&from: &Block| self.node(from).is_some_and(|node| node >= found.header);
        self.header(found).predecessors().into_iter().find(is_inside).expect("a loop has a latch")
    }

    /// A loop's blocks, with those of the loops inside it. The header is first.
    pub fn body(&self, found: &Loop) -> impl Iterator<Item = Block> {
        self.blocks[found.header..found.end].iter().copied().flatten()
    }

    /// The instructions of a loop's [body](Self::body), definitions before their uses.
    pub fn body_instructions(&self, found: &Loop) -> impl Iterator<Item = Value> {
        self.body(found).flat_map(Block::instructions)
    }

    /// Whether a loop has no other inside it.
    pub fn is_innermost(&self, found: &Loop) -> bool {
        // The end of an inner loop is a node with no block.
        self.blocks[found.header..found.end].iter().all(Option::is_some)
    }

    /// The instructions of all reachable blocks, definitions before their uses.
    pub fn instructions(&self) -> impl Iterator<Item = (Node, Value)> {
        self.nodes().flat_map(|node| {
            let instructions = self.block(node).map(Block::instructions).unwrap_or_default();
            instructions.into_iter().map(move |instruction| (node, instruction))
        })
    }

    /// Numbers the nodes by a walk of the dominator tree in preorder. A block that follows a loop
    /// is first made a child of the block before the loop, so that each loop's nodes are
    /// consecutive. `headers` has, for each block, the headers of the loops around it.
    fn order(&mut self, blocks: &DominatorTree, headers: &[Vec<usize>]) {
        enum Step {
            Enter(usize, Node),
            EndLoop(usize),
        }
        let mut children = vec![Vec::new(); blocks.order.len()];
        for index in 1..blocks.order.len() {
            let mut dominator = blocks.dominators[index];
            while let Some(&left) = headers[dominator].iter().find(|h| !headers[index].contains(h))
            {
                dominator = blocks.dominators[left];
            }
            children[dominator].push(index);
        }
        let mut steps = vec![Step::Enter(0, 0)];
        while let Some(step) = steps.pop() {
            let node = self.blocks.len();
            match step {
                Step::Enter(index, dominator) => {
                    self.push(Some(blocks.order[index]), dominator);
                    if headers[index].last() == Some(&index) {
                        steps.push(Step::EndLoop(self.loops.len()));
                        self.loops.push(Loop { header: node, end: node });
                    }
                    steps.extend(children[index].iter().rev().map(|&c| Step::Enter(c, node)));
                }
                Step::EndLoop(index) => {
                    self.loops[index].end = node;
                    self.push(None, self.loops[index].header);
                }
            }
        }
        self.push(None, 0);
    }

    fn push(&mut self, block: Option<Block>, dominator: Node) {
        self.nodes.extend(block.map(|block| (block, self.blocks.len())));
        self.blocks.push(block);
        self.dominators.push(dominator);
    }

    /// Fills in the edges.
    fn connect(&mut self) {
        for node in 0..self.sink() {
            let mut targets: Vec<_> = match (self.block(node), self.loop_at(node)) {
                (Some(block), _) => {
                    block.successors().iter().map(|to| self.target(node, self.nodes[to])).collect()
                }
                (None, ended) => self.exits(ended.expect("only the sink ends no loop")),
            };
            if targets.is_empty() {
                targets.push(self.sink());
            }
            self.successors.push(targets);
        }
        self.successors.push(Vec::new());
        self.predecessors = vec![Vec::new(); self.blocks.len()];
        for (node, targets) in self.successors.iter().enumerate() {
            targets.iter().for_each(|&target| self.predecessors[target].push(node));
        }
    }

    /// Where an edge leads: to the loop's end if it is a back edge, and otherwise to `to`.
    fn target(&self, from: Node, to: Node) -> Node {
        self.loop_at(to).filter(|_| to <= from).map_or(to, |repeated| repeated.end)
    }

    fn exits(&self, ended: &Loop) -> Vec<Node> {
        let targets = self.successors[ended.header..ended.end].iter().flatten();
        let mut exits: Vec<_> = targets.copied().filter(|&to| to > ended.end).collect();
        exits.sort_unstable();
        exits.dedup();
        exits
    }

    fn find_post_dominators(&mut self) {
        self.post_dominators = vec![self.sink(); self.blocks.len()];
        for node in (0..self.sink()).rev() {
            let intersect = |mut left: Node, mut right: Node| {
                while left != right {
                    let earlier = if left < right { &mut left } else { &mut right };
                    *earlier = self.post_dominators[*earlier];
                }
                left
            };
            let post_dominator = self.successors[node].iter().copied().reduce(intersect);
            self.post_dominators[node] = post_dominator.expect("only the sink has no successor");
        }
    }
}

/// The dominator tree of the reachable blocks. They are in reverse postorder, each known by its
/// position there.
struct DominatorTree {
    order: Vec<Block>,
    predecessors: Vec<Vec<usize>>,
    /// Immediate dominators, found without the back edges. That is exact in a reducible graph.
    dominators: Vec<usize>,
}

impl DominatorTree {
    fn of(function: Value) -> Self {
        let order = function.reverse_postorder();
        let positions: HashMap<_, _> = order.iter().copied().zip(0usize..).collect();

        let mut predecessors = vec![Vec::new(); order.len()];
        for (index, block) in order.iter().enumerate() {
            block.successors().iter().for_each(|to| predecessors[positions[to]].push(index));
        }
        let mut dominators = vec![0; order.len()];
        for index in 1..order.len() {
            let intersect = |mut left: usize, mut right: usize| {
                while left != right {
                    let later = if left > right { &mut left } else { &mut right };
                    *later = dominators[*later];
                }
                left
            };
            let forward = predecessors[index].iter().copied().filter(|&from| from < index);
            dominators[index] = forward.reduce(intersect).unwrap_or(0);
        }
        Self { order, predecessors, dominators }
    }

    /// For each block, the headers of the natural loops around it, outermost first. Each loop is
    /// found by walking back from its latch. `None` if one has several latches or entries.
    fn loop_headers(&self) -> Option<Vec<Vec<usize>>> {
        let mut headers = vec![Vec::new(); self.order.len()];
        for header in 0..self.order.len() {
            let latches = self.predecessors[header].iter().copied().filter(|&from| from >= header);
            let mut work: Vec<_> = latches.collect();
            match work.len() {
                0 => continue,
                1 => headers[header].push(header),
                _ => return None,
            }
            while let Some(index) = work.pop() {
                if index < header {
                    return None;
                }
                if headers[index].last() != Some(&header) {
                    headers[index].push(header);
                    work.extend(&self.predecessors[index]);
                }
            }
        }
        Some(headers)
    }
}
