//! Host memory for transfers that do not block.

use std::ffi::c_void;

use bytemuck::Pod;
use sluice_opencl::HostMemory;

/// Host memory that outlives the test, so a command may use it at any time.
#[derive(Clone, Copy, Debug)]
pub struct Host<T>(*mut [T]);

impl<T: Pod> Host<T> {
    /// Memory that holds `values`.
    pub fn new(values: impl Into<Vec<T>>) -> Self {
        Self(Box::into_raw(values.into().into_boxed_slice()))
    }

    /// Frees the memory, which is otherwise leaked.
    ///
    /// # Safety
    /// No command may be using it, and no copy of `self` may be used again.
    pub(crate) unsafe fn free(self) {
        // SAFETY: it came from a box, and the caller says that nothing else has it.
        drop(unsafe { Box::from_raw(self.0) });
    }

    /// Its first byte.
    pub fn pointer(self) -> *mut c_void {
        self.0.cast()
    }

    /// Its size in bytes.
    pub fn size(self) -> usize {
        self.0.len() * size_of::<T>()
    }

    /// What it holds now. No command may be writing it.
    pub fn get(self) -> Vec<T> {
        // SAFETY: the memory is leaked, and any bytes are a valid `T`.
        unsafe { (*self.0).to_vec() }
    }

    /// Replaces what it holds. No command may be using it.
    pub fn set(self, values: &[T]) {
        // SAFETY: the memory is leaked, and nothing holds a reference to it.
        unsafe { (*self.0).copy_from_slice(values) }
    }
}

// SAFETY: the memory is leaked, and is reached only through this raw pointer.
unsafe impl<T: Pod> HostMemory for Host<T> {
    type Element = T;

    fn size_and_address(self) -> (usize, *mut c_void) {
        (self.size(), self.pointer())
    }
}
