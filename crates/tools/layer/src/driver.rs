//! The way from Sluice's OpenCL loader layer to the real driver: the dispatch table to which it
//! passes the program's calls on, and the `clGet*Info` queries that it makes for itself.
//!
//! A handle is *valid* while its object is alive. One that the program passes to a call is taken to
//! be valid during that call, unless the call releases it, as OpenCL requires.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};

use opencl_sys as cl;
use opencl_sys::cl_icd::cl_icd_dispatch;

use crate::handles::Handle;

/// The number of functions in a table of OpenCL 3.0.
pub const SLOTS: usize = crate::slot!(clSetContextDestructorCallback) + 1;

/// A dispatch table, as the addresses of its functions.
pub type Table = [usize; size_of::<cl_icd_dispatch>() / size_of::<usize>()];

/// A function's index in a [`Table`].
#[macro_export]
macro_rules! slot {
    ($function:ident) => {
        std::mem::offset_of!(opencl_sys::cl_icd::cl_icd_dispatch, $function) / size_of::<usize>()
    };
}

static NEXT: AtomicPtr<Table> = AtomicPtr::new(null_mut());

/// Chooses where calls go on to. It must come before the layer's first call.
pub fn set_next(table: Table) {
    NEXT.store(Box::leak(Box::new(table)), Ordering::Release);
}

/// The table that calls go on to: the driver's, or another layer's.
pub fn next() -> &'static cl_icd_dispatch {
    // SAFETY: the two types have one size, and each field of the table is an address or null.
    unsafe { &*std::ptr::from_ref(next_table()).cast() }
}

/// The address of one function of [`next`].
pub fn next_function(slot: usize) -> usize {
    next_table()[slot]
}

fn next_table() -> &'static Table {
    // SAFETY: it is null, or a table that `set_next` has leaked.
    unsafe { NEXT.load(Ordering::Acquire).as_ref() }.expect("the layer has been attached")
}

/// A function like `clGetEventInfo`.
pub type Getter =
    Option<unsafe extern "C" fn(*mut c_void, u32, usize, *mut c_void, *mut usize) -> i32>;

/// Asks the driver for the property `name` of `object`, which is a number or a handle. `None` if
/// the query fails.
///
/// # Safety
/// `getter` must be the driver's, and `object` a valid handle of the type that it takes. Any bytes
/// must make a `T`.
pub unsafe fn ask<T: Copy + Default>(getter: Getter, object: Handle, name: u32) -> Option<T> {
    let mut value = T::default();
    // SAFETY: the caller vouches for the object, and `value` has the size given.
    let status =
        unsafe { getter?(object as _, name, size_of::<T>(), (&raw mut value).cast(), null_mut()) };
    (status == cl::CL_SUCCESS).then_some(value)
}

/// The same for a string.
///
/// # Safety
/// As for [`ask`].
pub unsafe fn ask_text(getter: Getter, object: Handle, name: u32) -> Option<String> {
    let mut size = 0;
    // SAFETY: as in `ask`, and no value is asked for.
    unsafe { getter?(object as _, name, 0, null_mut(), &mut size) };
    let mut bytes = vec![0u8; size];
    // SAFETY: as in `ask`.
    unsafe { getter?(object as _, name, size, bytes.as_mut_ptr().cast(), null_mut()) };
    bytes.pop()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// # Safety
/// `kernel` must be valid.
pub unsafe fn kernel_name(kernel: Handle) -> String {
    // SAFETY: the caller vouches for it.
    unsafe { ask_text(next().clGetKernelInfo, kernel, cl::CL_KERNEL_FUNCTION_NAME) }
        .unwrap_or_default()
}

/// The queue of an event's command. `None` for a user event.
///
/// # Safety
/// `event` must be valid.
pub unsafe fn queue_of(event: Handle) -> Option<Handle> {
    // SAFETY: the caller vouches for it.
    unsafe { ask(next().clGetEventInfo, event, cl::CL_EVENT_COMMAND_QUEUE) }
        .filter(|&queue| queue != 0)
}

/// # Safety
/// `queue` must be valid.
unsafe fn has_property(queue: Handle, property: u64) -> bool {
    // SAFETY: the caller vouches for it.
    let properties =
        unsafe { ask::<u64>(next().clGetCommandQueueInfo, queue, cl::CL_QUEUE_PROPERTIES) };
    properties.unwrap_or(0) & property != 0
}

/// Whether `event` is of a queue that records times.
///
/// # Safety
/// `event` must be valid.
pub unsafe fn is_profiled(event: Handle) -> bool {
    // SAFETY: the caller vouches for the event, and the driver itself names the queue.
    unsafe {
        queue_of(event).is_some_and(|queue| has_property(queue, cl::CL_QUEUE_PROFILING_ENABLE))
    }
}

/// # Safety
/// `queue` must be valid.
pub unsafe fn is_in_order(queue: Handle) -> bool {
    // SAFETY: the caller vouches for it.
    !unsafe { has_property(queue, cl::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) }
}

/// A reference of the layer's own to an event. Dropping it may run the program's callbacks, so it
/// must not be dropped under a lock.
pub struct OwnedEvent(Handle);

impl OwnedEvent {
    /// Takes another reference to an event.
    ///
    /// # Safety
    /// `event` must be valid.
    pub unsafe fn retain(event: Handle) -> Self {
        if let Some(retain) = next().clRetainEvent {
            // SAFETY: the caller vouches for it.
            unsafe { retain(event as _) };
        }
        Self(event)
    }

    /// Takes over a reference to an event.
    ///
    /// # Safety
    /// The caller must own a reference to `event`, and must not release it.
    pub unsafe fn adopt(event: Handle) -> Self {
        Self(event)
    }

    /// The event's handle, which is valid for as long as this lasts.
    pub fn handle(&self) -> Handle {
        self.0
    }
}

impl Drop for OwnedEvent {
    fn drop(&mut self) {
        if let Some(release) = next().clReleaseEvent {
            // SAFETY: this reference kept the event alive.
            unsafe { release(self.0 as _) };
        }
    }
}
