//! OpenCL's contexts, which make the other objects.
//!
//! `handle!` defines a type that owns one reference to an object, whose handle is `.0`, and `adopt`
//! takes such a reference over. `create!` calls an OpenCL function, adds the argument for its error
//! code, and gives a `Result`.

use std::ptr::{null, null_mut};

use bytemuck::Pod;
use opencl_sys::*;

use crate::buffer::Buffer;
use crate::device::Device;
use crate::event::Event;
use crate::loader::Result;
use crate::program::Program;
use crate::queue::Queue;

handle!(
    /// A context.
    Context(cl_context), clRetainContext, clReleaseContext
);

impl Context {
    /// A context of `devices`, with no callback for errors.
    pub fn new(devices: &[Device]) -> Result<Self> {
        let (count, list) = (devices.len() as u32, devices.as_ptr().cast());
        // SAFETY: the list has that many devices, and the new context has one reference.
        unsafe { Ok(Self::adopt(create!(clCreateContext(null(), count, list, None, null_mut()))?)) }
    }

    /// An in-order queue, from the call of OpenCL 1.0, which is the one that every driver has.
    pub fn in_order_queue(&self, device: Device) -> Result<Queue> {
        // SAFETY: both handles are live, and the new queue has one reference.
        unsafe { Ok(Queue::adopt(create!(clCreateCommandQueue(self.0, device.raw(), 0))?)) }
    }

    /// A queue with these properties: pairs of a name and a value, and then 0.
    pub fn queue(&self, device: Device, properties: &[cl_queue_properties]) -> Result<Queue> {
        assert!(properties.iter().step_by(2).any(|&name| name == 0), "the list has no end");
        let (device, list) = (device.raw(), properties.as_ptr());
        // SAFETY: both handles are live, the list ends, and the new queue has one reference.
        unsafe {
            Ok(Queue::adopt(create!(clCreateCommandQueueWithProperties(self.0, device, list))?))
        }
    }

    /// A buffer of `count` elements, whose contents are undefined.
    pub fn buffer<T>(&self, count: usize) -> Result<Buffer<T>> {
        let size = count * size_of::<T>();
        // SAFETY: no host memory is given, and the new buffer has one reference.
        unsafe { Ok(Buffer::adopt(create!(clCreateBuffer(self.0, 0, size, null_mut()))?)) }
    }

    /// A buffer that starts as a copy of `values`.
    pub fn buffer_of<T: Pod>(&self, values: &[T]) -> Result<Buffer<T>> {
        let (size, host) = (size_of_val(values), values.as_ptr().cast_mut().cast());
        // SAFETY: the driver only reads `values`, and only during the call. The new buffer has one
        // reference.
        unsafe {
            Ok(Buffer::adopt(create!(clCreateBuffer(self.0, CL_MEM_COPY_HOST_PTR, size, host))?))
        }
    }

    /// A program of OpenCL C, which is still to be built.
    pub fn program(&self, source: &[u8]) -> Result<Program> {
        // A length of 0 would tell the driver to look for a final zero.
        let start = if source.is_empty() { c"".as_ptr() } else { source.as_ptr().cast() };
        let (mut text, length) = (start, source.len());
        // SAFETY: there is one text, of the length given, and the new program has one reference.
        unsafe {
            Ok(Program::adopt(create!(clCreateProgramWithSource(self.0, 1, &mut text, &length))?))
        }
    }

    /// A user event.
    pub fn user_event(&self) -> Result<Event> {
        // SAFETY: the context is live, and the new event has one reference.
        unsafe { Ok(Event::adopt(create!(clCreateUserEvent(self.0))?)) }
    }
}
