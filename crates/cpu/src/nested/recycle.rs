//! Free lists that are private to a thread, yet do not hoard.
//!
//! One thread may make what another frees. So a list that grows long passes a batch to a shared
//! [`Depot`], and one that runs out looks there first. The depot's lock is taken once a batch.

use std::sync::Mutex;

use sluice_sched::lock;

/// How many things move at once.
pub const BATCH: usize = 64;

/// One thread's free things, of one class.
pub struct Spares<T>(Vec<T>);

/// Free things of each class, for any thread.
pub struct Depot<T>(Mutex<Vec<Vec<T>>>);

impl<T> Default for Spares<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Default for Depot<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Spares<T> {
    /// A free thing. If there is none anywhere, `make` adds some to the list, or fails to.
    #[inline]
    pub fn take(
        &mut self,
        depot: &Depot<T>,
        class: usize,
        make: impl FnOnce(&mut Vec<T>),
    ) -> Option<T> {
        if self.0.is_empty() {
            self.restock(depot, class, make);
        }
        self.0.pop()
    }

    #[inline]
    pub fn put(&mut self, thing: T, depot: &Depot<T>, class: usize) {
        self.0.push(thing);
        if self.0.len() >= 2 * BATCH {
            self.shed(depot, class);
        }
    }

    #[cold]
    fn restock(&mut self, depot: &Depot<T>, class: usize, make: impl FnOnce(&mut Vec<T>)) {
        if let Some(stock) = lock(&depot.0).get_mut(class) {
            self.0.extend(stock.drain(stock.len().saturating_sub(BATCH)..));
        }
        if self.0.is_empty() {
            make(&mut self.0);
        }
    }

    /// The oldest go, since the newest are in this core's cache.
    #[cold]
    fn shed(&mut self, depot: &Depot<T>, class: usize) {
        let mut classes = lock(&depot.0);
        if classes.len() <= class {
            classes.resize_with(class + 1, Vec::new);
        }
        classes[class].extend(self.0.drain(..BATCH));
    }
}
