//! The memory that a thread provides to the work-groups that it runs, one group at a time.
//!
//! One allocation holds two areas: the group's `local` memory, and its *scratch*, where compiled
//! code keeps large private arrays and the values that are live across a barrier. Each area has
//! padding (*slack*) on both sides, since vector code may read just past it and write the same
//! bytes back.
//!
//! The addresses reach compiled code in a `Worker`, the per-thread state that a kernel runs with.

use std::ptr::{null, null_mut};

use sluice_abi::cpu::{MAX_LOCAL_BYTES, SLACK_BYTES, Worker};
use sluice_abi::launch::{MEMORY_ALIGN, Range};
use sluice_abi::program::Kernel;
use sluice_device::Error;

use crate::memory::Buffer;

/// An idle thread keeps no more than this.
const KEPT_BYTES: usize = 16 << 20;
const SLACK: usize = SLACK_BYTES as usize;

/// One thread's local memory and scratch, grown on demand.
#[derive(Default)]
pub struct Workspace(Option<Buffer>);

impl Workspace {
    /// Makes room for one group of `kernel`, whose `local` arguments take `local_bytes`. The
    /// addresses in the result are valid until the workspace is next changed.
    #[inline]
    pub fn lend(
        &mut self,
        kernel: &Kernel,
        range: &Range,
        local_bytes: u32,
    ) -> Result<Worker, Error> {
        let local = kernel.local_bytes.next_multiple_of(MEMORY_ALIGN) + local_bytes;
        // Compiled code takes a generic pointer to be `local` if it is within `MAX_LOCAL_BYTES` of
        // the area's start, so nothing else may lie there.
        let local = local.max(MAX_LOCAL_BYTES).next_multiple_of(MEMORY_ALIGN) as usize;
        let scratch = kernel.scratch_bytes(range.local_size) as usize;
        let needed = scratch.saturating_add(local + 3 * SLACK);
        if needed > self.size() {
            self.grow(needed, kernel)?;
        }
        let start = self.0.as_ref().map_or(null_mut(), |buffer| buffer.start().as_ptr());
        let local_memory = start.wrapping_add(SLACK);
        Ok(Worker {
            local_memory,
            scratch: local_memory.wrapping_add(local + SLACK),
            // By default a kernel has no functions for `enqueue_kernel`, runs at the vector width
            // that the compiler chose, and makes no non-temporal stores.
            calls: null(),
            services: null(),
            device: null_mut(),
            inline_queues: [0; 2],
            inlined_children: 0,
            inlined_late_children: 0,
            widest: kernel.initial_width(),
            streams: false,
        })
    }

    /// Frees the memory if some kernel needed an unusual amount.
    pub fn trim(&mut self) {
        if self.size() > KEPT_BYTES {
            self.0 = None;
        }
    }

    fn size(&self) -> usize {
        self.0.as_ref().map_or(0, Buffer::size)
    }

    #[cold]
    fn grow(&mut self, needed: usize, kernel: &Kernel) -> Result<(), Error> {
        self.0 = None;
        let size = if needed < KEPT_BYTES { needed.next_power_of_two() } else { needed };
        let buffer = Buffer::new(size).map_err(|_| {
            Error::OutOfResources(format!(
                "a work-group of kernel `{}` needs {needed} bytes of private and local memory, \
                 which cannot be had",
                kernel.name
            ))
        })?;
        self.0 = Some(buffer);
        Ok(())
    }
}
