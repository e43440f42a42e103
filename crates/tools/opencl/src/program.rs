//! OpenCL's programs and kernels, and the arguments of kernels.
//!
//! `handle!` defines a type that owns one reference to an object, whose handle is `.0`. `call!` and
//! `create!` call an OpenCL function and give a `Result`, and `query` supplies the last three
//! arguments of a `clGet*Info`.

use std::ffi::{CStr, CString};
use std::ptr::{null, null_mut};

use bytemuck::Pod;
use opencl_sys::*;

use crate::buffer::Buffer;
use crate::device::Device;
use crate::loader::{Result, check};
use crate::query;

handle!(
    /// A program.
    Program(cl_program), clRetainProgram, clReleaseProgram
);
handle!(
    /// A kernel object. OpenCL lets only one thread at a time set its arguments.
    Kernel(cl_kernel), clRetainKernel, clReleaseKernel
);

impl Program {
    /// Builds it for `devices`, or for all of its context's if there are none.
    pub fn build(&self, devices: &[Device], options: &CStr) -> Result<()> {
        let list = if devices.is_empty() { null() } else { devices.as_ptr().cast() };
        let (count, options) = (devices.len() as u32, options.as_ptr());
        // SAFETY: the list has that many devices, the options are a C string, and with no callback
        // the call blocks.
        unsafe { call!(clBuildProgram(self.0, count, list, options, None, null_mut())) }
    }

    /// What the compiler said in the last build for `device`.
    pub fn build_log(&self, device: Device) -> Result<String> {
        let (device, name) = (device.raw(), CL_PROGRAM_BUILD_LOG);
        // SAFETY: `query` passes room of the size that it states.
        query::text(|size, value, needed| unsafe {
            call!(clGetProgramBuildInfo(self.0, device, name, size, value, needed))
        })
    }

    /// A new kernel object.
    pub fn try_kernel(&self, name: &CStr) -> Result<Kernel> {
        // SAFETY: the name is a C string, and the new kernel has one reference.
        unsafe { Ok(Kernel::adopt(create!(clCreateKernel(self.0, name.as_ptr()))?)) }
    }

    /// A new kernel object.
    #[track_caller]
    pub fn kernel(&self, name: &str) -> Kernel {
        self.try_kernel(&CString::new(name).unwrap()).unwrap()
    }
}

impl Kernel {
    /// Sets one argument. A buffer must live until the last launch that uses it is enqueued.
    pub fn set_arg(&self, index: u32, argument: &(impl Argument + ?Sized)) -> Result<()> {
        check(argument.set(self, index), "clSetKernelArg")
    }

    /// Sets its arguments, from the first.
    #[track_caller]
    pub fn args(&self, arguments: &[&dyn Argument]) -> &Self {
        for (index, &argument) in (0..).zip(arguments) {
            if let Err(error) = self.set_arg(index, argument) {
                panic!("argument {index}: {error}");
            }
        }
        self
    }
}

/// A buffer, a device queue, a plain value or [`Local`].
pub trait Argument {
    /// Makes it an argument of `kernel`, and returns OpenCL's error code.
    fn set(&self, kernel: &Kernel, index: u32) -> cl_int;
}

/// This many bytes of local memory.
pub struct Local(pub usize);

impl Argument for Local {
    fn set(&self, kernel: &Kernel, index: u32) -> cl_int {
        // SAFETY: the kernel is live, and no value is given.
        code_of(unsafe { call!(clSetKernelArg(kernel.0, index, self.0, null())) })
    }
}

impl<T: Pod> Argument for T {
    fn set(&self, kernel: &Kernel, index: u32) -> cl_int {
        let value = std::ptr::from_ref(self).cast();
        // SAFETY: the value has that size. That it suits the kernel's parameter cannot be checked,
        // and is left to the caller.
        code_of(unsafe { call!(clSetKernelArg(kernel.0, index, size_of::<T>(), value)) })
    }
}

impl<T> Argument for Buffer<T> {
    fn set(&self, kernel: &Kernel, index: u32) -> cl_int {
        (self.raw() as usize).set(kernel, index)
    }
}

fn code_of(result: Result<()>) -> cl_int {
    result.map_or_else(|error| error.code, |()| CL_SUCCESS)
}
