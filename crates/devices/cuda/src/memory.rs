//! Device memory for buffers, from CUDA's stream-ordered allocator, with deferred freeing.
//!
//! `cuMemFree` waits for running kernels, and holds up other threads' launches meanwhile. The
//! stream-ordered allocator does neither, so memory comes from a pool, on an empty stream.
//!
//! A `CurrentContext` is proof that the CUDA context is current on this thread.

use std::sync::Mutex;

use cudarc::driver::sys::{self, CUdevice, CUmemPool_attribute, CUmemPoolProps};
use sluice_device::Error;
use sluice_os::lock;

use crate::context::{CurrentContext, Handle, StreamHandle};
use crate::driver::{cuda, cuda_get};

/// How much freed memory the pool keeps for reuse.
const RETAINED_BYTES: u64 = 256 << 20;

#[derive(Default)]
pub(crate) struct MemoryPool {
    /// Present while the GPU is started, if it has pools.
    handles: Mutex<Option<(Handle<sys::CUmemPoolHandle_st>, StreamHandle)>>,
    /// Dropped allocations. Even freeing can wait behind a module load, so it is left for later.
    released: Mutex<Vec<u64>>,
}

impl MemoryPool {
    pub fn create(&self, current: &CurrentContext, device: CUdevice) -> Result<(), Error> {
        let stream = current.new_stream()?;
        let mut retained = RETAINED_BYTES;
        // SAFETY: zero is each property's default, and the threshold is a 64-bit attribute.
        let thresholded = unsafe {
            let mut properties: CUmemPoolProps = std::mem::zeroed();
            properties.allocType = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
            properties.location.type_ = sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
            properties.location.id = device;
            let pool = cuda_get!(cuMemPoolCreate(&raw const properties))?;
            *lock(&self.handles) = Some((Handle(pool), stream));
            let threshold = CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
            cuda!(cuMemPoolSetAttribute(pool, threshold, (&raw mut retained).cast()))
        };
        thresholded.inspect_err(|_| self.destroy(current))
    }

    /// Gives back all its memory. Every allocation has been released.
    pub fn destroy(&self, current: &CurrentContext) {
        self.free_released(current);
        if let Some((pool, _)) = lock(&self.handles).take() {
            // SAFETY: the pool is live, and has just been forgotten.
            let _ = unsafe { cuda!(cuMemPoolDestroy(pool.0)) };
        }
    }

    pub fn allocate(&self, current: &CurrentContext, size: usize) -> Result<u64, Error> {
        self.free_released(current);
        let (pool, stream) = lock(&self.handles).expect("the GPU is started");
        // SAFETY: the pool and the stream last as long as the context. Synchronising makes the
        // memory valid on every stream, and takes no time because this one holds no work.
        unsafe {
            let address = cuda_get!(cuMemAllocFromPoolAsync(size, pool.0, stream.0))?;
            cuda!(cuStreamSynchronize(stream.0)).inspect_err(|_| self.release(address))?;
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

    pub fn free_released(&self, _: &CurrentContext) {
        let Some((_, stream)) = *lock(&self.handles) else { return };
        let released = std::mem::take(&mut *lock(&self.released));
        for &address in &released {
            // SAFETY: each job that used the address held its allocation until it had ended.
            let _ = unsafe { cuda!(cuMemFreeAsync(address, stream.0)) };
        }
        if !released.is_empty() {
            // SAFETY: the stream lasts as long as the context. This gives back the pool's excess.
            let _ = unsafe { cuda!(cuStreamSynchronize(stream.0)) };
        }
    }
}
