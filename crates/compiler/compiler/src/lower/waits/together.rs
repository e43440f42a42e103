//! Suspends a whole group, whose work-items share barriers, sub-group functions or local memory.
//!
//! Only some of them may wait, while the others are at a barrier or have ended. So the code becomes
//! a state machine, which runs in *rounds*. A *stop* is a wait, a barrier or a sub-group function,
//! and has a *key*, which says who goes first:
//!
//! ```text
//! loop {
//!   least = the least key in the group      // the only real barrier
//!   if least is ENDED: return
//!   if least is SUSPENDED: save, enqueue the continuation, and return
//!   if key == least: run from `point` to the next stop, and set both
//! }
//! ```
//!
//! The continuation is a child of one group of the same shape. It restores local memory and each
//! work-item's *frame* of live values, and enters the same loop.

use std::mem::offset_of;

use sluice_abi::launch::MEMORY_ALIGN;
use sluice_abi::nested::{
    GROUP_CONTROL_BYTES, KEY_ENDED, KEY_RUNNABLE, KEY_SUSPENDED, SuspendedItem,
};

use super::frame::{Frames, Region, offset};
use super::stops::{self, Stop};
use crate::ir::{Builder, IntPredicate, Linkage, Module, Opcode, Type, Value, space};
use crate::lower::library;
use crate::{Primitive, local_variables};

/// Whether the work-items of `item` can only be suspended with their group.
pub fn is_needed(module: &Module, item: Value) -> bool {
    let is_shared = |it: Primitive| {
        it.needs_sub_group() || matches!(it, Primitive::Barrier | Primitive::LocalArguments)
    };
    Primitive::any_in(item, is_shared) || !local_variables::used_by(module, item).is_empty()
}

/// Gives `item` both ways in: a new group's, and that of the block with index `continuation`. The
/// next index is that of its waker. Returns the size of the continuation's arguments.
pub fn build(module: &Module, item: Value, continuation: u32) -> u32 {
    let (int, long, void) = (Type::i32(), Type::i64(), Type::void());
    let (control, variable_bytes) = gather_local_variables(module, item);
    let cut = stops::cut(item, true);
    let ends: Vec<_> =
        item.instructions().into_iter().filter(|it| it.is(Opcode::LLVMRet)).collect();

    let builder = Builder::before(item.entry_block().terminator().expect("the block is finished"));
    let call = |name, to, with: &[Value]| library::call(module, &builder, name, to, with);
    let local = Region {
        start: builder.cast(Opcode::LLVMAddrSpaceCast, control, Type::ptr()),
        bytes: call("__sluice_local_bytes", long, &[variable_bytes]),
    };
    let frames = Frames::new(module, &cut, size_of::<SuspendedItem>() as u64, Some(local));
    let variable = |value: Value| {
        let slot = Builder::at_start(item).alloca(int, 4);
        builder.store(value, slot, 4);
        slot
    };
    let [point, key, round] = [0, KEY_RUNNABLE, 0].map(Value::u32).map(variable);
    builder.store(long.zero(), cut.event, 8);
    let frame = Builder::at_start(item).alloca(long.array(frames.words.into()), 8);
    let header = [
        (cut.event, long, offset_of!(SuspendedItem, event) as u64),
        (key, int, offset_of!(SuspendedItem, key) as u64),
        (point, int, offset_of!(SuspendedItem, point) as u64),
    ];
    let group = [control, variable_bytes, frame, Value::u32(frames.words)];
    let [begin, restored, next_round, choose, run, save, suspend, resume, end] =
        [(); 9].map(|()| item.append_block(""));

    for stop in &cut.stops {
        builder.move_to_end(stop.leave().block());
        builder.store(stop.point, point, 4);
        builder.store(Value::u32(stop.key), key, 4);
        builder.jump(next_round);
    }
    for old in ends {
        builder.move_before(old);
        builder.store(int.zero(), point, 4);
        builder.store(Value::u32(KEY_ENDED), key, 4);
        builder.jump(next_round);
        builder.move_to_end(end);
        old.erase();
    }
    builder.move_to_end(end);
    builder.ret_void();

    for (from, to) in [(begin, cut.start), (restored, next_round)] {
        builder.move_to_end(from);
        call("__sluice_begin_rounds", void, &[control]);
        builder.jump(to);
    }

    builder.move_to_end(next_round);
    let own = builder.load(int, key, 4);
    let least = call("__sluice_next_round", int, &[control, own, round]);
    builder.switch(
        least,
        choose,
        &[(Value::u32(KEY_ENDED), end), (Value::u32(KEY_SUSPENDED), save)],
    );

    builder.move_to_end(choose);
    builder.branch(builder.icmp(IntPredicate::LLVMIntEQ, own, least), run, next_round);
    builder.move_to_end(run);
    cut.switch(&builder, builder.load(int, point, 4), None, |_, stop| stop.after);

    builder.move_to_end(save);
    for (slot, ty, at) in header {
        builder.store(builder.load(ty, slot, 4), offset(&builder, frame, at), 4);
    }
    cut.switch(&builder, builder.load(int, point, 4), Some(suspend), |builder, stop: &Stop| {
        frames.save(builder, stop, frame);
        suspend
    });
    builder.move_to_end(suspend);
    let blocks = [continuation, continuation + 1].map(Value::u32);
    call("__sluice_suspend_group", void, &[&group[..], &blocks].concat());
    builder.ret_void();

    builder.move_to_end(resume);
    let status = call("__sluice_resume_group", int, &[&group[..], &item.parameters()].concat());
    builder.store(status, cut.status, 4);
    for (slot, ty, at) in header {
        builder.store(builder.load(ty, offset(&builder, frame, at), 4), slot, 4);
    }
    cut.switch(&builder, builder.load(int, point, 4), Some(restored), |builder, stop: &Stop| {
        frames.restore(builder, stop, frame);
        restored
    });
    cut.enter(resume, begin);
    8
}

/// Moves the `local` variables of `item` into one, after the group's control. Both back ends put the
/// `local` arguments straight after that, so all can be saved as one run of bytes. Returns the
/// variable and its size.
fn gather_local_variables(module: &Module, item: Value) -> (Value, Value) {
    let own_bytes = local_variables::bytes(module, item).next_multiple_of(MEMORY_ALIGN.into());
    let bytes = u64::from(GROUP_CONTROL_BYTES) + own_bytes;
    let ty = Type::i8().array(bytes);
    let all = module.add_variable("sluice_local_memory", ty, space::LOCAL);
    all.set_initializer(ty.undef());
    all.set_linkage(Linkage::LLVMInternalLinkage);
    all.set_alignment(MEMORY_ALIGN);
    let builder = Builder::at_start(item);
    local_variables::place(module, item, |at| {
        offset(&builder, all, u64::from(GROUP_CONTROL_BYTES) + at)
    });
    (all, Value::u32(bytes as u32))
}
