//! Finds the *regions* of a kernel in which work-items may go different ways, and so cannot be
//! interleaved. A region starts at a divergent branch, or just before a divergent loop, and ends at
//! the block where all of its paths meet.
//!
//! A *node* of the control-flow graph is a basic block, the one exit, or a loop's `end`, which
//! stands for its back edge. A *chain* is a loop of dependent look-ups.

use std::collections::HashMap;

use crate::Primitive;
use crate::cfg::Node;
use crate::cpu::legality::Analysis;
use crate::ir::Block;

/// Nested regions are each copied, and together may have at most this many instructions.
const MOST_COPIED: usize = 4000;

/// What the work-items run one after another.
pub struct Region {
    /// Definitions before their uses.
    pub blocks: Vec<Block>,
    pub join: Block,
    /// Whether it holds a chain, so that work-items which all go one way should stay interleaved.
    /// They mostly do at a test such as `if (id < count)`.
    pub tests_agreement: bool,
}

/// The region after each block that has one, given the headers of the `chains`. It is `None` if a
/// region holds a barrier, or never ends.
pub fn find(analysis: &Analysis, chains: &[Node]) -> Option<HashMap<Block, Region>> {
    let Analysis { cfg, divergence } = analysis;
    let is_in_divergent_loop =
        |node| cfg.enclosing_loops(node).any(|it| divergence.is_divergent(it.end));
    let (mut regions, mut copied) = (HashMap::new(), 0);
    for node in cfg.nodes().filter(|&node| !is_in_divergent_loop(node)) {
        let diverges = divergence.is_divergent(node)
            || cfg.successors(node).iter().any(|&to| is_in_divergent_loop(to));
        let Some(start) = cfg.block(node).filter(|_| diverges) else { continue };
        let mut join = cfg.post_dominator(node);
        while cfg.enclosing_loops(join).any(|it| it.header > node) {
            join = cfg.post_dominator(join);
        }
        let nodes = cfg.between(node, join);
        let blocks: Vec<_> = nodes.iter().filter_map(|&node| cfg.block(node)).collect();
        for instruction in blocks.iter().flat_map(|block| block.instructions()) {
            copied += 1;
            if copied > MOST_COPIED || Primitive::called_by(instruction) == Some(Primitive::Barrier)
            {
                return None;
            }
        }
        let tests_agreement = nodes.iter().any(|node| chains.contains(node));
        regions.insert(start, Region { blocks, join: cfg.block(join)?, tests_agreement });
    }
    Some(regions)
}
