//! What all objects have in common.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use sluice_sched::ForkSafe;

/// The first field of every object, whose address is the object's handle. The layer that gives
/// out handles fills it in.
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

/// Callbacks that run, newest first, when their object is destroyed.
#[derive(Default)]
pub struct Destructors(ForkSafe<Vec<Box<dyn FnOnce() + Send>>>);

impl Destructors {
    /// Adds a callback.
    pub fn push(&self, callback: impl FnOnce() + Send + 'static) {
        self.0.write().push(Box::new(callback));
    }
}

impl Drop for Destructors {
    fn drop(&mut self) {
        if self.0.read().is_empty() {
            return;
        }
        let callbacks = std::mem::take(&mut *self.0.write());
        callbacks.into_iter().rev().for_each(|callback| callback());
    }
}
