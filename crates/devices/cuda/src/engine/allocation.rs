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

use sluice_device::{Allocation, Error};
use sluice_os::lock;

use super::Engine;
use super::lifetime::Lease;
use crate::context::CurrentContext;
use crate::svm_arena::{Block, Sharing};

/// Memory from CUDA's stream-ordered allocator.
struct PoolAllocation {
    engine: Lease,
    address: u64,
}

/// Memory that Sluice maps itself: SVM, or any on a GPU that has no memory pools.
struct ArenaAllocation {
    engine: Lease,
    block: Block,
}

impl Engine {
    pub fn allocate(&'static self, size: usize) -> Result<Arc<dyn Allocation>, Error> {
        if !self.description.has_memory_pools {
            return self.allocate_mapped(size, &Sharing::default());
        }
        let address = self.retry_after_freeing(|current| self.pool.allocate(current, size))?;
        Ok(Arc::new(PoolAllocation { engine: self.lease(), address }))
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

    /// Gives back all dropped memory. If another thread is already freeing some, this waits for it.
    pub(super) fn free_released(&self) {
        let _exclusive = lock(&self.freeing);
        if (self.pool.has_released() || self.svm_arena.has_released())
            && let Ok(current) = self.enter()
        {
            self.pool.free_released(&current);
            self.svm_arena.free_released(&current);
        }
    }

    /// If `allocate` fails, does the deferred freeing and tries once more. An application that has
    /// released memory may count on having it again at once.
    fn retry_after_freeing<T>(
        &self,
        allocate: impl Fn(&CurrentContext) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let current = self.enter()?;
        allocate(&current).or_else(|_| {
            self.free_released();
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
        self.engine.free_later(|| self.engine.pool.release(self.address));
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
