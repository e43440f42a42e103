//! Adds the store with which a grid tells the host that it has started, and so that the kernel
//! before it on the stream has ended.
//!
//! Between the kernels of one CUDA graph, this is far cheaper than a stream operation. The grid's
//! first thread does it, if the launch parameter gives an address.

use std::mem::offset_of;

use sluice_abi::gpu::GpuLaunch;

use crate::ir::{Builder, IntPredicate, Opcode, Type, Value, space};

/// Adds it to the start of an entry whose first parameter is a [`GpuLaunch`]. This comes after
/// optimising, so that a store to an unknown address gets in the way of nothing.
pub fn add_store(entry: Value) {
    let is_code = |instruction: &Value| !instruction.is(Opcode::LLVMAlloca);
    let start = entry.entry_block();
    let rest = start.instructions().into_iter().find(is_code).expect("it ends").split_before();
    start.terminator().expect("the block was just split").erase();
    let [choose, store] = [(); 2].map(|()| entry.append_block(""));

    let builder = Builder::at_end(start);
    let field = |offset: usize| {
        let place = builder.offset(entry.parameters()[0], Value::u64(offset as u64));
        builder.load_invariant(Type::i64(), place, 8)
    };
    let is_zero = |value: Value| builder.icmp(IntPredicate::LLVMIntEQ, value, value.ty().zero());
    let address = field(offset_of!(GpuLaunch, signal_address));
    builder.branch(is_zero(address), rest, choose);

    builder.move_to_end(choose);
    let ids = ["tid.x", "tid.y", "tid.z", "ctaid.x", "ctaid.y", "ctaid.z"]
        .map(|name| builder.intrinsic(&format!("llvm.nvvm.read.ptx.sreg.{name}"), &[], &[]));
    let any_id = ids.into_iter().fold(Value::u32(0), |any, id| builder.or(any, id));
    builder.branch(is_zero(any_id), store, rest);

    builder.move_to_end(store);
    let address = builder.inttoptr(address, Type::ptr_in(space::GLOBAL));
    builder.store(field(offset_of!(GpuLaunch, signal_value)), address, 8).set_volatile(true);
    builder.jump(rest);
}
