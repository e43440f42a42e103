//! Safe wrappers for OpenCL's queues, commands and events, for the benchmarks. A command gets an
//! event only if one is asked for, since that has a cost of its own.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::Result;
use opencl_sys::*;

use super::api::{Handle, call, create};
use super::{Buffer, Kernel};

/// The work-items of a launch.
#[derive(Clone, Copy)]
pub struct Range {
    pub global: [usize; 2],
    pub local: Option<[usize; 2]>,
}

impl Range {
    pub const fn new_1d(items: usize) -> Self {
        Self { global: [items, 1], local: None }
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

    fn size_and_address(self) -> (usize, *mut c_void) {
        (size_of_val(self.0), self.0.as_ptr().cast_mut().cast())
    }
}

/// An in-order queue.
pub struct Queue(Handle);

/// The last three arguments of a command: what it waits for, and where its event goes.
struct EventArguments<'a>(Option<&'a Event>, Option<&'a mut Option<Event>>);

impl EventArguments<'_> {
    fn enqueue(
        self,
        call: impl FnOnce(u32, *const cl_event, *mut cl_event) -> Result<()>,
    ) -> Result<()> {
        let Self(after, done) = self;
        let list = after.map_or(null(), |event| &raw const event.0.0);
        let mut event = null_mut();
        call(after.is_some().into(), list, if done.is_some() { &mut event } else { null_mut() })?;
        if let Some(done) = done {
            *done = Some(Event(Handle(event)));
        }
        Ok(())
    }
}

impl Queue {
    pub(super) fn new(context: Handle, device: Handle) -> Result<Self> {
        // SAFETY: both handles are live. This older call is the one that every driver has.
        unsafe { create!(clCreateCommandQueue(context.0, device.0, 0)) }.map(Self)
    }

    /// Launches a kernel. Here and below, the command gets an event only if `done` is given.
    pub fn launch(
        &self,
        kernel: &Kernel,
        Range { global, local }: Range,
        after: Option<&Event>,
        done: Option<&mut Option<Event>>,
    ) -> Result<()> {
        let (queue, kernel, rank) = (self.0.0, kernel.0.0, if global[1] > 1 { 2 } else { 1 });
        let (global, local) = (global.as_ptr(), local.as_ref().map_or(null(), |it| it.as_ptr()));
        // SAFETY: the sizes have two dimensions. A kernel that strays harms only this process.
        EventArguments(after, done).enqueue(|count, list, event| unsafe {
            call!(clEnqueueNDRangeKernel(
                queue,
                kernel,
                rank,
                null(),
                global,
                local,
                count,
                list,
                event
            ))
        })
    }

    pub fn start_write(
        &self,
        buffer: &Buffer,
        source: HostArray,
        done: Option<&mut Option<Event>>,
    ) -> Result<()> {
        let (queue, buffer, (size, host)) = (self.0.0, buffer.handle.0, source.size_and_address());
        // SAFETY: a `HostArray` may be used at any later time.
        EventArguments(None, done).enqueue(|count, list, event| unsafe {
            call!(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, size, host, count, list, event))
        })
    }

    pub fn start_read(
        &self,
        buffer: &Buffer,
        target: HostArray,
        after: Option<&Event>,
    ) -> Result<()> {
        self.read_into(buffer, target, CL_FALSE, after)
    }

    pub fn read(&self, buffer: &Buffer, target: HostArray) -> Result<()> {
        self.read_into(buffer, target, CL_TRUE, None)
    }

    fn read_into(
        &self,
        buffer: &Buffer,
        target: HostArray,
        blocks: cl_bool,
        after: Option<&Event>,
    ) -> Result<()> {
        let (queue, buffer, (size, host)) = (self.0.0, buffer.handle.0, target.size_and_address());
        // SAFETY: a `HostArray` may be used at any later time.
        EventArguments(after, None).enqueue(|count, list, event| unsafe {
            call!(clEnqueueReadBuffer(queue, buffer, blocks, 0, size, host, count, list, event))
        })
    }

    /// All of a buffer, once the queue's commands have run.
    pub fn fetch(&self, buffer: &Buffer) -> Result<Vec<u32>> {
        let mut values = vec![0; buffer.words];
        self.fetch_into(buffer, &mut values)?;
        Ok(values)
    }

    pub fn fetch_into(&self, buffer: &Buffer, values: &mut [u32]) -> Result<()> {
        let (queue, buffer) = (self.0.0, buffer.handle.0);
        let (size, host) = (size_of_val(values), values.as_mut_ptr().cast());
        // SAFETY: the call blocks, and `values` has the size given.
        unsafe {
            call!(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, size, host, 0, null(), null_mut()))
        }
    }

    /// Fills a buffer with zeroes, and waits for that.
    pub fn clear(&self, buffer: &Buffer) -> Result<()> {
        let (queue, zero, size) = (self.0.0, std::ptr::from_ref(&0_u32).cast(), 4 * buffer.words);
        let buffer = buffer.handle.0;
        // SAFETY: the pattern has four bytes.
        unsafe {
            call!(clEnqueueFillBuffer(queue, buffer, zero, 4, 0, size, 0, null(), null_mut()))
        }?;
        self.finish()
    }

    pub fn flush(&self) -> Result<()> {
        // SAFETY: the queue is live.
        unsafe { call!(clFlush(self.0.0)) }
    }

    pub fn finish(&self) -> Result<()> {
        // SAFETY: the queue is live.
        unsafe { call!(clFinish(self.0.0)) }
    }
}

pub struct Event(pub(super) Handle);

impl Event {
    /// The event of the command that `enqueue` makes.
    pub fn of(enqueue: impl FnOnce(Option<&mut Option<Self>>) -> Result<()>) -> Result<Self> {
        let mut event = None;
        enqueue(Some(&mut event))?;
        Ok(event.expect("a command that succeeds gives its event"))
    }

    pub fn wait(&self) -> Result<()> {
        // SAFETY: the list has one live event.
        unsafe { call!(clWaitForEvents(1, &self.0.0)) }
    }

    pub fn has_ended(&self) -> Result<bool> {
        let (name, mut status) = (CL_EVENT_COMMAND_EXECUTION_STATUS, CL_QUEUED);
        // SAFETY: `status` has four bytes.
        unsafe { call!(clGetEventInfo(self.0.0, name, 4, (&raw mut status).cast(), null_mut())) }?;
        Ok(status <= CL_COMPLETE)
    }

    /// Completes a user event.
    pub fn set(&self) -> Result<()> {
        // SAFETY: the event is live.
        unsafe { call!(clSetUserEventStatus(self.0.0, CL_COMPLETE)) }
    }

    pub fn on_completion<F: Fn() + Sync>(&self, callback: &'static F) -> Result<()> {
        unsafe extern "C" fn notify<F: Fn()>(_: cl_event, _: cl_int, callback: *mut c_void) {
            // SAFETY: this is the static reference that was given below.
            unsafe { (*callback.cast::<F>())() }
        }
        let callback = std::ptr::from_ref(callback).cast_mut().cast();
        // SAFETY: `notify` takes `callback` as what it is, on any thread and at any later time.
        unsafe { call!(clSetEventCallback(self.0.0, CL_COMPLETE, Some(notify::<F>), callback)) }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: this is the one reference.
        let _ = unsafe { call!(clReleaseEvent(self.0.0)) };
    }
}
