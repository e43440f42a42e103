//! Emits the interleaved scalar code of several work-items, which are called *lanes*.
//!
//! Uniform branches and loops are shared. A *linear* value, which has a constant stride from lane
//! to lane, is computed for the first lane, and the others add a constant that an address can
//! absorb. All else is copied for each lane. A [`Region`] becomes a loop over the lanes.
//!
//! A *primitive* is a call of an undefined function that stands for a built-in, such as
//! `get_local_id`. In the result, one gives its answer for the first lane.

use std::collections::HashMap;

use super::regions::Region;
use crate::cpu::analysis::Divergence;
use crate::cpu::build::{Variable, advance, continue_if, copy_with, count, equal, new_block};
use crate::cpu::legality::Analysis;
use crate::cpu::target::Target;
use crate::ir::{Block, Builder, Opcode, Type, Value};

/// How many instructions one lane runs before the next has its turn. Short turns need more
/// registers, and long ones outgrow the window in which the processor overlaps them.
const TURN: std::ops::Range<usize> = 8..32;

/// What stands for the original's values in the code of one lane.
type Copies = HashMap<Value, Value>;

/// Makes the code of `width` work-items from `item`.
pub fn emit(
    target: &Target,
    item: Value,
    Analysis { cfg, divergence }: &Analysis,
    regions: &HashMap<Block, Region>,
    width: u32,
) -> Value {
    let function = target.module.add_function("", item.value_type());
    let entry = function.append_block("");
    let copies: Copies = item.parameters().into_iter().zip(function.parameters()).collect();
    let mut jammer = Jammer {
        divergence,
        builder: Builder::at_end(entry),
        lanes: vec![copies; width as usize],
        blocks: HashMap::from([(item.entry_block(), entry)]),
    };
    for block in cfg.nodes().filter_map(|node| cfg.block(node)) {
        if let Some(&new) = jammer.blocks.get(&block) {
            jammer.builder.move_to_end(new);
            jammer.body(block);
            jammer.leave(block, regions.get(&block));
        }
    }
    function
}

struct Jammer<'a> {
    divergence: &'a Divergence,
    builder: Builder,
    lanes: Vec<Copies>,
    /// The new block for each original one that the lanes come to together.
    blocks: HashMap<Block, Block>,
}

impl Jammer<'_> {
    /// The stride of a value that only the first lane computes.
    fn stride(&self, value: Value) -> Option<i64> {
        self.divergence.shape(value).linear().filter(|it| !it.is_speculative).map(|it| it.stride)
    }

    /// Emits all of a block but its terminator, with the lanes taking turns.
    fn body(&mut self, block: Block) {
        let mut instructions = block.instructions();
        instructions.pop();
        instructions.retain(|it| !it.is_lifetime_marker());
        for turn in self.turns(&instructions) {
            for lane in 0..self.lanes.len() {
                for &original in turn {
                    self.builder.locate_at(original);
                    let made = match self.stride(original) {
                        Some(stride) if lane > 0 => {
                            let first = self.lanes[0][&original];
                            self.in_lane(first, stride, Value::u64(lane as u64))
                        }
                        _ if original.is(Opcode::LLVMPHI) => continue,
                        _ => copy_with(&self.builder, original, |it| find(&self.lanes[lane], it)),
                    };
                    self.lanes[lane].insert(original, made);
                }
            }
        }
    }

    /// A linear value in `lane`, an `i64`.
    fn in_lane(&self, first: Value, stride: i64, lane: Value) -> Value {
        if stride == 0 {
            return first;
        }
        let builder = &self.builder;
        let distance = builder.mul(lane, Type::i64().const_int(stride));
        if first.ty().is_pointer() {
            advance(builder, first, distance)
        } else {
            builder.add(first, builder.trunc(distance, first.ty()))
        }
    }

    /// Cuts a block where few values are live. An effect that all lanes share, such as a barrier,
    /// starts a turn, so that it follows all that any lane does before it.
    fn turns<'a>(&self, mut instructions: &'a [Value]) -> Vec<&'a [Value]> {
        let mut last_uses = HashMap::new();
        for (position, instruction) in instructions.iter().enumerate() {
            last_uses.extend(instruction.operands().into_iter().map(|it| (it, position)));
        }
        let (mut turns, mut start) = (Vec::new(), 0);
        while !instructions.is_empty() {
            let is_shared = |it: &Value| it.has_side_effects() && self.stride(*it).is_some();
            let longest = instructions.len().min(TURN.end);
            let shared = instructions[1..longest].iter().position(is_shared);
            let live_after = |length: usize| {
                let is_live =
                    |it: &&Value| last_uses.get(*it).is_some_and(|&at| at >= start + length);
                instructions[..length].iter().filter(is_live).count()
            };
            let length = match shared {
                Some(position) => position + 1,
                None if longest < TURN.end => longest,
                None => TURN.min_by_key(|&length| live_after(length)).expect("it is not empty"),
            };
            turns.push(&instructions[..length]);
            (instructions, start) = (&instructions[length..], start + length);
        }
        turns
    }

    /// Emits the terminator of `block`, or the `region` that follows it.
    fn leave(&mut self, block: Block, region: Option<&Region>) {
        let last = block.terminator().expect("the block is finished");
        self.builder.locate_at(last);
        if let Some(region) = region {
            let Some(condition) = last.condition().filter(|_| region.tests_agreement) else {
                return self.one_by_one(block, region);
            };
            let (builder, first) = (&self.builder, find(&self.lanes[0], condition));
            let agrees = |lane| equal(builder, find(lane, condition), first);
            let agree =
                self.lanes.iter().fold(Value::bool(true), |all, it| builder.and(all, agrees(it)));
            let apart = new_block(builder);
            continue_if(builder, agree, apart);
            let together = builder.block();
            builder.move_to_end(apart);
            self.one_by_one(block, region);
            self.builder.move_to_end(together);
        }
        let new = copy_with(&self.builder, last, |it| find(&self.lanes[0], it));
        for (side, to) in last.successors().into_iter().enumerate() {
            new.set_successor(side, self.block_for(to));
            self.enter(to, |phi, lane| find(&self.lanes[lane], incoming(phi, block)));
        }
    }

    /// The new block for `original`, which is made with its phi nodes when it is first reached.
    fn block_for(&mut self, original: Block) -> Block {
        if let Some(&block) = self.blocks.get(&original) {
            return block;
        }
        let block = new_block(&self.builder);
        for phi in original.phis() {
            for lane in self.lanes_with(phi) {
                self.lanes[lane].insert(phi, Builder::at_end(block).phi(phi.ty()));
            }
        }
        self.blocks.insert(original, block);
        block
    }

    /// The lanes that have a copy of `phi`.
    fn lanes_with(&self, phi: Value) -> std::ops::Range<usize> {
        0..if self.stride(phi).is_some() { 1 } else { self.lanes.len() }
    }

    /// Adds the edge from the builder's block to the phi nodes of the new block for `to`.
    fn enter(&self, to: Block, value: impl Fn(Value, usize) -> Value) {
        for phi in to.phis() {
            for lane in self.lanes_with(phi) {
                self.lanes[lane][&phi].add_incoming(value(phi, lane), self.builder.block());
            }
        }
    }

    /// Emits a loop in which each lane runs the `region` that follows `start`.
    fn one_by_one(&mut self, start: Block, region: &Region) {
        let builder = &self.builder;
        let variables =
            |phi: Value| self.lanes.iter().map(|_| Variable::new(builder, phi.ty())).collect();
        let results: HashMap<_, Vec<_>> =
            region.join.phis().into_iter().map(|phi| (phi, variables(phi))).collect();
        count(builder, Value::u64(0), Value::u64(self.lanes.len() as u64), 1, |lane| {
            let copies = self.copy_region(start, region, lane);
            for phi in region.join.phis() {
                for (index, result) in (0..).zip(&results[&phi]) {
                    let is_own = equal(builder, lane, Value::u64(index));
                    result.set(builder, builder.select(is_own, copies[&phi], result.get(builder)));
                }
            }
        });
        let mut values = HashMap::new();
        for phi in region.join.phis() {
            values.insert(phi, results[&phi].iter().map(|it| it.get(builder)).collect::<Vec<_>>());
        }
        let join = self.block_for(region.join);
        self.builder.jump(join);
        self.enter(region.join, |phi, lane| values[&phi][lane]);
    }

    /// Copies the paths from the terminator of `start` to the phi nodes where `region` ends, for a
    /// `lane` that is known at run time.
    fn copy_region(&self, start: Block, region: &Region, lane: Value) -> Copies {
        let builder = &self.builder;
        let mut originals = Vec::from_iter(start.terminator());
        originals.extend(region.blocks.iter().flat_map(|block| block.instructions()));
        originals.extend(region.join.phis());
        originals.retain(|it| !it.is_lifetime_marker());
        let is_inside = |from: Block| from == start || region.blocks.contains(&from);
        let used = |original: Value| match original.is(Opcode::LLVMPHI) {
            true => original
                .incoming()
                .into_iter()
                .filter(|it| is_inside(it.1))
                .map(|it| it.0)
                .collect(),
            false => original.operands(),
        };

        let mut copies = Copies::new();
        for value in originals.iter().flat_map(|&original| used(original)) {
            let is_outer = !value.is_instruction() || !region.blocks.contains(&value.block());
            if is_outer && self.lanes[0].contains_key(&value) && !copies.contains_key(&value) {
                copies.insert(value, self.select_lane(value, lane));
            }
        }
        let mut blocks = HashMap::from([(start, builder.block())]);
        for &block in region.blocks.iter().chain([&region.join]) {
            blocks.insert(block, new_block(builder));
            copies.insert(block.as_value(), blocks[&block].as_value());
        }
        for &original in &originals {
            builder.move_to_end(blocks[&original.block()]);
            builder.locate_at(original);
            let mut copy = match original.is(Opcode::LLVMPHI) {
                true => builder.phi(original.ty()),
                false => copy_with(builder, original, |it| find(&copies, it)),
            };
            let asks_id = original.is(Opcode::LLVMCall) && original.arguments().is_empty();
            if let Some(stride) = self.stride(original).filter(|_| asks_id) {
                copy = self.in_lane(copy, stride, lane);
            }
            copies.insert(original, copy);
        }
        for phi in originals.into_iter().filter(|it| it.is(Opcode::LLVMPHI)) {
            for (value, from) in phi.incoming().into_iter().filter(|it| is_inside(it.1)) {
                copies[&phi].add_incoming(find(&copies, value), blocks[&from]);
            }
        }
        builder.move_to_end(blocks[&region.join]);
        copies
    }

    /// What `value` is in a `lane` that is known at run time.
    fn select_lane(&self, value: Value, lane: Value) -> Value {
        let (builder, first) = (&self.builder, self.lanes[0][&value]);
        if let Some(stride) = self.stride(value) {
            return self.in_lane(first, stride, lane);
        }
        (1..).zip(&self.lanes[1..]).fold(first, |earlier, (index, copies)| {
            builder.select(equal(builder, lane, Value::u64(index)), copies[&value], earlier)
        })
    }
}

fn find(copies: &Copies, original: Value) -> Value {
    copies.get(&original).copied().unwrap_or(original)
}

fn incoming(phi: Value, from: Block) -> Value {
    let edge = phi.incoming().into_iter().find(|edge| edge.1 == from);
    edge.expect("a phi has a value for each edge").0
}
