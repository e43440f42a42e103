//! Instruments a kernel for the happens-before race detector of `sluice check`, which finds races
//! between a *parent* kernel and the *children* that it enqueues.
//!
//! Each access to global memory is preceded by a call that reports it to the device. Atomics that
//! may synchronise also report a release or an acquire. Where the order of single work-items
//! matters, a call names its work-item and that one's *epoch*, a count of the barriers that it has
//! passed. An *item function* is the code of one work-item of a kernel.
//!
//! A *site* is the number of a source location. A pointer's `Extent` has the number of the object
//! that it points into, and its *roots* are the pointers that it may be derived from. A *primitive*
//! is a call of an undefined function that stands for a built-in, such as `get_local_id` or
//! `barrier`, until a back end replaces it. A *nested* primitive is one for device-side enqueue.

use std::collections::HashSet;

use sluice_abi::checks::{ANY_ITEM, GROUP_SHIFT, Mode, WATCHED};

use super::access::{Access, skip_unless};
use super::calls::{self, Call, at_entry};
use super::enqueue::orders_single_items;
use super::provenance::{Extent, roots};
use super::tables::Tables;
use crate::ir::{Builder, IntPredicate, Module, Opcode, Ordering, Type, Value, space};
use crate::{LoweredKernel, Primitive};

/// The bits of an epoch that count sub-group barriers since the last barrier of the whole group.
const SUB_GROUP_EPOCHS: u64 = u32::MAX as u64;

/// Instruments the accesses of one item function.
pub struct RaceInstrumenter<'a> {
    module: &'a Module,
    /// The atomics that publish what came before them.
    releases: HashSet<Value>,
    /// The atomics whose results may decide what comes after them.
    acquires: HashSet<Value>,
    /// The variable that holds the epoch, if it matters which work-item does what.
    epoch: Option<Value>,
}

impl<'a> RaceInstrumenter<'a> {
    /// Atomics count as releases and acquires only if the program [`synchronises`].
    pub fn new(module: &'a Module, item: Value, synchronises: bool) -> Self {
        let (releases, acquires) =
            if synchronises { (releases(item), acquires(item)) } else { Default::default() };
        let items_matter =
            orders_single_items(item) || !releases.is_empty() || reads_after_enqueue(item);
        let epoch = items_matter.then(|| count_barriers(item));
        Self { module, releases, acquires, epoch }
    }

    /// The `item` and `epoch` of a [`Caller`](sluice_abi::checks::Caller).
    fn position(&self, builder: &Builder) -> [Value; 2] {
        let Some(epoch) = self.epoch else { return [ANY_ITEM, 0].map(Value::u64) };
        let ask = |primitive: Primitive| primitive.ask(self.module, builder);
        let group = [1, 0].into_iter().fold(ask(Primitive::GroupId(2)), |outer, dim| {
            let before = builder.mul(outer, ask(Primitive::GroupCount(dim)));
            builder.add(before, ask(Primitive::GroupId(dim)))
        });
        let group = builder.shl(group, Value::u64(GROUP_SHIFT.into()));
        let local = builder.zext(Primitive::local_linear_id(self.module, builder), Type::i64());
        [builder.or(group, local), builder.load(Type::i64(), epoch, 8)]
    }

    /// Makes each device-side enqueue call of `item` say where it is, and which work-item makes it.
    pub fn redirect_nested_calls(&self, item: Value, tables: &mut Tables) {
        for call in item.instructions() {
            if let Some(primitive) = Primitive::called_by(call).filter(|it| it.is_nested()) {
                let [item, epoch] = self.position(&Builder::before(call));
                let site = tables.site(call, Mode::default());
                calls::replace_nested(self.module, call, primitive, [site, item, epoch]);
            }
        }
    }

    /// A suspended group goes on when any of its events has ended, and each work-item then asks about
    /// its own. No wait list shows the order that this gives, so each answer is reported.
    pub fn report_ended_waits(&self, item: Value) {
        for (call, primitive) in Primitive::calls_in(item) {
            if primitive == Primitive::EventStatus {
                let builder = Builder::before(call.next().expect("a call ends no block"));
                Call::Awaited.make(self.module, &builder, &[call.operand(0), call]);
            }
        }
    }

    /// Reports `access` to the device, if at run time its object has the [`WATCHED`] flag.
    pub fn watch(&self, access: Access, Extent { object, .. }: Extent, tables: &mut Tables) {
        let (instruction, pointer) = (access.instruction, access.pointer());
        let builder = Builder::before(instruction);
        let flag = builder.and(object, Value::u64(WATCHED));
        let is_watched = builder.icmp(IntPredicate::LLVMIntNE, flag, Value::u64(0));
        if is_watched.is_zero() || !may_be_global(pointer) {
            return;
        }
        let [item, epoch] = self.position(&builder);
        let bytes = access.bytes(&builder, self.module.layout());
        let touch = [tables.site(instruction, access.mode), item, epoch, pointer, bytes, object];
        let mut calls = vec![Call::Touch.make(self.module, &builder, &touch)];
        if self.releases.contains(&instruction) {
            calls.push(Call::Release.make(self.module, &builder, &[item, epoch, pointer]));
        }
        if self.acquires.contains(&instruction) {
            builder.move_before(instruction.next().expect("an atomic ends no block"));
            calls.push(Call::Acquire.make(self.module, &builder, &[pointer]));
        }
        calls.into_iter().for_each(|call| skip_unless(is_watched, call));
    }
}

/// Whether one kernel may publish results with an atomic, and another test for that.
pub fn synchronises(kernels: &[LoweredKernel]) -> bool {
    let has =
        |some: fn(Value) -> HashSet<Value>| kernels.iter().any(|it| !some(it.item).is_empty());
    has(releases) && has(acquires)
}

/// Whether a work-item may read global memory after an enqueue, and so be expecting a result.
fn reads_after_enqueue(item: Value) -> bool {
    let is_shared = |root: &Value| !root.is(Opcode::LLVMAlloca) && *root != item.parameters()[0];
    let is_read = |access: &Access| {
        let pointer = access.pointer();
        !access.mode.writes && may_be_global(pointer) && roots(pointer).iter().any(is_shared)
    };
    let (mut seen, mut work) = (HashSet::new(), item.instructions());
    work.retain(|&call| Primitive::called_by(call) == Some(Primitive::Enqueue));
    while let Some(start) = work.pop() {
        let mut rest = std::iter::successors(Some(start), |instruction| instruction.next());
        if rest.any(|instruction| Access::all_of(instruction).iter().any(is_read)) {
            return true;
        }
        let next = start.block().successors().into_iter().filter(|&block| seen.insert(block));
        work.extend(next.filter_map(|block| block.first()));
    }
    false
}

/// The atomic writes that count as releases. In a kernel with a fence, even a relaxed one does.
fn releases(item: Value) -> HashSet<Value> {
    let has_fences = item.instructions().iter().any(|found| found.is(Opcode::LLVMFence));
    let writes = atomics(item).filter(|access| access.mode.writes).map(|it| it.instruction);
    writes.filter(|&atomic| has_fences || is_release(atomic)).collect()
}

/// The atomics that count as acquires, whatever their memory order.
fn acquires(item: Value) -> HashSet<Value> {
    atomics(item)
        .map(|access| access.instruction)
        .filter(|&atomic| result_is_tested(atomic))
        .collect()
}

fn atomics(item: Value) -> impl Iterator<Item = Access> {
    let accesses = item.instructions().into_iter().flat_map(Access::all_of);
    accesses.filter(|access| access.mode.is_atomic && may_be_global(access.pointer()))
}

fn may_be_global(pointer: Value) -> bool {
    matches!(pointer.ty().address_space(), space::GLOBAL | space::GENERIC)
}

fn is_release(atomic: Value) -> bool {
    use Ordering::*;
    let is_exchange = atomic.is(Opcode::LLVMAtomicCmpXchg);
    let ordering = if is_exchange { atomic.success_ordering() } else { atomic.ordering() };
    !matches!(ordering, LLVMAtomicOrderingMonotonic | LLVMAtomicOrderingAcquire)
}

/// Whether the result of an atomic is tested, or handed to the group. One that is only an index,
/// as of a free slot, says nothing of what other kernels have finished.
pub fn result_is_tested(atomic: Value) -> bool {
    use Opcode::*;
    let (mut seen, mut work) = (HashSet::new(), atomic.users());
    while let Some(user) = work.pop() {
        match user.opcode() {
            Some(LLVMICmp | LLVMFCmp | LLVMBr | LLVMSwitch) => return true,
            Some(LLVMStore) if user.operand(1).ty().address_space() == space::LOCAL => return true,
            Some(LLVMGetElementPtr) => {}
            _ if seen.insert(user) => work.extend(user.users()),
            _ => {}
        }
    }
    false
}

/// Makes the variable that holds a work-item's epoch.
fn count_barriers(item: Value) -> Value {
    let (builder, long) = (at_entry(item), Type::i64());
    let epoch = builder.alloca(long, 8);
    builder.store(Value::u64(0), epoch, 8);
    for call in item.instructions() {
        let Some(barrier) = Primitive::called_by(call).filter(|it| it.is_barrier()) else {
            continue;
        };
        let skipped = if barrier == Primitive::Barrier { SUB_GROUP_EPOCHS } else { 0 };
        builder.move_before(call);
        let last = builder.or(builder.load(long, epoch, 8), Value::u64(skipped));
        builder.store(builder.add(last, Value::u64(1)), epoch, 8);
    }
    epoch
}
