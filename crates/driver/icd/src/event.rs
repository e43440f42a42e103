//! Entry points for events.
//!
//! `#[entry(clName)]` generates the C function. It checks handles, and converts the C arguments
//! into the types of the parameters, some of which stand for several arguments.

use std::sync::Arc;

use opencl_sys as cl;
use sluice_abi::observe;
use sluice_core::{Context, Error, Event, Result};
use sluice_icd_macros::entry;

use crate::ffi::{self, Callback, List, OnStatus, Query};
use crate::heap;

#[entry(clCreateUserEvent)]
fn create(context: Arc<Context>) -> Result<Arc<Event>> {
    Ok(Event::user(context))
}

#[entry(clSetUserEventStatus)]
fn set_status(event: Arc<Event>, status: i32) -> Result<()> {
    event.set_status(status)
}

#[entry(clWaitForEvents)]
fn wait(events: List<Arc<Event>>) -> Result<()> {
    Event::wait_all(&events)
}

/// A reference that counts as the application's, until it is dropped.
struct Reference(Arc<Event>);

impl Reference {
    fn new(event: Arc<Event>) -> Self {
        ffi::retain(event.clone());
        Self(event)
    }
}

impl Drop for Reference {
    fn drop(&mut self) {
        // It fails only if the application has released more references than it had.
        let _ = ffi::release(self.0.clone());
    }
}

#[entry(clSetEventCallback)]
fn set_callback(event: Arc<Event>, status: i32, callback: Callback<OnStatus>) -> Result<()> {
    // This refuses the call if the heap has run out and the driver's emergency reserve is spent.
    heap::require_reserve()?;
    // The event outlives its callbacks.
    let (callback, held) = (callback.required()?, event.clone());
    // A user event fails if the application releases it without setting it. But a user event's
    // `CL_SUBMITTED` callback is due at once, and may be what sets it. So until that callback has
    // returned, it counts as one of the application's references.
    let reference = (status == cl::CL_SUBMITTED && event.queue().is_none())
        .then(|| Reference::new(event.clone()));
    event.on(status, move |status| {
        callback.call(ffi::handle_of(&*held), status);
        drop(reference);
    })
}

#[entry(clGetEventInfo)]
fn info(event: Arc<Event>, query: Query) -> Result<()> {
    match query.name {
        cl::CL_EVENT_COMMAND_QUEUE => query.handle_or_null(event.queue().map(Arc::as_ref)),
        cl::CL_EVENT_CONTEXT => query.handle(&**event.context()),
        cl::CL_EVENT_COMMAND_TYPE => query.uint(event.kind()),
        cl::CL_EVENT_COMMAND_EXECUTION_STATUS => query.int(event.report_status()),
        cl::CL_EVENT_REFERENCE_COUNT => query.uint(ffi::references(&*event)),
        // These are Sluice's extension. They count the kernels that the command enqueued on the
        // device: all that were accepted, the most that were pending at once, and those refused.
        observe::EVENT_CHILDREN_TOTAL => query.ulong(event.child_count(|it| &it.total)?),
        observe::EVENT_CHILDREN_PEAK => query.ulong(event.child_count(|it| &it.peak)?),
        observe::EVENT_CHILDREN_REFUSED => query.ulong(event.child_count(|it| &it.refused)?),
        _ => Err(Error::InvalidValue),
    }
}

#[entry(clGetEventProfilingInfo)]
fn profiling_info(event: Arc<Event>, query: Query) -> Result<()> {
    let time = match query.name {
        cl::CL_PROFILING_COMMAND_QUEUED => event.profile()?.queued,
        cl::CL_PROFILING_COMMAND_SUBMIT => event.profile()?.submitted,
        cl::CL_PROFILING_COMMAND_START => event.profile()?.started,
        cl::CL_PROFILING_COMMAND_END => event.profile()?.ended,
        cl::CL_PROFILING_COMMAND_COMPLETE => event.profile()?.completed,
        _ => return Err(Error::InvalidValue),
    };
    query.ulong(time)
}
