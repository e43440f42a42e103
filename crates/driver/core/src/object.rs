//! What all OpenCL objects have in common: the header that a handle points at, and destructor
//! callbacks.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use sluice_os::ForkSafe;
use sluice_sched::{Reservation, notify};

use crate::{Error, Result};

/// The first field of every object, whose address is the object's handle. `sluice-icd`, the crate
/// of C entry points, which gives out the handles, fills it in.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Header {
    /// Where the loader finds the entry points.
    pub dispatch: AtomicUsize,
    /// Says what kind of object this is, or 0.
    pub tag: AtomicU32,
    /// How many references the application holds.
    pub references: AtomicU32,
}

impl Header {
    /// The object's handle as a number. Kernels know a device queue by it.
    pub fn address(&self) -> u64 {
        std::ptr::from_ref(self).expose_provenance() as u64
    }
}

impl Drop for Header {
    /// Makes a stale handle invalid, until its memory is used again.
    fn drop(&mut self) {
        self.tag.store(0, Ordering::Release);
    }
}

/// Starts the thread that runs callbacks for destruction, errors and builds, and keeps it alive
/// until the `Reservation` is dropped. So a call fails now if there is no thread to be had, and a
/// callback is never lost later.
pub fn reserve_thread() -> Result<Reservation> {
    Reservation::for_notification().map_err(|_| Error::OutOfResources)
}

/// Callbacks that run on another thread, newest first, once their object is destroyed: `notify`
/// hands them to that thread. `ForkSafe` is a lock that stays usable in a forked child.
#[derive(Default)]
pub(crate) struct Destructors(ForkSafe<Vec<Box<dyn FnOnce() + Send>>>);

impl Destructors {
    /// Adds a callback to those of `owner`. `kept` is dropped only after it has run.
    pub fn push(
        &self,
        owner: &Arc<impl Send + Sync + 'static>,
        kept: impl Send + 'static,
        callback: impl FnOnce() + Send + 'static,
    ) -> Result<()> {
        let thread = reserve_thread()?;
        // The callback is given the handle, so no new object may have that address until it has
        // run. A weak reference holds the address, and not the object.
        let address = Arc::downgrade(owner);
        self.0.write().push(Box::new(move || {
            callback();
            drop((kept, address, thread));
        }));
        Ok(())
    }
}

impl Drop for Destructors {
    fn drop(&mut self) {
        if self.0.read().is_empty() {
            return;
        }
        let callbacks = std::mem::take(&mut *self.0.write());
        notify(|| callbacks.into_iter().rev().for_each(|callback| callback()));
    }
}
