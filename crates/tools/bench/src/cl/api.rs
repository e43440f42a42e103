//! The OpenCL loader's functions, which are looked up at run time so that the `sluice` command
//! starts on a machine with no loader.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use opencl_sys::cl_function_types::*;
use opencl_sys::{CL_SUCCESS, cl_int};

const LOADER: &str = "libOpenCL.so.1";

static API: OnceLock<Api> = OnceLock::new();

macro_rules! functions {
    ($($name:ident: $type:ty,)*) => {
        #[expect(non_snake_case)]
        pub struct Api {
            $(pub $name: $type,)*
            _loader: libloading::Library,
        }

        /// Opens the loader. This comes before any call.
        pub fn load() -> Result<()> {
            // SAFETY: this is the standard loader, and each type is that of the function so named.
            // The library is kept beside the pointers, in a static.
            let api = unsafe {
                let loader = libloading::Library::new(LOADER)
                    .context("there is no OpenCL loader, such as Debian's `ocl-icd-libopencl1`")?;
                Api { $($name: *loader.get(stringify!($name))?,)* _loader: loader }
            };
            API.get_or_init(|| api);
            Ok(())
        }
    };
}

functions! {
    clBuildProgram: clBuildProgram_t,
    clCreateBuffer: clCreateBuffer_t,
    clCreateCommandQueue: clCreateCommandQueue_t,
    clCreateCommandQueueWithProperties: clCreateCommandQueueWithProperties_t,
    clCreateContext: clCreateContext_t,
    clCreateKernel: clCreateKernel_t,
    clCreateProgramWithSource: clCreateProgramWithSource_t,
    clCreateUserEvent: clCreateUserEvent_t,
    clEnqueueFillBuffer: clEnqueueFillBuffer_t,
    clEnqueueNDRangeKernel: clEnqueueNDRangeKernel_t,
    clEnqueueReadBuffer: clEnqueueReadBuffer_t,
    clEnqueueWriteBuffer: clEnqueueWriteBuffer_t,
    clFinish: clFinish_t,
    clFlush: clFlush_t,
    clGetDeviceIDs: clGetDeviceIDs_t,
    clGetDeviceInfo: clGetDeviceInfo_t,
    clGetEventInfo: clGetEventInfo_t,
    clGetPlatformIDs: clGetPlatformIDs_t,
    clGetPlatformInfo: clGetPlatformInfo_t,
    clGetProgramBuildInfo: clGetProgramBuildInfo_t,
    clReleaseEvent: clReleaseEvent_t,
    clReleaseMemObject: clReleaseMemObject_t,
    clSetEventCallback: clSetEventCallback_t,
    clSetKernelArg: clSetKernelArg_t,
    clSetUserEventStatus: clSetUserEventStatus_t,
    clWaitForEvents: clWaitForEvents_t,
}

pub fn api() -> &'static Api {
    API.get().expect("the loader is open")
}

pub fn check(code: cl_int, function: &str) -> Result<()> {
    ensure!(code == CL_SUCCESS, "error {code} from `{function}`");
    Ok(())
}

/// Calls a function that returns an error code.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        let function = $crate::cl::api::api().$name.expect("the symbol was found");
        $crate::cl::api::check(function($($argument),*), stringify!($name))
    }};
}

/// Calls a function that returns a handle, and whose last parameter takes the error code.
macro_rules! create {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        let (function, mut code) = ($crate::cl::api::api().$name.expect("the symbol was found"), 0);
        let handle = function($($argument,)* &mut code);
        $crate::cl::api::check(code, stringify!($name)).map(|()| $crate::cl::api::Handle(handle))
    }};
}

pub(super) use {call, create};

/// Any of OpenCL's handles.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Handle(pub *mut c_void);

// SAFETY: OpenCL's objects may be used from any thread. The one exception is setting a kernel's
// arguments, for which `Kernel` must be held alone.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

/// The answer to a query for text, given the last three arguments of the query.
pub fn text(query: impl Fn(usize, *mut c_void, *mut usize) -> Result<()>) -> Result<String> {
    let mut size = 0;
    query(0, null_mut(), &mut size)?;
    let mut bytes = vec![0_u8; size];
    query(size, bytes.as_mut_ptr().cast(), null_mut())?;
    Ok(String::from_utf8_lossy(&bytes).trim_end_matches('\0').trim().to_owned())
}
