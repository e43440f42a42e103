//! The list of back ends. No other part of the driver names one.
//!
//! To add a kind of device, implement [`sluice_device::Device`], and give it a source here.

use std::sync::OnceLock;

use sluice_core::{DeviceSource, Platform};
use sluice_device::Kind;
use sluice_os::fill_once;

/// The process's platform.
pub fn the_platform() -> &'static Platform {
    static PLATFORM: OnceLock<Platform> = OnceLock::new();
    fill_once(&PLATFORM, || {
        let settings = sluice_settings::get();
        if let Some(level) = settings.log {
            crate::logger::start(level);
        }
        let nvidia = DeviceSource::new(Kind::Gpu, || sluice_cuda::discover().unwrap_or_default());
        Platform::new(settings, vec![nvidia], move || sluice_cpu::device(settings))
    })
}

/// Has the back ends free the host memory that they keep for reuse, because memory has run out.
pub fn free_spare_memory() {
    sluice_cpu::free_spare_memory();
}
