//! Buffers for `printf`. They are pinned, so the host reads them as soon as the kernel has ended.

use std::sync::{Arc, Mutex};

use sluice_device::{Allocation, Error, KernelLaunch, PRINT_BUFFER_BYTES};
use sluice_sched::lock;

use crate::context::Current;
use crate::pinned;

/// The addresses of the free buffers.
#[derive(Clone, Default)]
pub(crate) struct PrintBuffers(Arc<Mutex<Vec<u64>>>);

struct Lent {
    address: u64,
    owner: PrintBuffers,
}

impl PrintBuffers {
    /// Gives `launch` a buffer until it is dropped.
    pub fn lend(&self, current: &Current, launch: &mut KernelLaunch) -> Result<(), Error> {
        let free = lock(&self.0).pop();
        let address =
            free.map_or_else(|| pinned::allocate(current, PRINT_BUFFER_BYTES as u64), Ok)?;
        // SAFETY: the buffer has the right size, is mapped at this address, and was free.
        unsafe { launch.print_into(Box::new(Lent { address, owner: self.clone() })) };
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
        lock(&self.owner.0).push(self.address);
    }
}
