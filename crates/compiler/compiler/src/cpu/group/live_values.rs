//! Liveness analysis across barriers, and a spill slot for each value that is live there.
//!
//! A work-group runs as a series of *regions*, the code between barriers, each in a loop over the
//! group's SIMD vectors. So a value that one region makes and another uses must outlast the other
//! vectors' turns. A cheap one is rematerialised: computed again where it is used. One that is
//! uniform across the group stays in a register. Any other is spilled to the vector's *frame* in
//! scratch memory.
//!
//! A *yield* is a barrier that the compiler adds to a spin loop, and that work-items reach at
//! different times.
//!
//! `item` is an *item function*: the IR of one work-item of a kernel.
//!
//! A *primitive* is a call of an undefined function that stands for a built-in, such as
//! `get_local_id` or `barrier`, until a back end replaces it. A *query* is a call that asks for an
//! id, a size or an address, and can be repeated anywhere.

use std::collections::{HashMap, HashSet};

use super::function::GroupFunction;
use super::idle::Idleness;
use super::{clobbered, cuts};
use crate::Primitive;
use crate::cpu::analysis::{Cfg, Divergence, Scope};
use crate::cpu::build::copy_with;
use crate::cpu::spin_waits::is_yield;
use crate::cpu::target::Target;
use crate::ir::{Block, Builder, Opcode, Type, Value};
use crate::packer::Packer;

/// The most instructions worth running again to spare a store and a load.
const MOST_REMATERIALISED: usize = 10;

/// Where a value is kept across a barrier.
#[derive(Clone, Copy, Debug)]
pub enum SpillSlot {
    /// Once for the group.
    Shared,
    /// At this offset in each frame.
    Frame(u64),
}

/// What must be known to cut a function at its barriers.
#[derive(Debug)]
pub struct RegionPlan {
    /// Where regions start: the entry first, and those that start with a real barrier last.
    pub starts: Vec<Block>,
    /// The first of the regions that start with a real barrier.
    pub first_barrier: u32,
    /// The blocks of each region, from its start.
    pub regions: Vec<Vec<Block>>,
    /// For each region, the values that it needs from earlier ones.
    pub live: Vec<Vec<Value>>,
    pub spill_slots: HashMap<Value, SpillSlot>,
    /// Unless all vectors are known to reach the same barriers, the offset in each frame of the
    /// region that the vector runs next.
    pub next_region: Option<u64>,
    /// The layout of a frame.
    pub frame: Packer,
    /// Which blocks show that a vector did nothing in a region, so that the later vectors with the
    /// same ids in dimensions 1 and 2 can be skipped.
    pub idleness: Idleness,
}

impl RegionPlan {
    /// Splits the blocks of `item` before its barriers, and extends `frame` with slots.
    pub fn find(target: &Target, item: Value, mut frame: Packer) -> Self {
        let is_barrier = |call: &Value| Primitive::called_by(*call) == Some(Primitive::Barrier);
        let (mut starts, mut spill_slots) = (vec![item.entry_block()], HashMap::new());
        if !item.instructions().iter().any(is_barrier) {
            let (live, idleness) = (vec![Vec::new()], Idleness::default());
            let regions = cuts::regions(&starts);
            let (first_barrier, next_region) = (1, None);
            return Self {
                starts,
                first_barrier,
                regions,
                live,
                spill_slots,
                next_region,
                frame,
                idleness,
            };
        }
        target.run(item, "loop-simplify,lcssa");
        let (yields, barriers): (Vec<_>, Vec<_>) =
            item.instructions().into_iter().filter(is_barrier).partition(|&call| is_yield(call));
        starts.extend(yields.iter().chain(&barriers).map(|call| call.split_before()));
        let joins = cuts::limit_copies(item, &starts);
        starts.splice(1..1, joins);
        let (first_barrier, regions) =
            ((starts.len() - barriers.len()) as u32, cuts::regions(&starts));

        let divergence = Cfg::of(item).filter(|_| yields.is_empty()).and_then(|cfg| {
            let divergence = Divergence::of(&cfg, Scope::Group, target.layout);
            let mut nodes = starts.iter().filter_map(|&start| cfg.node(start));
            nodes.all(|node| !divergence.is_under_divergent_control(node)).then_some(divergence)
        });
        let clobbered = clobbered::values(&regions);
        let is_shared = |value| {
            divergence.as_ref().is_some_and(|divergence| divergence.shape(value).is_uniform())
                && !clobbered.contains(&value)
        };
        let live_across: HashSet<_> = live_values(item, &starts).into_iter().flatten().collect();
        for value in item.instructions().into_iter().rev().filter(|v| live_across.contains(v)) {
            if let Some(rematerialisation) =
                rematerialisation(value, &is_shared).filter(|_| !is_shared(value))
            {
                rematerialise_at_uses(value, &rematerialisation);
            }
        }

        let live = live_values(item, &starts);
        for &value in live.iter().flatten() {
            spill_slots.entry(value).or_insert_with(|| {
                let ty = slot_type(value.ty());
                if is_shared(value) {
                    return SpillSlot::Shared;
                }
                SpillSlot::Frame(frame.add(target.layout.size(ty), target.layout.align(ty).min(64)))
            });
        }
        let next_region = divergence.is_none().then(|| frame.add(4, 4));
        let is_saved = |value| matches!(spill_slots.get(&value), Some(SpillSlot::Frame(_)));
        let idleness = divergence.map(|divergence| Idleness::of(item, &divergence, is_saved));
        let idleness = idleness.unwrap_or_default();
        Self { starts, first_barrier, regions, live, spill_slots, next_region, frame, idleness }
    }
}

/// How a value is kept in a frame. Masks are kept unpacked.
pub fn slot_type(ty: Type) -> Type {
    let is_mask = ty.is_vector() && ty.element() == Type::bool();
    if is_mask { Type::i32().vector(ty.lanes()) } else { ty }
}

/// The blocks at whose start, or at whose end for a phi, `user` needs `value`.
fn use_blocks(user: Value, value: Value) -> Vec<Block> {
    if !user.is(Opcode::LLVMPHI) {
        return vec![user.block()];
    }
    user.incoming().into_iter().filter(|edge| edge.0 == value).map(|edge| edge.1).collect()
}

/// For each of `starts`, the values that are live there.
fn live_values(item: Value, starts: &[Block]) -> Vec<Vec<Value>> {
    let regions: HashMap<_, _> = starts.iter().copied().zip(0usize..).collect();
    let predecessors: HashMap<_, _> =
        item.blocks().iter().map(|&b| (b, b.predecessors())).collect();
    let mut live = vec![Vec::new(); starts.len()];
    for value in item.instructions() {
        if value.is(Opcode::LLVMAlloca) || GroupFunction::is_query(value) {
            continue;
        }
        let mut seen = HashSet::from([value.block()]);
        let mut work: Vec<_> =
            value.users().into_iter().flat_map(|user| use_blocks(user, value)).collect();
        while let Some(block) = work.pop() {
            if seen.insert(block) {
                regions.get(&block).into_iter().for_each(|&region| live[region].push(value));
                work.extend(&predecessors[&block]);
            }
        }
    }
    live
}

/// The few cheap instructions that compute `value` again from values that need no spill slot,
/// operands first.
fn rematerialisation(value: Value, is_shared: &impl Fn(Value) -> bool) -> Option<Vec<Value>> {
    fn add(
        value: Value,
        steps: &mut Vec<Value>,
        depth: usize,
        is_free: &impl Fn(Value) -> bool,
    ) -> bool {
        if is_free(value) || steps.contains(&value) {
            return true;
        }
        let possible = depth + steps.len() < MOST_REMATERIALISED
            && is_cheap(value)
            && value.operands().into_iter().all(|operand| add(operand, steps, depth + 1, is_free));
        steps.push(value);
        possible
    }
    let is_free = |value: Value| {
        !value.is_instruction() || GroupFunction::is_query(value) || is_shared(value)
    };
    let mut steps = Vec::new();
    add(value, &mut steps, 0, &is_free).then_some(steps)
}

fn is_cheap(instruction: Value) -> bool {
    use Opcode::*;
    match instruction.opcode() {
        Some(LLVMLoad) => instruction.is_invariant(),
        Some(
            LLVMAdd | LLVMSub | LLVMMul | LLVMShl | LLVMLShr | LLVMAShr | LLVMAnd | LLVMOr
            | LLVMXor | LLVMTrunc | LLVMZExt | LLVMSExt | LLVMBitCast | LLVMAddrSpaceCast
            | LLVMPtrToInt | LLVMIntToPtr | LLVMGetElementPtr | LLVMICmp | LLVMSelect
            | LLVMInsertElement | LLVMShuffleVector,
        ) => true,
        _ => false,
    }
}

/// Gives each use of `value` in another block a copy of its own.
fn rematerialise_at_uses(value: Value, rematerialisation: &[Value]) {
    let mut copies: HashMap<Value, Value> = HashMap::new();
    for user in value.users() {
        let edges = user.is(Opcode::LLVMPHI).then(|| user.incoming());
        for index in (0..user.operand_count()).filter(|&index| user.operand(index) == value) {
            let place =
                edges.as_ref().and_then(|edges| edges[index].1.terminator()).unwrap_or(user);
            if place.block() == value.block() {
                continue;
            }
            let copy = *copies.entry(place).or_insert_with(|| {
                let (builder, mut made) = (Builder::before(place), HashMap::new());
                for &step in rematerialisation {
                    let copy = copy_with(&builder, step, |old| *made.get(&old).unwrap_or(&old));
                    made.insert(step, copy);
                }
                made[&value]
            });
            user.set_operand(index, copy);
        }
    }
}
