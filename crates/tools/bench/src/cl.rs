//! The benchmarks' use of OpenCL: finding a device, building a kernel, and host memory for
//! transfers.
//!
//! A process takes one measurement and exits. It never releases a context, a queue, a program or a
//! kernel, so that no figure includes the time that a driver takes to destroy one.
//!
//! `sluice_opencl` is a thin wrapper of the OpenCL API, whose `try_` methods return errors.
//! `NoFigure` is the reason why a benchmark has no result.

use std::ffi::{CStr, c_void};
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Context as _, Result, bail};
use opencl_sys::*;
use sluice_opencl::{Device, HostMemory, Platform};
pub use sluice_opencl::{Event, Range};

use crate::device::{Description, DeviceLocation, Kind};
use crate::no_figure::NoFigure;

/// A buffer of four-byte words.
pub type Buffer = sluice_opencl::Buffer<u32>;
pub type Kernel = ManuallyDrop<sluice_opencl::Kernel>;
pub type Queue = ManuallyDrop<sluice_opencl::Queue>;

/// The first device of each of those `kinds` on each platform.
pub fn describe(kinds: &[Kind]) -> Result<Vec<(DeviceLocation, Description)>> {
    let mut found = Vec::new();
    for (index, platform) in platforms()?.into_iter().enumerate() {
        for &kind in kinds {
            let Ok(device) = platform.first_device(device_type(kind)) else { continue };
            let description = Description {
                platform: platform.text(CL_PLATFORM_NAME)?,
                vendor: platform.text(CL_PLATFORM_VENDOR)?,
                driver_version: device.text(CL_DRIVER_VERSION)?,
                device: device.text(CL_DEVICE_NAME)?,
                compute_units: device.number(CL_DEVICE_MAX_COMPUTE_UNITS)?,
            };
            found.push((DeviceLocation { platform: index, kind }, description));
        }
    }
    Ok(found)
}

fn platforms() -> Result<Vec<Platform>> {
    sluice_opencl::open_loader()
        .context("there is no OpenCL loader, such as Debian's `ocl-icd-libopencl1`")?;
    Platform::all().context("the loader finds no platform there")
}

fn device_type(kind: Kind) -> cl_device_type {
    match kind {
        Kind::Cpu => CL_DEVICE_TYPE_CPU,
        Kind::Gpu => CL_DEVICE_TYPE_GPU,
    }
}

/// A context of one device, and a first in-order queue.
pub struct Context {
    context: ManuallyDrop<sluice_opencl::Context>,
    device: Device,
    pub queue: Queue,
}

impl Context {
    pub fn open(place: DeviceLocation) -> Result<Self> {
        let platform = *platforms()?.get(place.platform).context("the platform has gone")?;
        let device = platform.first_device(device_type(place.kind))?;
        let context = ManuallyDrop::new(sluice_opencl::Context::new(&[device])?);
        Ok(Self { queue: ManuallyDrop::new(context.in_order_queue(device)?), context, device })
    }

    pub fn new_queue(&self) -> Result<Queue> {
        Ok(ManuallyDrop::new(self.context.in_order_queue(self.device)?))
    }

    pub fn has_extension(&self, name: &str) -> Result<bool> {
        Ok(self.device.text(CL_DEVICE_EXTENSIONS)?.split(' ').any(|offered| offered == name))
    }

    /// The kernel `run` of a program.
    pub fn build(&self, source: &str) -> Result<Kernel> {
        self.build_with(source, c"")
    }

    /// The same for a program that enqueues kernels, with the largest default device queue.
    pub fn build_nested(&self, source: &str) -> Result<Kernel> {
        let size = self.device.number(CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE).unwrap_or(0);
        if size == 0 {
            bail!(NoFigure::NotRun("the device has no nested kernels".into()));
        }
        let flags = CL_QUEUE_ON_DEVICE
            | CL_QUEUE_ON_DEVICE_DEFAULT
            | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
        let list = [CL_QUEUE_PROPERTIES.into(), flags, CL_QUEUE_SIZE.into(), size.into(), 0];
        std::mem::forget(self.context.queue(self.device, &list)?);
        self.build_with(source, c"-cl-std=CL2.0")
    }

    fn build_with(&self, source: &str, options: &CStr) -> Result<Kernel> {
        let program = ManuallyDrop::new(self.context.program(source.as_bytes())?);
        if let Err(cause) = program.build(&[self.device], options) {
            let log = program.build_log(self.device)?;
            let first_error = log.lines().find(|line| line.contains("error"));
            bail!("{cause}: {}", first_error.unwrap_or("the log names no error"));
        }
        Ok(ManuallyDrop::new(program.try_kernel(c"run")?))
    }

    /// A buffer of `words` zeroes, which the device has touched.
    pub fn zeroed(&self, words: usize) -> Result<Buffer> {
        let buffer = self.context.buffer(words)?;
        self.clear(&buffer, words)?;
        Ok(buffer)
    }

    /// Sets a buffer's first `words` to zero, and waits for that.
    pub fn clear(&self, buffer: &Buffer, words: usize) -> Result<()> {
        self.queue.try_fill(buffer, 0..words, &[0], &[], None)?;
        Ok(self.queue.try_finish()?)
    }

    pub fn buffer_of(&self, values: &[u32]) -> Result<Buffer> {
        Ok(self.context.buffer_of(values)?)
    }

    pub fn user_event(&self) -> Result<Event> {
        Ok(self.context.user_event()?)
    }
}

/// Ordinary host memory that a pending transfer may use: it is never freed, and is all atomics.
#[derive(Clone, Copy)]
pub struct HostArray(&'static [AtomicU32]);

impl HostArray {
    pub fn new(values: impl Iterator<Item = u32>) -> Self {
        Self(values.map(AtomicU32::new).collect::<Vec<_>>().leak())
    }

    pub fn get(self, index: usize) -> u32 {
        self.0[index].load(Ordering::Relaxed)
    }
}

// SAFETY: the memory is never freed, and atomics may be written behind a shared reference.
unsafe impl HostMemory for HostArray {
    type Element = u32;

    fn size_and_address(self) -> (usize, *mut c_void) {
        (size_of_val(self.0), self.0.as_ptr().cast_mut().cast())
    }
}
