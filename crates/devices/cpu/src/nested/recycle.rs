//! Free lists that are private to a thread, yet do not hoard.
//!
//! One thread may make what another frees. So a list that grows long passes a parcel to a shared
//! [`Depot`], and one that runs out looks there first. The depot's lock is taken once a parcel.

use std::sync::Mutex;

use sluice_sched::lock;

/// How many things are made at once.
pub const BATCH: usize = if cfg!(models) { 4 } else { 64 };
/// How many move at once.
const PARCEL: usize = 256;
/// How many a thread keeps. That covers what a piece of a parent takes and its children give back,
/// so in a steady state they stay in one core's cache.
const MOST_KEPT: usize = 4 * PARCEL;

/// One thread's free things, of one class.
pub struct Spares<T>(Vec<T>);

/// Parcels of free things of each class, for any thread.
pub struct Depot<T>(Mutex<Vec<Vec<Vec<T>>>>);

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
        if self.0.len() >= MOST_KEPT {
            self.shed(depot, class);
        }
    }

    #[cold]
    fn restock(&mut self, depot: &Depot<T>, class: usize, make: impl FnOnce(&mut Vec<T>)) {
        let parcel = lock(&depot.0).get_mut(class).and_then(Vec::pop);
        match parcel {
            Some(parcel) => self.0.extend(parcel),
            None => make(&mut self.0),
        }
    }

    /// The oldest go, since the newest are in this core's cache.
    #[cold]
    fn shed(&mut self, depot: &Depot<T>, class: usize) {
        let parcel = self.0.drain(..PARCEL).collect();
        let mut classes = lock(&depot.0);
        if classes.len() <= class {
            classes.resize_with(class + 1, Vec::new);
        }
        classes[class].push(parcel);
    }
}
