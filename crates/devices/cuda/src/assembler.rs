//! Turns PTX into a *cubin*, the GPU's machine code, with the driver's linker.
//!
//! Loading a module from PTX would do the same, but only on one thread at a time, and only once the
//! GPU was idle. The linker runs on any number of threads, beside running kernels.
//!
//! A `CurrentContext` is proof that the CUDA context is current on this thread.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;
use std::sync::Once;

use cudarc::driver::sys::{CUjit_option, CUjitInputType, CUlinkState};
use sluice_abi::language::AssemblerOptions;
use sluice_device::Error;

use crate::context::CurrentContext;
use crate::driver::{self, cuda};

/// The size of the buffers for the assembler's messages.
const LOG_BYTES: usize = 4096;

/// Loads the library that holds the assembler, the first time that this is called.
///
/// The driver would load it at its first use. Its static objects would then be destroyed at exit
/// before Sluice's handler had waited for the threads that are inside it.
pub(crate) fn preload() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let _deferral = sluice_os::defer_forks();
        // SAFETY: loading NVIDIA's library runs its initialisers, as the driver would have it do.
        if let Ok(library) = unsafe { libloading::Library::new("libnvidia-ptxjitcompiler.so.1") } {
            std::mem::forget(library);
            driver::precede_exit_handlers();
        }
    });
}

/// The cubin for the current context's GPU, and the report that `wanted` may ask for. An error has
/// the assembler's log.
pub(crate) fn assemble(
    _: &CurrentContext,
    ptx: &[u8],
    wanted: AssemblerOptions,
) -> Result<(Vec<u8>, String), Error> {
    use CUjit_option::*;
    let (mut errors, mut report) = ([0u8; LOG_BYTES], [0u8; LOG_BYTES]);
    let number = |value: usize| value as *mut c_void;
    let mut settings = vec![
        (CU_JIT_ERROR_LOG_BUFFER, errors.as_mut_ptr().cast()),
        (CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, number(LOG_BYTES - 1)),
    ];
    settings
        .extend(wanted.optimisation_level.map(|it| (CU_JIT_OPTIMIZATION_LEVEL, number(it.into()))));
    if wanted.is_verbose {
        settings.extend([
            (CU_JIT_LOG_VERBOSE, number(1)),
            (CU_JIT_INFO_LOG_BUFFER, report.as_mut_ptr().cast()),
            (CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, number(LOG_BYTES - 1)),
        ]);
    }
    let (mut options, mut values): (Vec<_>, Vec<_>) = settings.into_iter().unzip();
    let (count, mut linker) = (options.len() as u32, null_mut());
    // SAFETY: the options describe the two logs, and all four arrays outlive the linker.
    let cubin = unsafe {
        cuda!(cuLinkCreate_v2(count, options.as_mut_ptr(), values.as_mut_ptr(), &raw mut linker))?;
        let cubin = link(linker, ptx);
        let _ = cuda!(cuLinkDestroy(linker));
        cubin
    };
    let text = |log| CStr::from_bytes_until_nul(log).unwrap_or_default().to_string_lossy();
    match (cubin, text(&errors).trim()) {
        (Ok(cubin), _) => Ok((cubin, text(&report).into_owned())),
        (Err(error), "") => Err(error),
        (Err(error), log) => Err(Error::OutOfResources(format!("{error}: {log}"))),
    }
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
