//! OpenCL's C API for the tests, and conversions from its raw handles to the objects of the safe
//! wrapper, `sluice-opencl`.
//!
//! These hide `unsafe`. Each test has a process of its own, so a wrong handle can crash only that
//! test.

use std::ffi::c_void;
use std::mem::ManuallyDrop;

pub use opencl_sys::*;
use sluice_opencl::{Buffer, Context, Device, Event, Kernel, Program, Queue};

/// An object that can be made from the handle that a call of the C API gave.
pub trait FromRaw {
    /// Takes over one reference.
    fn from_raw(handle: *mut c_void) -> Self;
}

macro_rules! from_raw {
    ($($name:ident $(<$element:ident>)?),*) => {$(
        impl$(<$element>)? FromRaw for $name$(<$element>)? {
            fn from_raw(handle: *mut c_void) -> Self {
                // SAFETY: see the module's documentation.
                unsafe { Self::adopt(handle) }
            }
        }
    )*};
}

from_raw!(Buffer<T>, Context, Event, Kernel, Program, Queue);

/// Makes a queue from raw handles.
pub trait NewQueue {
    /// A queue with these properties, which end with 0.
    fn new(context: cl_context, device: cl_device_id, properties: &[u64]) -> Self;
}

impl NewQueue for Queue {
    #[track_caller]
    fn new(context: cl_context, device: cl_device_id, properties: &[u64]) -> Self {
        borrow_context(context).queue(borrow_device(device), properties).unwrap()
    }
}

/// Reads a program's build log.
pub trait BuildLog {
    /// The log for `device`, exactly as the driver gives it.
    fn log(&self, device: cl_device_id) -> String;
}

impl BuildLog for Program {
    fn log(&self, device: cl_device_id) -> String {
        info!(str, clGetProgramBuildInfo(self.0, device, CL_PROGRAM_BUILD_LOG))
    }
}

pub(crate) fn borrow_context(context: cl_context) -> ManuallyDrop<Context> {
    ManuallyDrop::new(Context::from_raw(context))
}

pub(crate) fn borrow_device(device: cl_device_id) -> Device {
    // SAFETY: see the module's documentation.
    unsafe { Device::borrow(device) }
}
