//! A device as the application sees it: a handle around a *back end*, the implementation for the
//! CPU or for a GPU that runs its commands.

mod partition;

use std::sync::Arc;

use sluice_device::Info;
use sluice_sched::{Event, Failure};
use sluice_settings::Bytes;

use crate::{Header, compile_threads};
pub use partition::{Partition, PartitionPlan};

/// What runs a device's commands. It lives as long as the process, and sub-devices may share one.
pub(crate) type Backend = &'static dyn sluice_device::Device;

/// A `cl_device_id`. Root devices are never freed, since the platform holds them.
#[repr(C)]
pub struct Device {
    /// The first field, whose address is its OpenCL handle.
    pub header: Header,
    pub(crate) backend: Backend,
    info: Info,
    /// Set for a sub-device.
    pub partition: Option<Partition>,
}

impl Device {
    pub(crate) fn new(backend: Backend, partition: Option<Partition>) -> Arc<Self> {
        let mut info = backend.info().clone();
        // The user may have set a lower limit on the memory that devices report.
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

    /// Waits for one of this device's commands. Before it sleeps, the thread is lent to the back
    /// end, which may have it run commands or poll for their end.
    pub(crate) fn wait(&self, event: &Event) -> Result<(), Failure> {
        event.wait(|event| {
            self.backend.help(event);
            while !event.is_ended() && compile_threads::do_stalled_task(event) {
                self.backend.help(event);
            }
        })
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}
