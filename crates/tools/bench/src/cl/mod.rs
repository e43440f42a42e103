//! A safe wrapper for the little of OpenCL that the benchmarks use.
//!
//! The usual wrappers ask for an event with every command, which is part of what is measured here.
//!
//! Invariant: each handle is live while its wrapper is. A process takes one measurement and exits,
//! so only events and buffers are ever released.

mod api;
mod queue;

use std::ffi::CStr;
use std::ptr::{null, null_mut};

use anyhow::{Context as _, Result, bail};
use opencl_sys::*;

use self::api::{Handle, call, create};
pub use self::queue::{Event, HostArray, Queue, Range};
use crate::device::{Description, DeviceLocation, Kind};
use crate::no_figure::NoFigure;

/// The first device of each of those `kinds` on each platform.
pub fn describe(kinds: &[Kind]) -> Result<Vec<(DeviceLocation, Description)>> {
    let mut found = Vec::new();
    for (index, platform) in platforms()?.into_iter().enumerate() {
        let platform_text = |name| {
            // SAFETY: `api::text` passes room of the size that it states.
            api::text(|size, value, needed| unsafe {
                call!(clGetPlatformInfo(platform.0, name, size, value, needed))
            })
        };
        for &kind in kinds {
            let Ok(device) = Device::first(platform, kind) else { continue };
            let description = Description {
                platform: platform_text(CL_PLATFORM_NAME)?,
                vendor: platform_text(CL_PLATFORM_VENDOR)?,
                driver_version: device.text(CL_DRIVER_VERSION)?,
                device: device.text(CL_DEVICE_NAME)?,
                compute_units: device.number(CL_DEVICE_MAX_COMPUTE_UNITS)?,
            };
            found.push((DeviceLocation { platform: index, kind }, description));
        }
    }
    Ok(found)
}

fn platforms() -> Result<Vec<Handle>> {
    api::load()?;
    let (mut platforms, mut count) = ([null_mut(); 16], 0);
    // SAFETY: the array has the length given.
    unsafe { call!(clGetPlatformIDs(platforms.len() as u32, platforms.as_mut_ptr(), &mut count)) }
        .context("the loader finds no platform there")?;
    Ok(platforms.into_iter().take(count as usize).map(Handle).collect())
}

struct Device(Handle);

impl Device {
    fn first(platform: Handle, kind: Kind) -> Result<Self> {
        let kind = match kind {
            Kind::Cpu => CL_DEVICE_TYPE_CPU,
            Kind::Gpu => CL_DEVICE_TYPE_GPU,
        };
        let mut device = null_mut();
        // SAFETY: there is room for the one device that is asked for.
        unsafe { call!(clGetDeviceIDs(platform.0, kind, 1, &mut device, null_mut())) }?;
        Ok(Self(Handle(device)))
    }

    fn text(&self, name: cl_device_info) -> Result<String> {
        // SAFETY: `api::text` passes room of the size that it states.
        api::text(|size, value, needed| unsafe {
            call!(clGetDeviceInfo(self.0.0, name, size, value, needed))
        })
    }

    fn number(&self, name: cl_device_info) -> Result<u32> {
        let mut value = 0_u32;
        // SAFETY: `value` has four bytes.
        unsafe { call!(clGetDeviceInfo(self.0.0, name, 4, (&raw mut value).cast(), null_mut())) }?;
        Ok(value)
    }
}

/// A context of one device, and a first queue.
pub struct Context {
    handle: Handle,
    device: Device,
    pub queue: Queue,
}

impl Context {
    pub fn open(place: DeviceLocation) -> Result<Self> {
        let platform = *platforms()?.get(place.platform).context("the platform has gone")?;
        let device = Device::first(platform, place.kind)?;
        // SAFETY: there is one device, and no properties or callback.
        let handle = unsafe { create!(clCreateContext(null(), 1, &device.0.0, None, null_mut())) }?;
        Ok(Self { queue: Queue::new(handle, device.0)?, handle, device })
    }

    pub fn new_queue(&self) -> Result<Queue> {
        Queue::new(self.handle, self.device.0)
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
        let (context, device) = (self.handle.0, self.device.0.0);
        // SAFETY: the list ends with 0.
        unsafe { create!(clCreateCommandQueueWithProperties(context, device, list.as_ptr())) }?;
        self.build_with(source, c"-cl-std=CL2.0")
    }

    fn build_with(&self, source: &str, options: &CStr) -> Result<Kernel> {
        let (context, device) = (self.handle.0, self.device.0.0);
        let (mut text, length) = (source.as_ptr().cast(), source.len());
        // SAFETY: there is one text, of the length given, and one device. The options and the name
        // are C strings. `api::text` passes room of the size that it states.
        unsafe {
            let program = create!(clCreateProgramWithSource(context, 1, &mut text, &length))?.0;
            let built =
                call!(clBuildProgram(program, 1, &device, options.as_ptr(), None, null_mut()));
            if let Err(cause) = built {
                let log = api::text(|size, value, needed| {
                    let name = CL_PROGRAM_BUILD_LOG;
                    call!(clGetProgramBuildInfo(program, device, name, size, value, needed))
                })?;
                let first_error = log.lines().find(|line| line.contains("error"));
                bail!("{cause}: {}", first_error.unwrap_or("the log names no error"));
            }
            create!(clCreateKernel(program, c"run".as_ptr())).map(Kernel)
        }
    }

    /// A buffer of `words` zeroes, which the device has touched.
    pub fn zeroed(&self, words: usize) -> Result<Buffer> {
        // SAFETY: no host memory is given.
        let handle = unsafe { create!(clCreateBuffer(self.handle.0, 0, 4 * words, null_mut())) }?;
        let buffer = Buffer { handle, words };
        self.queue.clear(&buffer)?;
        Ok(buffer)
    }

    pub fn buffer_of(&self, values: &[u32]) -> Result<Buffer> {
        let (size, host) = (size_of_val(values), values.as_ptr().cast_mut().cast());
        // SAFETY: the driver only reads `values`, and only during the call.
        let handle =
            unsafe { create!(clCreateBuffer(self.handle.0, CL_MEM_COPY_HOST_PTR, size, host)) }?;
        Ok(Buffer { handle, words: values.len() })
    }

    pub fn user_event(&self) -> Result<Event> {
        // SAFETY: the context is live.
        unsafe { create!(clCreateUserEvent(self.handle.0)) }.map(Event)
    }
}

/// A buffer of four-byte words.
pub struct Buffer {
    handle: Handle,
    words: usize,
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: this is the one reference, and pending commands keep their own.
        let _ = unsafe { call!(clReleaseMemObject(self.handle.0)) };
    }
}

pub struct Kernel(Handle);

impl Kernel {
    /// Sets the first arguments. The buffers must outlive the launches that use them.
    pub fn set_buffers(&mut self, buffers: &[&Buffer]) -> Result<()> {
        (0..).zip(buffers).try_for_each(|(index, buffer)| self.set(index, &buffer.handle))
    }

    pub fn set_number(&mut self, index: u32, value: u32) -> Result<()> {
        self.set(index, &value)
    }

    fn set<T>(&mut self, index: u32, value: &T) -> Result<()> {
        let value = std::ptr::from_ref(value).cast();
        // SAFETY: the value has the size given, and no other thread has the kernel.
        unsafe { call!(clSetKernelArg(self.0.0, index, size_of::<T>(), value)) }
    }
}
