//! Loops that LLVM would not unroll by itself, but that a GPU needs unrolled.

use std::collections::HashSet;

use super::pointers::{accesses, address, is_slow_load, origin};
use crate::flow::{Flow, Loop};
use crate::ir::{Block, Builder, IntPredicate, Machine, Module, Opcode, Value};

/// Unrolls the loops whose counts are constant and small, and no others.
pub const UNROLL_FULLY: &str = "loop-mssa(loop-rotate,licm<no-allowspeculation>),\
    loop-unroll<O3;no-partial;no-peeling;no-profile-peeling;no-runtime;no-upperbound>,\
    sroa<modify-cfg>,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg";

/// A thread has 255 registers of 4 bytes, and needs some for other things.
const MAX_ARRAY_BYTES: u64 = 768;
/// A loop of more instructions has enough to do while it waits for a load.
const MAX_STRIDED_BODY: usize = 100;

/// Unrolls the loops whose counters index a private array, since only an array with constant
/// indices can live in registers. Any other is in memory, as slow as a buffer.
pub fn unroll_over_private_arrays(module: &Module, item: Value, machine: &Machine) {
    let is_small_array = |value: &Value| {
        value.is(Opcode::LLVMAlloca)
            && module.layout().size(value.allocated_type()) <= MAX_ARRAY_BYTES
    };
    if !item.instructions().iter().any(is_small_array) {
        return;
    }
    item.run_passes("loop-simplify", None);
    let Some(flow) = Flow::of(item) else { return };
    let arrays = item.instructions().into_iter().filter(is_small_array);
    let headers: HashSet<Block> = arrays.filter_map(counters).flatten().map(Value::block).collect();
    let hint = Value::node(&[Value::text("llvm.loop.unroll.full")]);
    for found in flow.loops() {
        let branch = latch(&flow, found).terminator().expect("the block is finished");
        let has_pragma = branch.metadata("llvm.loop").is_some_and(asks_about_unrolling);
        if headers.contains(&header(&flow, found)) && !has_pragma {
            branch.set_metadata(
                "llvm.loop",
                Value::loop_node(&[hint, Value::node(&[Value::text(OURS)])]),
            );
        }
    }
    item.run_passes(UNROLL_FULLY, Some(machine));
    // A loop that is left has no constant count, and the hint would stop any other unrolling.
    for branch in item.blocks().into_iter().filter_map(Block::terminator) {
        if branch.metadata("llvm.loop").is_some_and(|node| hints(node).any(|hint| hint == OURS)) {
            branch.remove_metadata("llvm.loop");
        }
    }
}

const OURS: &str = "sluice.indexes.array";

fn hints(node: Value) -> impl Iterator<Item = String> {
    node.operands()
        .into_iter()
        .skip(1)
        .filter(|hint| hint.operand_count() > 0)
        .map(|hint| hint.operand(0).as_text())
}

fn asks_about_unrolling(node: Value) -> bool {
    hints(node).any(|hint| hint.starts_with("llvm.loop.unroll"))
}

/// The phi nodes from which the indices into `array` are made, if they need nothing else.
fn counters(array: Value) -> Option<Vec<Value>> {
    let mut pending: Vec<_> = accesses(array)?.into_iter().filter_map(address).collect();
    let mut seen = HashSet::from([array]);
    while let Some(value) = pending.pop() {
        if value.is_constant() || !seen.insert(value) {
            continue;
        }
        let is_table =
            value.is(Opcode::LLVMLoad) && origin(value.operand(0)).is_some_and(Value::is_variable);
        let is_arithmetic =
            value.is_instruction() && address(value).is_none() && !value.is(Opcode::LLVMCall);
        pending.extend((is_table || is_arithmetic).then(|| value.operands())?);
    }
    Some(seen.into_iter().filter(|value| value.is(Opcode::LLVMPHI)).collect())
}

fn header(flow: &Flow, found: &Loop) -> Block {
    flow.block(found.header).expect("a header is a block")
}

fn latch(flow: &Flow, found: &Loop) -> Block {
    let is_inside = |&from: &Block| flow.node(from).is_some_and(|node| node >= found.header);
    header(flow, found).predecessors().into_iter().find(is_inside).expect("a loop has a latch")
}

/// Gives a count to each loop like `for (; i < end; i += get_global_size(0))` that reads a buffer.
/// It can then be unrolled, so that the loads of several turns are under way together.
pub fn count_strides(entry: Value, machine: &Machine) {
    if Flow::of(entry).is_some_and(|flow| flow.loops().is_empty()) {
        return;
    }
    let hoist = "instcombine<no-verify-fixpoint>,loop-mssa(loop-rotate,licm)";
    entry.run_passes(hoist, Some(machine));
    let Some(flow) = Flow::of(entry) else { return };
    let loops: Vec<_> = flow.loops().iter().filter_map(|it| Strided::of(&flow, it)).collect();
    loops.into_iter().for_each(Strided::count);
}

/// An innermost loop that ends with `index += stride`, and repeats while `index < end`.
struct Strided {
    header: Block,
    latch: Block,
    index: Value,
    stride: Value,
    end: Value,
    below: IntPredicate,
}

impl Strided {
    fn of(flow: &Flow, found: &Loop) -> Option<Self> {
        use IntPredicate::*;
        let blocks: Option<Vec<_>> =
            (found.header..found.end).map(|node| flow.block(node)).collect();
        let (blocks, header, latch) = (blocks?, header(flow, found), latch(flow, found));
        let is_fixed = |value: Value| !value.is_instruction() || !blocks.contains(&value.block());
        let leaves = |block: Block| block.successors().iter().any(|to| !blocks.contains(to));
        let body: Vec<_> = blocks.iter().flat_map(|block| block.instructions()).collect();
        if blocks.iter().any(|&block| leaves(block) != (block == latch))
            || body.len() > MAX_STRIDED_BODY
            || !body.iter().copied().any(is_slow_load)
            || body.iter().any(|call| call.is(Opcode::LLVMCall) && call.has_side_effects())
        {
            return None;
        }

        let branch = latch.terminator()?;
        let test = branch.condition().filter(|test| test.is(Opcode::LLVMICmp))?;
        let (below, next, end) = match (test.int_predicate(), test.operand(0), test.operand(1)) {
            (below @ (LLVMIntSLT | LLVMIntULT), next, end) => (below, next, end),
            (LLVMIntSGT, end, next) => (LLVMIntSLT, next, end),
            (LLVMIntUGT, end, next) => (LLVMIntULT, next, end),
            _ => return None,
        };
        let is_index = |phi: &Value| phi.incoming().contains(&(next, latch));
        let index = header.phis().into_iter().find(is_index)?;
        let stride = match next.is(Opcode::LLVMAdd).then(|| next.operands())?[..] {
            [left, stride] | [stride, left] if left == index => stride,
            _ => return None,
        };
        let repeats = branch.is(Opcode::LLVMBr) && branch.successors()[0] == header;
        (repeats && is_fixed(end) && is_fixed(stride) && !stride.is_constant()).then_some(Self {
            header,
            latch,
            index,
            stride,
            end,
            below,
        })
    }

    /// Makes it two loops. The inner one counts the turns that are sure to come. The outer one
    /// keeps the test, so it repeats only if the index wraps around.
    fn count(self) {
        let Self { header: outer, latch, index, stride, end, below } = self;
        let (phis, ty) = (outer.phis(), index.ty());
        let branch = latch.terminator().expect("the block is finished");
        let outer_latch = branch.split_before();
        let inner = outer.instructions()[phis.len()].split_before();
        let inner_latch = if latch == outer { inner } else { latch };

        let builder = Builder::before(inner.first().expect("the block is finished"));
        for &phi in &phis {
            let is_next = |(_, from): &(Value, Block)| *from == outer_latch;
            let (next, _) = phi.incoming().into_iter().find(is_next).expect("a loop has a latch");
            let own = builder.phi(phi.ty());
            phi.replace_uses_with(own);
            own.add_incoming(phi, outer);
            own.add_incoming(next, inner_latch);
        }
        let (turn, one) = (builder.phi(ty), ty.const_int(1));

        builder.move_before(outer.terminator().expect("the block is finished"));
        let distance = builder.sub(builder.sub(end, index), one);
        let further = builder.udiv(distance, builder.intrinsic("llvm.umax", &[ty], &[stride, one]));
        let last = builder.select(builder.icmp(below, index, end), further, ty.zero());

        inner_latch.terminator().expect("the block is finished").erase();
        builder.move_to_end(inner_latch);
        turn.add_incoming(ty.zero(), outer);
        turn.add_incoming(builder.add(turn, one), inner_latch);
        let is_last = builder.icmp(IntPredicate::LLVMIntEQ, turn, last);
        let repeat = builder.branch(is_last, outer_latch, inner);
        branch.metadata("llvm.loop").inspect(|&hints| repeat.set_metadata("llvm.loop", hints));
        branch.remove_metadata("llvm.loop");
    }
}
