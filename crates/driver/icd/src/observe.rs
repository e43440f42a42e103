//! The private function by which Sluice's loader layer watches kernels.

use opencl_sys as cl;
use sluice_abi::observe::{Observer, VERSION};

use crate::backends::the_platform;

/// An [`Observe`](sluice_abi::observe::Observe).
///
/// # Safety
/// `observer` must be null, or start with a version and be an observer of that version.
pub unsafe extern "C" fn observe(observer: *const Observer) -> i32 {
    // SAFETY: the caller vouches for the version, and so for the rest if it is this one.
    let is_known = !observer.is_null() && unsafe { observer.cast::<u32>().read() } == VERSION;
    // SAFETY: as above.
    match is_known.then(|| the_platform().observe(unsafe { observer.read() })) {
        Some(true) => cl::CL_SUCCESS,
        Some(false) => cl::CL_INVALID_OPERATION,
        None => cl::CL_INVALID_VALUE,
    }
}
