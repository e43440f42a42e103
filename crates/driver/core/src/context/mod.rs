//! Contexts: a set of devices, and the memory objects and queues that belong to it.
//!
//! A context also lists its *memories*, the address spaces in which a buffer may have a copy: the
//! host's, and one for each device that has its own.
//!
//! A device's `backend` is what runs its commands. `ForkSafe` is a lock that stays usable in a
//! forked child.

pub(crate) mod memory;
mod queue;

use std::io::Write;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use sluice_device::{Lease, Limits, Memory, Reporter};
use sluice_os::{ForkSafe, defer_forks};
use sluice_sched::{Reservation, notify};

use self::memory::SvmAllocations;
use self::queue::DeviceQueues;
pub use self::queue::Queue;
use crate::index::{DeviceIndex, HOST, MemoryIndex, PerDevice, PerMemory};
use crate::{Destructors, Device, Error, Header, Platform, Result, require, reserve_thread};

/// The application's callback for errors.
pub type Notify = Box<dyn Fn(&str) + Send + Sync>;

/// A `cl_context`.
#[repr(C)]
pub struct Context {
    /// The first field, whose address is its OpenCL handle.
    pub header: Header,
    pub(crate) platform: &'static Platform,
    devices: PerDevice<Arc<Device>>,
    /// Guards that keep the devices from being shut down, once they have been started.
    leases: Vec<Box<dyn Lease>>,
    has_warmed_up: AtomicBool,
    /// For each memory, a device that allocates in it. The host's comes first.
    pub(crate) memories: PerMemory<Arc<Device>>,
    device_queues: PerDevice<ForkSafe<DeviceQueues>>,
    /// Its live allocations of shared virtual memory.
    pub(crate) svm: SvmAllocations,
    properties: Vec<isize>,
    /// The callback for errors, and a reservation of the thread that runs it. Many errors come from
    /// a lack of memory, when no new thread could be started.
    notify: Option<(Notify, Reservation)>,
    destructors: Destructors,
    this: Weak<Self>,
}

impl Context {
    /// Makes a context. `properties` are only kept.
    pub fn new(
        platform: &'static Platform,
        wanted: &[Arc<Device>],
        properties: Vec<isize>,
        notify: Option<Notify>,
    ) -> Result<Arc<Self>> {
        // There is at least one device.
        require(!wanted.is_empty(), Error::InvalidValue)?;
        let reserve = |notify| reserve_thread().map(|thread| (notify, thread));
        let notify = notify.map(reserve).transpose()?;
        let (mut devices, mut leases) = (Vec::new(), Vec::new());
        let mut memories = vec![platform.host().clone()];
        for device in wanted {
            // Duplicates are ignored.
            if !devices.contains(device) {
                leases.extend(device.backend.open());
                devices.push(device.clone());
                if device.backend.memory() != Memory::Host {
                    memories.push(device.clone());
                }
            }
        }
        Ok(Arc::new_cyclic(|this| Self {
            header: Header::default(),
            platform,
            device_queues: devices.iter().map(|_| ForkSafe::default()).collect(),
            devices: devices.into_iter().collect(),
            leases,
            has_warmed_up: AtomicBool::new(false),
            memories: memories.into_iter().collect(),
            svm: SvmAllocations::default(),
            properties,
            notify,
            destructors: Destructors::default(),
            this: this.clone(),
        }))
    }

    /// Starts its devices in the background, at its first program or memory object. Applications
    /// make contexts just to look at a device, and a GPU is slow to start and takes much memory.
    pub(crate) fn warm_up(&self) {
        if !self.has_warmed_up.load(Relaxed) && !self.has_warmed_up.swap(true, Relaxed) {
            self.leases.iter().for_each(|lease| lease.warm_up(self.platform));
        }
    }

    /// Adds a callback for when it is destroyed.
    pub fn on_destruction(
        self: &Arc<Self>,
        callback: impl FnOnce() + Send + 'static,
    ) -> Result<()> {
        self.destructors.push(self, (), callback)
    }

    /// Its devices, each once.
    pub fn devices(&self) -> &[Arc<Device>] {
        self.devices.as_slice()
    }

    /// The properties that it was made with.
    pub fn properties(&self) -> &[isize] {
        &self.properties
    }

    /// Where `device` is in [`devices`](Self::devices).
    pub(crate) fn index_of(&self, device: &Device) -> Result<DeviceIndex> {
        self.devices.position(|own| **own == *device).ok_or(Error::InvalidDevice)
    }

    /// Where the memory of one of its devices is in `memories`.
    pub(crate) fn memory_of(&self, device: &Device) -> MemoryIndex {
        self.memories.position(|own| **own == *device).unwrap_or(HOST)
    }

    /// What the log calls one of its memories. The number tells equal devices apart.
    pub(crate) fn name_of(&self, memory: Memory) -> String {
        let is_owner = |device: &Arc<Device>| device.backend.memory() == memory;
        match self.devices.iter().position(is_owner) {
            Some(index) if memory != Memory::Host => {
                format!("device {index} (`{}`)", self.devices()[index].info().name)
            }
            _ => "the host".into(),
        }
    }

    /// Whether it has any memory but the host's, so that buffers have copies to keep coherent.
    pub(crate) fn has_device_memory(&self) -> bool {
        self.memories.as_slice().len() > 1
    }

    /// Whether some device allows a memory object of this size.
    pub(crate) fn can_allocate(&self, size: u64) -> bool {
        self.devices.iter().any(|device| size <= device.info().max_allocation_bytes)
    }

    /// Whether the limits of some device allow something.
    pub(crate) fn some_device_allows(&self, allows: impl Fn(&Limits) -> bool) -> bool {
        self.devices.iter().any(|device| allows(&device.info().limits))
    }

    /// Objects can be used together only if they are of one context.
    pub(crate) fn require_same(&self, other: &Self) -> Result<()> {
        require(std::ptr::eq(self, other), Error::InvalidContext)
    }

    pub(crate) fn device_queues(&self, device_index: DeviceIndex) -> &ForkSafe<DeviceQueues> {
        &self.device_queues[device_index]
    }

    /// Replaces the default device queue of `device`.
    pub fn set_default_device_queue(&self, device: &Device, queue: &Arc<Queue>) -> Result<()> {
        let index = self.index_of(device)?;
        // The queue must be a device queue of this context and device.
        let belongs = std::ptr::eq(self, &**queue.context()) && **queue.device() == *device;
        require(belongs && queue.is_on_device(), Error::InvalidCommandQueue)?;
        self.device_queues(index).write().set_default(queue);
        Ok(())
    }

    /// Converts a device's error to OpenCL's code, and gives its message to the context's callback.
    pub(crate) fn explain(&self, error: sluice_device::Error) -> Error {
        self.tell_callback(error.to_string());
        error.into()
    }

    /// Has another thread call the callback for errors, if there is one. The context lives until
    /// the callback has returned, so its destructors come after that.
    fn tell_callback(&self, message: String) {
        if self.notify.is_some()
            && let Some(context) = self.this.upgrade()
        {
            notify(move || context.notify.iter().for_each(|(callback, _)| callback(&message)));
        }
    }
}

impl Reporter for Context {
    /// Tells the application why a command failed, on standard error and through its callback.
    fn report(&self, message: &str) {
        // Standard error has a lock, which a forked child must not inherit while it is held.
        let deferral = defer_forks();
        let _ = std::io::stderr().write_all(format!("sluice: {message}\n").as_bytes());
        drop(deferral);
        self.tell_callback(message.into());
    }
}
