//! Events.

use std::ffi::c_void;
use std::sync::mpsc::{self, Receiver};

use crate::sys::*;

handle!(
    /// A command's event, or a user event.
    Event(cl_event), clRetainEvent, clReleaseEvent
);

type Callback = Box<dyn FnOnce(cl_int) + Send>;

/// Where a callback waits. It stays behind, empty, so that a second call fails cleanly.
pub(crate) struct Slot(*mut Option<Callback>);

impl Slot {
    /// # Safety
    /// The callback must have been called.
    pub unsafe fn free(self) {
        // SAFETY: it came from a box, and the caller says that its one use is over.
        drop(unsafe { Box::from_raw(self.0) });
    }
}

impl Event {
    /// Ends a user event.
    #[track_caller]
    pub fn set(&self, status: cl_int) {
        check!(clSetUserEventStatus(self.0, status));
    }

    /// Completes a user event.
    #[track_caller]
    pub fn open(&self) {
        self.set(CL_COMPLETE);
    }

    /// Its execution status.
    pub fn status(&self) -> cl_int {
        info!(cl_int, clGetEventInfo(self.0, CL_EVENT_COMMAND_EXECUTION_STATUS))
    }

    /// Waits for it to complete.
    #[track_caller]
    pub fn wait(&self) {
        check!(clWaitForEvents(1, &self.0));
    }

    /// Waits for it to fail, and returns its status.
    #[track_caller]
    pub fn wait_for_failure(&self) -> cl_int {
        let result = call!(clWaitForEvents(1, &self.0));
        assert_eq!(result, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, "clWaitForEvents");
        self.status()
    }

    /// One of its profiling values.
    #[track_caller]
    pub fn profile(&self, name: cl_profiling_info) -> u64 {
        info!(u64, clGetEventProfilingInfo(self.0, name))
    }

    /// The total, peak and refused counts of `cl_sluice_child_counts`.
    pub fn child_counts(&self) -> [u64; 3] {
        [0x534C_0001, 0x534C_0002, 0x534C_0003].map(|name| info!(u64, clGetEventInfo(self.0, name)))
    }

    /// Sets a callback for `status`. It is given the status that it was called with.
    #[track_caller]
    pub fn on(&self, status: cl_int, callback: impl FnOnce(cl_int) + Send + 'static) {
        self.on_with_slot(status, callback);
    }

    /// The same, for a caller that must not leak.
    #[track_caller]
    pub(crate) fn on_with_slot(
        &self,
        status: cl_int,
        callback: impl FnOnce(cl_int) + Send + 'static,
    ) -> Slot {
        extern "C" fn call(_: cl_event, status: cl_int, data: *mut c_void) {
            // SAFETY: `data` is the slot below, which is not freed before this has run.
            let callback = unsafe { (*data.cast::<Option<Callback>>()).take() };
            callback.expect("a callback runs once")(status);
        }
        let slot = Slot(Box::into_raw(Box::new(Some(Box::new(callback) as Callback))));
        check!(clSetEventCallback(self.0, status, Some(call), slot.0.cast()));
        slot
    }

    /// Sets a callback for `status`, which sends the status that it was called with.
    #[track_caller]
    pub fn notice(&self, status: cl_int) -> Receiver<cl_int> {
        let (sender, receiver) = mpsc::channel();
        self.on(status, move |status| {
            let _ = sender.send(status);
        });
        receiver
    }
}
