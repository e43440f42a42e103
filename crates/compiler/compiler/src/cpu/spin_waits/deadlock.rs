//! Prevents SIMT-induced deadlock (ElTantawy and Aamodt, MICRO 2016) among the lanes of one vector.
//!
//! Lanes run in lockstep. While some go round a spin loop, the others are *held*: at the loop's
//! exit, or on the other side of a divergent branch. If a held lane would go on to write what a
//! spin loop polls, the vector may never get there. The winner of a spin lock is such a lane.
//!
//! So the loop, those writes and the paths between them become a *serial region*, which lanes run
//! one at a time, and in which they take turns when they wait. The rest of the kernel stays vector
//! code. No lane can pass a barrier or a sub-group operation before the others arrive, so writes
//! beyond those are of no help to any, and are left out.
//!
//! A *yield* marks each loop that may wait, and a *poll* is an atomic or volatile read. A *node* is
//! a block's position in the topological order of the control-flow graph, in which each loop also
//! has an `end`. `item` is the IR of one work-item of a kernel.

use std::collections::HashSet;

use super::resume;
use super::yields::{self, is_real_barrier, is_yield};
use crate::Primitive;
use crate::cfg::Loop;
use crate::cpu::analysis::{Cfg, Divergence, Node, Scope, Shape};
use crate::cpu::target::Target;
use crate::cpu::{loops, private, serial};
use crate::ir::{AtomicOp, Block, Opcode, Value};
use crate::spin_loops::cycle::reach;
use crate::spin_loops::polls::{
    accessed, is_poll, is_private, may_alias, may_share_name, place, written,
};
use crate::vectorised::ScalarReason;

/// A loop with more instructions has enough work for vectors, even if its lanes contend.
const LONGEST_CONTEST: usize = 64;

/// Makes the serial regions that `item` needs. It fails if one would hold a barrier, or anything
/// else that lanes cannot do apart.
pub fn separate_lanes(target: &Target, item: Value) -> Result<(), ScalarReason> {
    if yields::all(item).is_empty() {
        return Ok(());
    }
    loops::normalise(target, item);
    split_blocks(item);
    let cfg = Cfg::of(item).expect("splitting blocks changes no loop");
    // Each lane will have its own copy of a private array.
    let arrays = private::arrays(item).into_iter().map(|array| (array, Shape::Varying)).collect();
    let scope = Scope::Vector(target.register_lanes());
    let divergence = Divergence::with_parameters(&cfg, scope, target.layout, arrays);

    let regions = Finder::new(&cfg, &divergence).regions();
    let mut instructions = regions.iter().flatten().flat_map(|block| block.instructions());
    if !instructions.all(can_run_apart) {
        return Err(ScalarReason::MayWait);
    }
    for blocks in regions {
        resume::take_turns(target, &blocks).ok_or(ScalarReason::MayWait)?;
    }
    Ok(())
}

fn can_run_apart(instruction: Value) -> bool {
    serial::can_hold(instruction) || is_yield(instruction)
}

/// Regions are made of whole blocks, so this ends a block wherever a region might start or end.
fn split_blocks(item: Value) {
    for found in item.instructions() {
        if found.is(Opcode::LLVMBr) || found.is(Opcode::LLVMSwitch) || is_meeting(found) {
            found.split_before();
        }
        if is_meeting(found) || !written(found).is_empty() {
            found.next().expect("it ends no block").split_before();
        }
    }
}

/// Whether lanes wait for each other at `instruction`.
fn is_meeting(instruction: Value) -> bool {
    is_real_barrier(instruction)
        || Primitive::called_by(instruction).is_some_and(Primitive::is_exchange)
}

/// A loop that may wait.
struct Wait<'a> {
    looped: &'a Loop,
    blocks: Vec<Block>,
    polls: Vec<Value>,
}

struct Finder<'a> {
    cfg: &'a Cfg,
    divergence: &'a Divergence,
    waits: Vec<Wait<'a>>,
    /// The blocks in which lanes wait for each other.
    meetings: HashSet<Block>,
}

impl<'a> Finder<'a> {
    fn new(cfg: &'a Cfg, divergence: &'a Divergence) -> Self {
        let wait = |looped: &'a Loop| {
            let blocks: Vec<_> = cfg.body(looped).collect();
            let instructions = blocks.iter().flat_map(|block| block.instructions());
            Wait { looped, polls: instructions.filter(|&it| is_poll(it)).collect(), blocks }
        };
        let yields = cfg.instructions().filter(|&(_, found)| is_yield(found));
        let waits = yields.filter_map(|(node, _)| cfg.enclosing_loops(node).next()).map(wait);
        let meetings = cfg.instructions().filter(|&(_, found)| is_meeting(found));
        let meetings = meetings.map(|(_, found)| found.block()).collect();
        Self { cfg, divergence, waits: waits.collect(), meetings }
    }

    /// The blocks of each region, its entry first. No two overlap.
    fn regions(&self) -> Vec<Vec<Block>> {
        let releases = self.releases();
        let exempt: HashSet<_> = match &releases {
            Some(releases) => {
                let polls = self.waits.iter().flat_map(|wait| &wait.polls);
                releases.iter().flatten().chain(polls).copied().collect()
            }
            None => HashSet::new(),
        };
        let mut writes = self.cfg.instructions().map(|(_, found)| found).collect::<Vec<_>>();
        writes.retain(|it| !exempt.contains(it) && self.may_end_a_wait(*it, releases.is_some()));
        let before_writes = self.backward(writes.into_iter().map(Value::block).collect());

        let mut regions: Vec<Vec<Block>> = Vec::new();
        for (index, wait) in self.waits.iter().enumerate() {
            // Lanes that poll together, as through a shuffle, must stay together.
            if !self.divergence.is_divergent(wait.looped.end)
                && wait.blocks.iter().any(|block| self.meetings.contains(block))
            {
                continue;
            }
            let mut edges = self.holding_edges(wait);
            edges.retain(|(_, to)| before_writes.contains(to));
            let (mut needed, held): (Vec<_>, Vec<_>) = edges.into_iter().unzip();
            needed.extend(self.forward(held).intersection(&before_writes));
            needed.extend(releases.iter().flat_map(|all| &all[index]).map(|it| it.block()));
            if needed.is_empty() && !self.is_contest(wait) {
                continue;
            }
            needed.extend(&wait.blocks);
            let mut region = self.enclose(&needed);
            let overlaps =
                |left: &[Block], right: &[Block]| left.iter().any(|it| right.contains(it));
            while let Some(other) = regions.iter().position(|other| overlaps(other, &region)) {
                region = self.enclose(&[region, regions.remove(other)].concat());
            }
            regions.push(region);
        }
        regions
    }

    /// Whether `wait` is a short loop in which each lane tries again and again to change one word.
    /// Lockstep may be safe there, but of the lanes that share a word, only one would win on each
    /// trip.
    fn is_contest(&self, wait: &Wait) -> bool {
        let body: Vec<_> = wait.blocks.iter().flat_map(|block| block.instructions()).collect();
        let contends = |poll: &Value| {
            !poll.is(Opcode::LLVMLoad) && poll.address().is_some_and(|it| !body.contains(&it))
        };
        body.len() <= LONGEST_CONTEST
            && wait.polls.iter().any(contends)
            && body.iter().all(|&found| can_run_apart(found))
    }

    /// Whether `write` may change what any loop polls. A lane may be waiting for a third work-item,
    /// which in turn waits for a held lane, so it need not be the same loop.
    fn may_end_a_wait(&self, write: Value, are_locks: bool) -> bool {
        let is_opaque = |call: Value| call.called_function().is_some_and(|it| !it.is_declaration());
        let polls = self.waits.iter().flat_map(|wait| &wait.polls);
        let targets = written(write);
        if is_opaque(write) && write.has_side_effects() {
            return true;
        }
        // A plain store that races with a poll is undefined, so one by another name is no signal.
        let is_signal = write.address().is_some() && (write.is_atomic() || write.is_volatile());
        let may_meet = if is_signal && !are_locks { may_alias } else { may_share_name };
        targets.into_iter().filter(|&to| !is_private(to)).any(|to| {
            let reads =
                |&poll| is_opaque(poll) || accessed(poll).iter().any(|&it| may_meet(it, to));
            polls.clone().any(reads)
        })
    }

    /// If every wait takes a spin lock in the same way, the writes by which each gives its lock
    /// back. A lane that has done so holds no lock, and could take one again only when a waiting
    /// lane could too. So its later locking helps nobody, and can stay out of the region.
    fn releases(&self) -> Option<Vec<Vec<Value>>> {
        let constants = |wait: &Wait| {
            let &[poll] = &wait.polls[..] else { return None };
            let is_exchange = poll.is(Opcode::LLVMAtomicRMW)
                && poll.atomic_op() == AtomicOp::LLVMAtomicRMWBinOpXchg;
            let values = poll.operands().split_off(1);
            let takes = is_exchange || poll.is(Opcode::LLVMAtomicCmpXchg);
            (takes && values.iter().all(|value| value.is_constant())).then_some(values)
        };
        let first = constants(self.waits.first()?)?;
        let releases = |wait: &Wait| {
            let lock = constants(wait).filter(|it| *it == first).map(|_| wait.polls[0])?;
            let later = self.forward(wait.blocks.clone());
            let is_release = |&(node, found): &(Node, Value)| {
                found != lock
                    && written(found).into_iter().any(|to| place(to) == place(lock.operand(0)))
                    && later.contains(&found.block())
                    && self.is_only_reached_through(node, wait.looped.header)
            };
            let found = self.cfg.instructions().filter(is_release).map(|(_, found)| found);
            Some(found.collect::<Vec<_>>()).filter(|found| !found.is_empty())
        };
        self.waits.iter().map(releases).collect()
    }

    /// The edges at whose ends lanes may be held while others go round the loop of `wait`.
    fn holding_edges(&self, wait: &Wait) -> Vec<(Block, Block)> {
        let (cfg, divergence, header) = (self.cfg, self.divergence, wait.looped.header);
        // The nodes from which a lane may join the loop before it starts.
        let mut leads = vec![false; cfg.nodes().len()];
        leads[header] = true;
        for node in (0..header).rev() {
            leads[node] = cfg.successors(node).iter().any(|&to| leads[to]);
        }
        let earlier = self.backward(wait.blocks.clone());
        let mut edges = Vec::new();
        for node in cfg.nodes() {
            let Some(from) = cfg.block(node).filter(|it| earlier.contains(it)) else { continue };
            let may_part =
                divergence.is_divergent(node) || divergence.is_under_divergent_control(node);
            for (&next, to) in cfg.successors(node).iter().zip(from.successors()) {
                let goes_aside = node < header && leads[node] && !leads[next] && may_part;
                let leaves_early = cfg.enclosing_loops(header).any(|around| {
                    (around.header..around.end).contains(&node)
                        && next > around.end
                        && divergence.is_divergent(around.end)
                });
                if goes_aside || leaves_early {
                    edges.push((from, to));
                }
            }
        }
        edges
    }

    /// The smallest set of blocks that holds `needed` and has one entry, which is first.
    fn enclose(&self, needed: &[Block]) -> Vec<Block> {
        let nodes = needed.iter().filter_map(|&block| self.cfg.node(block));
        let entry = nodes.reduce(|left, right| self.common_dominator(left, right));
        let entry = entry.and_then(|node| self.cfg.block(node)).expect("a block dominates them");
        let inside = reach(needed.to_vec(), Block::predecessors, |block| block == entry);
        let blocks = self.cfg.nodes().filter_map(|node| self.cfg.block(node));
        blocks.filter(|block| *block == entry || inside.contains(block)).collect()
    }

    fn common_dominator(&self, mut left: Node, mut right: Node) -> Node {
        while left != right {
            let later = if left > right { &mut left } else { &mut right };
            *later = self.cfg.dominator(*later);
        }
        left
    }

    /// Whether every path from the function's start to `node` passes `gate`.
    fn is_only_reached_through(&self, node: Node, gate: Node) -> bool {
        let before = |node| Vec::from_iter(self.cfg.block(node));
        let is_gate = |block| self.cfg.node(block) == Some(gate);
        !reach(before(node), Block::predecessors, is_gate).iter().any(|it| before(0).contains(it))
    }

    /// What a lane can reach from `blocks` without meeting the others.
    fn forward(&self, blocks: Vec<Block>) -> HashSet<Block> {
        reach(blocks, Block::successors, |block| self.meetings.contains(&block))
    }

    /// From where a lane can reach `blocks` without meeting the others.
    fn backward(&self, blocks: Vec<Block>) -> HashSet<Block> {
        reach(blocks, Block::predecessors, |block| self.meetings.contains(&block))
    }
}
