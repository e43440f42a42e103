//! A small pool of buffers that kernels write their `printf` output to. They are pinned, so the
//! host reads them as soon as the kernel has ended.
//!
//! A *job* is an OpenCL command that is ready to run. A `CurrentContext` is proof that the CUDA
//! context is current on this thread.

use std::sync::{Arc, Mutex};

use sluice_device::{Allocation, Command, Error, Job, KernelLaunch, PRINT_BUFFER_BYTES};
use sluice_os::lock;

use crate::context::CurrentContext;
use crate::pinned;

/// Pinned memory cannot be swapped out, so further launches that print wait for a buffer.
const MOST_BUFFERS: usize = 8;

#[derive(Default)]
pub(crate) struct PrintBuffers {
    /// How many have been allocated.
    count: usize,
    free: Arc<Mutex<Vec<u64>>>,
}

/// A buffer that a launch has. Dropping it puts it back on the free list.
struct Lent {
    address: u64,
    free: Arc<Mutex<Vec<u64>>>,
}

impl PrintBuffers {
    /// Whether `job` needs no buffer, or can have one now.
    pub fn has_room_for(&self, job: &Job) -> bool {
        self.count < MOST_BUFFERS
            || !matches!(&job.command, Command::Launch(launch) if launch.prints())
            || !lock(&self.free).is_empty()
    }

    /// Gives `launch` a buffer, which comes back when the launch is dropped.
    pub fn lend(
        &mut self,
        current: &CurrentContext,
        launch: &mut KernelLaunch,
    ) -> Result<(), Error> {
        let free = lock(&self.free).pop();
        let address = match free {
            Some(address) => address,
            None => pinned::allocate(current, PRINT_BUFFER_BYTES as u64)?,
        };
        self.count += usize::from(free.is_none());
        // SAFETY: the buffer has the right size, is mapped at this address, and was free.
        unsafe { launch.print_into(Box::new(Lent { address, free: self.free.clone() })) };
        Ok(())
    }
}

impl Allocation for Lent {
    fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        lock(&self.free).push(self.address);
    }
}
