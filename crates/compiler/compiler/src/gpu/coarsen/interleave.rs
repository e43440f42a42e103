//! Code generation for thread coarsening: interleaves the work-items of one thread, instruction by
//! instruction.
//!
//! The original function is cloned block by block, with a value map for each work-item. A [`Plan`]
//! says which instructions are *varying*, and so are copied for each work-item; the others are
//! *uniform*, and are copied once. At a divergent branch the work-items either test that they
//! agree, and otherwise start again one at a time, or each run their own copy of the blocks up to
//! the branch's post-dominator.
//!
//! `item` is an *item function*: the IR of one work-item of a kernel.
//!
//! A *primitive* is a call of an undefined function that stands for a built-in, such as
//! `get_local_id` or `barrier`, until a back end replaces it. `LocalArguments` is the start of the
//! memory for `local` arguments. `Ids` computes the ids of each of the thread's work-items, one
//! from each of `groups` work-groups.

use std::collections::HashMap;

use sluice_abi::launch::MEMORY_ALIGN;

use super::Ids;
use super::plan::{DivergentBranch, Plan};
use crate::gpu::shared_memory::copy_variable;
use crate::ir::{Block, Builder, IntPredicate, Module, Opcode, Type, Value};
use crate::local_variables::DYNAMIC_SHARED_BYTES;
use crate::{Primitive, local_variables};

/// What stands for the original's values in the code of one work-item.
type ValueMap = HashMap<Value, Value>;

struct Interleaver<'a> {
    plan: &'a Plan<'a>,
    builder: Builder,
    /// One for each work-item.
    values: Vec<ValueMap>,
    /// The new block for each original one that the work-items come to together.
    blocks: HashMap<Block, Block>,
    /// Where a thread starts again.
    restart: Block,
}

/// Writes the code of all of a thread's work-items from `builder` on.
pub fn interleave(
    module: &Module,
    builder: Builder,
    item: Value,
    plan: &Plan,
    ids: &Ids,
    restart: Block,
) {
    let values =
        (0..ids.groups).map(|copy| initial_values(module, &builder, item, plan, ids, copy));
    let values: Vec<_> = values.collect();
    let mut interleaver = Interleaver { plan, builder, values, blocks: HashMap::new(), restart };
    let first = interleaver.block_for(item.entry_block());
    interleaver.builder.jump(first);
    for block in plan.cfg.nodes().filter_map(|node| plan.cfg.block(node)) {
        if let Some(&new) = interleaver.blocks.get(&block) {
            interleaver.builder.move_to_end(new);
            interleaver.block(block);
        }
    }
}

/// One work-item's arguments, ids and local memory.
fn initial_values(
    module: &Module,
    builder: &Builder,
    item: Value,
    plan: &Plan,
    ids: &Ids,
    copy: u32,
) -> ValueMap {
    let mut values =
        ValueMap::from([(item.parameters()[0], builder.block().function().parameters()[0])]);
    let answers = ids.answers(builder, ids.of_copy(builder, Value::u32(copy)));
    for (call, primitive) in Primitive::calls_in(item) {
        if let Some(&(_, answer)) = answers.iter().find(|(asked, _)| *asked == primitive) {
            values.insert(call, answer);
        } else if primitive == Primitive::LocalArguments {
            let all = builder.intrinsic(DYNAMIC_SHARED_BYTES, &[], &[]);
            let units = builder.udiv(all, Value::u32(ids.groups * MEMORY_ALIGN));
            let offset =
                builder.zext(builder.mul(units, Value::u32(copy * MEMORY_ALIGN)), Type::i64());
            values.insert(call, builder.offset(builder.insert(call.copy()), offset));
        }
    }
    let variables = local_variables::used_by(module, item).into_iter();
    let own = variables.filter(|&variable| copy > 0 && plan.is_varying(variable));
    values.extend(own.map(|variable| (variable, copy_variable(module, variable))));
    values
}

impl Interleaver<'_> {
    /// The new block for `original`, which is made with its phi nodes when it is first reached.
    fn block_for(&mut self, original: Block) -> Block {
        if let Some(&block) = self.blocks.get(&original) {
            return block;
        }
        let block = self.new_block();
        let builder = Builder::at_end(block);
        for phi in original.phis() {
            self.define(phi, |_| builder.phi(phi.ty()));
        }
        self.blocks.insert(original, block);
        block
    }

    fn new_block(&self) -> Block {
        self.restart.function().append_block("")
    }

    /// Maps `original` to what `make` gives: once for each work-item, or once for all if it is
    /// uniform.
    fn define(&mut self, original: Value, make: impl Fn(&ValueMap) -> Value) {
        let uniform = (!self.plan.is_varying(original)).then(|| make(&self.values[0]));
        for values in &mut self.values {
            values.insert(original, uniform.unwrap_or_else(|| make(values)));
        }
    }

    fn block(&mut self, block: Block) {
        let last = block.terminator().expect("the block is finished");
        let builder = Builder::at_end(self.builder.block());
        for instruction in body(block) {
            if !self.values[0].contains_key(&instruction) {
                self.define(instruction, |values| copy(&builder, instruction, values));
            }
        }
        match self.plan.divergent_branches.get(&block) {
            Some(DivergentBranch::Serialised { blocks, post_dominator }) => {
                return self.serialise(block, blocks, *post_dominator);
            }
            Some(DivergentBranch::Guard) => self.guard(last.operand(0)),
            None => {}
        }
        let new = copy(&self.builder, last, &self.values[0]);
        for (index, to) in last.successors().into_iter().enumerate() {
            new.set_successor(index, self.block_for(to));
            self.enter(to, |phi, copy| lookup(&self.values[copy], incoming(phi, block)));
        }
    }

    /// Adds the edge from the builder's block to the phi nodes of the new block for `to`.
    fn enter(&self, to: Block, value: impl Fn(Value, usize) -> Value) {
        for phi in to.phis() {
            let copies = if self.plan.is_varying(phi) { self.values.len() } else { 1 };
            for (copy, values) in self.values.iter().enumerate().take(copies) {
                values[&phi].add_incoming(value(phi, copy), self.builder.block());
            }
        }
    }

    /// Goes on only if `condition` is the same for all the work-items, and otherwise starts again.
    fn guard(&self, condition: Value) {
        let (builder, first) = (&self.builder, lookup(&self.values[0], condition));
        let same = |values| builder.icmp(IntPredicate::LLVMIntEQ, lookup(values, condition), first);
        let agree = self.values[1..].iter().map(same).reduce(|all, one| builder.and(all, one));
        let together = self.new_block();
        builder.branch(agree.expect("a thread has several work-items"), together, self.restart);
        builder.move_to_end(together);
    }

    /// Runs `blocks` for each work-item in turn, and joins them again at `post_dominator`.
    fn serialise(&mut self, branch: Block, blocks: &[Block], post_dominator: Block) {
        let arrivals = self
            .values
            .iter()
            .map(|values| self.serialise_one(branch, blocks, post_dominator, values.clone()));
        let arrivals: Vec<_> = arrivals.collect();
        let next = self.block_for(post_dominator);
        self.builder.jump(next);
        self.enter(post_dominator, |phi, copy| arrivals[copy][&phi]);
    }

    /// Writes one work-item's paths from `branch` to `post_dominator`, and maps the phi nodes
    /// there.
    fn serialise_one(
        &self,
        branch: Block,
        blocks: &[Block],
        post_dominator: Block,
        mut values: ValueMap,
    ) -> ValueMap {
        let builder = &self.builder;
        let mut new = HashMap::from([(branch, builder.block())]);
        new.extend(blocks.iter().chain([&post_dominator]).map(|&block| (block, self.new_block())));
        let leave = |block: Block, values: &ValueMap| {
            let last = block.terminator().expect("the block is finished");
            let copied = copy(builder, last, values);
            (0..)
                .zip(last.successors())
                .for_each(|(index, to)| copied.set_successor(index, new[&to]));
        };
        leave(branch, &values);
        for &block in blocks.iter().chain([&post_dominator]) {
            builder.move_to_end(new[&block]);
            for phi in block.phis() {
                let own = builder.phi(phi.ty());
                for (value, from) in phi.incoming() {
                    if from == branch || blocks.contains(&from) {
                        own.add_incoming(lookup(&values, value), new[&from]);
                    }
                }
                values.insert(phi, own);
            }
            if block != post_dominator {
                for instruction in body(block) {
                    if !values.contains_key(&instruction) {
                        values.insert(instruction, copy(builder, instruction, &values));
                    }
                }
                leave(block, &values);
            }
        }
        values
    }
}

/// A block's instructions but for its phi nodes and its terminator.
fn body(block: Block) -> Vec<Value> {
    let mut instructions = block.instructions();
    instructions.pop();
    instructions.retain(|instruction| !instruction.is(Opcode::LLVMPHI));
    instructions
}

fn lookup(values: &ValueMap, original: Value) -> Value {
    values.get(&original).copied().unwrap_or(original)
}

fn incoming(phi: Value, from: Block) -> Value {
    let edge = phi.incoming().into_iter().find(|&(_, block)| block == from);
    edge.expect("a phi node has a value for each edge").0
}

fn copy(builder: &Builder, instruction: Value, values: &ValueMap) -> Value {
    let copy = instruction.copy();
    for (index, operand) in instruction.operands().into_iter().enumerate() {
        copy.set_operand(index, lookup(values, operand));
    }
    builder.insert(copy)
}
