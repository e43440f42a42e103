//! Allocations of device memory, as buffers and shared virtual memory (SVM) hold them.
//!
//! Freeing is deferred, since a driver call may block. Dropping an allocation only puts it on a
//! list, which is emptied by the progress thread (the one that polls the GPU) or by the next
//! allocation. Each holds a [`Lease`], which keeps the GPU started.
//!
//! The `Engine` is the state of one GPU. Its `pool` is a CUDA memory pool, and its `svm_arena`
//! hands out `Block`s of memory that it maps through CUDA's virtual memory management. A
//! `CurrentContext` is proof that the CUDA context is current on this thread.

use std::sync::Arc;

use sluice_abi::gpu::GPU_BUFFER_PADDING;
use sluice_device::{Allocation, Error, Pixels};
use sluice_os::lock;

use super::Engine;
use super::Garbage;
use super::lifetime::Lease;
use crate::context::CurrentContext;
use crate::svm_arena::{Block, Sharing};
use crate::textures::{GpuTextures, Layout, Objects};

/// Memory from CUDA's stream-ordered allocator.
struct PoolAllocation {
    engine: Lease,
    address: u64,
    size: usize,
}

/// A block of the host's memory that the GPU may pin.
struct HostAllocation {
    engine: Lease,
    address: u64,
}

/// Memory that Sluice maps itself: SVM, or any on a GPU that has no memory pools.
struct ArenaAllocation {
    engine: Lease,
    block: Block,
}

impl Engine {
    /// Memory for a buffer, with the padding that speculated loads may read.
    pub fn allocate(&'static self, size: usize) -> Result<Arc<dyn Allocation>, Error> {
        let size = size.saturating_add(GPU_BUFFER_PADDING);
        if !self.description.has_memory_pools {
            return self.allocate_mapped(size, &Sharing::default());
        }
        // A GPU that was given up after a fault may still be using what was released.
        let address = match self.lost.get().is_none().then(|| self.pool.reuse(size)).flatten() {
            Some(address) => address,
            None => self.retry_after_freeing(|current| self.pool.allocate(current, size))?,
        };
        Ok(Arc::new(PoolAllocation { engine: self.lease(), address, size }))
    }

    /// Host memory that transfers will come to pin. The GPU need not have been started.
    pub fn allocate_host(&'static self, size: usize) -> Option<Arc<dyn Allocation>> {
        let address = self.host_memory.allocate(size as u64)?;
        Some(Arc::new(HostAllocation { engine: self.lease(), address }))
    }

    /// Texture objects for an image, if the GPU can filter its pixels and has the memory.
    pub fn textures(&'static self, pixels: Pixels) -> Option<GpuTextures> {
        let layout = Layout::of(&pixels)?;
        // An array of a released image may be waiting to be freed.
        self.collect_garbage();
        if self.has_much_garbage() {
            return None;
        }
        let objects =
            self.retry_after_freeing(|current| Objects::new(current, &layout, &pixels)).ok()?;
        let lease = self.lease();
        let discard = move |objects| lease.discard(Garbage::Textures(objects));
        Some(GpuTextures::new(objects, pixels, discard))
    }

    /// SVM: device memory, and host pages at the same address. The GPUs `peers` can use it too.
    pub fn allocate_svm(
        &'static self,
        size: usize,
        peers: Vec<i32>,
    ) -> Result<Arc<dyn Allocation>, Error> {
        self.allocate_mapped(size, &Sharing { has_host_pages: true, peers })
    }

    fn allocate_mapped(
        &'static self,
        size: usize,
        sharing: &Sharing,
    ) -> Result<Arc<dyn Allocation>, Error> {
        let device = self.description.handle;
        let block = self.retry_after_freeing(|current| {
            self.svm_arena.take(current, device, size as u64, sharing)
        })?;
        Ok(Arc::new(ArenaAllocation { engine: self.lease(), block }))
    }

    /// Gives back dropped memory, but unless `all` is set keeps some that may soon be wanted. If
    /// another thread is already freeing some, this waits for it.
    pub(super) fn free_released(&self, all: bool) {
        let _exclusive = lock(&self.freeing);
        if (self.pool.is_untidy() || self.svm_arena.has_released())
            && let Ok(current) = self.enter()
        {
            self.pool.tidy(&current, all);
            self.svm_arena.free_released(&current);
        }
    }

    /// If `allocate` fails, does the deferred freeing and tries once more. An application that has
    /// released memory may count on having it again at once.
    fn retry_after_freeing<T>(
        &'static self,
        allocate: impl Fn(&CurrentContext) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let current = self.enter()?;
        allocate(&current).or_else(|_| {
            self.collect_garbage();
            self.free_released(true);
            allocate(&current)
        })
    }
}

impl Allocation for PoolAllocation {
    fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for PoolAllocation {
    fn drop(&mut self) {
        self.engine.free_later(|| self.engine.pool.release(self.address, self.size));
    }
}

impl Allocation for HostAllocation {
    fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for HostAllocation {
    fn drop(&mut self) {
        self.engine.free_later(|| self.engine.host_memory.release(self.address));
    }
}

impl Allocation for ArenaAllocation {
    fn address(&self) -> u64 {
        self.block.address
    }
}

impl Drop for ArenaAllocation {
    fn drop(&mut self) {
        self.engine.free_later(|| self.engine.svm_arena.release(self.block.clone()));
    }
}
