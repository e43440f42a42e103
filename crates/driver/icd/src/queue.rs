//! Entry points for command queues.
//!
//! `#[entry(clName)]` generates the C function. It checks handles, and converts the C arguments
//! into the types of the parameters, some of which stand for several arguments.

use std::sync::Arc;

use opencl_sys as cl;
use sluice_core::{Context, Device, Error, Queue, Result};
use sluice_icd_macros::entry;

use crate::ffi::{self, Out, Properties, Query};

#[entry(clCreateCommandQueue)]
fn create(context: Arc<Context>, device: Arc<Device>, flags: u64) -> Result<Arc<Queue>> {
    Queue::with_flags(context, device, flags)
}

#[entry(clCreateCommandQueueWithProperties)]
fn create_with_properties(
    context: Arc<Context>,
    device: Arc<Device>,
    Properties(properties): Properties<u64>,
) -> Result<Arc<Queue>> {
    Queue::with_properties(context, device, properties)
}

#[entry(clGetCommandQueueInfo)]
fn info(queue: Arc<Queue>, query: Query) -> Result<()> {
    match query.name {
        cl::CL_QUEUE_CONTEXT => query.handle(&**queue.context()),
        cl::CL_QUEUE_DEVICE => query.handle(&**queue.device()),
        cl::CL_QUEUE_REFERENCE_COUNT => query.uint(ffi::references(&*queue)),
        cl::CL_QUEUE_PROPERTIES => query.ulong(queue.flags()),
        cl::CL_QUEUE_PROPERTIES_ARRAY => query.array(queue.properties()),
        cl::CL_QUEUE_SIZE => query.uint(queue.size()?),
        cl::CL_QUEUE_DEVICE_DEFAULT => query.handle_or_null(queue.device_default().as_deref()),
        _ => Err(Error::InvalidValue),
    }
}

#[entry(clSetCommandQueueProperty)]
fn set_flags(queue: Arc<Queue>, flags: u64, enable: bool, old_flags: Out<u64>) -> Result<()> {
    old_flags.set(queue.set_flags(flags, enable)?);
    Ok(())
}

/// Commands make progress without a flush, so this only refuses a device-side queue.
#[entry(clFlush)]
fn flush(queue: Arc<Queue>) -> Result<()> {
    queue.require_on_host()
}

#[entry(clFinish)]
fn finish(queue: Arc<Queue>) -> Result<()> {
    queue.finish()
}
