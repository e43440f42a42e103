//! Copies each *region* of a kernel, the code between barriers, into a loop over the work-group's
//! SIMD vectors.
//!
//! The result is a state machine with a state for each region. A value that a later region needs is
//! spilled to the vector's *frame* in scratch memory as soon as it is made, and reloaded where it is
//! used. Moving all at a region's ends would need more registers than there are, so each would pass
//! through the stack too. Unless analysis shows that all vectors reach the same barriers, each also
//! records in its frame the region that it wants next, and the others skip it.
//!
//! A *yield* is a barrier that the compiler adds to a spin loop, so that the other vectors get a
//! turn. A *query* is a call that asks for an id, a size or an address, and is computed afresh at
//! each use.
//!
//! `item` is an *item function*: the IR of one work-item of a kernel.
//!
//! A *primitive* is a call of an undefined function that stands for a built-in, such as
//! `get_local_id` or `barrier`, until a back end replaces it. A *shared* value is uniform across
//! the group, and so is kept once and not in each frame.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::function::{GroupFunction, Position};
use super::live_values::{RegionPlan, SpillSlot, slot_type};
use super::loops::WorkItemLoops;
use crate::Primitive;
use crate::cpu::build::{self, Variable, below, copy_with, equal, minimum, new_block};
use crate::ir::{Block, Builder, IntPredicate, Opcode, Type, Value};

/// What a vector that has returned runs next. It leaves two bits for a region's
/// [rank](RegionCloner::rank).
const FINISHED: u32 = u32::MAX >> 2;

/// Fills the function of `group` with the regions of `item`.
pub fn copy_all(group: &GroupFunction, item: Value, plan: &RegionPlan) {
    let builder = Builder::at_end(group.function.append_block(""));
    let mut fixed = HashMap::from([(item.parameters()[0], group.call.arguments)]);
    for slot in item.instructions().into_iter().filter(|found| found.is(Opcode::LLVMAlloca)) {
        fixed.insert(slot, builder.insert(slot.copy()));
    }
    let (mut current, mut shared) = (HashMap::new(), HashMap::new());
    for &value in plan.live.iter().flatten() {
        current.entry(value).or_insert_with(|| Variable::new(&builder, value.ty()));
        if let SpillSlot::Shared = plan.spill_slots[&value] {
            shared.entry(value).or_insert_with(|| Variable::new(&builder, value.ty()));
        }
    }
    let next = Variable::new(&builder, Type::i32());
    let heads: Vec<_> = plan.starts.iter().map(|_| new_block(&builder)).collect();
    let finish = new_block(&builder);
    Builder::at_end(finish).ret_void();
    builder.jump(heads[0]);

    let loops = WorkItemLoops::new(group, item, plan);
    let cloner = RegionCloner { group, plan, loops, builder, fixed, current, shared, next };
    let builder = &cloner.builder;
    let go_to_next = |mut followers: BTreeSet<u32>| {
        let head = |region: u32| heads.get(region as usize).copied().unwrap_or(finish);
        let last = followers.pop_last().map_or(finish, head);
        let cases: Vec<_> = followers.into_iter().map(|to| (Value::u32(to), head(to))).collect();
        builder.switch(next.get(builder), last, &cases);
    };
    // If vectors may be in different regions, any region can follow any other. One switch serves
    // them all, since one each would make the edges grow as the square.
    let dispatch = plan.next_region.map(|_| {
        let dispatch = new_block(builder);
        builder.move_to_end(dispatch);
        go_to_next((1..heads.len() as u32).chain([FINISHED]).collect());
        dispatch
    });
    for (region, &head) in heads.iter().enumerate() {
        builder.move_to_end(head);
        let followers = cloner.run_region(region);
        match dispatch {
            Some(dispatch) => _ = builder.jump(dispatch),
            None => go_to_next(followers),
        }
    }
}

struct RegionCloner<'a> {
    group: &'a GroupFunction<'a>,
    plan: &'a RegionPlan,
    loops: WorkItemLoops,
    builder: Builder,
    /// What is the same in every region.
    fixed: HashMap<Value, Value>,
    /// The running vector's copy of each value that crosses a barrier.
    current: HashMap<Value, Variable>,
    /// The group's copy of those that are shared.
    shared: HashMap<Value, Variable>,
    /// The region that the group runs next.
    next: Variable,
}

/// One region's copy, as far as it has been made.
struct Copy {
    position: Position,
    /// The region's original blocks.
    inside: HashSet<Block>,
    values: HashMap<Value, Value>,
    /// Where a vector goes when it has left the region.
    latch: Block,
    /// Whether the vector has not been [idle](super::idle), if that is tracked. An idle vector
    /// changes nothing, and shows that the later vectors with its ids in dimensions 1 and 2 would
    /// not either.
    is_busy: Option<Variable>,
}

impl RegionCloner<'_> {
    /// Runs a region for every vector. Returns the regions that may follow it.
    fn run_region(&self, region: usize) -> BTreeSet<u32> {
        let builder = &self.builder;
        // Vectors overwrite the shared values on leaving, so those are read before the first
        // starts.
        let live = &self.plan.live[region];
        let shared: Vec<_> =
            live.iter().map(|v| self.shared.get(v).map(|s| s.get(builder))).collect();
        self.next.set(builder, self.rank(Value::u32(FINISHED), region as u32));

        let mut followers = BTreeSet::new();
        let blocks = &self.plan.regions[region];
        let may_idle = blocks.iter().any(|block| self.plan.idleness.tests.contains(block));
        self.loops.for_each_vector(builder, |position| {
            let latch = new_block(builder);
            let state = self.plan.next_region.map(|offset| self.slot(position, offset));
            if let Some(state) = state.filter(|_| region > 0) {
                let wanted = builder.load(Type::i32(), state, 4);
                let is_due = equal(builder, wanted, Value::u32(region as u32));
                build::continue_if(builder, is_due, latch);
            }
            let inside: HashSet<_> = blocks.iter().copied().collect();
            for (&value, &shared) in live.iter().zip(&shared) {
                // If the region may make the value anew, its uses must merge the old and the new.
                let old = || inside.contains(&value.block()).then(|| self.reload(value, position));
                if let Some(restored) = shared.or_else(old) {
                    self.current[&value].set(builder, restored);
                }
            }
            let is_busy = may_idle.then(|| Variable::holding(builder, Value::bool(false)));
            let copy = Copy { position, inside, values: HashMap::new(), latch, is_busy };
            followers = self.copy_region(blocks, copy);

            builder.move_to_end(latch);
            if let Some(state) = state {
                let wanted = builder.load(Type::i32(), state, 4);
                let rank = self.rank(wanted, region as u32);
                self.next.set(builder, minimum(builder, self.next.get(builder), rank));
            }
            is_busy.map_or(Value::bool(true), |is_busy| is_busy.get(builder))
        });
        if self.plan.next_region.is_some() {
            self.next.set(builder, builder.and(self.next.get(builder), Value::u32(FINISHED)));
        }
        followers
    }

    /// How soon the region `wanted` should run after `current`, with its number in the low bits.
    /// Those that start with no real barrier take turns, since a vector that yields in one may be
    /// waiting for a vector in another. A barrier opens only when no vector is left in any of them.
    fn rank(&self, wanted: Value, current: u32) -> Value {
        let (builder, first_barrier) = (&self.builder, self.plan.first_barrier);
        if first_barrier == 1 || self.plan.next_region.is_none() {
            return wanted;
        }
        let is_barrier = builder.not(below(builder, wanted, Value::u32(first_barrier)));
        let has_had_turn = below(builder, wanted, Value::u32(current + 1));
        let round =
            builder.select(is_barrier, Value::u32(2), builder.zext(has_had_turn, Type::i32()));
        builder.or(builder.shl(round, Value::u32(FINISHED.count_ones())), wanted)
    }

    fn copy_region(&self, blocks: &[Block], mut copy: Copy) -> BTreeSet<u32> {
        let (builder, starts) = (&self.builder, &self.plan.starts);
        let copies: HashMap<_, _> = blocks.iter().map(|&b| (b, new_block(builder))).collect();
        builder.jump(copies[&blocks[0]]);

        let mut followers = BTreeSet::new();
        for &block in blocks {
            for to in block.successors() {
                let target = match starts.iter().position(|&start| start == to) {
                    Some(follower) => {
                        followers.insert(follower as u32);
                        self.leave(follower as u32, &copy)
                    }
                    None => copies[&to],
                };
                copy.values.insert(to.as_value(), target.as_value());
            }
            builder.move_to_end(copies[&block]);
            self.copy_block(block, &mut copy);
            if builder.block().terminator().is_none() {
                followers.insert(FINISHED);
                let end = builder.block();
                let exit = self.leave(FINISHED, &copy);
                Builder::at_end(end).jump(exit);
            }
        }
        for phi in blocks.iter().flat_map(|block| block.phis()) {
            let mut made = HashMap::new();
            for (value, from) in phi.incoming() {
                let Some(&from) = copies.get(&from) else { continue };
                builder.move_before(from.terminator().expect("the block is finished"));
                let value = *made.entry(from).or_insert_with(|| self.operand(value, &copy));
                copy.values[&phi].add_incoming(value, from);
            }
        }
        followers
    }

    /// Copies all but the edges of phis, and a terminator with no successors.
    fn copy_block(&self, block: Block, copy: &mut Copy) {
        let builder = &self.builder;
        copy.values.extend(block.phis().into_iter().map(|phi| (phi, builder.phi(phi.ty()))));
        if let Some(is_busy) = copy.is_busy.filter(|_| self.plan.idleness.busy.contains(&block)) {
            is_busy.set(builder, Value::bool(true));
        }
        for instruction in block.instructions() {
            builder.locate_at(instruction);
            let made = match (instruction.opcode(), Primitive::called_by(instruction)) {
                (Some(Opcode::LLVMAlloca | Opcode::LLVMRet | Opcode::LLVMUnreachable), _)
                | (_, Some(Primitive::Barrier)) => continue,
                _ if GroupFunction::is_query(instruction) => continue,
                (Some(Opcode::LLVMPHI), _) => copy.values[&instruction],
                (_, Some(_)) => {
                    let arguments = instruction.arguments().into_iter();
                    let arguments: Vec<_> = arguments.map(|a| self.operand(a, copy)).collect();
                    self.group.call_device(builder, instruction, &arguments)
                }
                _ => copy_with(builder, instruction, |operand| self.operand(operand, copy)),
            };
            copy.values.insert(instruction, made);
            if let Some(variable) = self.current.get(&instruction) {
                variable.set(builder, made);
            }
            if let Some(&SpillSlot::Frame(offset)) = self.plan.spill_slots.get(&instruction) {
                let held = builder.sext(made, slot_type(made.ty()));
                builder.store(held, self.slot(copy.position, offset), 1);
            }
        }
    }

    fn operand(&self, value: Value, copy: &Copy) -> Value {
        let is_in_frame = matches!(self.plan.spill_slots.get(&value), Some(SpillSlot::Frame(_)));
        if is_in_frame && !copy.inside.contains(&value.block()) {
            self.reload(value, copy.position)
        } else if let Some(variable) = self.current.get(&value) {
            variable.get(&self.builder)
        } else if GroupFunction::is_query(value) {
            self.group.answer(&self.builder, value, copy.position)
        } else {
            *copy.values.get(&value).or_else(|| self.fixed.get(&value)).unwrap_or(&value)
        }
    }

    /// A block that saves the shared values that the region made for `follower`, and ends the vector.
    fn leave(&self, follower: u32, copy: &Copy) -> Block {
        let (builder, block) = (&self.builder, new_block(&self.builder));
        builder.move_to_end(block);
        let live = self.plan.live.get(follower as usize).into_iter().flatten();
        for value in live.filter(|value| copy.inside.contains(&value.block())) {
            if let Some(shared) = self.shared.get(value) {
                shared.set(builder, self.current[value].get(builder));
            }
        }
        match self.plan.next_region {
            Some(offset) => {
                builder.store(Value::u32(follower), self.slot(copy.position, offset), 4);
            }
            None => self.next.set(builder, Value::u32(follower)),
        }
        builder.jump(copy.latch);
        block
    }

    fn reload(&self, value: Value, position: Position) -> Value {
        let SpillSlot::Frame(offset) = self.plan.spill_slots[&value] else {
            unreachable!("shared values have no slot")
        };
        let ty = slot_type(value.ty());
        let held = self.builder.load(ty, self.slot(position, offset), 1);
        if ty == value.ty() {
            held
        } else {
            self.builder.icmp(IntPredicate::LLVMIntSLT, held, ty.zero())
        }
    }

    fn slot(&self, position: Position, offset: u64) -> Value {
        self.builder.offset(position.frame, Value::u64(offset))
    }
}
