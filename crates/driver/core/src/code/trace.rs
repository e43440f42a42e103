//! Tells the *observer*, the loader layer behind `sluice trace`, which code has been loaded and
//! which of it each launch runs. With no observer, this costs a launch one test.

use std::sync::Arc;

use sluice_abi::compile::Variant;
use sluice_abi::observe::LoadedCode;
use sluice_abi::program::Executable;
use sluice_device::{Error, Module, observer};

use crate::device::Backend;

/// Loads `executable`, which is one `variant` or else a whole program, and tells the observer.
///
/// # Safety
/// `executable` must be the compiler's output for the target of `backend`.
pub unsafe fn load(
    backend: Backend,
    executable: &Executable,
    variant: Option<Variant>,
) -> Result<Arc<dyn Module>, Error> {
    // SAFETY: the caller vouches for the code.
    let module = unsafe { backend.load(executable) }?;
    if let Some(tell) = observer().and_then(|observer| observer.loaded) {
        let kernel = variant.as_ref().and(executable.program.kernels.first());
        let code = LoadedCode {
            target: backend.target(),
            arguments: kernel.map(|kernel| kernel.arguments.clone()).unwrap_or_default(),
            variant,
            compile_time: executable.compile_time,
        };
        if let Ok(bytes) = postcard::to_stdvec(&code) {
            // SAFETY: the bytes outlive the call.
            unsafe { tell(id_of(&module), bytes.as_ptr(), bytes.len()) };
        }
    }
    Ok(module)
}

/// The observer's id for the launch that this thread is enqueueing, if it wants to hear of its
/// code.
#[inline]
pub fn command() -> Option<u64> {
    observer().filter(|observer| observer.dispatched.is_some()).map(|observer| (observer.command)())
}

/// Says that the launch with the id `command` runs `module`, in groups of `local_size`.
#[cold]
pub fn dispatched(command: u64, module: &Arc<dyn Module>, local_size: [u32; 3]) {
    if let Some(tell) = observer().and_then(|observer| observer.dispatched) {
        tell(command, id_of(module), &local_size);
    }
}

fn id_of(module: &Arc<dyn Module>) -> u64 {
    Arc::as_ptr(module).addr() as u64
}
