//! A growable range of device memory that never moves. All its addresses are reserved at once,
//! through CUDA's virtual memory management, and backed with memory as they are needed.
//!
//! A `CurrentContext` is proof that the CUDA context is current on this thread.

use cudarc::driver::sys::CUdevice;
use sluice_device::Error;

use crate::context::CurrentContext;
use crate::virtual_memory;

pub(super) struct GrowingRange {
    pub address: u64,
    pub reserved_bytes: u64,
    device: CUdevice,
    granularity: u64,
    /// Where each mapped piece ends. The first starts at `address`.
    ends: Vec<u64>,
}

impl GrowingRange {
    pub fn reserve(current: &CurrentContext, device: CUdevice, bytes: u64) -> Result<Self, Error> {
        let granularity = virtual_memory::granularity(current, device)?;
        let reserved_bytes = bytes.next_multiple_of(granularity);
        let address = virtual_memory::reserve(current, reserved_bytes)?;
        Ok(Self { address, reserved_bytes, device, granularity, ends: Vec::new() })
    }

    pub fn mapped_bytes(&self) -> u64 {
        self.ends.last().copied().unwrap_or(0)
    }

    /// Backs at least the first `bytes`, or else the whole range.
    pub fn grow(&mut self, current: &CurrentContext, bytes: u64) -> Result<(), Error> {
        let end = bytes.next_multiple_of(self.granularity).min(self.reserved_bytes);
        let start = self.mapped_bytes();
        if end <= start {
            return Ok(());
        }
        let piece = (self.address + start, end - start);
        // SAFETY: the piece is reserved, and follows the last that is mapped.
        unsafe { virtual_memory::map(current, piece, self.device, &[])? };
        self.ends.push(end);
        Ok(())
    }

    /// Frees all its memory, and its addresses.
    ///
    /// # Safety
    /// The device must not be using it.
    pub unsafe fn free(mut self, current: &CurrentContext) {
        // SAFETY: the caller's promise. Shrinking leaves only the first piece.
        unsafe {
            self.shrink(current, 0);
            if let Some(&end) = self.ends.first() {
                virtual_memory::unmap(current, (self.address, end));
            }
            virtual_memory::free(current, (self.address, self.reserved_bytes));
        }
    }

    /// Frees the pieces that end past `bytes`, but never the first.
    ///
    /// # Safety
    /// The device must not be using them.
    pub unsafe fn shrink(&mut self, current: &CurrentContext, bytes: u64) {
        while let [.., start, end] = self.ends[..]
            && end > bytes
        {
            // SAFETY: this is one whole mapping, which nothing uses.
            unsafe { virtual_memory::unmap(current, (self.address + start, end - start)) };
            self.ends.pop();
        }
    }
}
