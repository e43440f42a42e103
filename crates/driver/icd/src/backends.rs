//! Makes the process's one OpenCL platform, from the back ends that `sluice-backends` lists.
//!
//! A *back end* runs commands on one kind of device. A `DeviceSource` puts off the search for GPUs
//! until a request could return one.

use std::sync::OnceLock;

use sluice_core::{DeviceSource, Platform};
use sluice_device::Kind;
use sluice_os::fill_once;

/// The process's platform.
pub fn the_platform() -> &'static Platform {
    static PLATFORM: OnceLock<Platform> = OnceLock::new();
    // `fill_once` is `get_or_init`, except that a fork meanwhile cannot leave the child waiting.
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
