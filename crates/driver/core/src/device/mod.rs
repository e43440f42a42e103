//! A device, as the application sees it.

mod partition;

use std::sync::Arc;

use sluice_device::{Info, Kind};
use sluice_sched::{Event, Failure};
use sluice_settings::Bytes;

use crate::Header;
pub use partition::{Division, Partition};

/// Limits that are the same on every device.
pub mod limits {
    /// The largest size of a device queue. Programs add and double it in 32 bits.
    pub const MAX_QUEUE_BYTES: u32 = 1 << 28;
    /// The size of a device queue that is given none. Any size is only a hint.
    pub const PREFERRED_QUEUE_BYTES: u32 = 1 << 24;
    /// How many device queues may be made beside the default one.
    pub const MAX_DEVICE_QUEUES: u32 = sluice_abi::nested::MAX_QUEUES - 1;
    /// Device events that a launch can count on. Only the cap on children's memory limits them.
    pub const DEVICE_EVENTS: u32 = 1 << 14;
    /// The size of a kernel's arguments that fits in a GPU's 4 KiB beside the launch context.
    pub const MAX_ARGUMENT_BYTES: u64 = 2048;
    /// Constant buffers that a kernel can count on. They are ordinary buffers, so more will work.
    pub const CONSTANT_ARGUMENTS: u32 = 64;
    /// The size of each of those.
    pub const CONSTANT_BYTES: u64 = 1 << 22;
    /// Pipes that a kernel can count on. Only the size of its arguments limits them.
    pub const PIPE_ARGUMENTS: u32 = 64;
    /// Reservations that a work-item can count on having open. Only a pipe's size limits them.
    pub const PIPE_RESERVATIONS: u32 = 1 << 10;
    /// The largest packet of a pipe.
    pub const PIPE_PACKET_BYTES: u32 = 1 << 16;
    /// The size of a program-scope variable that a program can count on.
    pub const VARIABLE_BYTES: u64 = 1 << 22;
    /// The greatest width or height of a 1D or 2D image.
    pub const IMAGE_SIDE: u64 = 1 << 15;
    /// The greatest width, height or depth of a 3D image.
    pub const VOLUME_SIDE: u64 = 1 << 12;
    /// The most layers in an array of images.
    pub const IMAGE_LAYERS: u64 = 1 << 11;
    /// The greatest width of a 1D buffer image.
    pub const IMAGE_BUFFER_PIXELS: u64 = 1 << 27;
    /// Images of each access that a kernel can count on. Only the size of its arguments limits them.
    pub const IMAGE_ARGUMENTS: u32 = 128;
    /// The same for samplers.
    pub const SAMPLER_ARGUMENTS: u32 = 32;
}

/// What runs a device's commands. It lives as long as the process, and sub-devices may share one.
pub(crate) type Backend = &'static dyn sluice_device::Device;

/// A `cl_device_id`. The platform holds those that are not sub-devices for good.
#[repr(C)]
pub struct Device {
    /// Its handle.
    pub header: Header,
    pub(crate) backend: Backend,
    info: Info,
    /// Set for a sub-device.
    pub partition: Option<Partition>,
}

impl Device {
    pub(crate) fn new(backend: Backend, partition: Option<Partition>) -> Arc<Self> {
        let mut info = backend.info().clone();
        if let Some(Bytes(limit)) = sluice_settings::get().memory {
            info.memory_bytes = info.memory_bytes.min(limit);
            info.max_allocation_bytes = info.max_allocation_bytes.min(limit / 2);
        }
        Arc::new(Self { header: Header::default(), backend, info, partition })
    }

    /// Its description.
    pub fn info(&self) -> &Info {
        &self.info
    }

    /// Whether it is the host's own processor.
    pub fn is_cpu(&self) -> bool {
        self.info().kind == Kind::Cpu
    }

    /// Waits for one of this device's commands, helping where that is possible.
    pub(crate) fn wait(&self, event: &Event) -> Result<(), Failure> {
        event.wait(|event| self.backend.help(event))
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}
