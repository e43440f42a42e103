//! How a loader finds the platform, and finds it only once.
//!
//! `sluice run`, which starts a program on this driver, names the driver in both `OCL_ICD_VENDORS`
//! and `OCL_ICD_FILENAMES`, since most loaders read only one. The ocl-icd in PyOpenCL's wheel reads
//! both, and does not notice that it has opened one library twice. It would list the platform
//! twice, so a loader that looks again is told that there is no platform.
//!
//! A process may have several loaders, and may unload one and load it again. Each of those must get
//! the platform. So a loader is known by the address that it calls from, and is forgotten as soon
//! as any library is unloaded.

use std::ffi::{CStr, c_char, c_void};
use std::sync::Mutex;

use opencl_sys as cl;
use sluice_os::library::count_unloads;
use sluice_os::lock;

use crate::platform::{LIST_PLATFORMS, function_address};

/// A place in a loader's code that has looked for the platform.
#[derive(PartialEq)]
struct Lookup {
    caller: usize,
    /// How many libraries the process had unloaded by then.
    unloads: u64,
}

/// The function that a loader looks up first. It passes its return address to [`look_up`].
///
/// # Safety
/// `name` must be null or a C string.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn clGetExtensionFunctionAddress(name: *const c_char) -> *mut c_void {
    std::arch::naked_asm!("mov rsi, [rsp]", "jmp {}", sym look_up)
}

unsafe extern "C" fn look_up(name: *const c_char, caller: usize) -> *mut c_void {
    // SAFETY: the loader passes null or a C string.
    if !name.is_null() && unsafe { CStr::from_ptr(name) } == LIST_PLATFORMS && is_repeat(caller) {
        return list_no_platform as *mut c_void;
    }
    // SAFETY: likewise.
    unsafe { function_address(name) }
}

fn is_repeat(caller: usize) -> bool {
    static EARLIER: Mutex<Vec<Lookup>> = Mutex::new(Vec::new());
    let this = Lookup { caller, unloads: count_unloads() };
    let mut earlier = lock(&EARLIER);
    if earlier.contains(&this) {
        return true;
    }
    earlier.retain(|lookup| lookup.unloads == this.unloads);
    earlier.push(this);
    false
}

/// `clIcdGetPlatformIDsKHR` of a driver that has nothing to offer.
unsafe extern "C" fn list_no_platform(_: u32, _: *mut c_void, count: *mut u32) -> i32 {
    // SAFETY: the loader passes null or room for the count.
    if let Some(count) = unsafe { count.as_mut() } {
        *count = 0;
    }
    cl::CL_PLATFORM_NOT_FOUND_KHR
}
