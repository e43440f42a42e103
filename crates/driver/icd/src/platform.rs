//! The platform, and the functions by which a loader asks about it.
//!
//! Only two symbols are exported here, and one in [`discovery`](crate::discovery). Everything
//! inside uses private names, since an exported `cl*` name may resolve to the loader's function,
//! which would call back here for ever.
//!
//! `#[entry(clName)]` generates the C function for the Rust function that it marks.

use std::ffi::{CStr, c_char, c_void};

use opencl_sys as cl;
use sluice_abi::observe::OBSERVE_NAME;
use sluice_core::{Error, Platform, Result};
use sluice_device::NameVersion;
use sluice_icd_macros::entry;

use crate::backends::the_platform;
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

/// What identifies this release of the driver, for `cl_khr_device_uuid`. It is a UUID of version 8,
/// whose layout is the maker's choice: Sluice's name, the bytes that mark that version and variant,
/// and the three numbers of the release.
pub fn driver_uuid() -> [u8; 16] {
    let mut uuid = *b"Sluice\x80\0\x80\0\0\0\0\0\0\0";
    let release = [
        env!("CARGO_PKG_VERSION_MAJOR"),
        env!("CARGO_PKG_VERSION_MINOR"),
        env!("CARGO_PKG_VERSION_PATCH"),
    ];
    for (bytes, number) in uuid[10..].chunks_mut(2).zip(release) {
        bytes.copy_from_slice(&number.parse().unwrap_or(u16::MAX).to_be_bytes());
    }
    uuid
}

/// The bytes of a `cl_name_version`.
pub fn name_version(name: &str, (major, minor): (u32, u32)) -> Vec<u8> {
    let mut bytes = [&cl::make_version(major, minor, 0).to_ne_bytes(), name.as_bytes()].concat();
    bytes.resize(size_of::<cl::cl_name_version>(), 0);
    bytes
}

/// The bytes of an array of `cl_name_version`.
pub fn with_versions(list: &[NameVersion]) -> Vec<u8> {
    list.iter().flat_map(|item| name_version(item.name, item.version)).collect()
}

/// The names in `list`, separated by spaces.
pub fn names(list: &[NameVersion]) -> String {
    Vec::from_iter(list.iter().map(|item| item.name)).join(" ")
}

/// The extensions of the host API, followed by a device's `own`.
pub fn extensions(own: &[NameVersion]) -> Vec<NameVersion> {
    let host = HOST_EXTENSIONS.iter().map(|&name| NameVersion { name, version: (1, 0) });
    host.chain(own.iter().copied()).collect()
}

/// The platform's extensions are those that all its devices have. Asking the devices would start
/// their drivers, so these are the extensions that the compiler implements, which every device
/// offers.
fn common_extensions() -> Vec<NameVersion> {
    extensions(&NameVersion::compiler_extensions())
}

#[entry(clGetPlatformIDs)]
fn list(platforms: OutList) -> Result<()> {
    platforms.require_request()?;
    platforms.fill([handle_of(the_platform())].into_iter());
    Ok(())
}

#[entry(clGetPlatformInfo)]
fn info(platform: Option<&'static Platform>, query: Query) -> Result<()> {
    match query.name {
        cl::CL_PLATFORM_PROFILE => query.text(PROFILE),
        cl::CL_PLATFORM_VERSION => query.text(VERSION),
        cl::CL_PLATFORM_NUMERIC_VERSION => query.uint(NUMERIC_VERSION),
        cl::CL_PLATFORM_NAME | cl::CL_PLATFORM_VENDOR => {
            query.text(platform.unwrap_or_else(the_platform).name())
        }
        cl::CL_PLATFORM_EXTENSIONS => query.text(names(&common_extensions())),
        cl::CL_PLATFORM_EXTENSIONS_WITH_VERSION => {
            query.array(&with_versions(&common_extensions()))
        }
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
        // Through this private function, `sluice check` and `sluice trace` install their callbacks.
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
    let is_ours = platform.addr() == handle_of(the_platform());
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
