//! Contexts.

use std::sync::Arc;

use opencl_sys as cl;
use sluice_core::{Context, Device, Error, Platform, Queue, Result, require};
use sluice_icd_entry::entry;

use crate::ffi::{self, Callback, List, OnError, OnObject, Properties, Query};

#[entry(clCreateContext)]
fn create(
    properties: Properties<isize>,
    devices: List<&'static Device>,
    notify: Callback<OnError>,
) -> Result<Arc<Context>> {
    let platform = platform_in(&properties)?;
    Context::new(platform, &devices, properties.0, Box::new(move |text| notify.call(text)))
}

#[entry(clCreateContextFromType)]
fn create_from_type(
    properties: Properties<isize>,
    types: u64,
    notify: Callback<OnError>,
) -> Result<Arc<Context>> {
    let platform = platform_in(&properties)?;
    let devices = platform.devices(types)?;
    platform.note_request(types);
    Context::new(platform, &devices, properties.0, Box::new(move |text| notify.call(text)))
}

/// Checks a context's properties, and returns the platform that they name.
fn platform_in(properties: &Properties<isize>) -> Result<&'static Platform> {
    let mut platform = Platform::get();
    let pairs = properties.0.as_chunks().0;
    for (index, &[name, value]) in pairs.iter().enumerate() {
        // No name is given twice.
        require(pairs[..index].iter().all(|pair| pair[0] != name), Error::InvalidProperty)?;
        match (name, value) {
            (cl::CL_CONTEXT_PLATFORM, _) => platform = properties.handle_at(2 * index + 1)?,
            (cl::CL_CONTEXT_INTEROP_USER_SYNC, 0 | 1) => {}
            _ => return Err(Error::InvalidProperty),
        }
    }
    Ok(platform)
}

#[entry(clGetContextInfo)]
fn info(context: Arc<Context>, query: Query) -> Result<()> {
    match query.name {
        cl::CL_CONTEXT_REFERENCE_COUNT => query.uint(ffi::references(&*context)),
        cl::CL_CONTEXT_NUM_DEVICES => query.uint(context.devices().len() as u32),
        cl::CL_CONTEXT_DEVICES => query.handles(context.devices().iter().copied()),
        cl::CL_CONTEXT_PROPERTIES => query.array(context.properties()),
        _ => Err(Error::InvalidValue),
    }
}

#[entry(clSetContextDestructorCallback)]
fn on_destruction(context: Arc<Context>, callback: Callback<OnObject>) -> Result<()> {
    let (callback, handle) = (callback.required()?, ffi::handle_of(&*context));
    context.destructors.push(move || callback.call(handle));
    Ok(())
}

#[entry(clSetDefaultDeviceCommandQueue)]
fn set_default_queue(
    context: Arc<Context>,
    device: &'static Device,
    queue: Arc<Queue>,
) -> Result<()> {
    context.set_default_device_queue(device, &queue)
}
