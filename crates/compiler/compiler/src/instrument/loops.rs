//! Makes loops count their trips, so that `sluice check` can say where a kernel hangs.
//!
//! A trip is *idle* if it changes nothing that the loop's branches depend on, so that only another
//! work-item could end the loop. What they depend on is found as a backward slice. An *item
//! function* is the code of one work-item of a kernel, and a *site* is the number of a source
//! location.

use std::collections::{HashMap, HashSet};

use sluice_abi::checks::{Mode, SPIN_PERIOD};

use super::access::{Access, skip_unless};
use super::calls::{Call, at_entry};
use super::tables::Tables;
use crate::Primitive;
use crate::ir::{AtomicOp, Block, Builder, IntPredicate, Module, Opcode, Type, Value};

/// A loop that might never end.
pub struct Loop {
    /// The first instruction after the header's phis.
    start: Value,
    /// The branches that enter it.
    entries: Vec<Value>,
    /// The branch that stands for it in a report.
    branch: Value,
    /// The phis that stay the same in an idle trip, or `None` if no trip counts as idle.
    state: Option<Vec<Value>>,
}

/// The loops of `item`, but for those that are known to be short.
pub fn find(item: Value) -> Vec<Loop> {
    let order = item.reverse_postorder();
    let positions: HashMap<_, _> = order.iter().copied().zip(0usize..).collect();
    let split_edges = |header: Block| -> (Vec<Block>, Vec<Block>) {
        let reached = header.predecessors().into_iter().filter(|it| positions.contains_key(it));
        reached.partition(|from| positions[from] >= positions[&header])
    };
    let headers: Vec<_> =
        order.iter().copied().filter(|&it| !split_edges(it).0.is_empty()).collect();
    let counts = item.trip_counts(&headers);
    let long =
        headers.iter().zip(counts).filter(|(_, most)| most.is_none_or(|it| it > SPIN_PERIOD));
    let describe = |(&header, _): (&Block, _)| {
        let (latches, entries) = split_edges(header);
        let (mut body, mut work) = (HashSet::from([header]), latches.clone());
        while let Some(block) = work.pop() {
            if body.insert(block) {
                work.extend(block.predecessors());
            }
        }
        let blocks: Vec<_> = order.iter().copied().filter(|it| body.contains(it)).collect();
        let leaves = |block: &Block| block.successors().iter().any(|to| !body.contains(to));
        let ends = blocks.iter().copied().filter(leaves).chain(latches);
        let branches: Vec<_> = ends.filter_map(Block::terminator).collect();
        let located =
            branches.iter().find(|it| it.locations().first().is_some_and(|it| it.line > 0));
        Loop {
            start: header.instructions()[header.phis().len()],
            entries: entries.into_iter().filter_map(Block::terminator).collect(),
            branch: *located.unwrap_or(&branches[0]),
            state: state(header, &blocks),
        }
    };
    long.map(describe).collect()
}

/// The header's phis that the branches in `body` depend on, if nothing else that they depend on can
/// be changed by the loop.
fn state(header: Block, body: &[Block]) -> Option<Vec<Value>> {
    let inside: HashSet<_> = body.iter().flat_map(|block| block.instructions()).collect();
    let mut work: Vec<_> =
        body.iter().filter_map(|block| block.terminator()?.condition()).collect();
    let mut slice = HashSet::new();
    while let Some(value) = work.pop() {
        if inside.contains(&value) && slice.insert(value) {
            work.extend(value.operands());
        }
    }
    let has_input = |it: &Value| Primitive::called_by(*it).is_some_and(|it| !it.is_pure());
    let reads = slice.iter().any(|it| it.may_read_memory());
    if slice.iter().any(has_input) || reads && inside.iter().any(|&it| may_change_memory(it)) {
        return None;
    }
    let mut phis = header.phis();
    phis.retain(|phi| slice.contains(phi));
    let counts = |phi: Value| {
        let is_step = |step: Value| step.as_int().is_some_and(|step| step != 0);
        let is_next = |it: &Value| it.is(Opcode::LLVMAdd) && it.operand(0) == phi;
        phi.operands().into_iter().filter(is_next).any(|next| is_step(next.operand(1)))
    };
    let can_compare = |phi: Value| phi.ty().is_int() || phi.ty().is_pointer();
    phis.iter().all(|&phi| can_compare(phi) && !counts(phi)).then_some(phis)
}

/// Whether repeating `instruction` with the same operands may change memory. Trying a lock that is
/// held does not, and nor does adding 0, which is how OpenCL C 1.x reads atomically.
fn may_change_memory(instruction: Value) -> bool {
    use AtomicOp::*;
    match instruction.opcode() {
        Some(Opcode::LLVMAtomicRMW) => {
            let operand = instruction.operand(1);
            let repeats = matches!(
                instruction.atomic_op(),
                LLVMAtomicRMWBinOpXchg | LLVMAtomicRMWBinOpOr | LLVMAtomicRMWBinOpAnd
            );
            !(operand.is_zero() || repeats && operand.is_constant())
        }
        Some(Opcode::LLVMAtomicCmpXchg) => !instruction.operand(2).is_constant(),
        Some(Opcode::LLVMLoad | Opcode::LLVMFence) => false,
        _ if instruction.is_lifetime_marker() => false,
        _ if Primitive::called_by(instruction).is_some_and(|it| !it.is_nested()) => false,
        _ => instruction.has_side_effects() || !Access::all_of(instruction).is_empty(),
    }
}

impl Loop {
    /// Makes it call the device once in [`SPIN_PERIOD`] trips.
    pub fn watch(&self, module: &Module, tables: &mut Tables) {
        let entry = at_entry(self.start.block().function());
        let variable = |ty: Type| {
            let slot = entry.alloca(ty, 8);
            self.entries.iter().for_each(|&it| _ = Builder::before(it).store(ty.zero(), slot, 8));
            slot
        };
        let (builder, int) = (Builder::before(self.start), Type::i32());
        let counter = variable(int);
        let trips = builder.add(builder.load(int, counter, 8), Value::u32(1));
        builder.store(trips, counter, 8);
        let mut is_idle = Value::bool(self.state.is_some());
        for &phi in self.state.iter().flatten() {
            let last = variable(phi.ty());
            let is_same =
                builder.icmp(IntPredicate::LLVMIntEQ, builder.load(phi.ty(), last, 8), phi);
            builder.store(phi, last, 8);
            is_idle = builder.and(is_idle, builder.freeze(is_same));
        }
        let phase = builder.and(trips, Value::u32(SPIN_PERIOD - 1));
        let is_due = builder.icmp(IntPredicate::LLVMIntEQ, phase, int.zero());
        let site = tables.site(self.branch, Mode::default());
        let item = Primitive::GlobalId(0).ask(module, &builder);
        let arguments = [site, item, Primitive::local_linear_id(module, &builder), trips, is_idle];
        skip_unless(is_due, Call::Spin.make(module, &builder, &arguments));
    }
}
