//! Stores that may bypass the cache.
//!
//! An ordinary store first reads its cache line. If a launch writes more than the cache holds, that
//! read is all that the cache gives it. The device knows the sizes, and so makes the decision.

use super::analysed::Analysed;
use super::pointers::{is_local, origin};
use super::target::{LINE_BYTES, Target};
use super::widen::is_dense_access;
use crate::Primitive;
use crate::ir::{Opcode, Value};

/// The stores in which `width` lanes fill whole lines of a buffer that the kernel only writes.
pub fn candidates(target: &Target, analysed: &Analysed, width: u32) -> Vec<Value> {
    let Analysed { flow, spread } = analysed;
    // Nothing orders such a store until the thread has left the kernel.
    let may_publish = |found: Value| {
        found.is_atomic()
            || found.is(Opcode::LLVMCall)
                && found.has_side_effects()
                && Primitive::called_by(found) != Some(Primitive::Barrier)
    };
    if flow.instructions().any(|(_, found)| may_publish(found)) {
        return Vec::new();
    }
    let fills_lines = |node, store: Value| {
        store.is(Opcode::LLVMStore)
            && !store.is_volatile()
            && flow.loops_around(node).next().is_none()
            && is_dense_access(store, spread, target.layout)
            && (bytes(target, store) * u64::from(width)).is_multiple_of(LINE_BYTES)
    };
    let accesses = flow.instructions().filter_map(|(node, it)| Some((node, it, it.address()?)));
    let (stores, others): (Vec<_>, Vec<_>) =
        accesses.partition(|&(node, access, _)| fills_lines(node, access));
    let is_alone = |&&(_, store, pointer): &&(_, Value, Value)| {
        let buffer = origin(pointer);
        buffer.is(Opcode::LLVMLoad)
            && !is_local(pointer)
            && others.iter().all(|other| origin(other.2) != buffer)
            && stores.iter().all(|other| other.1 == store || other.2 != pointer)
    };
    stores.iter().filter(is_alone).map(|found| found.1).collect()
}

/// How much one item writes with `store`.
pub fn bytes(target: &Target, store: Value) -> u64 {
    target.layout.store_size(store.operand(0).ty())
}
