//! Pairs a load with the store that replaces its value, as in `sum[i] += x`. Whatever races with
//! the load races with the store too, so one report serves for both.

use crate::Primitive;
use crate::instrument::access::Access;
use crate::ir::{Opcode, Value};

/// The store to the address of `load` that follows it in its block, unless something between them
/// may write memory or wait for other work-items.
pub fn store_after(load: Value) -> Option<Value> {
    let interrupts = |it: &Value| {
        it.is(Opcode::LLVMFence)
            || Primitive::called_by(*it).is_some_and(|it| !it.is_pure())
            || Access::all_of(*it).iter().any(|it| it.mode.writes || it.mode.is_atomic)
    };
    let mut rest = std::iter::successors(load.next(), |instruction| instruction.next());
    let store = rest.find(interrupts).filter(|it| it.is(Opcode::LLVMStore))?;
    (load.is(Opcode::LLVMLoad) && store.operand(1) == load.operand(0)).then_some(store)
}
