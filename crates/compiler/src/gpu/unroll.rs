//! Unrolling loops whole.

use std::collections::HashSet;

use super::pointers::{accesses, origin};
use crate::flow::Flow;
use crate::ir::{Block, Machine, Module, Opcode, Value};

/// Unrolls the loops of at most 16 turns, and those with a hint, and no others.
pub const UNROLL_FULLY: &str = "loop-mssa(loop-rotate,licm<no-allowspeculation>),\
    loop-unroll<O3;no-partial;no-peeling;no-profile-peeling;no-runtime;no-upperbound;\
    full-unroll-max=16>,\
    sroa<modify-cfg>,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg";

/// A thread has 255 registers of 4 bytes, and needs some for other things.
const MAX_ARRAY_BYTES: u64 = 768;
/// Tells the hints added here from the program's pragmas.
const OWN_HINT: &str = "sluice.indexes.array";

/// Unrolls the loops whose counters index a private array, since only an array with constant
/// indices can live in registers. Any other is in memory, as slow as a buffer.
pub fn over_private_arrays(module: &Module, item: Value, machine: &Machine) {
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
    let unroll = ["llvm.loop.unroll.full", OWN_HINT].map(|hint| Value::node(&[Value::text(hint)]));
    for found in flow.loops() {
        let branch = flow.latch(found).terminator().expect("the block is finished");
        if headers.contains(&flow.header(found)) && !has_hint(branch, "llvm.loop.unroll") {
            branch.set_metadata("llvm.loop", Value::loop_node(&unroll));
        }
    }
    item.run_passes(UNROLL_FULLY, Some(machine));
    // A loop that is left has no constant count, and the hint would stop any other unrolling.
    let branches = item.blocks().into_iter().filter_map(Block::terminator);
    branches.filter(|&it| has_hint(it, OWN_HINT)).for_each(|it| it.remove_metadata("llvm.loop"));
}

/// Whether a loop's last branch has a hint whose name starts so.
fn has_hint(branch: Value, start: &str) -> bool {
    let hints = branch.metadata("llvm.loop").map(Value::operands).unwrap_or_default();
    let is_it =
        |hint: Value| hint.operand_count() > 0 && hint.operand(0).as_text().starts_with(start);
    hints.into_iter().skip(1).any(is_it)
}

/// The phi nodes from which the indices into `array` are made, if they need nothing else.
fn counters(array: Value) -> Option<Vec<Value>> {
    let mut pending: Vec<_> = accesses(array)?.into_iter().filter_map(Value::address).collect();
    let mut seen = HashSet::from([array]);
    while let Some(value) = pending.pop() {
        if value.is_constant() || !seen.insert(value) {
            continue;
        }
        let is_table =
            value.is(Opcode::LLVMLoad) && origin(value.operand(0)).is_some_and(Value::is_variable);
        let is_arithmetic =
            value.is_instruction() && value.address().is_none() && !value.is(Opcode::LLVMCall);
        pending.extend((is_table || is_arithmetic).then(|| value.operands())?);
    }
    Some(seen.into_iter().filter(|value| value.is(Opcode::LLVMPHI)).collect())
}
