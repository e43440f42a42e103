//! Device memory as the core holds it. Dropping it leaves the freeing to the progress thread.

use std::sync::Arc;

use sluice_device::{Allocation, Error};
use sluice_sched::lock;

use super::Engine;
use super::lifetime::Lease;
use crate::context::Current;
use crate::mirror::{Place, Sharing};

struct Plain {
    engine: Lease,
    address: u64,
}

struct Mirror {
    engine: Lease,
    place: Place,
}

impl Engine {
    pub fn allocate(&'static self, size: usize) -> Result<Arc<dyn Allocation>, Error> {
        if !self.description.has_memory_pools {
            return self.allocate_mapped(size, &Sharing::default());
        }
        let address = self.insist(|current| self.pool.allocate(current, size))?;
        Ok(Arc::new(Plain { engine: self.lease(), address }))
    }

    /// Memory with a twin on the host, which the GPUs `peers` can use too.
    pub fn allocate_shared(
        &'static self,
        size: usize,
        peers: Vec<i32>,
    ) -> Result<Arc<dyn Allocation>, Error> {
        self.allocate_mapped(size, &Sharing { has_twin: true, peers })
    }

    fn allocate_mapped(
        &'static self,
        size: usize,
        sharing: &Sharing,
    ) -> Result<Arc<dyn Allocation>, Error> {
        let device = self.description.handle;
        let place =
            self.insist(|current| self.mirrors.take(current, device, size as u64, sharing))?;
        Ok(Arc::new(Mirror { engine: self.lease(), place }))
    }

    /// Gives back all dropped memory, also any that another thread has begun to.
    pub(super) fn free_released(&self) {
        let _turn = lock(&self.freeing);
        if (self.pool.has_released() || self.mirrors.has_released())
            && let Ok(current) = self.enter()
        {
            self.pool.free_released(&current);
            self.mirrors.free_released(&current);
        }
    }

    /// An application that has released memory may count on having it again at once.
    fn insist<T>(&self, allocate: impl Fn(&Current) -> Result<T, Error>) -> Result<T, Error> {
        let current = self.enter()?;
        allocate(&current).or_else(|_| {
            self.free_released();
            allocate(&current)
        })
    }
}

impl Allocation for Plain {
    fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for Plain {
    fn drop(&mut self) {
        self.engine.discard(|| self.engine.pool.release(self.address));
    }
}

impl Allocation for Mirror {
    fn address(&self) -> u64 {
        self.place.address
    }
}

impl Drop for Mirror {
    fn drop(&mut self) {
        self.engine.discard(|| self.engine.mirrors.release(self.place.clone()));
    }
}
