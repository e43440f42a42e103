//! The platform, which devices it shows, and the type that each reports.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use opencl_sys::{
    CL_DEVICE_TYPE_ACCELERATOR, CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_CUSTOM,
    CL_DEVICE_TYPE_DEFAULT, CL_DEVICE_TYPE_GPU,
};
use sluice_abi::observe::Observer;
use sluice_program_cache::Builder;
use sluice_sched::fill_once;
use sluice_settings::DeviceKind;

use crate::{Device, Error, Header, Result, require};

const NAMED_TYPES: u64 =
    CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_ACCELERATOR | CL_DEVICE_TYPE_CUSTOM;

/// The one `cl_platform_id`.
#[repr(C)]
pub struct Platform {
    /// Its handle.
    pub header: Header,
    pub(crate) builder: Builder,
    /// The only kind of device to show, which then stands in for every type.
    only: Option<DeviceKind>,
    /// What a CPU that stands in for every type reports until the program asks for one.
    default_cpu_type: u64,
    /// The CPU and GPU bits, each set once the program has asked for that type without the other.
    requested_types: AtomicU64,
    cpu: OnceLock<Arc<Device>>,
    /// Looking for these starts NVIDIA's driver, so it waits until a request could return one.
    gpus: OnceLock<Vec<Arc<Device>>>,
}

impl Platform {
    /// The process's platform.
    pub fn get() -> &'static Self {
        static PLATFORM: OnceLock<Platform> = OnceLock::new();
        fill_once(&PLATFORM, || {
            let settings = sluice_settings::get();
            let mut platform = Platform::new(Builder::installed(settings), settings.device);
            if std::env::var_os(sluice_settings::CPU_BY_DEFAULT).is_some() {
                platform.default_cpu_type = CL_DEVICE_TYPE_CPU;
            }
            platform
        })
    }

    fn new(builder: Builder, only: Option<DeviceKind>) -> Self {
        let (header, requested_types, cpu, gpus) = Default::default();
        let default_cpu_type = CL_DEVICE_TYPE_GPU;
        Self { header, builder, only, default_cpu_type, requested_types, cpu, gpus }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        sluice_settings::get().platform_name.as_deref().unwrap_or("Sluice")
    }

    /// Lets `observer` watch the kernels of programs that are built from now on. Returns false if
    /// there is an observer already.
    pub fn observe(&self, observer: Observer) -> bool {
        let is_first = sluice_device::observe(observer);
        if is_first && observer.tell.is_some() {
            self.builder.start_checking();
        }
        is_first
    }

    /// The CPU device. It allocates the host's memory even where it is not shown.
    pub(crate) fn host(&self) -> &Arc<Device> {
        fill_once(&self.cpu, || Device::new(sluice_cpu::device(sluice_settings::get()), None))
    }

    fn gpus(&self) -> &Vec<Arc<Device>> {
        let discover = || sluice_cuda::discover().unwrap_or_default();
        fill_once(&self.gpus, || discover().into_iter().map(|gpu| Device::new(gpu, None)).collect())
    }

    /// The devices that answer a request for `types`, GPUs first. The first is the default.
    pub fn devices(&self, types: u64) -> Result<Vec<&Arc<Device>>> {
        let is_known = types & !(NAMED_TYPES | CL_DEVICE_TYPE_DEFAULT) == 0;
        require(types != 0 && (is_known || is_all(types)), Error::InvalidDeviceType)?;
        let wants = |kind, own_type| self.only.map_or(types & own_type != 0, |only| only == kind);
        let wants_default = self.only.is_none() && types & CL_DEVICE_TYPE_DEFAULT != 0;

        let mut devices = Vec::new();
        if wants(DeviceKind::Gpu, CL_DEVICE_TYPE_GPU) {
            devices.extend(self.gpus());
        } else if wants_default {
            devices.extend(self.gpus().first());
        }
        if wants(DeviceKind::Cpu, CL_DEVICE_TYPE_CPU) || wants_default && devices.is_empty() {
            devices.push(self.host());
        }
        if types == CL_DEVICE_TYPE_DEFAULT {
            devices.truncate(1);
        }
        require(!devices.is_empty(), Error::DeviceNotFound)?;
        Ok(devices)
    }

    /// Notes that the program has taken devices of these `types`. A request that only counts them
    /// must not be noted, since loaders count each type to sort their platforms.
    pub fn note_request(&self, types: u64) {
        let named = types & (CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU);
        if named.is_power_of_two() {
            self.requested_types.fetch_or(named, Ordering::Relaxed);
        }
    }

    /// The one `cl_device_type` that a device reports. A CPU that stands in for every type says that
    /// it is a GPU, since programs that list all devices nearly always keep only those.
    pub fn type_of(&self, device: &Device) -> u64 {
        if !device.is_cpu() {
            return CL_DEVICE_TYPE_GPU;
        }
        if self.only != Some(DeviceKind::Cpu) {
            return CL_DEVICE_TYPE_CPU;
        }
        match self.requested_types.load(Ordering::Relaxed) {
            0 => self.default_cpu_type,
            CL_DEVICE_TYPE_GPU => CL_DEVICE_TYPE_GPU,
            _ => CL_DEVICE_TYPE_CPU,
        }
    }
}

/// Bindings whose integers are signed pass `CL_DEVICE_TYPE_ALL` with its sign extended.
fn is_all(types: u64) -> bool {
    types & CL_DEVICE_TYPE_ALL == CL_DEVICE_TYPE_ALL
}

#[cfg(test)]
impl Platform {
    /// A platform with these devices. Without `gpus`, it looks for real ones.
    pub(crate) fn with_devices(
        only: Option<DeviceKind>,
        cpu: &Arc<Device>,
        gpus: Option<Vec<&Arc<Device>>>,
    ) -> &'static Self {
        let gpus = gpus.map(|gpus| Vec::from_iter(gpus.into_iter().cloned()));
        let (cpu, gpus) = (cpu.clone().into(), gpus.map_or_else(OnceLock::new, OnceLock::from));
        Box::leak(Box::new(Self {
            cpu,
            gpus,
            ..Self::new(Builder::installed(&Default::default()), only)
        }))
    }

    pub(crate) fn has_looked_for_gpus(&self) -> bool {
        self.gpus.get().is_some()
    }
}
