//! The private function by which Sluice's loader layer, which serves `sluice check` and `sluice
//! trace`, installs its *observer*: a table of callbacks that hear what happens inside kernels.

use opencl_sys as cl;
use sluice_abi::observe::{Observer, VERSION};

use crate::backends::the_platform;

/// Installs the observer. It has the type [`Observe`](sluice_abi::observe::Observe).
///
/// # Safety
/// `observer` must be null, or start with a version and be an observer of that version.
pub unsafe extern "C" fn observe(observer: *const Observer) -> i32 {
    // SAFETY: the caller vouches that it starts with a version.
    if observer.is_null() || unsafe { observer.cast::<u32>().read() } != VERSION {
        return cl::CL_INVALID_VALUE;
    }
    // SAFETY: the caller vouches that it is an observer of this version.
    let is_first = the_platform().observe(unsafe { observer.read() });
    if is_first { cl::CL_SUCCESS } else { cl::CL_INVALID_OPERATION }
}
