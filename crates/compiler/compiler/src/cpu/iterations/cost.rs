//! The cost model for vectorising a loop: the time of one iteration, in instructions of scalar
//! code, before and after. Code under a branch is taken to run in every other iteration.

use super::outline::Iteration;
use super::partition::Partition;
use crate::cfg::{Cfg, Node};
use crate::cpu::cost::{Cost, is_computed, weight};
use crate::cpu::legality::Analysis;
use crate::cpu::target::Target;
use crate::ir::Value;
use crate::simple_loop::SimpleLoop;

/// Vector code must be expected to take at most this part of the time.
const MOST_RELATIVE_COST: f64 = 0.7;
/// What a branch on data costs on average, since it is often mispredicted.
const BRANCH_COST: f64 = 8.0;
/// What it costs to go from one iteration to the next.
const LOOP_OVERHEAD: f64 = 2.0;

/// Whether vector code pays. `parallel` is the analysis of the parallel part.
pub fn pays(
    target: &Target,
    looped: &SimpleLoop,
    iteration: &Iteration,
    partition: &Partition,
    parallel: &Analysis,
) -> bool {
    let cfg = &partition.cfg;
    let work = || cfg.instructions().filter(|&(_, found)| !iteration.carries(found));
    let time = |(node, found): (Node, Value)| cost(cfg, node, found);
    // Splitting `float4` values has added instructions that the scalar loop does not have.
    let original = looped.instructions().filter(|&found| is_computed(found)).count();
    let split = work().filter(|&(_, found)| is_computed(found)).count();
    let scalar = work().map(time).sum::<f64>() * (original as f64 / split as f64).min(1.0);

    let handing = partition.handed.len() as f64 + LOOP_OVERHEAD;
    let serial = work().filter(|&(_, found)| partition.is_serial(found)).map(time).sum::<f64>();
    let share = if partition.guard.is_some() { 0.5 } else { 1.0 };
    let serial = if partition.has_serial_work() { serial + share * handing } else { 0.0 };
    Cost::of(target, parallel).vector() + serial <= MOST_RELATIVE_COST * (scalar + LOOP_OVERHEAD)
}

fn cost(cfg: &Cfg, node: Node, instruction: Value) -> f64 {
    let ends_loop = cfg.successors(node).iter().any(|&to| cfg.block(to).is_none());
    let is_branch = instruction.condition().is_some() && !ends_loop;
    let share = if cfg.is_post_dominated_by(0, node) { 1.0 } else { 0.5 };
    let once = if is_branch { BRANCH_COST } else { f64::from(u8::from(is_computed(instruction))) };
    once * share * weight(cfg, node)
}
