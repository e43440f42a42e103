//! Device memory as the core holds it. Dropping it leaves the freeing to the progress thread.

use sluice_device::{Allocation, Error};
use sluice_sched::lock;

use super::Engine;
use crate::context::Current;
use crate::mirror::Place;

struct Plain {
    engine: &'static Engine,
    address: u64,
}

struct Mirror {
    engine: &'static Engine,
    place: Place,
}

impl Engine {
    pub fn allocate(&'static self, size: usize) -> Result<impl Allocation, Error> {
        let address = self.insist(|current| self.pool.allocate(current, size))?;
        Ok(Plain { engine: self, address })
    }

    /// Memory with a twin on the host, which the GPUs `peers` can use too.
    pub fn allocate_mirror(
        &'static self,
        size: usize,
        peers: &[i32],
    ) -> Result<impl Allocation + use<>, Error> {
        let device = self.description.handle;
        let place =
            self.insist(|current| self.mirrors.take(current, device, size as u64, peers))?;
        Ok(Mirror { engine: self, place })
    }

    /// Gives back all dropped memory, also any that another thread has begun to.
    pub(super) fn free_released(&self, current: &Current) {
        let _turn = lock(&self.freeing);
        self.pool.free_released(current);
        self.mirrors.free_released(current);
    }

    /// An application that has released memory may count on having it again at once.
    fn insist<T>(&self, allocate: impl Fn(&Current) -> Result<T, Error>) -> Result<T, Error> {
        let current = self.enter()?;
        allocate(&current).or_else(|_| {
            self.free_released(&current);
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
