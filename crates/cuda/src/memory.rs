//! Device memory.
//!
//! `cuMemFree` waits for running kernels, and holds up other threads' launches meanwhile. The
//! stream-ordered allocator does neither, so memory comes from a pool, on an empty stream.

use std::sync::Mutex;

use cudarc::driver::sys::{self, CUdevice, CUmemPool_attribute, CUmemPoolProps};
use sluice_device::Error;
use sluice_sched::lock;

use crate::context::{Current, Handle, StreamHandle};
use crate::driver::{cuda, cuda_get};

/// How much freed memory the pool keeps for reuse.
const RETAINED_BYTES: u64 = 256 << 20;

pub(crate) struct Pool {
    handle: Handle<sys::CUmemPoolHandle_st>,
    stream: StreamHandle,
    /// Dropped allocations. Even freeing can wait behind a module load, so it is left for later.
    released: Mutex<Vec<u64>>,
}

impl Pool {
    pub fn new(current: &Current, device: CUdevice) -> Result<Self, Error> {
        let mut retained = RETAINED_BYTES;
        // SAFETY: zero is each property's default, and the threshold is a 64-bit attribute.
        let handle = unsafe {
            let mut properties: CUmemPoolProps = std::mem::zeroed();
            properties.allocType = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
            properties.location.type_ = sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
            properties.location.id = device;
            let handle = cuda_get!(cuMemPoolCreate(&raw const properties))?;
            let threshold = CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
            cuda!(cuMemPoolSetAttribute(handle, threshold, (&raw mut retained).cast()))?;
            Handle(handle)
        };
        Ok(Self { handle, stream: current.new_stream()?, released: Mutex::default() })
    }

    pub fn allocate(&self, current: &Current, size: usize) -> Result<u64, Error> {
        self.free_released(current);
        // SAFETY: the pool and the stream live for ever. Synchronising makes the memory valid on
        // every stream, and takes no time because this one holds no work.
        unsafe {
            let address = cuda_get!(cuMemAllocFromPoolAsync(size, self.handle.0, self.stream.0))?;
            cuda!(cuStreamSynchronize(self.stream.0))?;
            Ok(address)
        }
    }

    /// Leaves an allocation to be freed later.
    pub fn release(&self, address: u64) {
        lock(&self.released).push(address);
    }

    pub fn has_released(&self) -> bool {
        !lock(&self.released).is_empty()
    }

    pub fn free_released(&self, _: &Current) {
        let released = std::mem::take(&mut *lock(&self.released));
        for &address in &released {
            // SAFETY: each job that used the address held its allocation until it had ended.
            unsafe { sys::cuMemFreeAsync(address, self.stream.0) };
        }
        if !released.is_empty() {
            // SAFETY: the stream lives for ever. The pool gives back its excess on this call.
            unsafe { sys::cuStreamSynchronize(self.stream.0) };
        }
    }
}
