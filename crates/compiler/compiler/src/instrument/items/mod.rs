//! Instruments a kernel for the checks that compare its work-items with each other:
//! `work-item-race`, `barrier-divergence` and `uninitialised-read`.
//! [`sluice_abi::item_checks`] is the contract with the device.
//!
//! Each access to memory that work-items share is preceded by a call that reports it, and so is
//! each barrier. For global memory the call is made only if the device has set `COMPARED` in the
//! number of the pointer's object, which is part of its *extent*. The device decides that for each
//! launch, from the summary of how each *target* is used.
//!
//! An *item function* is the code of one work-item of a kernel, and a *site* is the number of a
//! source location. A pointer's *roots* are the pointers that it may be derived from.

mod barriers;
mod markers;
mod order;
mod parts;
mod paths;
mod private;
mod taint;
mod targets;
mod updates;

use std::collections::{HashMap, HashSet};
use std::mem::offset_of;

use sluice_abi::checks::{Context, Mode};
use sluice_abi::item_checks::{
    COMPARED, ItemChecks, LARGEST_GRANULE, MOST_ACCESSES, SharedAccess, Target, Usage,
    variable_address,
};
use sluice_abi::program::Kernel;

pub use self::markers::Marker;
use self::order::Order;
use self::parts::Part;
use self::private::PrivateArray;
use self::taint::Taints;
use super::access::{Access, skip_unless};
use super::bounds::all_below;
use super::calls::{self, Call};
use super::provenance::Extent;
use super::tables::Tables;
use crate::ir::{AtomicOp, Builder, IntPredicate, Module, Opcode, Type, Value};

/// Instruments one item function.
pub struct ItemInstrumenter<'a> {
    module: &'a Module,
    item: Value,
    kernel: &'a Kernel,
    /// The address of the device's [`Context`].
    context: Value,
    /// Each barrier, and its flags.
    barriers: Vec<(Value, Value)>,
    shared: Vec<Shared>,
    order: Order,
    /// Present if all writes to local memory are seen, so that any other memory is uninitialised.
    taints: Option<Taints>,
}

/// An access to memory that other work-items may reach.
struct Shared {
    /// Its position among all the accesses.
    index: usize,
    access: Access,
    reach: targets::Reach,
    parts: Vec<Part>,
    /// Whether it is a load that stands for the store after it too.
    is_update: bool,
}

impl<'a> ItemInstrumenter<'a> {
    /// `None` for a kernel that enqueues, since its work-items may be ordered through its children.
    /// Likewise for one that suspends: its barriers have become rounds, and its local memory is
    /// restored unseen.
    ///
    /// Only local memory is checked in a child, whose global memory belongs to a larger launch.
    pub fn new(
        module: &'a Module,
        item: Value,
        kernel: &'a Kernel,
        accesses: &[Access],
    ) -> Option<Self> {
        let barriers = barriers::with_flags(item);
        if kernel.enqueues || kernel.suspends {
            Marker::Reduced.all_in(item).into_iter().for_each(Value::erase);
            return None;
        }
        let used = parts::used_values(item);
        let describe = |(index, &access): (usize, &Access)| {
            let reach = targets::Reach::of(access.pointer(), item);
            let parts = parts::of(access, reach.may_be_local, &used, module.layout());
            let is_checked = reach.may_be_local || reach.may_be_global() && !kernel.is_block;
            (is_checked && !parts.is_empty()).then_some(Shared {
                index,
                access,
                reach,
                parts,
                is_update: false,
            })
        };
        let mut shared: Vec<_> = accesses.iter().enumerate().filter_map(describe).collect();
        let local = shared.iter().filter(|it| it.reach.may_be_local).map(|it| it.access);
        let local: Vec<_> = local.collect();
        let order = Order::of(item, &shared.iter().map(|it| it.access).collect::<Vec<_>>(), &local);
        merge_updates(&mut shared, &order);
        let taints = targets::sees_all_local_writes(item)
            .then(|| Taints::new(item, &local, PrivateArray::all(accesses, module.layout())));
        let context = calls::context(item, kernel);
        Some(Self { module, item, kernel, context, barriers, shared, order, taints })
    }

    /// Adds the calls. `extents` has one for each of the accesses, and the kernel's arguments are
    /// the objects from `first_object` on. Returns `None` if there is nothing to check.
    pub fn run(
        mut self,
        extents: &[Extent],
        first_object: u64,
        tables: &mut Tables,
    ) -> Option<ItemChecks> {
        let mut checks = ItemChecks::default();
        let mut guards = Vec::new();
        for shared in &self.shared {
            let (Shared { access, reach, .. }, extent) = (shared, extents[shared.index]);
            let object = reach.object(extent, self.kernel, first_object);
            for part in &shared.parts {
                if checks.accesses.len() == MOST_ACCESSES {
                    // The writes that are left out would seem to leave memory uninitialised.
                    self.taints = None;
                    break;
                }
                let number = checks.accesses.len() as u32;
                let described = self.describe(shared, part, object, tables);
                checks.accesses.push(described);
                let targets = reach.targets(extent);
                let usage = self.usage(*access, part, described.mode);
                for &target in &targets {
                    match checks.targets.iter_mut().find(|known| known.0 == target) {
                        Some((_, known)) => *known = known.and(usage),
                        None => checks.targets.push((target, usage)),
                    }
                }
                let (call, guard) =
                    self.report(*access, part, number, described.is_quiet, extent, &targets);
                guards.push((guard, call));
                if let Some(taints) = self.taints.as_mut().filter(|_| reach.may_be_local) {
                    taints.add_source(*access, number, call, part.component);
                }
            }
        }
        for &(barrier, flags) in &self.barriers {
            let builder = Builder::before(barrier);
            let site = Value::u32(tables.site_number(barrier, Mode::default()));
            let flags = builder.zext(flags, Type::i64());
            Call::Arrive.make_for_lanes(self.module, &builder, [site, flags, Value::u32(0)]);
        }
        guards.extend(
            self.taints
                .into_iter()
                .flat_map(|it| it.propagate(self.module, self.item, extents, tables)),
        );
        Marker::Reduced.all_in(self.item).into_iter().for_each(Value::erase);
        guards.into_iter().for_each(|(guard, call)| skip_unless(guard, call));
        (!checks.accesses.is_empty() || !self.barriers.is_empty()).then_some(checks)
    }

    fn describe(
        &self,
        &Shared { access, ref reach, is_update, .. }: &Shared,
        part: &Part,
        object: Option<u32>,
        tables: &mut Tables,
    ) -> SharedAccess {
        let instruction = access.instruction;
        let modifies = is_update
            || instruction.is(Opcode::LLVMAtomicCmpXchg)
            || instruction.is(Opcode::LLVMAtomicRMW)
                && instruction.atomic_op() != AtomicOp::LLVMAtomicRMWBinOpXchg;
        SharedAccess {
            site: tables.site_number(instruction, access.mode),
            bytes: part.bytes as u32,
            mode: Mode {
                writes: access.mode.writes || is_update,
                is_atomic: self.order.counts_as_atomic(access),
            },
            modifies,
            object,
            is_quiet: reach.may_be_local && !is_update && self.order.is_quiet(access),
            signals: self.order.signals.around(instruction),
            sub_group_barriers: self.order.sub_group_barriers.around(instruction),
        }
    }

    fn usage(&self, access: Access, part: &Part, Mode { writes, is_atomic }: Mode) -> Usage {
        let granule = (part.alignment | part.bytes | part.offset).trailing_zeros() as u8;
        Usage {
            reads: !writes,
            writes,
            updates: writes && is_atomic,
            granule: granule.min(LARGEST_GRANULE),
            own_element: targets::own_element(access.pointer(), part, self.item, self.module),
        }
    }

    /// Emits the call for one part of an access. Returns it, and when it should be made.
    fn report(
        &self,
        access: Access,
        part: &Part,
        number: u32,
        is_quiet: bool,
        extent: Extent,
        targets: &[Target],
    ) -> (Value, Value) {
        let builder = Builder::before(access.instruction);
        let (address, is_certain) = match *targets {
            [Target::Variable { object, .. }] => {
                (builder.add(extent.offset, Value::u64(variable_address(object))), true)
            }
            _ => {
                (builder.ptrtoint(access.pointer(), Type::i64()), targets.contains(&Target::Local))
            }
        };
        let mut is_compared = if is_certain {
            Value::bool(true)
        } else {
            let flag = builder.and(extent.object, Value::u64(COMPARED));
            builder.icmp(IntPredicate::LLVMIntNE, flag, Value::u64(0))
        };
        let address = builder.add(address, Value::u64(part.offset));
        if *targets == [Target::Local] && is_quiet {
            let field = Value::u64(offset_of!(Context, settled_end) as u64);
            let end = builder.load(Type::i64(), builder.offset(self.context, field), 8);
            let limit = builder.sub(end, Value::u64(part.bytes - 1));
            is_compared = builder.not(all_below(self.module, &builder, address, limit));
        }
        let digest = part.digest(access, &builder, self.module.layout());
        let operands = [Value::u32(number), address, digest];
        (Call::Share.make_for_lanes(self.module, &builder, operands), is_compared)
    }
}

/// Makes each load that a plain store then replaces stand for both.
fn merge_updates(shared: &mut Vec<Shared>, order: &Order) {
    let positions: HashMap<_, _> =
        shared.iter().map(|it| it.access.instruction).zip(0usize..).collect();
    let mut merged = HashSet::new();
    for at in 0..shared.len() {
        let Some(&store) =
            updates::store_after(shared[at].access.instruction).and_then(|it| positions.get(&it))
        else {
            continue;
        };
        let is_plain = [at, store].iter().all(|&it| !order.counts_as_atomic(shared[it].access));
        if is_plain && shared[at].parts == shared[store].parts && merged.insert(shared[store].index)
        {
            shared[at].is_update = true;
        }
    }
    shared.retain(|it| !merged.contains(&it.index));
}
