//! Keeps the flags of each barrier, which say what memory it orders. The library drops them, since
//! every barrier orders all memory on Sluice, but a program may not count on that.
//!
//! Before inlining, a call of a *marker* with the flags is put in front of each of the program's
//! barriers. Afterwards it is matched with the barrier that follows it, and erased.

use std::collections::{HashMap, HashSet};

use sluice_abi::item_checks::{GLOBAL_FENCE, LOCAL_FENCE};

use super::markers::Marker;
use crate::Primitive;
use crate::ir::Value;

/// Each barrier of `item` with its flags, as `i32`. One that is part of another built-in function,
/// such as `work_group_reduce_add`, is taken to order everything.
pub fn with_flags(item: Value) -> Vec<(Value, Value)> {
    let mut flags = HashMap::new();
    for marker in Marker::Fences.all_in(item) {
        flags.extend(next_barrier(marker).map(|barrier| (barrier, marker.operand(0))));
        marker.erase();
    }
    let all = Value::u32((LOCAL_FENCE | GLOBAL_FENCE) as u32);
    let barriers = item.instructions().into_iter().filter(|&it| is_barrier(it));
    barriers.map(|barrier| (barrier, flags.get(&barrier).copied().unwrap_or(all))).collect()
}

pub fn is_barrier(instruction: Value) -> bool {
    Primitive::called_by(instruction) == Some(Primitive::Barrier)
}

/// Only a fence, perhaps behind a test of the scope, lies between a marker and its barrier.
fn next_barrier(marker: Value) -> Option<Value> {
    let (mut seen, mut work) = (HashSet::new(), vec![marker]);
    while let Some(start) = work.pop() {
        let mut rest = std::iter::successors(Some(start), |instruction| instruction.next());
        if let Some(barrier) = rest.find(|&it| is_barrier(it)) {
            return Some(barrier);
        }
        let next = start.block().successors().into_iter().filter(|&block| seen.insert(block));
        work.extend(next.filter_map(|block| block.first()));
    }
    None
}
