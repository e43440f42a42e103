//! Generates a kernel's [`Entry`](sluice_abi::cpu::Entry), the function that the runtime calls on a
//! run of work-groups.
//!
//! It loops over those groups, and calls one or more *group functions* for each. A group function
//! runs some *columns* (local ids in dimension 0) of every row of a group. A kernel has up to three
//! of them, its *versions*: full SIMD vectors, masked vectors for what is left over, and scalar
//! code.
//!
//! The entry's parameters are the kernel's packed arguments, the launch's sizes, the calling
//! thread's `Worker`, and the first and end linear ids of the groups. The `Worker` has the thread's
//! memory, and the widest version that the runtime's autotuner allows. A `Primitive` names a
//! work-item function such as `get_num_groups`. If vectors run along a `lane_dimension` other than
//! 0, the two dimensions are swapped.

use std::mem::offset_of;

use sluice_abi::cpu::Worker;
use sluice_abi::facts::SHORT_ID_END;
use sluice_abi::program::Kernel;

use super::build::{Variable, below, continue_if, equal, minimum, new_block, only_if};
use super::float_mode;
use super::group::{Call, Group, launch_field};
use super::target::Target;
use crate::Primitive;
use crate::ir::{Builder, Type, Value, space};

/// Fewer work-items than this in a row run faster one by one than in a vector.
pub const FEWEST_MASKED: u64 = 3;

/// The group functions of one kernel.
#[derive(Clone, Copy, Debug, Default)]
pub struct Versions {
    /// For whole vectors.
    pub full: Option<Group>,
    /// For any number of work-items.
    pub masked: Option<Group>,
    /// For whole sets of a few work-items, as [interleaved scalar code](super::jam).
    pub jammed: Option<Group>,
    /// For any launch.
    pub scalar: Option<Group>,
    /// In place of that, for a kernel with [sub-groups](super::sub_groups) and groups of any size:
    /// vector code that takes the whole group as one row.
    pub flat: Option<Group>,
    /// Whether neighbouring groups may run as one larger group, since the kernel cannot tell where
    /// one ends.
    pub fuses: bool,
}

/// Adds the entry of `kernel`.
pub fn build(target: &Target, kernel: &Kernel, versions: Versions) -> Value {
    let (pointer, long) = (Type::ptr(), Type::i64());
    let ty = Type::void().function(&[pointer, pointer, pointer, long, long]);
    let function = target.module.add_function(&kernel.symbol(), ty);
    target.adopt(function);
    let &[arguments, launch, worker, first, end] = &function.parameters()[..] else {
        unreachable!("the type has five parameters")
    };
    let builder = &Builder::at_end(function.append_block(""));
    let field = |primitive| launch_field(builder, kernel, launch, primitive);
    let each = |primitive: fn(usize) -> Primitive| [0, 1, 2].map(|dim| field(primitive(dim)));
    let (counts, full_size) = (each(Primitive::GroupCount), each(Primitive::EnqueuedLocalSize));
    let global_size = each(Primitive::GlobalSize);
    let worker_field =
        |ty, offset| builder.load(ty, builder.offset(worker, Value::u64(offset as u64)), 8);
    let local_memory = worker_field(Type::ptr_in(space::LOCAL), offset_of!(Worker, local_memory));
    let scratch = worker_field(pointer, offset_of!(Worker, scratch));
    let range_end = builder.add(field(Primitive::GlobalOffset(0)), global_size[0]);
    let range_end = builder.or(range_end, global_size[0]);
    // Vector code assumes that global ids in dimension 0, even of idle lanes, fit an `int`. Flat
    // code never asks for those.
    let is_short = if kernel.geometry.has_short_ids || kernel.cpu.is_flat {
        Value::bool(true)
    } else {
        below(builder, range_end, Value::u64(SHORT_ID_END))
    };
    let allowed = if kernel.cpu.candidate_widths.is_empty() {
        Value::u32(kernel.width)
    } else {
        worker_field(Type::i32(), offset_of!(Worker, widest))
    };
    let widest = builder.select(is_short, allowed, Value::u32(0));

    let (zero, one) = (Value::u64(0), Value::u64(1));
    let (again, finish) = (new_block(builder), new_block(builder));
    Builder::at_end(finish).ret_void();
    continue_if(builder, below(builder, first, end), finish);
    let left = Variable::holding(builder, builder.sub(end, first));
    let ids = [first, zero, zero].map(|id| Variable::holding(builder, id));
    builder.jump(again);

    builder.move_to_end(again);
    for dim in 0..2 {
        let id = ids[dim].get(builder);
        only_if(builder, builder.not(below(builder, id, counts[dim])), || {
            let carried = builder.add(ids[dim + 1].get(builder), builder.udiv(id, counts[dim]));
            ids[dim + 1].set(builder, carried);
            ids[dim].set(builder, builder.urem(id, counts[dim]));
        });
    }
    let group = ids.map(|id| id.get(builder));
    let mut taken = one;
    if versions.fuses {
        // A group of several rows of whole vectors is not fused, since its shape was chosen for the
        // cache.
        let is_row = equal(builder, builder.mul(full_size[1], full_size[2]), one);
        let width = versions.full.map_or(target.register_lanes(), |full| full.width);
        let is_whole = equal(builder, builder.urem(full_size[0], Value::u64(width.into())), zero);
        let most = minimum(builder, left.get(builder), builder.sub(counts[0], group[0]));
        taken = builder.select(builder.or(is_row, builder.not(is_whole)), most, one);
    }
    let size = [0, 1, 2].map(|dim| {
        let rest = builder.sub(global_size[dim], builder.mul(group[dim], full_size[dim]));
        let whole = builder.mul(full_size[dim], if dim == 0 { taken } else { one });
        if kernel.fixed_group().is_some() { whole } else { minimum(builder, rest, whole) }
    });
    let columns = [zero, size[0]];
    let mut call = Call { arguments, launch, worker, local_memory, scratch, group, size, columns };
    if kernel.cpu.is_flat {
        call = as_one_row(builder, call);
    }
    let is_whole = kernel.has_barriers || kernel.cpu.is_flat || versions.flat.is_some();
    run_group(builder, versions, call, widest, is_whole);

    ids[0].set(builder, builder.add(group[0], taken));
    left.set(builder, builder.sub(left.get(builder), taken));
    builder.branch(equal(builder, left.get(builder), zero), finish, again);
    if target.flushes {
        float_mode::flush_during(function);
    }
    function
}

/// Gives each version in turn the columns that suit it. With barriers or sub-groups, one version
/// takes all.
fn run_group(builder: &Builder, versions: Versions, call: Call, widest: Value, whole: bool) {
    let [zero, size] = call.columns;
    let run = |function, start, stop| {
        only_if(builder, below(builder, start, stop), || {
            builder.call(function, &Call { columns: [start, stop], ..call }.list());
        });
        stop
    };
    let is_allowed = |width| builder.not(below(builder, widest, Value::u32(width)));
    let mut done = zero;
    let run_whole_vectors = |Group { function, width, .. }, done| {
        let extra = builder.urem(builder.sub(size, done), Value::u64(width.into()));
        let is_cut = if whole { equal(builder, extra, zero) } else { Value::bool(true) };
        let fits = builder.and(is_allowed(width), is_cut);
        run(function, done, builder.select(fits, builder.sub(size, extra), done))
    };
    done = versions.full.map_or(done, |full| run_whole_vectors(full, done));
    if let Some(Group { function, width, .. }) = versions.masked {
        let fewest = if versions.scalar.is_some() { FEWEST_MASKED } else { 0 };
        let few = below(builder, builder.sub(size, done), Value::u64(fewest));
        let fits = builder.and(is_allowed(width), builder.not(few));
        done = run(function, done, builder.select(fits, size, done));
    }
    done = versions.jammed.map_or(done, |jammed| run_whole_vectors(jammed, done));
    if let Some(Group { function, .. }) = versions.flat {
        only_if(builder, equal(builder, done, zero), || {
            builder.call(function, &as_one_row(builder, call).list());
        });
    }
    if let Some(Group { function, .. }) = versions.scalar {
        run(function, done, size);
    }
}

fn as_one_row(builder: &Builder, call: Call) -> Call {
    let [x, y, z] = call.size;
    let (items, one) = (builder.mul(x, builder.mul(y, z)), Value::u64(1));
    Call { size: [items, one, one], columns: [Value::u64(0), items], ..call }
}
