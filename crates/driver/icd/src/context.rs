//! Entry points for contexts.
//!
//! `#[entry(clName)]` generates the C function. It checks handles, and converts the C arguments
//! into the types of the parameters, some of which stand for several arguments.

use std::sync::Arc;

use opencl_sys as cl;
use sluice_core::{Context, Device, Error, Queue, Result};
use sluice_icd_macros::entry;

use crate::backends::the_platform;
use crate::ffi::{self, Callback, ContextProperties, List, OnError, OnObject, Query};

#[entry(clCreateContext)]
fn create(
    properties: ContextProperties,
    devices: List<Arc<Device>>,
    notify: Callback<OnError>,
) -> Result<Arc<Context>> {
    let platform = properties.platform?.unwrap_or_else(the_platform);
    Context::new(platform, &devices, properties.list, notify.into_notify())
}

#[entry(clCreateContextFromType)]
fn create_from_type(
    properties: ContextProperties,
    types: u64,
    notify: Callback<OnError>,
) -> Result<Arc<Context>> {
    let platform = properties.platform?.unwrap_or_else(the_platform);
    let devices = Vec::from_iter(platform.devices(types)?.into_iter().cloned());
    // A CPU that is set to answer for every device type reports a type that depends on what the
    // program has asked for.
    platform.note_request(types);
    Context::new(platform, &devices, properties.list, notify.into_notify())
}

#[entry(clGetContextInfo)]
fn info(context: Arc<Context>, query: Query) -> Result<()> {
    match query.name {
        cl::CL_CONTEXT_REFERENCE_COUNT => query.uint(ffi::references(&*context)),
        cl::CL_CONTEXT_NUM_DEVICES => query.uint(context.devices().len() as u32),
        cl::CL_CONTEXT_DEVICES => query.handles(context.devices().iter().map(Arc::as_ref)),
        cl::CL_CONTEXT_PROPERTIES => query.array(context.properties()),
        _ => Err(Error::InvalidValue),
    }
}

#[entry(clSetContextDestructorCallback)]
fn on_destruction(context: Arc<Context>, callback: Callback<OnObject>) -> Result<()> {
    let (callback, handle) = (callback.required()?, ffi::handle_of(&*context));
    context.on_destruction(move || callback.call(handle))
}

#[entry(clSetDefaultDeviceCommandQueue)]
fn set_default_queue(context: Arc<Context>, device: Arc<Device>, queue: Arc<Queue>) -> Result<()> {
    context.set_default_device_queue(&device, &queue)
}
