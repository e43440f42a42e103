//! The `Observer` trait, through which the entry points of Sluice's loader layer tell the checker
//! (`sluice check`) or the tracer (`sluice trace`) of each OpenCL call.
//!
//! Over Sluice's own driver, an observer also gives the driver *hooks*: functions through which the
//! driver reports what no OpenCL call shows, such as child kernels and mistakes inside kernels.

use std::cell::Cell;
use std::ffi::OsString;
use std::ops::Range;

use opencl_sys::cl_event;
use sluice_abi::observe;
use sluice_os::clock;
use sluice_record::trace::CommandId;

use crate::callback::EventCallback;
use crate::command::{CallbackId, Command};
use crate::handles::{Handle, Reference};
use crate::thread::{Side, Thread};

/// The hooks with only what every observer needs: the clock, and the id of the command that the
/// calling thread is enqueueing.
pub const NO_HOOKS: observe::Observer = {
    extern "C" fn command() -> u64 {
        Thread::current().launch.get()
    }
    extern "C" fn now() -> u64 {
        clock::monotonic()
    }
    let version = observe::VERSION;
    let (tell, slice, pending, ended, counts) = (None, None, None, None, None);
    let (loaded, dispatched) = (None, None);
    observe::Observer {
        version,
        command,
        now,
        tell,
        slice,
        pending,
        ended,
        counts,
        loaded,
        dispatched,
    }
};

/// One call by the program, while it lasts.
pub struct Call {
    pub observer: &'static dyn Observer,
    pub thread: &'static Thread,
    /// Whose code made it: the program's own, or a callback that the driver invoked.
    pub caller: Side,
    /// The function's index in the dispatch table.
    pub slot: usize,
    pub function: &'static str,
    /// When it began, in nanoseconds.
    pub start: u64,
    /// Whether it is meant to wait for commands.
    pub waits: Cell<bool>,
    /// The command that it enqueues or waits for.
    pub command: Cell<Option<CommandId>>,
}

/// The checker or the tracer.
///
/// Each method runs within the program's call, on its thread. One that takes `pass_on`, which makes
/// the call on the driver, must call it once, with no lock held, and return what the program is to
/// get.
pub trait Observer: Sync {
    /// The hooks to offer to Sluice's driver.
    fn kernel_hooks(&self) -> observe::Observer;

    /// The driver is Sluice, and has taken those hooks.
    fn hooks_accepted(&self) {}

    /// Whether queues must keep profiling times, though the program did not ask for them.
    fn needs_profiling(&self) -> bool {
        false
    }

    /// Any OpenCL call is about to return to the program.
    fn call_ended(&self, _call: &Call) {}

    /// Carries out any `clEnqueue` call. `event` is where the program wants the command's event.
    ///
    /// # Safety
    /// `event` must be null or valid for writing, and the handles in `command` must be valid.
    unsafe fn enqueue(
        &self,
        call: &Call,
        command: &Command<'_>,
        event: *mut cl_event,
        pass_on: &dyn Fn(*mut cl_event) -> i32,
    ) -> i32;

    /// Carries out `clFinish` or `clWaitForEvents`.
    fn wait(&self, call: &Call, wait: Wait<'_>, pass_on: &dyn Fn() -> i32) -> i32;

    /// The program is about to flush `queue`, or to release it, which flushes it too.
    fn flushing(&self, _call: &Call, _queue: Handle, _is_release: bool) {}

    /// The driver has given an event's `status`. Returns the one that the program is to see.
    fn polled(&self, call: &Call, event: Handle, status: i32) -> i32;

    /// The program has asked for an event's profiling times, which only a complete one has.
    /// Returns whether it is to see them.
    fn profiled(&self, _call: &Call, _event: Handle, has_times: bool) -> bool {
        has_times
    }

    /// Carries out `clSetEventCallback`.
    ///
    /// # Safety
    /// The event must be valid, and the function fit to be called with `data`.
    unsafe fn set_callback(&self, call: &Call, callback: EventCallback) -> i32;

    /// What to run before a destructor callback that the program sets on `memory`, if anything.
    fn set_destructor(&self, _memory: Handle) -> Option<Box<dyn FnOnce() + Send>> {
        None
    }

    /// The same for a context.
    fn set_context_destructor(&self, _context: Handle) -> Option<Box<dyn FnOnce() + Send>> {
        None
    }

    /// The driver is about to be given a function of the program's, which it will run at most once.
    /// If this returns an id, the function is run through [`run_function`](Self::run_function).
    fn expect_function(&self) -> Option<CallbackId> {
        None
    }

    /// The driver has refused that function.
    fn forget_function(&self, _id: CallbackId) {}

    /// That function is due, on whichever thread the driver has chosen.
    fn run_function(&self, _id: CallbackId, run: &dyn Fn()) {
        run();
    }

    /// The program is about to set a user event.
    fn setting_user_event(&self, call: &Call, event: Handle, status: i32);

    /// The driver has made an object for the program.
    ///
    /// # Safety
    /// `handle` must be valid, and of the type that `object` says.
    unsafe fn created(&self, call: &Call, handle: Handle, object: Object<'_>);

    /// The program is about to retain or release an object.
    ///
    /// # Safety
    /// `handle` must be valid, and of that type.
    unsafe fn changing_reference(
        &self,
        object_type: ObjectType,
        handle: Handle,
        reference: Reference,
    );

    /// The driver has read these bytes of the program's, within the call.
    fn copied(&self, _call: &Call, _bytes: Range<u64>) {}

    /// The program has built a program object or taken its binary, set a kernel's argument, or
    /// freed SVM.
    fn changed(&self, _handle: Handle, _change: Change<'_>) {}
}

/// What `clFinish` or `clWaitForEvents` waits for.
#[derive(Clone, Copy)]
pub enum Wait<'a> {
    Queue(Handle),
    Events(&'a [Handle]),
}

/// What the program has made.
#[derive(Clone, Copy)]
pub enum Object<'a> {
    Queue,
    UserEvent,
    /// A buffer, a sub-buffer or an image.
    Memory,
    Svm {
        bytes: u64,
    },
    /// A program, from these pieces of source.
    Source(&'a [&'a [u8]]),
    /// A program, from the binary for its first device.
    Binary(&'a [u8]),
    /// A program, from `clLinkProgram`.
    Linked {
        inputs: &'a [Handle],
    },
    Kernel,
    ClonedKernel {
        original: Handle,
    },
}

/// The types of object whose reference counts the layer follows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ObjectType {
    Event,
    Memory,
    Program,
    Kernel,
}

/// What the program has done to an object.
#[derive(Clone, Copy)]
pub enum Change<'a> {
    Built {
        options: &'a [u8],
        headers: &'a [(OsString, Handle)],
    },
    /// A `local` argument has no bytes, and an SVM pointer's are its address.
    Argument {
        index: u32,
        bytes: &'a [u8],
    },
    /// It has taken this binary of a program object.
    Exported(&'a [u8]),
    SvmFreed,
}
