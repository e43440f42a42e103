//! The memory that a thread lends to the kernels it runs.

use std::ptr::{null, null_mut};

use sluice_abi::cpu::Worker;
use sluice_abi::launch::{MEMORY_ALIGN, Range};
use sluice_abi::program::Kernel;
use sluice_device::Error;

use crate::memory::Buffer;

/// An idle thread keeps no more than this.
const KEPT_BYTES: usize = 16 << 20;

/// One thread's local memory and scratch, grown on demand.
#[derive(Default)]
pub struct Workspace(Option<Buffer>);

impl Workspace {
    /// Room for one group of `kernel`, whose `local` arguments take `local_bytes`. It is valid
    /// until the next call.
    pub fn lend(
        &mut self,
        kernel: &Kernel,
        range: &Range,
        local_bytes: u32,
    ) -> Result<Worker, Error> {
        let aligned = |bytes: u32| bytes.next_multiple_of(MEMORY_ALIGN) as usize;
        let local = aligned(kernel.local_bytes) + aligned(local_bytes);
        let needed = local.saturating_add(kernel.scratch_bytes(range.local_size) as usize);
        if needed > self.size() {
            self.grow(needed, kernel)?;
        }
        let start = self.0.as_ref().map_or(null_mut(), |buffer| buffer.start().as_ptr());
        Ok(Worker { local_memory: start, scratch: start.wrapping_add(local), calls: null() })
    }

    /// Gives back what an unusually greedy kernel took.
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
