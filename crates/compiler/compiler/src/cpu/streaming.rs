//! Finds the stores that may be non-temporal, and so bypass the cache.
//!
//! An ordinary store first reads its cache line. If a launch writes more than the cache holds, the
//! line is evicted before it is used again, so that read is wasted. The compiler only marks
//! candidates: the runtime knows the sizes, and so makes the decision for each launch.
//!
//! A *primitive* is a call of an undefined function that stands for a built-in, such as
//! `get_local_id` or `barrier`, until a back end replaces it.

use super::legality::Analysis;
use super::pointers::{is_local, origin};
use super::target::{LINE_BYTES, Target};
use super::widen::is_dense_access;
use crate::Primitive;
use crate::ir::{Opcode, Value};

/// The stores in which `width` SIMD lanes, one for each work-item, fill whole cache lines of a
/// buffer that the kernel only writes.
pub fn candidates(target: &Target, analysis: &Analysis, width: u32) -> Vec<Value> {
    let Analysis { cfg, divergence } = analysis;
    // Non-temporal stores are fenced only after the kernel returns, so the kernel must not be able
    // to signal that they are done.
    let may_publish = |found: Value| {
        found.is_atomic()
            || found.is(Opcode::LLVMCall)
                && found.has_side_effects()
                && Primitive::called_by(found) != Some(Primitive::Barrier)
    };
    if cfg.instructions().any(|(_, found)| may_publish(found)) {
        return Vec::new();
    }
    let fills_lines = |node, store: Value| {
        store.is(Opcode::LLVMStore)
            && !store.is_volatile()
            && cfg.enclosing_loops(node).next().is_none()
            && is_dense_access(store, divergence, target.layout)
            && (bytes(target, store) * u64::from(width)).is_multiple_of(LINE_BYTES)
    };
    let accesses = cfg.instructions().filter_map(|(node, it)| Some((node, it, it.address()?)));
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

/// How much one work-item writes with `store`.
pub fn bytes(target: &Target, store: Value) -> u64 {
    target.layout.store_size(store.operand(0).ty())
}
