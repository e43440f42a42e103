//! Makes the process's one OpenCL platform, from the back ends that `sluice-backends` lists.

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
        let find_gpus = || sluice_backends::gpus().map(|gpus| gpus.usable).unwrap_or_default();
        let gpus = DeviceSource::new(Kind::Gpu, find_gpus);
        Platform::new(settings, vec![gpus], move || sluice_backends::cpu(settings))
    })
}
