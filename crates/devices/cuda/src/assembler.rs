//! Turns PTX into a *cubin*, the GPU's machine code, with the driver's linker.
//!
//! Loading a module from PTX would do the same, but only on one thread at a time, and only once the
//! GPU was idle. The linker runs on any number of threads, beside running kernels.
//!
//! A `CurrentContext` is proof that the CUDA context is current on this thread.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use cudarc::driver::sys::{CUjit_option, CUjitInputType, CUlinkState};
use sluice_device::Error;

use crate::context::CurrentContext;
use crate::driver::cuda;

/// The cubin for the current context's GPU. An error has the assembler's log.
pub(crate) fn assemble(_: &CurrentContext, ptx: &[u8]) -> Result<Vec<u8>, Error> {
    let mut log = [0u8; 4096];
    let mut options =
        [CUjit_option::CU_JIT_ERROR_LOG_BUFFER, CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
    let mut values = [log.as_mut_ptr().cast(), (log.len() - 1) as *mut c_void];
    let mut linker = null_mut();
    // SAFETY: the options describe `log`, and all three arrays outlive the linker.
    let cubin = unsafe {
        cuda!(cuLinkCreate_v2(2, options.as_mut_ptr(), values.as_mut_ptr(), &raw mut linker))?;
        let cubin = link(linker, ptx);
        let _ = cuda!(cuLinkDestroy(linker));
        cubin
    };
    let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
    cubin.map_err(|error| match log.trim() {
        "" => error,
        log => Error::OutOfResources(format!("{error}: {log}")),
    })
}

/// # Safety
/// `linker` must be live.
unsafe fn link(linker: CUlinkState, ptx: &[u8]) -> Result<Vec<u8>, Error> {
    let (text, kind) = ([ptx, b"\0"].concat(), CUjitInputType::CU_JIT_INPUT_PTX);
    let (start, name) = (text.as_ptr().cast(), c"ptx".as_ptr());
    let (mut cubin, mut size) = (null_mut(), 0);
    // SAFETY: the text is terminated, and the cubin is copied while its owner, the linker, lives.
    unsafe {
        cuda!(cuLinkAddData_v2(linker, kind, start, text.len(), name, 0, null_mut(), null_mut()))?;
        cuda!(cuLinkComplete(linker, &raw mut cubin, &raw mut size))?;
        Ok(std::slice::from_raw_parts(cubin.cast(), size).to_vec())
    }
}
