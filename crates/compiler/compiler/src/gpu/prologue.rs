//! Adds what every grid does before its kernel's own code.
//!
//! - From compute capability 9.0 on, it waits for the grid before it on the stream. That lets the
//!   host use *programmatic dependent launch*, which overlaps the launch with that grid's end.
//! - If the launch parameter gives addresses, the first thread stores the time and a *signal*
//!   there. The signal tells the host that the kernel before has ended. Both are far cheaper than
//!   the stream operations that would do the same.

use std::mem::offset_of;

use sluice_abi::gpu::{GpuLaunch, REPORT_ONLY};

use crate::ir::{Builder, IntPredicate, Opcode, Type, Value, space};

/// Adds it to the start of an entry whose first parameter is a [`GpuLaunch`]. This comes after
/// optimising, so that a store to an unknown address gets in the way of nothing.
pub fn add(entry: Value, capability: u32) {
    let is_code = |instruction: &Value| !instruction.is(Opcode::LLVMAlloca);
    let start = entry.entry_block();
    let rest = start.instructions().into_iter().find(is_code).expect("it ends").split_before();
    start.terminator().expect("the block was just split").erase();
    let [choose, first, end] = [(); 3].map(|()| entry.append_block(""));

    let builder = Builder::at_end(start);
    let register = |name| builder.intrinsic(&format!("llvm.nvvm.read.ptx.sreg.{name}"), &[], &[]);
    let field = |offset: usize| {
        let place = builder.offset(entry.parameters()[0], Value::u64(offset as u64));
        builder.load_invariant(Type::i64(), place, 8)
    };
    let equal = |left, right| builder.icmp(IntPredicate::LLVMIntEQ, left, right);
    let is_zero = |value: Value| equal(value, value.ty().zero());
    if capability >= 90 {
        builder.intrinsic("llvm.nvvm.griddepcontrol.wait", &[], &[]);
    }
    let [stamp, signal] =
        [offset_of!(GpuLaunch, stamp_address), offset_of!(GpuLaunch, signal_address)].map(field);
    builder.branch(is_zero(builder.or(stamp, signal)), rest, choose);

    builder.move_to_end(choose);
    let ids = ["tid.x", "tid.y", "tid.z", "ctaid.x", "ctaid.y", "ctaid.z"].map(register);
    let any_id = ids.into_iter().fold(Value::u32(0), |any, id| builder.or(any, id));
    builder.branch(is_zero(any_id), first, rest);

    builder.move_to_end(first);
    let value = field(offset_of!(GpuLaunch, signal_value));
    for (address, stored) in [(stamp, register("globaltimer")), (signal, value)] {
        let [store, next] = [(); 2].map(|()| entry.append_block(""));
        builder.branch(is_zero(address), next, store);
        builder.move_to_end(store);
        let address = builder.inttoptr(address, Type::ptr_in(space::GLOBAL));
        builder.store(stored, address, 8).set_volatile(true);
        builder.jump(next);
        builder.move_to_end(next);
    }
    // This way out also keeps the assembler from moving a load of read-only memory ahead of the
    // wait, since the load is no longer sure to be reached.
    builder.branch(is_zero(builder.and(value, Value::u64(REPORT_ONLY))), rest, end);
    Builder::at_end(end).ret_void();
}
