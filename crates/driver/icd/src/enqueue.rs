//! Entry points that enqueue kernels, markers and commands on buffers.
//!
//! `#[entry(clName)]` generates the C function. It checks handles, and converts the C arguments
//! into the types of the parameters, some of which stand for several arguments.
//!
//! A `Schedule` is a call's last three arguments: its wait list, and the place for its event. Its
//! `enqueue` gives the closure a request on the queue, `it`, whose methods check and enqueue one
//! command. It then waits if the call is blocking, and returns the event if one is wanted.

use std::ffi::c_void;
use std::sync::Arc;

use opencl_sys as cl;
use sluice_core::{Error, Event, Kernel, Mem, NdRange, Queue, Result, require};
use sluice_icd_macros::entry;

use crate::ffi::{
    List, NativeCall, Out, Pattern, Pointer, Readable, ReadableBytes, Rectangles, Schedule,
    Writable, WritableBytes,
};

#[entry(clEnqueueNDRangeKernel)]
fn launch(queue: Arc<Queue>, kernel: Arc<Kernel>, range: NdRange, when: Schedule) -> Result<()> {
    when.enqueue(queue, cl::CL_COMMAND_NDRANGE_KERNEL, |it| it.launch(&kernel, &range))
}

#[entry(clEnqueueTask)]
fn task(queue: Arc<Queue>, kernel: Arc<Kernel>, when: Schedule) -> Result<()> {
    when.enqueue(queue, cl::CL_COMMAND_TASK, |it| it.launch(&kernel, &NdRange::TASK))
}

#[entry(clEnqueueNativeKernel)]
fn native(
    queue: Arc<Queue>,
    NativeCall(kernel, buffers): NativeCall,
    when: Schedule,
) -> Result<()> {
    when.enqueue(queue, cl::CL_COMMAND_NATIVE_KERNEL, |it| {
        it.call(&buffers, |addresses| kernel.call(addresses))
    })
}

#[entry(clEnqueueReadBuffer)]
fn read(
    queue: Arc<Queue>,
    buffer: Arc<Mem>,
    is_blocking: bool,
    offset: usize,
    WritableBytes(host): WritableBytes,
    when: Schedule,
) -> Result<()> {
    when.blocking(is_blocking)
        .enqueue(queue, cl::CL_COMMAND_READ_BUFFER, |it| it.read(buffer, offset as u64, host))
}

#[entry(clEnqueueWriteBuffer)]
fn write(
    queue: Arc<Queue>,
    buffer: Arc<Mem>,
    is_blocking: bool,
    offset: usize,
    ReadableBytes(host): ReadableBytes,
    when: Schedule,
) -> Result<()> {
    when.blocking(is_blocking)
        .enqueue(queue, cl::CL_COMMAND_WRITE_BUFFER, |it| it.write(buffer, offset as u64, host))
}

#[entry(clEnqueueCopyBuffer)]
fn copy(
    queue: Arc<Queue>,
    source: Arc<Mem>,
    target: Arc<Mem>,
    from: usize,
    to: usize,
    size: usize,
    when: Schedule,
) -> Result<()> {
    when.enqueue(queue, cl::CL_COMMAND_COPY_BUFFER, |it| {
        it.copy((source, from as u64), (target, to as u64), size as u64)
    })
}

/// # Safety
/// `host` must have the bytes that the other arguments describe, as the specification requires.
#[entry(clEnqueueReadBufferRect)]
unsafe fn read_rect(
    queue: Arc<Queue>,
    buffer: Arc<Mem>,
    is_blocking: bool,
    Rectangles { first, second, extent }: Rectangles,
    Writable(host): Writable,
    when: Schedule,
) -> Result<()> {
    when.blocking(is_blocking).enqueue(queue, cl::CL_COMMAND_READ_BUFFER_RECT, |it| {
        // SAFETY: the caller vouches for `host`.
        unsafe { it.read_rect((buffer, first), (host, second), extent) }
    })
}

/// # Safety
/// `host` must have the bytes that the other arguments describe, as the specification requires.
#[entry(clEnqueueWriteBufferRect)]
unsafe fn write_rect(
    queue: Arc<Queue>,
    buffer: Arc<Mem>,
    is_blocking: bool,
    Rectangles { first, second, extent }: Rectangles,
    Readable(host): Readable,
    when: Schedule,
) -> Result<()> {
    when.blocking(is_blocking).enqueue(queue, cl::CL_COMMAND_WRITE_BUFFER_RECT, |it| {
        // SAFETY: the caller vouches for `host`.
        unsafe { it.write_rect((host, second), (buffer, first), extent) }
    })
}

#[entry(clEnqueueCopyBufferRect)]
fn copy_rect(
    queue: Arc<Queue>,
    source: Arc<Mem>,
    target: Arc<Mem>,
    Rectangles { first, second, extent }: Rectangles,
    when: Schedule,
) -> Result<()> {
    when.enqueue(queue, cl::CL_COMMAND_COPY_BUFFER_RECT, |it| {
        it.copy_rect((source, first), (target, second), extent)
    })
}

#[entry(clEnqueueFillBuffer)]
fn fill(
    queue: Arc<Queue>,
    buffer: Arc<Mem>,
    pattern: Pattern,
    offset: usize,
    size: usize,
    when: Schedule,
) -> Result<()> {
    when.enqueue(queue, cl::CL_COMMAND_FILL_BUFFER, |it| {
        it.fill(buffer, pattern.bytes(), offset as u64, size as u64)
    })
}

#[entry(clEnqueueMapBuffer)]
fn map(
    queue: Arc<Queue>,
    buffer: Arc<Mem>,
    is_blocking: bool,
    flags: u64,
    offset: usize,
    size: usize,
    when: Schedule,
) -> Result<Pointer> {
    when.blocking(is_blocking).map(queue, cl::CL_COMMAND_MAP_BUFFER, &buffer, |it| {
        it.map(buffer.clone(), flags, offset as u64, size as u64)
    })
}

#[entry(clEnqueueUnmapMemObject)]
fn unmap(
    queue: Arc<Queue>,
    mem: Arc<Mem>,
    Pointer(address): Pointer,
    when: Schedule,
) -> Result<()> {
    when.enqueue(queue, cl::CL_COMMAND_UNMAP_MEM_OBJECT, |it| it.unmap(mem, address))
}

#[entry(clEnqueueMigrateMemObjects)]
fn migrate(queue: Arc<Queue>, objects: List<Arc<Mem>>, flags: u64, when: Schedule) -> Result<()> {
    when.enqueue(queue, cl::CL_COMMAND_MIGRATE_MEM_OBJECTS, |it| it.migrate(&objects, flags))
}

#[entry(clEnqueueMarkerWithWaitList)]
fn marker(queue: Arc<Queue>, when: Schedule) -> Result<()> {
    when.enqueue(queue, cl::CL_COMMAND_MARKER, |it| Ok(it.marker()))
}

#[entry(clEnqueueBarrierWithWaitList)]
fn barrier(queue: Arc<Queue>, when: Schedule) -> Result<()> {
    when.enqueue(queue, cl::CL_COMMAND_BARRIER, |it| Ok(it.barrier()))
}

#[entry(clEnqueueMarker)]
fn plain_marker(queue: Arc<Queue>, event: Out<*mut c_void>) -> Result<()> {
    require(event.is_wanted(), Error::InvalidValue)?;
    marker(queue, Schedule::new(List::default(), event))
}

#[entry(clEnqueueBarrier)]
fn plain_barrier(queue: Arc<Queue>) -> Result<()> {
    barrier(queue, Schedule::new(List::default(), Out::UNWANTED))
}

#[entry(clEnqueueWaitForEvents)]
fn wait_for_events(queue: Arc<Queue>, events: List<Arc<Event>>) -> Result<()> {
    require(!events.is_empty(), Error::InvalidValue)?;
    barrier(queue, Schedule::new(events, Out::UNWANTED))
}
