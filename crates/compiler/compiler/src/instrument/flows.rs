//! Finds the pointer arguments that neither a kernel nor its descendants write through. Reads of
//! those cannot race, so the race detector of `sluice check` skips them, and they are most of what
//! most kernels do.
//!
//! This is an interprocedural may-write analysis with a work list. A write through a pointer that
//! an enqueued block, a *child*, has captured is propagated back to each pointer that its parents
//! may have stored in that capture.
//!
//! A pointer's *roots* are the pointers that it may be derived from, and that are derived from no
//! other.

use std::collections::{HashMap, HashSet};

use sluice_abi::checks::KernelChecks;

use super::access::Access;
use super::enqueue;
use super::provenance::{Origin, roots};
use crate::ir::Value;

/// Where a pointer comes from: a kernel's index, and an offset in its packed arguments. It is
/// `None` if that is not known.
type Source = Option<(usize, u32)>;

/// How pointers go from kernels to their children.
#[derive(Default)]
pub struct Flows {
    written: HashSet<Source>,
    /// Each place that enqueues: the child's index, and what may be stored at each offset.
    children: Vec<(usize, HashMap<u32, Vec<Source>>)>,
}

impl Flows {
    /// Records the writes and the enqueues of the kernel with this index. `item` is the code of one
    /// of its work-items.
    pub fn add(&mut self, index: usize, item: Value, accesses: &[Access]) {
        let source = |root| match Origin::of(root, item) {
            Origin::Argument(offset) => Some(Some((index, offset))),
            Origin::Unknown => Some(None),
            _ => None,
        };
        let sources = |pointer| roots(pointer).into_iter().filter_map(source).collect::<Vec<_>>();
        let writes = accesses.iter().filter(|access| access.mode.writes);
        self.written.extend(writes.flat_map(|access| sources(access.pointer())));
        for (child, captures) in enqueue::children(item) {
            let captures = captures.iter().map(|it| (it.offset, sources(it.store.operand(0))));
            self.children.push((child, captures.collect()));
        }
    }

    /// Sets `may_write` on each pointer. Returns whether one of unknown source is written through.
    pub fn mark_written(&mut self, kernels: &mut [KernelChecks]) -> bool {
        let mut work: Vec<_> = self.written.iter().copied().flatten().collect();
        while let Some((kernel, offset)) = work.pop() {
            let checks = &mut kernels[kernel];
            let pointer = checks.pointers.iter_mut().find(|pointer| pointer.offset == offset);
            pointer.expect("each pointer that is used has been traced").may_write = true;
            // A block's `local` parameters come after its captures.
            let is_capture = offset < checks.capture_bytes;
            for (_, captures) in self.children.iter().filter(|it| it.0 == kernel && is_capture) {
                for &source in captures.get(&offset).map_or(&[None][..], Vec::as_slice) {
                    if self.written.insert(source) {
                        work.extend(source);
                    }
                }
            }
        }
        self.written.contains(&None)
    }
}
