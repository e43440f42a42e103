//! The platform, and the functions by which a loader asks about it.
//!
//! Only two are exported here, and one in [`discovery`](crate::discovery). Everything inside uses
//! private names, since an exported `cl*` name may resolve to the loader's function, which would
//! call back here for ever.

use std::ffi::{CStr, c_char, c_void};

use opencl_sys as cl;
use sluice_abi::observe::OBSERVE_NAME;
use sluice_core::{Error, Platform, Result};
use sluice_icd_macros::entry;

use crate::ffi::{OutList, Query, handle_of};

pub const PROFILE: &str = "FULL_PROFILE";
pub const VERSION: &str = concat!("OpenCL 3.0 Sluice ", env!("CARGO_PKG_VERSION"));
pub const NUMERIC_VERSION: u32 = cl::make_version(3, 0, 0);
/// Every clock counts in nanoseconds.
pub const TIMER_RESOLUTION: u64 = 1;

/// The name of the function that lists a driver's platforms for a loader.
pub const LIST_PLATFORMS: &CStr = c"clIcdGetPlatformIDsKHR";

/// Extensions of the host API alone.
const HOST_EXTENSIONS: &[&str] = &["cl_khr_create_command_queue", "cl_khr_icd"];

/// The bytes of a `cl_name_version`.
pub fn name_version(name: &str, (major, minor): (u32, u32)) -> Vec<u8> {
    let mut bytes = [&cl::make_version(major, minor, 0).to_ne_bytes(), name.as_bytes()].concat();
    bytes.resize(size_of::<cl::cl_name_version>(), 0);
    bytes
}

/// Every device has the same extensions, so they are the platform's too.
pub fn extensions() -> Vec<&'static str> {
    [HOST_EXTENSIONS, sluice_abi::language::EXTENSIONS].concat()
}

pub fn extensions_with_versions() -> Vec<u8> {
    extensions().into_iter().flat_map(|name| name_version(name, (1, 0))).collect()
}

#[entry(clGetPlatformIDs)]
fn list(platforms: OutList) -> Result<()> {
    platforms.require_request()?;
    platforms.fill([handle_of(Platform::get())].into_iter());
    Ok(())
}

#[entry(clGetPlatformInfo)]
fn info(platform: Option<&'static Platform>, query: Query) -> Result<()> {
    match query.name {
        cl::CL_PLATFORM_PROFILE => query.text(PROFILE),
        cl::CL_PLATFORM_VERSION => query.text(VERSION),
        cl::CL_PLATFORM_NUMERIC_VERSION => query.uint(NUMERIC_VERSION),
        cl::CL_PLATFORM_NAME | cl::CL_PLATFORM_VENDOR => {
            query.text(platform.unwrap_or_else(Platform::get).name())
        }
        cl::CL_PLATFORM_EXTENSIONS => query.text(extensions().join(" ")),
        cl::CL_PLATFORM_EXTENSIONS_WITH_VERSION => query.array(&extensions_with_versions()),
        cl::CL_PLATFORM_HOST_TIMER_RESOLUTION => query.ulong(TIMER_RESOLUTION),
        cl::CL_PLATFORM_ICD_SUFFIX_KHR => query.text("SLUICE"),
        _ => Err(Error::InvalidValue),
    }
}

/// The compiler is a program of its own, so it is never loaded.
#[entry(clUnloadCompiler)]
fn unload_compiler() -> Result<()> {
    Ok(())
}

#[entry(clUnloadPlatformCompiler)]
fn unload_platform_compiler(_: &'static Platform) -> Result<()> {
    Ok(())
}

/// # Safety
/// `name` must be null or a C string.
pub unsafe extern "C" fn function_address(name: *const c_char) -> *mut c_void {
    // SAFETY: the caller vouches for it.
    match (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) }.to_bytes()) {
        Some(name) if name == LIST_PLATFORMS.to_bytes() => clGetPlatformIDs as *mut c_void,
        Some(b"clCreateCommandQueueWithPropertiesKHR") => {
            crate::queue::clCreateCommandQueueWithProperties as *mut c_void
        }
        Some(b"clGetKernelSubGroupInfoKHR") => {
            crate::kernel::clGetKernelSubGroupInfo as *mut c_void
        }
        Some(name) if name == OBSERVE_NAME.to_bytes() => crate::observe::observe as *mut c_void,
        _ => std::ptr::null_mut(),
    }
}

/// # Safety
/// `name` must be null or a C string.
pub unsafe extern "C" fn platform_function_address(
    platform: *mut c_void,
    name: *const c_char,
) -> *mut c_void {
    let is_ours = platform.addr() == handle_of(Platform::get());
    // SAFETY: the caller vouches for it.
    unsafe { function_address(if is_ours { name } else { std::ptr::null() }) }
}

macro_rules! export {
    ($($name:literal: $function:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
        const _: () = {
            #[unsafe(export_name = $name)]
            unsafe extern "C" fn exported($($argument: $type),*) -> $result {
                // SAFETY: the arguments are the loader's own.
                unsafe { $function($($argument),*) }
            }
        };
    )*};
}

export! {
    "clIcdGetPlatformIDsKHR":
        clGetPlatformIDs(capacity: u32, platforms: *mut *mut c_void, count: *mut u32) -> i32;
    "clGetPlatformInfo": clGetPlatformInfo(
        platform: *mut c_void, name: u32, capacity: usize, value: *mut c_void, size: *mut usize
    ) -> i32;
}
