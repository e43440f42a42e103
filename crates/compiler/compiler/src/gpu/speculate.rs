//! Load speculation and if-conversion, for short-circuit conditions such as
//! `p[0] > 9 || p[1] > 9 || p[2] > 9`.
//!
//! As branches, each term waits for the load of the one before, and a warp usually runs them all
//! anyway. So the later terms move up beside the first, and their loads are under way together.
//!
//! A load that the program would not have made must not fault. So it moves only if it lies just
//! after an *anchor*: a load from a buffer that is made in any case. The anchor's first byte is in
//! the buffer, and [`GPU_BUFFER_PADDING`] bytes after any buffer can be read. That is not so of
//! shared virtual memory, which no launch has whose buffers are apart.
//!
//! `item` is the IR of one work-item.

use std::collections::HashSet;

use sluice_abi::gpu::GPU_BUFFER_PADDING;
use sluice_abi::program::Kernel;

use super::buffers::loads_of_buffers;
use super::pointers::{is_simple_load, underlying_object};
use crate::address::Address;
use crate::ir::{Block, Builder, Layout, Opcode, Type, Value};

/// A condition with more terms after its first, such as a comparison of strings, is likely to be
/// decided early.
const MAX_TERMS: usize = 3;
/// The most instructions in a term. More could take longer than the load that it no longer waits
/// for.
const MAX_TERM_SIZE: usize = 24;
/// How many of the instructions that lead to a condition are searched for anchors.
const MAX_SEARCH: usize = 64;

/// Removes the branches from each such condition of `item`. Says whether there was one.
pub fn short_circuits(item: Value, kernel: &Kernel, layout: Layout) -> bool {
    let buffers = loads_of_buffers(item, kernel);
    let reads_buffer = |load: Value| {
        is_simple_load(load)
            && underlying_object(load.operand(0)).is_some_and(|it| buffers.contains_key(&it))
    };
    let (mut seen, mut conditions) = (HashSet::new(), Vec::new());
    for first in item.reverse_postorder() {
        if seen.contains(&first) || next_term(first).is_none() {
            continue;
        }
        // A load in an earlier condition's later terms may not stay within the buffer.
        let mut anchors = deciding_loads(first);
        anchors.retain(|&load| reads_buffer(load) && !seen.contains(&load.block()));
        let blocks = std::iter::successors(next_term(first), |&block| next_term(block));
        let terms: Vec<_> = blocks.map_while(|block| Term::of(block, &anchors, layout)).collect();
        seen.extend(terms.iter().map(|term| term.block));
        if (1..=MAX_TERMS).contains(&terms.len()) {
            conditions.push((first, terms));
        }
    }
    if conditions.is_empty() {
        return false;
    }
    for (first, terms) in conditions {
        let builder = Builder::before(first.terminator().expect("the block is finished"));
        terms.iter().for_each(|term| term.hoist(&builder));
    }
    // This merges the branches, now that nothing lies between them.
    item.run_passes("simplifycfg", None);
    true
}

/// The side of `block`'s branch that has no other way in, if it may go on to the other side.
fn next_term(block: Block) -> Option<Block> {
    let branch = block.terminator().filter(|it| it.is(Opcode::LLVMBr))?;
    let [then, otherwise] = branch.successors()[..] else { return None };
    for (term, other) in [(then, otherwise), (otherwise, then)] {
        if term.predecessors() == [block] && term.successors().contains(&other) {
            return Some(term);
        }
    }
    None
}

/// The loads whose values decide the branch of `block`. No optimiser can move these under it.
fn deciding_loads(block: Block) -> Vec<Value> {
    let mut pending = Vec::from_iter(block.terminator().and_then(Value::condition));
    let (mut seen, mut loads) = (HashSet::new(), Vec::new());
    while seen.len() < MAX_SEARCH
        && let Some(value) = pending.pop()
    {
        if !value.is_instruction() || value.is(Opcode::LLVMPHI) || !seen.insert(value) {
            continue;
        }
        if value.is(Opcode::LLVMLoad) {
            loads.push(value);
        } else {
            pending.extend(value.operands());
        }
    }
    loads
}

/// A later term of a condition, which can be computed whether it is needed or not.
struct Term {
    block: Block,
    loads: Vec<Neighbour>,
}

/// A load that is `offset` bytes after its `anchor`.
struct Neighbour {
    load: Value,
    anchor: Value,
    offset: u64,
}

impl Term {
    fn of(block: Block, anchors: &[Value], layout: Layout) -> Option<Self> {
        let work = without_terminator(block);
        if work.len() > MAX_TERM_SIZE {
            return None;
        }
        let mut loads = Vec::new();
        for instruction in work {
            if instruction.is_integer_division() || instruction.is(Opcode::LLVMFDiv) {
                return None;
            }
            if !instruction.is_speculatable() {
                let beside = |&anchor: &Value| Neighbour::of(instruction, anchor, layout);
                loads.push(anchors.iter().find_map(beside)?);
            }
        }
        (!loads.is_empty()).then_some(Self { block, loads })
    }

    fn hoist(&self, builder: &Builder) {
        for instruction in without_terminator(self.block) {
            let copy = instruction.copy();
            // The load's own address may be poison where the program does not use it.
            if let Some(it) = self.loads.iter().find(|it| it.load == instruction) {
                let address =
                    builder.gep(Type::i8(), it.anchor.operand(0), &[Value::u64(it.offset)]);
                copy.set_operand(0, address);
            }
            instruction.replace_with(builder.insert(copy));
            copy.remove_metadata("noundef");
        }
    }
}

impl Neighbour {
    fn of(load: Value, anchor: Value, layout: Layout) -> Option<Self> {
        if !is_simple_load(load) {
            return None;
        }
        let [own, known] = [load, anchor].map(|it| Address::of(it.operand(0), layout));
        let offset = u64::try_from(own.offset.wrapping_sub(known.offset)).ok()?;
        let is_readable = own.is_near(&known)
            && offset + layout.store_size(load.ty()) <= GPU_BUFFER_PADDING as u64;
        // A misaligned load faults too, and the condition may be what keeps this one aligned.
        let is_aligned = load.alignment() <= anchor.alignment()
            && offset.is_multiple_of(load.alignment().into());
        (is_readable && is_aligned).then_some(Self { load, anchor, offset })
    }
}

fn without_terminator(block: Block) -> Vec<Value> {
    let mut instructions = block.instructions();
    instructions.pop();
    instructions
}
