//! Wraps the program's event and destructor callbacks in trampolines, so that the checker or tracer
//! runs first, and knows that the thread is then in the program's code.
//!
//! Those two are the parts of `sluice check` and `sluice trace` that sit between the program and
//! the driver, whose dispatch table is `driver::next()`. `call_program` marks the thread as running
//! the program's code, so that its memory accesses are checked. `expect_concurrency` notes that
//! such code may run on more than one thread.

use std::ffi::c_void;

use opencl_sys::{self as cl, cl_event};

use crate::driver;
use crate::handles::Handle;
use crate::thread::{Thread, registry};

type Pointer = *mut c_void;

/// The arguments of `clSetEventCallback`.
#[derive(Clone, Copy)]
pub struct EventCallback {
    pub event: Handle,
    pub status: i32,
    pub function: unsafe extern "C" fn(cl_event, i32, *mut c_void),
    pub data: usize,
}

/// Registers an event callback with the driver. When the driver calls back, `around` is given the
/// event's status, and a closure that runs the program's function.
///
/// # Safety
/// The event must be valid, and the function fit to be called with `data`.
pub unsafe fn register<F>(callback: EventCallback, around: F) -> i32
where
    F: FnOnce(i32, &dyn Fn()) + Send + 'static,
{
    unsafe extern "C" fn trampoline<F: FnOnce(i32, &dyn Fn())>(
        event: Pointer,
        status: i32,
        data: Pointer,
    ) {
        // SAFETY: it is the box made below, and the driver calls once.
        let (callback, around) = *unsafe { Box::<(EventCallback, F)>::from_raw(data.cast()) };
        // SAFETY: it is the program's function, with the arguments that it expects.
        let run = || unsafe { (callback.function)(event, status, callback.data as Pointer) };
        around(status, &|| Thread::current().call_program(run));
    }

    let Some(set) = driver::next().clSetEventCallback else { return cl::CL_INVALID_OPERATION };
    let data = Box::into_raw(Box::new((callback, around)));
    // SAFETY: the caller vouches for the event, and `trampoline` matches `data`.
    let status =
        unsafe { set(callback.event as _, callback.status, Some(trampoline::<F>), data.cast()) };
    if status != cl::CL_SUCCESS {
        // SAFETY: the driver will never use it.
        drop(unsafe { Box::from_raw(data) });
    }
    status
}

pub type Destructor = unsafe extern "C" fn(Pointer, Pointer);

/// Registers the destructor callback of a memory object or a context through `set`, so that `first`
/// runs before it.
///
/// # Safety
/// `function` must be fit to be called with `data`. `set` must only pass its arguments to the
/// driver, as a destructor callback.
pub unsafe fn register_destructor(
    (function, data): (Destructor, Pointer),
    first: Box<dyn FnOnce() + Send>,
    set: impl FnOnce(Option<Destructor>, Pointer) -> i32,
) -> i32 {
    type Wrapped = (Destructor, Pointer, Box<dyn FnOnce() + Send>);
    unsafe extern "C" fn trampoline(memory: Pointer, wrapped: Pointer) {
        // SAFETY: it is the box made below, and the driver calls once.
        let (function, data, first) = *unsafe { Box::<Wrapped>::from_raw(wrapped.cast()) };
        first();
        // SAFETY: it is the program's function, with the arguments that it expects.
        Thread::current().call_program(|| unsafe { function(memory, data) });
    }
    registry::expect_concurrency();
    set(Some(trampoline), Box::<Wrapped>::into_raw(Box::new((function, data, first))).cast())
}
