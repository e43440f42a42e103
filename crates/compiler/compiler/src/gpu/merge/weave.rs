//! Writes the interleaved code that a [`Plan`] describes.

use std::collections::HashMap;

use sluice_abi::launch::MEMORY_ALIGN;

use super::Ids;
use super::plan::{Fork, Plan};
use crate::gpu::shared_memory::{DYNAMIC_SHARED_BYTES, copy_variable};
use crate::ir::{Block, Builder, IntPredicate, Module, Opcode, Type, Value};
use crate::{Primitive, local_variables};

/// What stands for the original's values in the code of one work-item.
type Names = HashMap<Value, Value>;

struct Weaver<'a> {
    plan: &'a Plan<'a>,
    builder: Builder,
    /// One for each work-item.
    names: Vec<Names>,
    /// The new block for each original one that the work-items come to together.
    blocks: HashMap<Block, Block>,
    /// Where a thread starts again.
    restart: Block,
}

/// Writes the code of all of a thread's work-items from `builder` on.
pub fn weave(
    module: &Module,
    builder: Builder,
    item: Value,
    plan: &Plan,
    ids: &Ids,
    restart: Block,
) {
    let names = (0..ids.groups).map(|copy| first_names(module, &builder, item, plan, ids, copy));
    let names: Vec<_> = names.collect();
    let mut weaver = Weaver { plan, builder, names, blocks: HashMap::new(), restart };
    let first = weaver.block_for(item.entry_block());
    weaver.builder.jump(first);
    for block in plan.cfg.nodes().filter_map(|node| plan.cfg.block(node)) {
        if let Some(&new) = weaver.blocks.get(&block) {
            weaver.builder.move_to_end(new);
            weaver.block(block);
        }
    }
}

/// One work-item's arguments, ids and local memory.
fn first_names(
    module: &Module,
    builder: &Builder,
    item: Value,
    plan: &Plan,
    ids: &Ids,
    copy: u32,
) -> Names {
    let mut names =
        Names::from([(item.parameters()[0], builder.block().function().parameters()[0])]);
    let answers = ids.answers(builder, ids.of_copy(builder, Value::u32(copy)));
    for (call, primitive) in Primitive::calls_in(item) {
        if let Some(&(_, answer)) = answers.iter().find(|(asked, _)| *asked == primitive) {
            names.insert(call, answer);
        } else if primitive == Primitive::LocalArguments {
            let all = builder.intrinsic(DYNAMIC_SHARED_BYTES, &[], &[]);
            let units = builder.udiv(all, Value::u32(ids.groups * MEMORY_ALIGN));
            let offset =
                builder.zext(builder.mul(units, Value::u32(copy * MEMORY_ALIGN)), Type::i64());
            names.insert(call, builder.offset(builder.insert(call.copy()), offset));
        }
    }
    let variables = local_variables::used_by(module, item).into_iter();
    let own = variables.filter(|&variable| copy > 0 && plan.differs(variable));
    names.extend(own.map(|variable| (variable, copy_variable(module, variable))));
    names
}

impl Weaver<'_> {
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

    /// Names what `make` gives for each work-item, or once for all if `original` is common.
    fn define(&mut self, original: Value, make: impl Fn(&Names) -> Value) {
        let common = (!self.plan.differs(original)).then(|| make(&self.names[0]));
        for names in &mut self.names {
            names.insert(original, common.unwrap_or_else(|| make(names)));
        }
    }

    fn block(&mut self, block: Block) {
        let last = block.terminator().expect("the block is finished");
        let builder = Builder::at_end(self.builder.block());
        for instruction in body(block) {
            if !self.names[0].contains_key(&instruction) {
                self.define(instruction, |names| copy(&builder, instruction, names));
            }
        }
        match self.plan.forks.get(&block) {
            Some(Fork::Detour { blocks, meeting }) => return self.detour(block, blocks, *meeting),
            Some(Fork::Guard) => self.guard(last.operand(0)),
            None => {}
        }
        let new = copy(&self.builder, last, &self.names[0]);
        for (index, to) in last.successors().into_iter().enumerate() {
            new.set_successor(index, self.block_for(to));
            self.enter(to, |phi, copy| name(&self.names[copy], incoming(phi, block)));
        }
    }

    /// Adds the edge from the builder's block to the phi nodes of the new block for `to`.
    fn enter(&self, to: Block, value: impl Fn(Value, usize) -> Value) {
        for phi in to.phis() {
            let copies = if self.plan.differs(phi) { self.names.len() } else { 1 };
            for (copy, names) in self.names.iter().enumerate().take(copies) {
                names[&phi].add_incoming(value(phi, copy), self.builder.block());
            }
        }
    }

    fn guard(&self, condition: Value) {
        let (builder, first) = (&self.builder, name(&self.names[0], condition));
        let same = |names| builder.icmp(IntPredicate::LLVMIntEQ, name(names, condition), first);
        let agree = self.names[1..].iter().map(same).reduce(|all, one| builder.and(all, one));
        let together = self.new_block();
        builder.branch(agree.expect("a thread has several work-items"), together, self.restart);
        builder.move_to_end(together);
    }

    fn detour(&mut self, fork: Block, blocks: &[Block], meeting: Block) {
        let arrivals =
            self.names.iter().map(|names| self.detour_of_one(fork, blocks, meeting, names.clone()));
        let arrivals: Vec<_> = arrivals.collect();
        let next = self.block_for(meeting);
        self.builder.jump(next);
        self.enter(meeting, |phi, copy| arrivals[copy][&phi]);
    }

    /// Writes one work-item's ways from `fork` to `meeting`, and names the phi nodes there.
    fn detour_of_one(
        &self,
        fork: Block,
        blocks: &[Block],
        meeting: Block,
        mut names: Names,
    ) -> Names {
        let builder = &self.builder;
        let mut new = HashMap::from([(fork, builder.block())]);
        new.extend(blocks.iter().chain([&meeting]).map(|&block| (block, self.new_block())));
        let leave = |block: Block, names: &Names| {
            let last = block.terminator().expect("the block is finished");
            let copied = copy(builder, last, names);
            (0..)
                .zip(last.successors())
                .for_each(|(index, to)| copied.set_successor(index, new[&to]));
        };
        leave(fork, &names);
        for &block in blocks.iter().chain([&meeting]) {
            builder.move_to_end(new[&block]);
            for phi in block.phis() {
                let own = builder.phi(phi.ty());
                for (value, from) in phi.incoming() {
                    if from == fork || blocks.contains(&from) {
                        own.add_incoming(name(&names, value), new[&from]);
                    }
                }
                names.insert(phi, own);
            }
            if block != meeting {
                for instruction in body(block) {
                    if !names.contains_key(&instruction) {
                        names.insert(instruction, copy(builder, instruction, &names));
                    }
                }
                leave(block, &names);
            }
        }
        names
    }
}

/// A block's instructions but for its phi nodes and its terminator.
fn body(block: Block) -> Vec<Value> {
    let mut instructions = block.instructions();
    instructions.pop();
    instructions.retain(|instruction| !instruction.is(Opcode::LLVMPHI));
    instructions
}

fn name(names: &Names, original: Value) -> Value {
    names.get(&original).copied().unwrap_or(original)
}

fn incoming(phi: Value, from: Block) -> Value {
    let edge = phi.incoming().into_iter().find(|&(_, block)| block == from);
    edge.expect("a phi node has a value for each edge").0
}

fn copy(builder: &Builder, instruction: Value, names: &Names) -> Value {
    let copy = instruction.copy();
    for (index, operand) in instruction.operands().into_iter().enumerate() {
        copy.set_operand(index, name(names, operand));
    }
    builder.insert(copy)
}
