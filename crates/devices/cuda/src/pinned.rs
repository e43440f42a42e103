//! Pinned host memory, which the GPU can reach, and a slab allocator of *slots*: pieces of it
//! through which small transfers are staged.
//!
//! It is reused, and freed only with the CUDA context, since freeing it waits for running kernels.
//!
//! A `CurrentContext` is proof that the CUDA context is current on this thread.

use std::ffi::c_void;

use cudarc::driver::sys;
use sluice_device::Error;

use crate::context::CurrentContext;
use crate::driver::cuda_get;

/// The largest transfer that goes through one slot.
pub(crate) const LARGEST_SLOT: u64 = 256 << 10;
const SMALLEST_SLOT: u64 = 4 << 10;
const SIZE_CLASSES: usize = (LARGEST_SLOT / SMALLEST_SLOT).ilog2() as usize + 1;
/// Pinning is slow for each call, so slots are cut from pieces of this size.
const SLAB: u64 = 512 << 10;

/// Pins `size` new bytes. With unified addressing, the host and the GPU use the same address.
pub(crate) fn allocate(_: &CurrentContext, size: u64) -> Result<u64, Error> {
    let flags = sys::CU_MEMHOSTALLOC_DEVICEMAP;
    // SAFETY: a context is current.
    let address: *mut c_void = unsafe { cuda_get!(cuMemHostAlloc(size as usize, flags))? };
    Ok(address as u64)
}

/// Room to stage one small transfer.
pub(crate) struct Slot {
    pub address: u64,
    class: usize,
}

/// The free slots of each power-of-two size.
#[derive(Default)]
pub(crate) struct Slots([Vec<u64>; SIZE_CLASSES]);

impl Slots {
    pub fn take(&mut self, current: &CurrentContext, size: u64) -> Result<Slot, Error> {
        debug_assert!(size <= LARGEST_SLOT);
        let size = size.max(SMALLEST_SLOT).next_power_of_two();
        let class = (size / SMALLEST_SLOT).ilog2() as usize;
        let free = &mut self.0[class];
        if let Some(address) = free.pop() {
            return Ok(Slot { address, class });
        }
        let slab = allocate(current, SLAB)?;
        free.extend((slab + size..slab + SLAB).step_by(size as usize));
        Ok(Slot { address: slab, class })
    }

    pub fn give_back(&mut self, slot: Slot) {
        self.0[slot.class].push(slot.address);
    }
}
