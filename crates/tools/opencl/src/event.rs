//! OpenCL's events: their status, waiting for them, their callbacks, and wait lists.
//!
//! `handle!` defines a type that owns one reference to an object, whose handle is `.0`. `call!`
//! calls an OpenCL function and gives a `Result`, and `query` supplies the last three arguments of
//! a `clGet*Info`.

use std::ffi::c_void;
use std::ptr::null;
use std::sync::mpsc::{self, Receiver};

use opencl_sys::*;

use crate::loader::Result;
use crate::query;

handle!(
    /// A command's event, or a user event.
    Event(cl_event), clRetainEvent, clReleaseEvent
);

/// Gives `call` the two arguments that make a wait list. It allocates only for two events or more.
#[inline]
pub fn with_wait_list<R>(after: &[&Event], call: impl FnOnce(u32, *const cl_event) -> R) -> R {
    match after {
        [] => call(0, null()),
        [only] => call(1, &only.0),
        _ => {
            let list: Vec<_> = after.iter().map(|event| event.0).collect();
            call(list.len() as u32, list.as_ptr())
        }
    }
}

type Callback = Box<dyn FnOnce(cl_int) + Send>;

/// The allocation that holds a callback until it is called. It stays behind, empty, so that a
/// driver's second call panics and does not use freed memory.
pub struct CallbackSlot(*mut Option<Callback>);

impl CallbackSlot {
    /// Frees it.
    ///
    /// # Safety
    /// The callback must have been called.
    pub unsafe fn free(self) {
        // SAFETY: it came from a box, and the caller says that its one use is over.
        drop(unsafe { Box::from_raw(self.0) });
    }
}

impl Event {
    /// The event of the command that `enqueue` makes, given where to put that event.
    #[inline]
    pub fn of(enqueue: impl FnOnce(Option<&mut Option<Self>>) -> Result<()>) -> Result<Self> {
        let mut event = None;
        enqueue(Some(&mut event))?;
        Ok(event.expect("a command that succeeds gives its event"))
    }

    /// Ends a user event, with `CL_COMPLETE` or an error code.
    #[inline]
    pub fn try_set(&self, status: cl_int) -> Result<()> {
        // SAFETY: the event is live.
        unsafe { call!(clSetUserEventStatus(self.0, status)) }
    }

    /// Ends a user event, with `CL_COMPLETE` or an error code.
    #[track_caller]
    pub fn set(&self, status: cl_int) {
        self.try_set(status).unwrap();
    }

    /// Completes a user event, which lets the commands that wait for it run.
    #[track_caller]
    pub fn open(&self) {
        self.set(CL_COMPLETE);
    }

    /// Its execution status.
    pub fn try_status(&self) -> Result<cl_int> {
        self.info(CL_EVENT_COMMAND_EXECUTION_STATUS)
    }

    /// Its execution status.
    #[track_caller]
    pub fn status(&self) -> cl_int {
        self.try_status().unwrap()
    }

    /// How many child kernels its launch enqueued in all, had pending at the peak, and was refused.
    /// These are the queries of Sluice's extension `cl_sluice_child_counts`.
    #[track_caller]
    pub fn child_counts(&self) -> [u64; 3] {
        [0x534C_0001, 0x534C_0002, 0x534C_0003].map(|name| self.info(name).unwrap())
    }

    fn info<T: bytemuck::Pod + Default>(&self, name: cl_event_info) -> Result<T> {
        // SAFETY: `query` passes room of the size that it states, and any bytes are a valid `T`.
        query::value(|size, value, needed| unsafe {
            call!(clGetEventInfo(self.0, name, size, value, needed))
        })
    }

    /// One of its profiling values.
    #[track_caller]
    pub fn profile(&self, name: cl_profiling_info) -> u64 {
        // SAFETY: `query` passes room of the size that it states.
        let time = query::value(|size, value, needed| unsafe {
            call!(clGetEventProfilingInfo(self.0, name, size, value, needed))
        });
        time.unwrap()
    }

    /// Waits for it to end.
    #[inline]
    pub fn try_wait(&self) -> Result<()> {
        // SAFETY: the list has one live event.
        unsafe { call!(clWaitForEvents(1, &self.0)) }
    }

    /// Waits for it to complete.
    #[track_caller]
    pub fn wait(&self) {
        self.try_wait().unwrap();
    }

    /// Waits for it to fail, and returns its status.
    #[track_caller]
    pub fn wait_for_failure(&self) -> cl_int {
        let result = self.try_wait().map_err(|error| error.code);
        assert_eq!(result, Err(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST), "clWaitForEvents");
        self.status()
    }

    /// Sets a callback for its end. Unlike [`on`](Self::on), this allocates nothing.
    pub fn on_completion<F: Fn() + Sync>(&self, callback: &'static F) -> Result<()> {
        unsafe extern "C" fn notify<F: Fn()>(_: cl_event, _: cl_int, callback: *mut c_void) {
            // SAFETY: this is the static reference that was given below.
            unsafe { (*callback.cast::<F>())() }
        }
        let callback = std::ptr::from_ref(callback).cast_mut().cast();
        // SAFETY: `notify` takes `callback` as what it is, on any thread and at any later time.
        unsafe { call!(clSetEventCallback(self.0, CL_COMPLETE, Some(notify::<F>), callback)) }
    }

    /// Sets a callback for `status`. It is given the status that it was called with. Its slot is
    /// leaked, unless the caller frees it.
    #[track_caller]
    pub fn on(
        &self,
        status: cl_int,
        callback: impl FnOnce(cl_int) + Send + 'static,
    ) -> CallbackSlot {
        unsafe extern "C" fn notify(_: cl_event, status: cl_int, slot: *mut c_void) {
            // SAFETY: this is the slot below, which is not freed before this has run.
            let callback = unsafe { (*slot.cast::<Option<Callback>>()).take() };
            callback.expect("a callback runs once")(status);
        }
        let slot = Box::into_raw(Box::new(Some(Box::new(callback) as Callback)));
        // SAFETY: `notify` takes `slot` as what it is, on any thread and at any later time.
        unsafe { call!(clSetEventCallback(self.0, status, Some(notify), slot.cast())) }.unwrap();
        CallbackSlot(slot)
    }

    /// Sets a callback for `status`, which sends the status that it was called with.
    #[track_caller]
    pub fn notice(&self, status: cl_int) -> Receiver<cl_int> {
        let (sender, receiver) = mpsc::channel();
        self.on(status, move |status| _ = sender.send(status));
        receiver
    }
}
