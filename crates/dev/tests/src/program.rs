//! Programs, kernels and their arguments.

use std::ffi::{CString, c_void};
use std::ptr::null;

use crate::sys::*;
use crate::{Buffer, Pod};

handle!(
    /// A program that was built.
    Program(cl_program), clRetainProgram, clReleaseProgram
);
handle!(
    /// A kernel object.
    Kernel(cl_kernel), clRetainKernel, clReleaseKernel
);

impl Program {
    /// Its build log.
    pub fn log(&self, device: cl_device_id) -> String {
        info!(str, clGetProgramBuildInfo(self.0, device, CL_PROGRAM_BUILD_LOG))
    }

    /// A new kernel object.
    #[track_caller]
    pub fn kernel(&self, name: &str) -> Kernel {
        let name = CString::new(name).unwrap();
        Kernel(create!(clCreateKernel(self.0, name.as_ptr())))
    }
}

impl Kernel {
    /// Sets its arguments, from the first.
    #[track_caller]
    pub fn args(&self, arguments: &[&dyn Argument]) -> &Self {
        for (index, argument) in (0..).zip(arguments) {
            assert_eq!(argument.set(self.0, index), CL_SUCCESS, "argument {index}");
        }
        self
    }
}

/// A buffer, a device queue, a plain value or [`Local`].
pub trait Argument {
    /// Returns the result of `clSetKernelArg`.
    fn set(&self, kernel: cl_kernel, index: u32) -> cl_int;
}

/// This many bytes of local memory.
pub struct Local(pub usize);

impl Argument for Local {
    fn set(&self, kernel: cl_kernel, index: u32) -> cl_int {
        call!(clSetKernelArg(kernel, index, self.0, null()))
    }
}

impl<T: Pod> Argument for T {
    fn set(&self, kernel: cl_kernel, index: u32) -> cl_int {
        let value: *const c_void = (&raw const *self).cast();
        call!(clSetKernelArg(kernel, index, size_of::<T>(), value))
    }
}

impl<T> Argument for Buffer<T> {
    fn set(&self, kernel: cl_kernel, index: u32) -> cl_int {
        (self.raw() as usize).set(kernel, index)
    }
}
