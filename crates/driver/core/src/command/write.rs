//! Writes from host memory.
//!
//! The specification lets a write that does not block read its source at any time until it ends.
//! NVIDIA's driver reads a small one during the call, and programs have come to refill their array
//! straight afterwards. So a small write takes a snapshot of its source, unless something that it
//! waits for may yet fill that.
//!
//! A `Request` is a queue and a wait list that are about to be given a command, and `Enqueued` is
//! that command once it is in the queue. `Pending` is a command that waits for its predecessors,
//! and `Ancestors` describes those: whether they have ended, and what host memory they may write.
//! `Uses` are the references that a command holds until it ends, and an `Access` is the range of a
//! memory object that it writes.

use std::ops::Range;
use std::sync::Arc;

use sluice_device::{Command, Memory, Region, Transfer};
use sluice_sched::{Ancestors, Completion, Work};
use smallvec::smallvec;

use super::pending::Pending;
use super::{Access, Enqueued, Request};
use crate::ready::Uses;

/// The most bytes that a write takes at the call.
const SNAPSHOT_BYTES: u64 = 64 << 10;

/// A write, and the snapshot that it reads if it has one.
struct Write(Pending, Option<Arc<Vec<u8>>>);

impl Work for Write {
    fn start(self, completion: Completion) {
        let Self(pending, snapshot) = self;
        pending.start_holding(Uses::from_iter(snapshot.map(|bytes| bytes as _)), completion);
    }
}

impl Request<'_> {
    /// Enqueues a transfer that is not empty, from the addresses in `source` to `target`.
    pub(super) fn write_from(
        self,
        mut transfer: Transfer,
        source: Range<u64>,
        target: Access,
    ) -> Enqueued {
        debug_assert!(!transfer.extent.contains(&0));
        let is_small = transfer.extent.iter().product::<u64>() <= SNAPSHOT_BYTES;
        let backend = self.queue.device().backend;
        let (request, accesses) = (self.writing_to(&transfer.target, &target), smallvec![target]);
        request.push_with(request.device_placement(), |ancestors: &Ancestors| {
            // A write that runs before the call returns needs no snapshot. It must have nothing to
            // wait for: no earlier command, and no migration from a device's memory.
            let runs_in_the_call = ancestors.have_ended()
                && !self.queue.context().has_device_memory()
                && backend.runs_at_once(&Command::Transfer(transfer));
            let needs_snapshot =
                is_small && !self.is_blocking && !runs_in_the_call && !ancestors.may_write(&source);
            // SAFETY: the source is the application's, which must keep it valid, and no
            // command that the write is ordered after can be changing it.
            let snapshot = needs_snapshot.then(|| unsafe { take_snapshot(&mut transfer) });
            Write(request.pending(Command::Transfer(transfer), accesses), snapshot)
        })
    }
}

/// Copies the rows of the source together, and makes the transfer read them there.
///
/// # Safety
/// The source must be in host memory, and valid to read.
unsafe fn take_snapshot(transfer: &mut Transfer) -> Arc<Vec<u8>> {
    let [width, rows, slices] = transfer.extent;
    let mut bytes = Vec::<u8>::with_capacity((width * rows * slices) as usize);
    for slice in 0..slices {
        for row in 0..rows {
            let start = std::ptr::with_exposed_provenance(transfer.source.row(row, slice) as usize);
            // SAFETY: the caller vouches for each row.
            bytes.extend_from_slice(unsafe { std::slice::from_raw_parts(start, width as usize) });
        }
    }
    let address = bytes.as_ptr().expose_provenance() as u64;
    transfer.source =
        Region { memory: Memory::Host, address, row_pitch: width, slice_pitch: width * rows };
    Arc::new(bytes)
}
