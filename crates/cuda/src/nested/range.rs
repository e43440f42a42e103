//! Device addresses that are reserved at once, and backed with memory as they are needed.
//!
//! Unlike allocating and freeing, mapping and unmapping never wait for a running kernel, and that
//! kernel can use new memory at once.

use cudarc::driver::sys::{
    self, CUdevice, CUmemAccess_flags, CUmemAccessDesc, CUmemAllocationGranularity_flags,
    CUmemAllocationProp, CUmemAllocationType, CUmemLocationType,
};
use sluice_device::Error;

use crate::context::Current;
use crate::driver::{cuda, cuda_get};

/// The addresses stay reserved for the rest of the process.
pub(super) struct GrowingRange {
    pub address: u64,
    pub reserved_bytes: u64,
    device: CUdevice,
    granularity: u64,
    /// Where each mapped piece ends. The first starts at `address`.
    ends: Vec<u64>,
}

fn memory_on(device: CUdevice) -> CUmemAllocationProp {
    // SAFETY: zero is each property's default.
    let mut properties: CUmemAllocationProp = unsafe { std::mem::zeroed() };
    properties.type_ = CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type_ = CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
    properties.location.id = device;
    properties
}

impl GrowingRange {
    pub fn reserve(_: &Current, device: CUdevice, bytes: u64) -> Result<Self, Error> {
        let least = CUmemAllocationGranularity_flags::CU_MEM_ALLOC_GRANULARITY_MINIMUM;
        // SAFETY: a context is current, and the size is a multiple of the granularity.
        unsafe {
            let granularity: usize =
                cuda_get!(cuMemGetAllocationGranularity(&memory_on(device), least))?;
            let granularity = granularity as u64;
            let reserved_bytes = bytes.next_multiple_of(granularity);
            let address = cuda_get!(cuMemAddressReserve(reserved_bytes as usize, 0, 0, 0))?;
            Ok(Self { address, reserved_bytes, device, granularity, ends: Vec::new() })
        }
    }

    pub fn mapped_bytes(&self) -> u64 {
        self.ends.last().copied().unwrap_or(0)
    }

    /// Backs at least the first `bytes`, or else the whole range.
    pub fn grow(&mut self, _: &Current, bytes: u64) -> Result<(), Error> {
        let end = bytes.next_multiple_of(self.granularity).min(self.reserved_bytes);
        let start = self.mapped_bytes();
        if end <= start {
            return Ok(());
        }
        let (address, size) = (self.address + start, (end - start) as usize);
        let properties = memory_on(self.device);
        let access = CUmemAccessDesc {
            location: properties.location,
            flags: CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
        };
        // SAFETY: the piece is reserved, aligned and not mapped. Once the handle is released, the
        // memory lasts as long as its mapping.
        unsafe {
            let memory = cuda_get!(cuMemCreate(size, &raw const properties, 0))?;
            let mapped = cuda!(cuMemMap(address, size, 0, memory, 0));
            sys::cuMemRelease(memory);
            mapped?;
            if let Err(error) = cuda!(cuMemSetAccess(address, size, &raw const access, 1)) {
                sys::cuMemUnmap(address, size);
                return Err(error);
            }
        }
        self.ends.push(end);
        Ok(())
    }

    /// Frees the pieces that end past `bytes`, but never the first.
    ///
    /// # Safety
    /// The device must not be using them.
    pub unsafe fn shrink(&mut self, _: &Current, bytes: u64) {
        while let [.., start, end] = self.ends[..]
            && end > bytes
        {
            // SAFETY: this is one whole mapping, which nothing uses.
            unsafe { sys::cuMemUnmap(self.address + start, (end - start) as usize) };
            self.ends.pop();
        }
    }
}
