//! OpenCL's platforms and devices, and what they say of themselves.
//!
//! `call!` calls an OpenCL function and gives a `Result`, and `query` supplies the last three
//! arguments of a `clGet*Info`.

use std::ptr::null_mut;

use opencl_sys::*;

use crate::handle::RawHandle;
use crate::loader::Result;
use crate::query;

/// One driver, or one of several parts that a driver shows.
#[derive(Clone, Copy, Debug)]
pub struct Platform(RawHandle);

impl Platform {
    /// Those that the loader finds, up to 16.
    pub fn all() -> Result<Vec<Self>> {
        let (mut found, mut count) = ([null_mut(); 16], 0);
        // SAFETY: the array has the length given.
        unsafe { call!(clGetPlatformIDs(found.len() as u32, found.as_mut_ptr(), &mut count)) }?;
        Ok(found.into_iter().take(count as usize).map(|handle| Self(RawHandle(handle))).collect())
    }

    /// Its handle.
    pub fn raw(self) -> cl_platform_id {
        self.0.0
    }

    /// A property that is text, such as `CL_PLATFORM_NAME`.
    pub fn text(self, name: cl_platform_info) -> Result<String> {
        // SAFETY: `query` passes room of the size that it states.
        query::text(|size, value, needed| unsafe {
            call!(clGetPlatformInfo(self.raw(), name, size, value, needed))
        })
    }

    /// Its first device of a type, such as `CL_DEVICE_TYPE_GPU`.
    pub fn first_device(self, kind: cl_device_type) -> Result<Device> {
        let mut device = null_mut();
        // SAFETY: there is room for the one device that is asked for.
        unsafe { call!(clGetDeviceIDs(self.raw(), kind, 1, &mut device, null_mut())) }?;
        Ok(Device(RawHandle(device)))
    }
}

/// A device. A slice of these is a list of handles, as the C API takes it.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Device(RawHandle);

impl Device {
    /// The device with this handle.
    ///
    /// # Safety
    /// `handle` must be a device, and stay one for as long as the result is used.
    pub unsafe fn borrow(handle: cl_device_id) -> Self {
        Self(RawHandle(handle))
    }

    /// Its handle.
    pub fn raw(self) -> cl_device_id {
        self.0.0
    }

    /// A property that is text, such as `CL_DEVICE_NAME`.
    pub fn text(self, name: cl_device_info) -> Result<String> {
        // SAFETY: `query` passes room of the size that it states.
        query::text(|size, value, needed| unsafe {
            call!(clGetDeviceInfo(self.raw(), name, size, value, needed))
        })
    }

    /// A property that is a `cl_uint`, such as `CL_DEVICE_MAX_COMPUTE_UNITS`.
    pub fn number(self, name: cl_device_info) -> Result<u32> {
        // SAFETY: `query` passes room of the size that it states.
        query::value(|size, value, needed| unsafe {
            call!(clGetDeviceInfo(self.raw(), name, size, value, needed))
        })
    }
}
