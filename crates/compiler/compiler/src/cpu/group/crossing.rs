//! The values that live across barriers, and where each waits.
//!
//! A cheap value is computed again. One that is the same for the whole group stays in a register.
//! Any other has a slot in the frame of each vector.

use std::collections::{HashMap, HashSet};

use super::context::Context;
use super::idle::Idleness;
use super::{clobbered, cuts};
use crate::Primitive;
use crate::cpu::analysis::{Flow, Scope, Spread};
use crate::cpu::build::copy_with;
use crate::cpu::target::Target;
use crate::cpu::waiting::is_yield;
use crate::ir::{Block, Builder, Opcode, Type, Value};
use crate::packer::Packer;

/// The most instructions worth running again to spare a store and a load.
const MOST_REPEATED: usize = 10;

/// Where a value waits during a barrier.
#[derive(Clone, Copy, Debug)]
pub enum Home {
    /// Once for the group.
    Shared,
    /// At this offset in each frame.
    Frame(u64),
}

/// What must be known to cut a function at its barriers.
#[derive(Debug)]
pub struct Crossings {
    /// Where regions start: the entry first, and those that start with a real barrier last.
    pub starts: Vec<Block>,
    /// The first of the regions that start with a real barrier.
    pub first_barrier: u32,
    /// The blocks of each region, from its start.
    pub regions: Vec<Vec<Block>>,
    /// For each region, the values that it needs from earlier ones.
    pub live: Vec<Vec<Value>>,
    pub homes: HashMap<Value, Home>,
    /// Unless all vectors are known to reach the same barriers, the offset in each frame of the
    /// region that the vector runs next.
    pub next_region: Option<u64>,
    pub frame: Packer,
    pub idleness: Idleness,
}

impl Crossings {
    /// Splits the blocks of `item` before its barriers, and extends `frame` with slots.
    pub fn find(target: &Target, item: Value, mut frame: Packer) -> Self {
        let is_barrier = |call: &Value| Primitive::called_by(*call) == Some(Primitive::Barrier);
        let (mut starts, mut homes) = (vec![item.entry_block()], HashMap::new());
        if !item.instructions().iter().any(is_barrier) {
            let (live, idleness) = (vec![Vec::new()], Idleness::default());
            let regions = cuts::regions(&starts);
            let (first_barrier, next_region) = (1, None);
            return Self {
                starts,
                first_barrier,
                regions,
                live,
                homes,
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

        let spread = Flow::of(item).filter(|_| yields.is_empty()).and_then(|flow| {
            let spread = Spread::of(&flow, Scope::Group, target.layout);
            let mut nodes = starts.iter().filter_map(|&start| flow.node(start));
            nodes.all(|node| !spread.is_partial(node)).then_some(spread)
        });
        let clobbered = clobbered::values(&regions);
        let is_shared = |value| {
            spread.as_ref().is_some_and(|spread| spread.shape(value).is_uniform())
                && !clobbered.contains(&value)
        };
        let crossing: HashSet<_> = live_values(item, &starts).into_iter().flatten().collect();
        for value in item.instructions().into_iter().rev().filter(|v| crossing.contains(v)) {
            if let Some(recipe) = recipe(value, &is_shared).filter(|_| !is_shared(value)) {
                repeat_at_uses(value, &recipe);
            }
        }

        let live = live_values(item, &starts);
        for &value in live.iter().flatten() {
            homes.entry(value).or_insert_with(|| {
                let ty = slot_type(value.ty());
                if is_shared(value) {
                    return Home::Shared;
                }
                Home::Frame(frame.add(target.layout.size(ty), target.layout.align(ty).min(64)))
            });
        }
        let next_region = spread.is_none().then(|| frame.add(4, 4));
        let is_saved = |value| matches!(homes.get(&value), Some(Home::Frame(_)));
        let idleness = spread.map(|spread| Idleness::of(item, &spread, is_saved));
        let idleness = idleness.unwrap_or_default();
        Self { starts, first_barrier, regions, live, homes, next_region, frame, idleness }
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
        if value.is(Opcode::LLVMAlloca) || Context::is_question(value) {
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

/// The few cheap instructions that make `value` from what needs no slot, operands first.
fn recipe(value: Value, is_shared: &impl Fn(Value) -> bool) -> Option<Vec<Value>> {
    fn add(
        value: Value,
        steps: &mut Vec<Value>,
        depth: usize,
        is_free: &impl Fn(Value) -> bool,
    ) -> bool {
        if is_free(value) || steps.contains(&value) {
            return true;
        }
        let possible = depth + steps.len() < MOST_REPEATED
            && is_cheap(value)
            && value.operands().into_iter().all(|operand| add(operand, steps, depth + 1, is_free));
        steps.push(value);
        possible
    }
    let is_free =
        |value: Value| !value.is_instruction() || Context::is_question(value) || is_shared(value);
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
fn repeat_at_uses(value: Value, recipe: &[Value]) {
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
                for &step in recipe {
                    let copy = copy_with(&builder, step, |old| *made.get(&old).unwrap_or(&old));
                    made.insert(step, copy);
                }
                made[&value]
            });
            user.set_operand(index, copy);
        }
    }
}
