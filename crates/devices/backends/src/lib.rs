//! The list of back ends, which are the crates that implement [`Device`] for some hardware. Nothing
//! else that is shipped names one.
//!
//! The driver makes its platform from these. The `sluice` command asks them too, and not through
//! OpenCL, which can tell neither why a GPU is missing nor what code a device runs. So a back end
//! that is added here reaches both.

pub use sluice_cuda::Survey;
use sluice_device::Device;
use sluice_settings::Settings;

/// Makes the CPU device, which every machine has.
pub fn cpu(settings: &Settings) -> &'static dyn Device {
    sluice_cpu::device(settings)
}

/// Finds the GPUs that this process can use, and why it cannot use any others. The error says why
/// there is none. It starts the vendor's driver, which takes about 100 ms.
pub fn gpus() -> Result<Survey, String> {
    sluice_cuda::survey()
}

/// Has the back ends free the host memory that they keep for reuse, because memory has run out.
pub fn free_spare_memory() {
    sluice_cpu::free_spare_memory();
}
