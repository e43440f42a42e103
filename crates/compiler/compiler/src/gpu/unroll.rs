//! Full loop unrolling, chiefly so that scalar replacement of aggregates can put private arrays in
//! registers. `item` is the IR of one work-item.
//!
//! A *node* of the control-flow graph is a basic block, the one exit, or a loop's `end`, which
//! stands for its back edge. A loop's nodes are numbered from its `header` to its `end`.

use std::collections::HashSet;

use super::pointers::{accesses, underlying_object};
use crate::cfg::Cfg;
use crate::ir::{Block, Machine, Module, Opcode, Value};
use crate::lower::textures;
use crate::lower::undefined;

const UNROLL: &str = "loop-mssa(loop-rotate,licm<no-allowspeculation>),\
    loop-unroll<O3;no-partial;no-peeling;no-profile-peeling;no-runtime;no-upperbound;\
    full-unroll-max=16>,\
    sroa<modify-cfg>";
const AFTER_UNROLLING: &str = "early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg";

/// A thread has 255 registers of 4 bytes, and needs some for other things.
const MAX_ARRAY_BYTES: u64 = 768;
/// The most instructions that a loop with no pragma is unrolled to. The 80 rounds of SHA-512 fit.
const MAX_UNROLLED: u64 = 10_000;
/// Tells the hints added here from the program's pragmas.
const OWN_HINT: &str = "sluice.indexes.array";

/// Unrolls the loops of at most 16 iterations, and those with a hint, and no others.
pub fn unroll_fully(item: Value, machine: &Machine) {
    item.run_passes(UNROLL, Some(machine));
    // Private memory has become values, and no branch or divisor may depend on an undefined one.
    undefined::define_uninitialised(item);
    item.run_passes(AFTER_UNROLLING, Some(machine));
}

/// Unrolls the loops whose counters index a private array, since only an array with constant
/// indices can live in registers. Any other is in memory, as slow as a buffer. A loop that is too
/// long for that, with an index such as `round % 16`, is unrolled 16 times, which does as well.
pub fn over_private_arrays(module: &Module, item: Value, machine: &Machine) {
    let is_small_array = |value: &Value| {
        value.is(Opcode::LLVMAlloca)
            && module.layout().size(value.allocated_type()) <= MAX_ARRAY_BYTES
    };
    if !item.instructions().iter().any(is_small_array) {
        return;
    }
    item.run_passes("loop-simplify", None);
    let Some(cfg) = Cfg::of(item) else { return };
    let arrays = item.instructions().into_iter().filter(is_small_array);
    let indices: Vec<_> = arrays.filter_map(index_arithmetic).flatten().collect();
    let counters = indices.iter().filter(|value| value.is(Opcode::LLVMPHI));
    let indexing: HashSet<Block> = counters.map(|counter| counter.block()).collect();
    let period = indices.iter().filter_map(|&index| modulus(index)).max();

    let headers: Vec<_> = cfg.loops().iter().map(|found| cfg.header(found)).collect();
    let size = |node| cfg.block(node).map_or(0, |block| block.instructions().len() as u64);
    let mut sizes: Vec<u64> = cfg.nodes().map(size).collect();
    // Inner loops come first, so that an outer one is measured with their copies in it.
    for (found, iterations) in cfg.loops().iter().zip(item.trip_counts(&headers)).rev() {
        let branch = cfg.latch(found).terminator().expect("the block is finished");
        if !indexing.contains(&cfg.header(found)) || has_hint(branch, "llvm.loop.unroll") {
            continue;
        }
        let body = &mut sizes[found.header..found.end];
        let fits = |copies: &u32| u64::from(*copies) * body.iter().sum::<u64>() <= MAX_UNROLLED;
        // A count that is not yet constant may become so when the loop around it is unrolled.
        let (copies, hint) =
            match (iterations.filter(|&iterations| iterations < i32::MAX as u32), period) {
                (None, _) => (1, vec![Value::text("llvm.loop.unroll.full")]),
                (Some(iterations), _) if fits(&iterations) => {
                    (iterations, vec![Value::text("llvm.loop.unroll.full")])
                }
                (_, Some(period)) if fits(&period) => {
                    (period, vec![Value::text("llvm.loop.unroll.count"), Value::u32(period)])
                }
                _ => continue,
            };
        body.iter_mut().for_each(|size| *size *= u64::from(copies));
        let hints = [Value::node(&hint), Value::node(&[Value::text(OWN_HINT)])];
        branch.set_metadata("llvm.loop", Value::loop_node(&hints));
    }
    unroll_fully(item, machine);
    // A loop that is left has no constant count, and the hint would stop any other unrolling.
    let branches = item.blocks().into_iter().filter_map(Block::terminator);
    branches.filter(|&it| has_hint(it, OWN_HINT)).for_each(|it| it.remove_metadata("llvm.loop"));
}

/// Limits the unrolling of the long loops of `item` that would gain nothing from it. A large body
/// would only crowd the instruction cache. In a loop that reads a texture, the texture units are the
/// limit.
pub fn limit(item: Value) {
    const LARGE_BODY: usize = 200;
    const TEXTURE_COPIES: u32 = 4;
    let all = item.instructions();
    if all.len() <= LARGE_BODY && !all.into_iter().any(textures::is_read) {
        return;
    }
    item.run_passes("loop-simplify", None);
    let Some(cfg) = Cfg::of(item) else { return };
    let headers: Vec<_> = cfg.loops().iter().map(|found| cfg.header(found)).collect();
    for (found, iterations) in cfg.loops().iter().zip(item.trip_counts(&headers)) {
        let branch = cfg.latch(found).terminator().expect("the block is finished");
        let instructions = || cfg.body_instructions(found);
        let is_large = instructions().count() > LARGE_BODY;
        if cfg.is_innermost(found)
            && iterations.is_some_and(|iterations| iterations > 16)
            && (is_large || instructions().any(textures::is_read))
            && !has_hint(branch, "llvm.loop.unroll")
        {
            if is_large {
                keep_rolled(branch);
            } else {
                let hint = [Value::text("llvm.loop.unroll.count"), Value::u32(TEXTURE_COPIES)];
                branch.set_metadata("llvm.loop", Value::loop_node(&[Value::node(&hint)]));
            }
        }
    }
}

/// Keeps the loop whose last `branch` this is from being unrolled.
pub fn keep_rolled(branch: Value) {
    let rolled = Value::node(&[Value::text("llvm.loop.unroll.disable")]);
    branch.set_metadata("llvm.loop", Value::loop_node(&[rolled]));
}

/// Whether a loop's last branch has a hint whose name starts so.
pub fn has_hint(branch: Value, start: &str) -> bool {
    let hints = branch.metadata("llvm.loop").map(Value::operands).unwrap_or_default();
    let is_it =
        |hint: Value| hint.operand_count() > 0 && hint.operand(0).as_text().starts_with(start);
    hints.into_iter().skip(1).any(is_it)
}

/// The `n` of an instruction that takes a value modulo a constant `n`.
fn modulus(value: Value) -> Option<u32> {
    let constant = || u32::try_from(value.operand(1).as_uint()?).ok();
    match value.opcode()? {
        Opcode::LLVMURem | Opcode::LLVMSRem => constant(),
        Opcode::LLVMAnd => constant()?.checked_add(1).filter(|n| n.is_power_of_two()),
        _ => None,
    }
}

/// The instructions that make the indices into `array`, if they start from phi nodes and constants.
/// They may go through a *table*, which is a variable of the module that they load from.
fn index_arithmetic(array: Value) -> Option<Vec<Value>> {
    let mut pending: Vec<_> = accesses(array)?.into_iter().filter_map(Value::address).collect();
    let mut seen = HashSet::from([array]);
    while let Some(value) = pending.pop() {
        if value.is_constant() || !seen.insert(value) {
            continue;
        }
        let is_table = value.is(Opcode::LLVMLoad)
            && underlying_object(value.operand(0)).is_some_and(Value::is_variable);
        let is_arithmetic =
            value.is_instruction() && value.address().is_none() && !value.is(Opcode::LLVMCall);
        pending.extend((is_table || is_arithmetic).then(|| value.operands())?);
    }
    Some(seen.into_iter().collect())
}
