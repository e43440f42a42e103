//! Bounds code growth when a kernel is cut at its barriers.
//!
//! A *region* is all the code that can run from the entry, or from one barrier, without passing
//! another, and each gets its own copy of its blocks. After `n` barriers that may each be skipped,
//! that is `n` copies of all that follows, and the code would grow as the square. So a forward
//! data-flow analysis finds the regions that reach each block, and a block that too many reach
//! starts a region of its own, as if it had a barrier.
//!
//! `item` is an *item function*: the IR of one work-item of a kernel.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::ir::{Block, Opcode, Value};

/// The most regions that hold a copy of one block.
const MOST_COPIES: usize = 4;

/// Splits the blocks that too many of the regions from `starts` reach. Returns the new starts.
pub fn limit_copies(item: Value, starts: &[Block]) -> Vec<Block> {
    let order = item.reverse_postorder();
    let positions: HashMap<_, _> = order.iter().copied().zip(0..).collect();
    let mut is_start: Vec<_> = order.iter().map(|block| starts.contains(block)).collect();
    let mut joins = Vec::new();
    // For each block, the regions that it ends up in, known by the positions of their starts.
    let mut regions = vec![BTreeSet::<usize>::new(); order.len()];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (position, &block) in order.iter().enumerate() {
            let before = block.predecessors().into_iter().filter_map(|from| positions.get(&from));
            let mut reaching: BTreeSet<_> = before.flat_map(|&it| &regions[it]).copied().collect();
            if !is_start[position] && reaching.len() > MOST_COPIES && !only_returns(block) {
                is_start[position] = true;
                joins.push(block);
                regions[position..].fill(BTreeSet::new());
            }
            if is_start[position] {
                reaching = BTreeSet::from([position]);
            }
            // The sets only grow, except when a start is added, so the iteration ends.
            changed |= !reaching.is_subset(&regions[position]);
            regions[position].append(&mut reaching);
        }
    }
    let after_phis = |join: Block| join.instructions()[join.phis().len()].split_before();
    joins.into_iter().map(after_phis).collect()
}

fn only_returns(block: Block) -> bool {
    block.first().is_some_and(|first| first.is(Opcode::LLVMRet))
}

/// For each of `starts`, what it reaches without entering another, with dominators first.
pub fn regions(starts: &[Block]) -> Vec<Vec<Block>> {
    let all: HashSet<_> = starts.iter().copied().collect();
    let region = |&start: &Block| {
        let (mut blocks, mut seen, mut done) = (vec![start], HashSet::new(), 0);
        while let Some(block) = blocks.get(done).copied() {
            let successors = block.successors().into_iter();
            blocks.extend(successors.filter(|&to| !all.contains(&to) && seen.insert(to)));
            done += 1;
        }
        blocks
    };
    starts.iter().map(region).collect()
}
