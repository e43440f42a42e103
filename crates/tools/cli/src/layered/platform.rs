//! Finds the installed OpenCL driver that `--platform` names, by loading each as an ICD loader
//! would and asking for its platform's name.

use std::ffi::{CStr, c_char, c_void};
use std::mem::{ManuallyDrop, transmute};
use std::path::{Path, PathBuf};
use std::ptr::null_mut;

use libloading::Library;
use opencl_sys as cl;
use opencl_sys::cl_icd::cl_icd_dispatch;

use crate::failure::Failure;

/// The first driver, Sluice or an installed one, with `wanted` in the name of its platform, its
/// vendor or its file.
pub fn find(wanted: &str, own_driver: &Path) -> Result<PathBuf, Failure> {
    let matches = |name: &str| name.to_lowercase().contains(&wanted.to_lowercase());
    if matches("Sluice") {
        return Ok(own_driver.into());
    }
    let mut seen = vec!["`Sluice`".to_owned()];
    for library in sluice_bench::installed_drivers(own_driver) {
        // SAFETY: the system or the user has named it as an OpenCL driver.
        let Some([name, vendor]) = (unsafe { describe(&library) }) else { continue };
        let file = library.file_name().unwrap_or_default().to_string_lossy();
        if matches(&name) || matches(&vendor) || matches(&file) {
            return Ok(library);
        }
        if !seen.contains(&format!("`{name}`")) {
            seen.push(format!("`{name}`"));
        }
    }
    Err(Failure::new(format!("no platform matches `{wanted}`; there are {}", seen.join(", "))))
}

/// The name and vendor of a driver's first platform.
///
/// # Safety
/// `library` must follow `cl_khr_icd`, if it has the functions that are named there.
unsafe fn describe(library: &Path) -> Option<[String; 2]> {
    type Finder = unsafe extern "C" fn(*const c_char) -> *mut c_void;
    type Lister = unsafe extern "C" fn(u32, *mut cl::cl_platform_id, *mut u32) -> i32;
    let mut platform = null_mut();
    // SAFETY: the caller vouches for the library. Under `cl_khr_icd` a platform starts with a
    // pointer to its dispatch table. The library stays loaded, since it may have started threads.
    let ask = unsafe {
        let library = ManuallyDrop::new(Library::new(library).ok()?);
        let find = library.get::<Finder>(c"clGetExtensionFunctionAddress").ok()?;
        let list: Option<Lister> = transmute(find(c"clIcdGetPlatformIDsKHR".as_ptr()));
        list?(1, &mut platform, null_mut());
        (**platform.cast::<*const cl_icd_dispatch>().as_ref()?).clGetPlatformInfo?
    };
    Some([cl::CL_PLATFORM_NAME, cl::CL_PLATFORM_VENDOR].map(|question| {
        let mut text = [0u8; 1024];
        // SAFETY: the platform is the driver's own, and `text` has the size given.
        unsafe { ask(platform, question, text.len(), text.as_mut_ptr().cast(), null_mut()) };
        CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().into_owned()
    }))
}
