//! The platform: which devices answer a request, and the type that each reports.
//!
//! This crate names no *back end*, the code that runs commands on one kind of device. Whoever makes
//! the platform gives it a [`DeviceSource`] for each.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use opencl_sys::{
    CL_DEVICE_TYPE_ACCELERATOR, CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_CUSTOM,
    CL_DEVICE_TYPE_DEFAULT, CL_DEVICE_TYPE_GPU,
};
use sluice_abi::observe::Observer;
use sluice_device::Kind;
use sluice_device::{Assembled, AssemblyCache};
use sluice_os::fill_once;
use sluice_program_cache::{Assembly, Builder};
use sluice_settings::{DeviceKind, Settings};

use crate::device::Backend;
use crate::{Device, Error, Header, Result, require};

const NAMED_TYPES: u64 =
    CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_ACCELERATOR | CL_DEVICE_TYPE_CUSTOM;

/// The devices of one back end. Looking for them may start a vendor's driver, which is slow, so it
/// waits until a request could return one.
pub struct DeviceSource {
    kind: Kind,
    discover: Box<dyn Fn() -> Vec<Backend> + Send + Sync>,
    found: OnceLock<Vec<Arc<Device>>>,
}

impl DeviceSource {
    /// A source of devices of this `kind`, which `discover` finds.
    pub fn new(kind: Kind, discover: impl Fn() -> Vec<Backend> + Send + Sync + 'static) -> Self {
        Self { kind, discover: Box::new(discover), found: OnceLock::new() }
    }

    fn devices(&self) -> &[Arc<Device>] {
        let wrap = |backend| Device::new(backend, None);
        // `fill_once` is `get_or_init`, except that a fork meanwhile cannot leave the child
        // waiting.
        fill_once(&self.found, || (self.discover)().into_iter().map(wrap).collect()).as_slice()
    }
}

/// The one `cl_platform_id`.
#[repr(C)]
pub struct Platform {
    /// Its handle.
    pub header: Header,
    /// Builds programs, by running the compiler or from the disk cache.
    pub(crate) builder: Builder,
    /// The only kind of device to show, if `SLUICE_DEVICE` names one. That then *stands in* for
    /// every type: it answers a request for any.
    only: Option<Kind>,
    /// What a CPU that stands in for every type reports until the program asks for a CPU or a GPU.
    default_cpu_type: u64,
    /// The CPU and GPU bits, each set once the program has asked for that type without the other.
    requested_types: AtomicU64,
    /// In order of preference. The last yields the host's own processor.
    sources: Vec<DeviceSource>,
}

impl Platform {
    /// A platform with the devices of `others`, in order of preference, and then the host's own
    /// processor, which `host` makes. That must work in the host's memory.
    pub fn new(
        settings: &Settings,
        mut others: Vec<DeviceSource>,
        host: impl Fn() -> Backend + Send + Sync + 'static,
    ) -> Self {
        others.push(DeviceSource::new(Kind::Cpu, move || vec![host()]));
        // The `sluice` command sets this where it, and not the user, has chosen the CPU for lack of
        // a GPU.
        let is_cpu_by_default = std::env::var_os(sluice_settings::CPU_BY_DEFAULT).is_some();
        Self {
            header: Header::default(),
            builder: Builder::installed(settings),
            only: settings.device.map(|only| match only {
                DeviceKind::Cpu => Kind::Cpu,
                DeviceKind::Gpu => Kind::Gpu,
            }),
            default_cpu_type: device_type(if is_cpu_by_default { Kind::Cpu } else { Kind::Gpu }),
            requested_types: AtomicU64::new(0),
            sources: others,
        }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        sluice_settings::get().platform_name.as_deref().unwrap_or("Sluice")
    }

    /// Lets `observer`, the callbacks of `sluice check` or `sluice trace`, watch the kernels of
    /// programs that are built from now on. Returns false if there is an observer already.
    pub fn observe(&self, observer: Observer) -> bool {
        let is_first = sluice_device::observe(observer);
        // An observer that takes messages from kernels (`tell`) needs them compiled with checks.
        if is_first && observer.tell.is_some() {
            self.builder.start_checking();
        }
        is_first
    }

    /// The host's own processor. It allocates the host's memory even where it is not shown.
    pub(crate) fn host(&self) -> &Arc<Device> {
        &self.sources.last().expect("the host is always a source").devices()[0]
    }

    /// The devices that answer a request for `types`, the preferred first. The first is the
    /// default.
    pub fn devices(&self, types: u64) -> Result<Vec<&Arc<Device>>> {
        // The request is for all types, or for some that the specification defines.
        let is_known = types & !(NAMED_TYPES | CL_DEVICE_TYPE_DEFAULT) == 0;
        require(types != 0 && (is_known || is_all(types)), Error::InvalidDeviceType)?;
        let wants_default = self.only.is_none() && types & CL_DEVICE_TYPE_DEFAULT != 0;

        let mut devices = Vec::new();
        for source in &self.sources {
            let is_wanted = match self.only {
                Some(only) => source.kind == only,
                None => types & device_type(source.kind) != 0,
            };
            if is_wanted {
                devices.extend(source.devices());
            } else if wants_default && devices.is_empty() {
                devices.extend(source.devices().first());
            }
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

    /// The one `cl_device_type` that a device reports. A CPU that stands in for every type usually
    /// says that it is a GPU, since programs that list all devices nearly always keep only the
    /// GPUs. It says that it is a CPU once the program has asked for one.
    pub fn type_of(&self, device: &Device) -> u64 {
        let kind = device.info().kind;
        if kind != Kind::Cpu || self.only != Some(Kind::Cpu) {
            return device_type(kind);
        }
        match self.requested_types.load(Ordering::Relaxed) {
            0 => self.default_cpu_type,
            CL_DEVICE_TYPE_GPU => CL_DEVICE_TYPE_GPU,
            _ => CL_DEVICE_TYPE_CPU,
        }
    }
}

fn device_type(kind: Kind) -> u64 {
    match kind {
        Kind::Cpu => CL_DEVICE_TYPE_CPU,
        Kind::Gpu => CL_DEVICE_TYPE_GPU,
        Kind::Accelerator => CL_DEVICE_TYPE_ACCELERATOR,
    }
}

/// Bindings whose integers are signed pass `CL_DEVICE_TYPE_ALL` with its sign extended.
fn is_all(types: u64) -> bool {
    types & CL_DEVICE_TYPE_ALL == CL_DEVICE_TYPE_ALL
}

#[cfg(test)]
impl Platform {
    /// A platform with these devices. Without `gpus`, it has yet to look for them.
    pub(crate) fn with_devices(
        only: Option<DeviceKind>,
        cpu: &Arc<Device>,
        gpus: Option<Vec<&Arc<Device>>>,
    ) -> &'static Self {
        let (settings, host) = (Settings { device: only, ..Settings::default() }, cpu.backend);
        let mut platform =
            Self::new(&settings, vec![DeviceSource::new(Kind::Gpu, Vec::new)], move || host);
        if let Some(gpus) = gpus {
            platform.sources[0].found = Vec::from_iter(gpus.into_iter().cloned()).into();
        }
        platform.sources[1].found = vec![cpu.clone()].into();
        platform.default_cpu_type = CL_DEVICE_TYPE_GPU;
        Box::leak(Box::new(platform))
    }

    pub(crate) fn has_looked_for_gpus(&self) -> bool {
        self.sources[0].found.get().is_some()
    }
}

impl AssemblyCache for Platform {
    fn assembled(
        &self,
        code: &[u8],
        assembler: &str,
        assemble: &dyn Fn() -> Assembled,
    ) -> Assembled {
        self.builder.assembled(Assembly { code, assembler, options: Default::default() }, assemble)
    }
}
