//! OpenCL's buffers, and the host memory that a non-blocking transfer may use.
//!
//! `handle!` defines a type that owns one reference to an object. `call!` and `create!` call an
//! OpenCL function and give a `Result`, and `query` supplies the last three arguments of a
//! `clGet*Info`.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ops::Range;

use opencl_sys::*;

use crate::loader::Result;
use crate::query;

handle!(
    /// A memory object.
    Memory(cl_mem), clRetainMemObject, clReleaseMemObject
);

/// A buffer of `T`.
#[derive(Clone, Debug)]
pub struct Buffer<T> {
    memory: Memory,
    element: PhantomData<T>,
}

impl<T> Buffer<T> {
    /// Takes over one reference.
    ///
    /// # Safety
    /// `memory` must be a memory object, and the caller must own that reference.
    pub unsafe fn adopt(memory: cl_mem) -> Self {
        // SAFETY: the conditions are the same.
        Self { memory: unsafe { Memory::adopt(memory) }, element: PhantomData }
    }

    /// Its handle.
    pub fn raw(&self) -> cl_mem {
        self.memory.0
    }

    /// Asks the driver for its size in bytes.
    pub fn try_size(&self) -> Result<usize> {
        // SAFETY: `query` passes room of the size that it states.
        query::value(|size, value, needed| unsafe {
            call!(clGetMemObjectInfo(self.raw(), CL_MEM_SIZE, size, value, needed))
        })
    }

    /// Its size in bytes.
    #[track_caller]
    pub fn size(&self) -> usize {
        self.try_size().unwrap()
    }

    /// A sub-buffer of these elements.
    #[track_caller]
    pub fn part(&self, elements: Range<usize>) -> Self {
        let region = [elements.start, elements.len()].map(|count| count * size_of::<T>());
        let (kind, region) = (CL_BUFFER_CREATE_TYPE_REGION, region.as_ptr().cast());
        // SAFETY: the array is laid out as a `cl_buffer_region`, and the result has one reference.
        unsafe { Self::adopt(create!(clCreateSubBuffer(self.raw(), 0, kind, region)).unwrap()) }
    }
}

/// Host memory that a command may use after the call that enqueued it has returned.
///
/// # Safety
/// The memory must stay allocated while any command may use it, and must not be behind a reference
/// that forbids the driver to read and write it.
pub unsafe trait HostMemory: Copy {
    /// What it is an array of.
    type Element;

    /// Its size in bytes, and its address.
    fn size_and_address(self) -> (usize, *mut c_void);
}
