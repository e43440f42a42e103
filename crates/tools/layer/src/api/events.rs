//! The layer's entry points for events, flushes and waits.
//!
//! Each tells the *observer*, which is the checker or the tracer, and calls `pass_on` to make the
//! call on the driver. These are the calls by which a program learns that a command is complete.
//!
//! The *layer* is the library that `sluice check` and `sluice trace` put between a program and its
//! OpenCL driver. The observer's `polled` and `profiled` decide what a query shows, since the
//! checker pretends that a command which was never flushed has not started. The last argument of
//! `flushing` says whether the queue is being released.

use opencl_sys as cl;

use super::objects::hides_times_of;
use super::{Pointer, handles};
use crate::callback::EventCallback;
use crate::driver::is_profiled;
use crate::handles::Reference;
use crate::observer::{Object, ObjectType, Wait};

type Notify = unsafe extern "C" fn(Pointer, i32, Pointer);

entries! {
    fn clFlush(queue: Pointer) -> i32 = |call, pass_on()| {
        call.observer.flushing(call, queue.addr(), false);
        pass_on()
    };

    fn clReleaseCommandQueue(queue: Pointer) -> i32 = |call, pass_on()| {
        call.observer.flushing(call, queue.addr(), true);
        pass_on()
    };

    fn clFinish(queue: Pointer) -> i32 = |call, pass_on()| {
        call.observer.wait(call, Wait::Queue(queue.addr()), &pass_on)
    };

    fn clWaitForEvents(count: u32, events: *const Pointer) -> i32 = |call, pass_on()| {
        // SAFETY: OpenCL requires a list of that length.
        let events = unsafe { handles(events, count) };
        call.observer.wait(call, Wait::Events(events), &pass_on)
    };

    fn clGetEventInfo(
        event: Pointer, name: u32, room: usize, value: Pointer, size: *mut usize,
    ) -> i32 = |call, pass_on()| {
        let result = pass_on();
        if result == cl::CL_SUCCESS && name == cl::CL_EVENT_COMMAND_EXECUTION_STATUS
            // SAFETY: the driver has just stored a status there, unless it is null.
            && let Some(status) = unsafe { value.cast::<i32>().as_mut() }
        {
            *status = call.observer.polled(call, event.addr(), *status);
        }
        result
    };

    // The tracer turns profiling on for every queue, so the times are hidden from a program that
    // did not ask for them.
    fn clGetEventProfilingInfo(
        event: Pointer, name: u32, room: usize, value: Pointer, size: *mut usize,
    ) -> i32 = |call, pass_on()| {
        // SAFETY: OpenCL requires a valid event.
        if call.observer.needs_profiling() && unsafe { hides_times_of(event.addr()) } {
            return cl::CL_PROFILING_INFO_NOT_AVAILABLE;
        }
        let result = pass_on();
        let has_times = result == cl::CL_SUCCESS;
        // A queue without profiling never has times, so asking it is no way to wait.
        let is_early = result == cl::CL_PROFILING_INFO_NOT_AVAILABLE
            // SAFETY: OpenCL requires a valid event.
            && unsafe { is_profiled(event.addr()) };
        let is_poll = (has_times || is_early) && !value.is_null();
        if is_poll && !call.observer.profiled(call, event.addr(), has_times) {
            return cl::CL_PROFILING_INFO_NOT_AVAILABLE;
        }
        result
    };

    fn clSetEventCallback(
        event: Pointer, status: i32, function: Option<Notify>, data: Pointer,
    ) -> i32 = |call, pass_on()| {
        match (status, function) {
            (cl::CL_COMPLETE..=cl::CL_SUBMITTED, Some(function)) => {
                let (event, data) = (event.addr(), data.addr());
                let callback = EventCallback { event, status, function, data };
                // SAFETY: OpenCL requires a valid event, and a function that takes `data`.
                unsafe { call.observer.set_callback(call, callback) }
            }
            _ => pass_on(),
        }
    };

    fn clCreateUserEvent(context: Pointer, error: *mut i32) -> Pointer = |call, pass_on()| {
        // SAFETY: the driver has just made it.
        unsafe { call.made(pass_on(), Object::UserEvent) }
    };

    fn clSetUserEventStatus(event: Pointer, status: i32) -> i32 = |call, pass_on()| {
        if status <= cl::CL_COMPLETE {
            call.observer.setting_user_event(call, event.addr(), status);
        }
        pass_on()
    };

    fn clRetainEvent(event: Pointer) -> i32 = |call, pass_on()| {
        // SAFETY: OpenCL requires a valid event.
        unsafe { call.change_reference(ObjectType::Event, event, Reference::Taken, pass_on) }
    };

    fn clReleaseEvent(event: Pointer) -> i32 = |call, pass_on()| {
        // SAFETY: OpenCL requires a valid event.
        unsafe { call.change_reference(ObjectType::Event, event, Reference::Dropped, pass_on) }
    };
}
