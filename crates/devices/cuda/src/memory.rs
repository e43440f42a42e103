//! Device memory for buffers, from CUDA's stream-ordered allocator, with deferred freeing.
//!
//! `cuMemFree` waits for running kernels, and holds up other threads' launches meanwhile. The
//! stream-ordered allocator does neither, so memory comes from a pool, on an empty stream.
//!
//! Programs make and release the same temporary buffers again and again. So a released allocation is
//! kept briefly, to be reused with no call to the driver. The pool keeps all that it is given back
//! while allocations go on, since mapping memory takes longer than a kernel that fills it.
//!
//! A `CurrentContext` is proof that the CUDA context is current on this thread.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use cudarc::driver::sys::{self, CUdevice, CUmemPool_attribute, CUmemPoolProps};
use sluice_device::Error;
use sluice_os::{IDLE_LIFE, lock};

use crate::context::{CurrentContext, Handle, StreamHandle};
use crate::driver::{cuda, cuda_get};

/// How much freed memory the pool keeps once allocations have stopped.
const RETAINED_BYTES: usize = 256 << 20;
/// How long a released allocation waits for another of its size.
pub(crate) const REUSE_TIME: Duration = Duration::from_millis(100);
/// Released allocations go back to the pool before a new one is made, if there are more than this
/// many or they hold more than [`RETAINED_BYTES`].
const MOST_RELEASED: usize = 256;

#[derive(Default)]
pub(crate) struct MemoryPool {
    /// Present while the GPU is started, if it has pools.
    handles: Mutex<Option<(Handle<sys::CUmemPoolHandle_st>, StreamHandle)>>,
    /// Dropped allocations, oldest first. Even freeing can wait behind a module load, so it is left
    /// for later.
    released: Mutex<Vec<Released>>,
    /// When the pool was last given memory back, unless it has been trimmed since.
    freed_at: Mutex<Option<Instant>>,
}

struct Released {
    address: u64,
    size: usize,
    time: Instant,
}

impl MemoryPool {
    /// The pool will keep up to `most_kept` bytes of freed memory.
    pub fn create(
        &self,
        current: &CurrentContext,
        device: CUdevice,
        mut most_kept: u64,
    ) -> Result<(), Error> {
        let stream = current.new_stream()?;
        // SAFETY: zero is each property's default, and the threshold is a 64-bit attribute.
        let thresholded = unsafe {
            let mut properties: CUmemPoolProps = std::mem::zeroed();
            properties.allocType = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
            properties.location.type_ = sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
            properties.location.id = device;
            let pool = cuda_get!(cuMemPoolCreate(&raw const properties))?;
            *lock(&self.handles) = Some((Handle(pool), stream));
            let threshold = CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
            cuda!(cuMemPoolSetAttribute(pool, threshold, (&raw mut most_kept).cast()))
        };
        thresholded.inspect_err(|_| self.destroy(current))
    }

    /// Gives back all its memory. Every allocation has been released.
    pub fn destroy(&self, current: &CurrentContext) {
        self.free_released(current, Duration::ZERO);
        *lock(&self.freed_at) = None;
        if let Some((pool, _)) = lock(&self.handles).take() {
            // SAFETY: the pool is live, and has just been forgotten.
            let _ = unsafe { cuda!(cuMemPoolDestroy(pool.0)) };
        }
    }

    /// A released allocation of exactly this size.
    pub fn reuse(&self, size: usize) -> Option<u64> {
        let mut released = lock(&self.released);
        let index = released.iter().rposition(|it| it.size == size)?;
        Some(released.remove(index).address)
    }

    pub fn allocate(&self, current: &CurrentContext, size: usize) -> Result<u64, Error> {
        let released = lock(&self.released);
        let bytes: usize = released.iter().map(|it| it.size).sum();
        let has_many = released.len() > MOST_RELEASED || bytes > RETAINED_BYTES;
        drop(released);
        if has_many {
            self.free_released(current, Duration::ZERO);
        }
        let (pool, stream) = lock(&self.handles).expect("the GPU is started");
        // SAFETY: the pool and the stream last as long as the context. Synchronising makes the
        // memory valid on every stream, and takes no time because this one holds no work.
        unsafe {
            let address = cuda_get!(cuMemAllocFromPoolAsync(size, pool.0, stream.0))?;
            cuda!(cuStreamSynchronize(stream.0)).inspect_err(|_| self.release(address, size))?;
            Ok(address)
        }
    }

    /// Leaves an allocation to be reused, or freed later. No job is using it.
    pub fn release(&self, address: u64, size: usize) {
        lock(&self.released).push(Released { address, size, time: Instant::now() });
    }

    /// Whether [`Self::tidy`] has anything to do, now or later.
    pub fn is_untidy(&self) -> bool {
        !lock(&self.released).is_empty() || lock(&self.freed_at).is_some()
    }

    /// Gives the driver the memory that has not been wanted for a while, or with `all` all that is
    /// not in use.
    pub fn tidy(&self, current: &CurrentContext, all: bool) {
        self.free_released(current, if all { Duration::ZERO } else { REUSE_TIME });
        let is_due =
            lock(&self.freed_at).take_if(|time| all || time.elapsed() >= IDLE_LIFE).is_some();
        if is_due && let Some((pool, _)) = *lock(&self.handles) {
            // SAFETY: the pool lasts as long as the context.
            let _ = unsafe { cuda!(cuMemPoolTrimTo(pool.0, if all { 0 } else { RETAINED_BYTES })) };
        }
    }

    /// Gives the pool the allocations that were released at least `age` ago.
    fn free_released(&self, _: &CurrentContext, age: Duration) {
        let Some((_, stream)) = *lock(&self.handles) else { return };
        let (now, mut released) = (Instant::now(), lock(&self.released));
        let count = released.partition_point(|it| now.saturating_duration_since(it.time) >= age);
        let old: Vec<_> = released.drain(..count).collect();
        drop(released);
        for Released { address, .. } in old {
            // SAFETY: each job that used the address held its allocation until it had ended.
            let _ = unsafe { cuda!(cuMemFreeAsync(address, stream.0)) };
        }
        if count > 0 {
            // SAFETY: the stream lasts as long as the context. This gives back the pool's excess.
            let _ = unsafe { cuda!(cuStreamSynchronize(stream.0)) };
            *lock(&self.freed_at) = Some(now);
        }
    }
}
