//! Superword-level (SLP) vectorisation of memory accesses: merges one work-item's loads or stores
//! of neighbouring values into a short vector, called a *bundle*.
//!
//! It runs before work-items are put in SIMD lanes. The fields of a struct, or a stretch of a row,
//! then take one access for each lane and a transposition, and not a gather each. If neighbouring
//! lanes' bundles lie end to end, one wide access serves all lanes.
//!
//! Within a block, accesses of one kind whose addresses differ by constants are collected into a
//! *run*, until something that may alias ends it. Each run is then sorted by offset and cut into
//! bundles.
//!
//! `item` is an *item function*: the IR of one work-item of a kernel.
//!
//! A *node* of the control-flow graph is a basic block, the one exit, or a loop's `end`, which
//! stands for its back edge. A loop's nodes are numbered from its `header` to its `end`. A
//! *primitive* is a call of an undefined function that stands for a built-in, such as
//! `get_local_id` or `barrier`, until a back end replaces it.

use super::analysis::{Address, Divergence, Node};
use super::build::advance;
use super::legality::Analysis;
use super::pointers::origin;
use super::target::Target;
use super::widen::{is_elementwise_call, is_wide_access};
use crate::Primitive;
use crate::ir::{Builder, Layout, Opcode, Type, Value, space};

/// The most values in a bundle.
const MOST_VALUES: usize = 4;
/// The most bytes, unless the lanes' bundles lie end to end: x86 shuffles cheaply within these.
const MOST_BYTES: usize = 16;
/// Longer loops are not unrolled.
const MOST_UNROLLED: usize = 48;
/// At most this many runs are kept open, which bounds the time that a long block takes.
const MOST_OPEN: usize = 16;

/// Unrolls the short loops in which each lane reads along a row of its own, so that the reads can
/// be bundled. Returns whether there were any.
pub fn unroll_row_scans(target: &Target, item: Value, analysis: &Analysis) -> bool {
    let mut found = false;
    for node in analysis.cfg.nodes().filter(|&node| is_row_scan(target, analysis, node)) {
        let count = [Value::text("llvm.loop.unroll.count"), Value::u32(MOST_VALUES as u32)];
        let latch = analysis.cfg.block(node).and_then(|block| block.terminator());
        latch
            .expect("a row scan is a block")
            .set_metadata("llvm.loop", Value::loop_node(&[Value::node(&count)]));
        found = true;
    }
    if found {
        target
            .run(item, "loop-unroll<O1;no-partial;no-peeling;no-runtime;no-upperbound>,early-cse");
    }
    found
}

/// Whether `node` is a loop of one block, which all lanes leave together, and in which each lane
/// reads consecutive elements of its own.
fn is_row_scan(target: &Target, Analysis { cfg, divergence }: &Analysis, node: Node) -> bool {
    let is_loop =
        cfg.loop_at(node).is_some_and(|it| it.end == node + 1 && !divergence.is_divergent(it.end));
    let Some(block) = cfg.block(node).filter(|_| is_loop) else { return false };
    let instructions = block.instructions();
    let step = |counter: Value| {
        let phi = Some(counter).filter(|phi| block.phis().contains(phi))?;
        let (next, _) = phi.incoming().into_iter().find(|edge| edge.1 == block)?;
        if phi.ty().is_pointer() {
            let [from, to] = [phi, next].map(|pointer| Address::of(pointer, target.layout));
            return from.is_near(&to).then_some(to.offset);
        }
        (next.is(Opcode::LLVMAdd) && next.operand(0) == phi).then(|| next.operand(1).as_int())?
    };
    let scans_row = |load: Access| {
        let moves = |(part, scale): (Value, i64)| step(part).map(|step| step.wrapping_mul(scale));
        load.instruction.is(Opcode::LLVMLoad)
            && !is_wide_access(load.instruction, divergence, target.layout)
            && load.address.parts().filter_map(moves).eq([load.bytes])
            && !instructions.iter().any(|&other| load.is_stopped_by(other, target.layout))
    };
    instructions.len() <= MOST_UNROLLED
        && instructions
            .iter()
            .filter_map(|&it| Access::of(it, divergence, target.layout))
            .any(scans_row)
}

/// Makes the bundles of each block.
pub fn merge(target: &Target, Analysis { cfg, divergence }: &Analysis) {
    let mut runs: Vec<Vec<Access>> = Vec::new();
    for block in cfg.nodes().filter_map(|node| cfg.block(node)) {
        let mut open: Vec<Vec<Access>> = Vec::new();
        for instruction in block.instructions() {
            let is_stopped = |run: &mut Vec<Access>| {
                run.iter().any(|access| access.is_stopped_by(instruction, target.layout))
            };
            if touches_memory(instruction) {
                runs.extend(open.extract_if(.., is_stopped));
            }
            let Some(access) = Access::of(instruction, divergence, target.layout) else { continue };
            match open.iter_mut().find(|run| run[0].is_like(&access)) {
                Some(run) => run.push(access),
                None => open.push(vec![access]),
            }
            if open.len() > MOST_OPEN {
                runs.push(open.remove(0));
            }
        }
        runs.append(&mut open);
    }
    // All are chosen first, since merging adds values that the divergence analysis has not seen.
    let bundles: Vec<_> =
        runs.into_iter().flat_map(|run| cut(run, divergence, target.layout)).collect();
    bundles.iter().for_each(|bundle| replace(bundle));
}

/// A plain load or store of one number, at an address that differs between lanes.
#[derive(Clone)]
struct Access {
    instruction: Value,
    address: Address,
    bytes: i64,
}

impl Access {
    fn of(instruction: Value, divergence: &Divergence, layout: Layout) -> Option<Self> {
        let pointer = instruction.address().filter(|_| !instruction.is_atomic())?;
        let ty = instruction.moved().ty();
        let is_number = ty.is_float() || ty.is_int() && matches!(ty.bits(), 8 | 16 | 32 | 64);
        // Private arrays are left out, since their copies are interleaved lane by lane.
        let is_wanted = is_number
            && !instruction.is_volatile()
            && memory_of(pointer).is_some_and(|memory| memory != space::GENERIC)
            && !divergence.shape(pointer).is_uniform();
        let bytes = layout.store_size(ty) as i64;
        is_wanted.then(|| Self { instruction, address: Address::of(pointer, layout), bytes })
    }

    fn pointer(&self) -> Value {
        self.instruction.address().expect("it is a load or a store")
    }

    fn is_like(&self, other: &Self) -> bool {
        self.instruction.opcode() == other.instruction.opcode()
            && self.bytes == other.bytes
            && self.address.is_near(&other.address)
    }

    /// Whether `other` keeps a store from sinking past it, or a load's neighbours from rising.
    fn is_stopped_by(&self, other: Value, layout: Layout) -> bool {
        let is_load = self.instruction.is(Opcode::LLVMLoad);
        let Some(pointer) = other.address().filter(|_| !other.is_atomic() && !other.is_volatile())
        else {
            return touches_memory(other);
        };
        let memories = memory_of(pointer).zip(memory_of(self.pointer()));
        if is_load && other.is(Opcode::LLVMLoad)
            || other.is_invariant()
            || memories.is_some_and(|(theirs, ours)| theirs != ours)
        {
            return false;
        }
        let address = Address::of(pointer, layout);
        let gap = address.offset.wrapping_sub(self.address.offset);
        let their_bytes = layout.store_size(other.moved().ty()) as i64;
        is_load || !address.is_near(&self.address) || -their_bytes < gap && gap < self.bytes
    }
}

fn touches_memory(instruction: Value) -> bool {
    if !instruction.is(Opcode::LLVMCall) {
        return instruction.address().is_some() || instruction.has_side_effects();
    }
    !is_elementwise_call(instruction)
        && !Primitive::called_by(instruction).is_some_and(Primitive::is_pure)
}

/// The address space that `pointer` is into, if known, with the generic one for private memory.
fn memory_of(pointer: Value) -> Option<u32> {
    let origin = origin(pointer);
    match origin.ty().address_space() {
        space::GENERIC => origin.is(Opcode::LLVMAlloca).then_some(space::GENERIC),
        // One buffer may be passed as both.
        space::CONSTANT => Some(space::GLOBAL),
        other => Some(other),
    }
}

/// The bundles of a run, each in the order of its instructions.
fn cut(run: Vec<Access>, divergence: &Divergence, layout: Layout) -> Vec<Vec<Access>> {
    let (first, bytes) = (&run[0], run[0].bytes);
    let stride = divergence.likely_stride(first.pointer()).map(i64::unsigned_abs);
    let is_wide = is_wide_access(first.instruction, divergence, layout);
    let mut sorted: Vec<_> = (0..run.len()).collect();
    sorted.sort_by_key(|&index| run[index].address.offset);
    let offset = |index: &usize| run[*index].address.offset;
    let mut bundles = Vec::new();
    for mut rest in sorted.chunk_by(|left, right| offset(left).wrapping_add(bytes) == offset(right))
    {
        while rest.len() > 1 {
            let fills =
                rest.len() <= MOST_VALUES && stride == Some(rest.len() as u64 * bytes as u64);
            let most = rest.len().min(MOST_VALUES).min(MOST_BYTES / bytes as usize);
            let (taken, left) = rest.split_at(if fills { rest.len() } else { 1 << most.ilog2() });
            if fills || !is_wide {
                let mut taken = taken.to_vec();
                taken.sort_unstable();
                bundles.push(taken.into_iter().map(|index| run[index].clone()).collect());
            }
            rest = left;
        }
    }
    bundles
}

/// Puts one access in place of the first load, or of the last store.
fn replace(bundle: &[Access]) {
    let is_load = bundle[0].instruction.is(Opcode::LLVMLoad);
    let kept = if is_load { &bundle[0] } else { &bundle[bundle.len() - 1] };
    let builder = &Builder::before(kept.instruction);
    let lowest = bundle.iter().map(|access| access.address.offset).fold(i64::MAX, i64::min);
    let start =
        advance(builder, kept.pointer(), Type::i64().const_int(lowest - kept.address.offset));
    let place =
        |access: &Access| Value::u32(((access.address.offset - lowest) / access.bytes) as u32);
    let element = kept.instruction.moved().ty();
    let (ty, align) =
        (element.vector(bundle.len() as u32), kept.instruction.alignment().min(kept.bytes as u32));
    if is_load {
        let all = builder.load(ty, start, align);
        let parts: Vec<_> = bundle
            .iter()
            .map(|access| {
                builder
                    .bitcast(builder.extract_element(all, place(access)), access.instruction.ty())
            })
            .collect();
        bundle.iter().zip(parts).for_each(|(access, part)| access.instruction.replace_with(part));
    } else {
        let all = bundle.iter().fold(ty.poison(), |made, access| {
            let part = builder.bitcast(access.instruction.moved(), element);
            builder.insert_element(made, part, place(access))
        });
        builder.store(all, start, align);
        bundle.iter().for_each(|access| access.instruction.erase());
    }
}
