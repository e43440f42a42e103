//! Free lists in two levels, as in TCMalloc: one for each thread, and a central one behind them.
//!
//! One thread may allocate what another frees. So a [`LocalFreeList`] that grows long passes a
//! batch of items to the [`CentralFreeList`], and one that runs out looks there first. The central
//! lock is taken once a batch. Items of different size classes are kept apart.
//!
//! They hold the memory and the events of child kernels, which kernels make with `enqueue_kernel`.

use std::sync::Mutex;

use sluice_os::lock;

/// How many items a caller makes at once. It is small under the model checker `loom` (`models`).
pub const BATCH: usize = if cfg!(models) { 4 } else { 64 };
/// How many move between a local list and the central one at once.
const TRANSFER_BATCH: usize = 256;
/// How many a thread keeps. A parent kernel takes fewer than this before it is paused for its
/// children to run and free theirs, so in a steady state the items stay in one core's cache.
const MOST_KEPT: usize = 4 * TRANSFER_BATCH;

/// One thread's free items, of one class.
pub struct LocalFreeList<T>(Vec<T>);

/// For each size class, batches of free items that any thread may take.
pub struct CentralFreeList<T>(Mutex<Vec<Vec<Vec<T>>>>);

impl<T> Default for LocalFreeList<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Default for CentralFreeList<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> LocalFreeList<T> {
    /// A free item. If there is none anywhere, `make` adds some to the list, or fails to.
    #[inline]
    pub fn take(
        &mut self,
        central: &CentralFreeList<T>,
        class: usize,
        make: impl FnOnce(&mut Vec<T>),
    ) -> Option<T> {
        if self.0.is_empty() {
            self.refill(central, class, make);
        }
        self.0.pop()
    }

    #[inline]
    pub fn put(&mut self, item: T, central: &CentralFreeList<T>, class: usize) {
        self.0.push(item);
        if self.0.len() >= MOST_KEPT {
            self.release_to_central(central, class);
        }
    }

    #[cold]
    fn refill(
        &mut self,
        central: &CentralFreeList<T>,
        class: usize,
        make: impl FnOnce(&mut Vec<T>),
    ) {
        let batch = lock(&central.0).get_mut(class).and_then(Vec::pop);
        match batch {
            Some(batch) => self.0.extend(batch),
            None => make(&mut self.0),
        }
    }

    /// The oldest go, since the newest are in this core's cache.
    #[cold]
    fn release_to_central(&mut self, central: &CentralFreeList<T>, class: usize) {
        let batch = self.0.drain(..TRANSFER_BATCH).collect();
        let mut classes = lock(&central.0);
        if classes.len() <= class {
            classes.resize_with(class + 1, Vec::new);
        }
        classes[class].push(batch);
    }
}
