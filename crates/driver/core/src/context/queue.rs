//! Command queues.
//!
//! A host queue wraps a queue of the scheduler, which orders its commands. A device queue, for
//! `enqueue_kernel`, holds no commands: devices keep child kernels themselves. So a context only
//! tracks which device queues are live, and which is the default, to tell each launch.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use opencl_sys::{
    CL_QUEUE_ON_DEVICE, CL_QUEUE_ON_DEVICE_DEFAULT, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE,
    CL_QUEUE_PROFILING_ENABLE, CL_QUEUE_PROPERTIES, CL_QUEUE_SIZE,
};
use sluice_device::{ChildCounts, Limits, Nested, ReportedRefusals};
use sluice_sched::{Placement, await_notifications};

use crate::error::failure_error;
use crate::index::{DeviceIndex, MemoryIndex};
use crate::{Context, Device, Error, Header, Result, require};

const OUT_OF_ORDER: u64 = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
const HOST_FLAGS: u64 = OUT_OF_ORDER | CL_QUEUE_PROFILING_ENABLE;
const ALL_FLAGS: u64 = HOST_FLAGS | CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT;

/// A `cl_command_queue`. A device queue holds nothing: kernels only pass its handle to
/// `enqueue_kernel`.
#[repr(C)]
pub struct Queue {
    /// The first field, whose address is its OpenCL handle.
    pub header: Header,
    context: Arc<Context>,
    device: Arc<Device>,
    /// Where its device is among the context's.
    pub(crate) device_index: DeviceIndex,
    /// Where its device's memory is among the context's.
    pub(crate) memory: MemoryIndex,
    flags: AtomicU64,
    /// Set for a device queue.
    size: Option<u32>,
    properties: Vec<u64>,
    pub(crate) commands: sluice_sched::Queue,
}

impl Queue {
    /// Makes a host queue from a bit field, as OpenCL 1.x does.
    pub fn with_flags(context: Arc<Context>, device: Arc<Device>, flags: u64) -> Result<Arc<Self>> {
        let mut queue = Self::plain(context, device)?;
        // Only the flags of a host queue can be given in this way.
        require(flags & !HOST_FLAGS == 0, Error::InvalidValue)?;
        queue.flags = flags.into();
        Ok(Arc::new(queue))
    }

    /// Makes a queue from a list of names and values, which is empty or ends in 0. Asking for a
    /// default device queue where there is one returns that.
    pub fn with_properties(
        context: Arc<Context>,
        device: Arc<Device>,
        properties: Vec<u64>,
    ) -> Result<Arc<Self>> {
        let mut queue = Self::plain(context, device)?;
        let (flags, size) = parse_properties(&properties, &queue.device.info().limits)?;
        (queue.flags, queue.size, queue.properties) = (flags.into(), size, properties);
        let queue = Arc::new(queue);
        if queue.is_on_device() {
            return queue.context.device_queues(queue.device_index).write().add(&queue);
        }
        Ok(queue)
    }

    fn plain(context: Arc<Context>, device: Arc<Device>) -> Result<Self> {
        Ok(Self {
            header: Header::default(),
            device_index: context.index_of(&device)?,
            memory: context.memory_of(&device),
            context,
            device,
            flags: AtomicU64::new(0),
            size: None,
            properties: Vec::new(),
            commands: sluice_sched::Queue::default(),
        })
    }

    /// Its context.
    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    /// Its device.
    pub fn device(&self) -> &Arc<Device> {
        &self.device
    }

    /// Its `cl_command_queue_properties`.
    pub fn flags(&self) -> u64 {
        self.flags.load(Ordering::Relaxed)
    }

    /// The list that it was made from.
    pub fn properties(&self) -> &[u64] {
        &self.properties
    }

    /// The size of a device queue.
    pub fn size(&self) -> Result<u32> {
        self.size.ok_or(Error::InvalidCommandQueue)
    }

    pub(crate) fn is_on_device(&self) -> bool {
        self.size.is_some()
    }

    /// The default device queue for its context and device.
    pub fn device_default(&self) -> Option<Arc<Self>> {
        self.context.device_queues(self.device_index).read().default.upgrade()
    }

    /// The host cannot enqueue to a device queue, flush it or wait for it.
    pub fn require_on_host(&self) -> Result<()> {
        require(!self.is_on_device(), Error::InvalidCommandQueue)
    }

    /// Turns flags on or off for later commands, and returns the flags as they were.
    pub fn set_flags(&self, flags: u64, enable: bool) -> Result<u64> {
        self.require_on_host()?;
        // Only the flags of a host queue can be given in this way.
        require(flags & !HOST_FLAGS == 0, Error::InvalidValue)?;
        Ok(if enable {
            self.flags.fetch_or(flags, Ordering::Relaxed)
        } else {
            self.flags.fetch_and(!flags, Ordering::Relaxed)
        })
    }

    /// How an ordinary command is ordered in this queue: whether it waits for all earlier commands,
    /// and whether all later ones wait for it.
    pub(crate) fn placement(&self) -> Placement {
        let flags = self.flags();
        let in_order = flags & OUT_OF_ORDER == 0;
        Placement {
            follows_earlier: in_order,
            holds_later: in_order,
            profiled: flags & CL_QUEUE_PROFILING_ENABLE != 0,
            ..Placement::default()
        }
    }

    /// Waits for every command so far. A failure is an error only if no call has returned it.
    pub fn finish(&self) -> Result<()> {
        self.require_on_host()?;
        let Some(end) = self.commands.end() else { return Ok(()) };
        let ended = self.device.wait(&end);
        // The queue may stay idle for long, so free what it keeps of past commands.
        self.commands.trim();
        // `acknowledge` records that a call returns the failure, and says whether this is the first
        // to.
        let own = match ended {
            Err(failure) if end.acknowledge() => Some(failure),
            _ => None,
        };
        // An earlier failure that only callbacks were told of counts too.
        let failure = own.or(end.take_hidden_failure());
        // The context's error callback should have run by the time that the call returns.
        await_notifications();
        match failure.map(failure_error) {
            None => Ok(()),
            // `clFinish` has no wait list to blame.
            Some(Error::FailedDependency) => Err(Error::OutOfResources),
            Some(error) => Err(error),
        }
    }

    /// What the child kernels of a launch made now will share, at every depth, and the handle of
    /// their default device queue.
    pub(crate) fn nested(&self, reported_refusals: &ReportedRefusals) -> (Arc<Nested>, u64) {
        let queues = self.context.device_queues(self.device_index).read();
        let nested = Nested {
            queues: queues.live.iter().map(|queue| queue.handle).collect(),
            profiled: queues.live.iter().any(|queue| queue.is_profiled),
            memory_cap: sluice_settings::get().child_memory_cap(self.device.info().memory_bytes),
            counts: ChildCounts::default(),
            reported_refusals: reported_refusals.clone(),
        };
        (Arc::new(nested), queues.default_handle)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        if self.is_on_device() {
            self.context.device_queues(self.device_index).write().remove(self.header.address());
        }
    }
}

/// The flags, and the size if it is to be a device queue.
fn parse_properties(properties: &[u64], limits: &Limits) -> Result<(u64, Option<u32>)> {
    let (mut flags, mut size) = (None, None);
    for &[name, value] in properties.as_chunks().0 {
        let slot = match u32::try_from(name) {
            Ok(CL_QUEUE_PROPERTIES) => &mut flags,
            Ok(CL_QUEUE_SIZE) => &mut size,
            _ => return Err(Error::InvalidValue),
        };
        // No name is given twice.
        require(slot.replace(value).is_none(), Error::InvalidValue)?;
    }
    let flags = flags.unwrap_or(0);
    // Every flag is one that the specification defines.
    require(flags & !ALL_FLAGS == 0, Error::InvalidValue)?;
    if flags & CL_QUEUE_ON_DEVICE == 0 {
        // Only a device queue has a size, or can be the default.
        require(size.is_none() && flags & CL_QUEUE_ON_DEVICE_DEFAULT == 0, Error::InvalidValue)?;
        return Ok((flags, None));
    }
    // A device queue is out of order, and no larger than the maximum.
    require(flags & OUT_OF_ORDER != 0, Error::InvalidValue)?;
    let size = size.filter(|&size| size != 0).unwrap_or(limits.preferred_queue_bytes.into());
    require(size <= limits.max_queue_bytes.into(), Error::InvalidValue)?;
    Ok((flags, Some(size as u32)))
}

/// The device queues of one context and device. It keeps none of them alive.
#[derive(Default)]
pub(crate) struct DeviceQueues {
    live: Vec<LiveQueue>,
    default: Weak<Queue>,
    /// The handle of `default`, or 0.
    default_handle: u64,
}

struct LiveQueue {
    handle: u64,
    size: u32,
    is_profiled: bool,
}

impl DeviceQueues {
    /// Returns `queue`, or the default queue if that stands in for it.
    fn add(&mut self, queue: &Arc<Queue>) -> Result<Arc<Queue>> {
        let is_default = queue.flags() & CL_QUEUE_ON_DEVICE_DEFAULT != 0;
        if is_default && let Some(existing) = self.default.upgrade() {
            return Ok(existing);
        }
        // The device's limit does not count the default queue.
        let limit = queue.device.info().limits.max_device_queues;
        require(self.live.len() <= limit as usize, Error::OutOfResources)?;
        let is_profiled = queue.flags() & CL_QUEUE_PROFILING_ENABLE != 0;
        self.live.push(LiveQueue {
            handle: queue.header.address(),
            size: queue.size()?,
            is_profiled,
        });
        if is_default {
            self.set_default(queue);
        }
        Ok(queue.clone())
    }

    /// The handle and the size of each.
    pub fn sizes(&self) -> Vec<(u64, u32)> {
        self.live.iter().map(|queue| (queue.handle, queue.size)).collect()
    }

    pub fn set_default(&mut self, queue: &Arc<Queue>) {
        (self.default, self.default_handle) = (Arc::downgrade(queue), queue.header.address());
    }

    fn remove(&mut self, handle: u64) {
        self.live.retain(|queue| queue.handle != handle);
        if self.default_handle == handle {
            (self.default, self.default_handle) = (Weak::new(), 0);
        }
    }
}
