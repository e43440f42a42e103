//! Makes a *serial region*, which SIMD lanes run one at a time, of each lock-free
//! read-modify-write: a read, and then a compare-and-swap that is retried until it wins. That is
//! how programs add to a `float`.
//!
//! In lockstep, lanes with one address would all read the same value, and only one could win on
//! each trip. One at a time, they lose only to other threads. No other thread can reach local
//! memory, so there the first try always wins, and what is left is a plain load and store.

use std::collections::HashSet;

use super::yields::is_real_barrier;
use crate::cpu::target::Target;
use crate::cpu::{legalise, serial};
use crate::ir::{Block, Builder, Opcode, Type, Value};
use crate::spin_loops::cycle::{Cycle, reach};
use crate::spin_loops::polls::{is_private, place, written};
use crate::spin_loops::progress::{is_retry, source};

/// On a region whose memory other threads share, the index of the parameter that points there.
const POINTER: &str = "sluice.retry.pointer";
/// The name of that region's [`Retry::alone`].
const ALONE: &str = "sluice.retry.alone";
/// A region has at most this many instructions for each try. More would be worth vectorising.
const LONGEST_TRY: usize = 48;
/// Folds the retries away once the atomics are plain accesses.
const FOLD: &str = "early-cse<memssa>,instsimplify,simplifycfg,gvn,instcombine,simplifycfg,\
    loop(loop-deletion),instcombine,simplifycfg";

/// A call of a retry loop on memory that other threads share.
pub struct Retry {
    /// The argument that points to that memory.
    pub pointer: Value,
    /// One of the loop's compare-and-swaps.
    pub swap: Value,
    /// The same function with no atomics, if running it again undoes nothing. It suits a private
    /// copy of the memory.
    pub alone: Option<Value>,
}

impl Retry {
    /// The retry loop that `call` runs.
    pub fn of(target: &Target, call: Value) -> Option<Self> {
        let region = serial::region_of(call)?;
        Some(Self {
            pointer: call.operand(region.string_attribute(POINTER)?.parse().ok()?),
            swap: region.instructions().into_iter().find(|&found| is_swap(found))?,
            alone: region.string_attribute(ALONE).and_then(|name| target.module.function(&name)),
        })
    }
}

/// Makes a serial region of each short retry loop of `function`.
pub fn serialise_retries(target: &Target, function: Value) {
    if !function.instructions().into_iter().any(is_swap) {
        return;
    }
    for cycle in Cycle::all(function) {
        let Some(swap) = cycle.instructions().find(|&found| is_swap(found)) else { continue };
        if !cycle.is_innermost || !is_retry(&cycle, is_real_barrier) {
            continue;
        }
        let blocks = with_earlier_tries(&cycle, swap).filter(|blocks| suits(blocks));
        let blocks = blocks.or_else(|| suits(&cycle.blocks).then(|| cycle.blocks.clone()));
        if let Some(call) = blocks.and_then(|blocks| serial::outline(&blocks)) {
            finish(target, call, swap);
        }
    }
    target.run(function, "simplifycfg");
}

fn is_swap(instruction: Value) -> bool {
    instruction.is(Opcode::LLVMAtomicCmpXchg)
}

fn suits(blocks: &[Block]) -> bool {
    let instructions: Vec<_> = blocks.iter().flat_map(|block| block.instructions()).collect();
    let tries = instructions.iter().filter(|&&found| is_swap(found)).count();
    instructions.len() <= LONGEST_TRY * tries && instructions.into_iter().all(serial::can_hold)
}

/// The blocks from the first read of the memory of `swap` to the end of its `cycle`. Between those
/// lie any tries that the program has written out.
fn with_earlier_tries(cycle: &Cycle, swap: Value) -> Option<Vec<Block>> {
    let is_read =
        |it: Value| it.address().is_some_and(|from| place(from) == place(swap.operand(0)));
    let (mut firsts, mut seen, mut work) = (Vec::new(), HashSet::new(), vec![swap]);
    while let Some(value) = work.pop() {
        let value = source(value);
        if !seen.insert(value) {
            continue;
        }
        if value.is(Opcode::LLVMPHI) {
            work.extend(value.operands());
        } else if is_read(value) && is_swap(value) && !value.operand(1).is_constant() {
            work.push(value.operand(1));
        } else if is_read(value) && !cycle.makes(value) {
            firsts.push(value);
        }
    }
    let &[first] = &firsts[..] else { return None };
    let entry = first.split_before();
    let earlier = reach(cycle.blocks.clone(), Block::predecessors, |block| block == entry);
    let is_dominated = !earlier.contains(&entry.function().entry_block());
    let in_order = entry.function().blocks().into_iter().filter(|block| earlier.contains(block));
    is_dominated.then(|| [entry].into_iter().chain(in_order).collect())
}

/// Optimises the region that `call` runs, which holds `swap`.
fn finish(target: &Target, call: Value, swap: Value) {
    let (region, pointer) = (call.callee(), swap.operand(0));
    legalise::finish(target, region);
    if legalise::is_unshared_atomic(swap) {
        return assume_alone(target, region, pointer);
    }
    let parameters = region.parameters();
    let Some(index) = parameters.iter().position(|&it| it == pointer) else { return };
    region.add_string_attribute(POINTER, &index.to_string());

    // The only other writes may be of the region's results, and all else must be a plain read.
    let is_result = |to| {
        parameters.iter().position(|&it| it == to).is_some_and(|at| is_private(call.operand(at)))
    };
    let can_repeat = |found: Value| match found.address() {
        Some(address) if address == pointer => {
            !found.is(Opcode::LLVMStore) && found.alignment() <= swap.alignment()
        }
        Some(_) if found.is(Opcode::LLVMStore) => written(found).into_iter().all(is_result),
        _ => !found.has_side_effects() && !found.may_read_memory(),
    };
    if region.instructions().into_iter().all(can_repeat) {
        let alone = region.clone_function();
        assume_alone(target, alone, alone.parameters()[index]);
        region.add_string_attribute(ALONE, &alone.name());
    }
}

/// Simplifies `region`, given that nothing else touches the memory at `pointer` while it runs.
fn assume_alone(target: &Target, region: Value, pointer: Value) {
    let wanted = place(pointer);
    let mut accesses = region.instructions();
    accesses.retain(|found| found.address().is_some_and(|address| place(address) == wanted));
    for access in accesses {
        if access.is(Opcode::LLVMLoad) && access.ty().is_float() {
            // LLVM sees that the swap wins only if both accesses have one type.
            let builder = Builder::before(access);
            let bits = Type::int(8 * target.layout.size(access.ty()) as u32);
            let bits = builder.load(bits, access.operand(0), access.alignment());
            access.replace_with(builder.bitcast(bits, access.ty()));
        } else {
            access.set_volatile(false);
            access.lower_atomic();
        }
    }
    target.run(region, FOLD);
}
