//! Trampolines for the program's functions that the driver runs at most once, other than the
//! callbacks of events and memory objects: native kernels, the functions that free SVM, and the
//! callbacks of builds.
//!
//! Each is wrapped so that the *observer*, which is the checker or the tracer, knows when it runs
//! and which commands must have come before it, and so that its memory accesses are checked.
//!
//! The *layer* is the library that `sluice check` and `sluice trace` put between a program and its
//! OpenCL driver. A `Call` is the OpenCL call that it is handling. `Thread::call_program` marks the
//! thread as running the program's code, and `expect_concurrency` notes that such code may run on
//! more than one thread.

use std::ffi::c_void;

use opencl_sys as cl;

use super::{Call, Pointer, list, observer};
use crate::command::CallbackId;
use crate::thread::{Thread, registry};

pub type BuildNotify = Option<unsafe extern "C" fn(Pointer, Pointer)>;
pub type SvmFree = Option<unsafe extern "C" fn(Pointer, u32, *mut Pointer, Pointer)>;
pub type NativeKernel = Option<unsafe extern "C" fn(Pointer)>;

/// A native kernel's arguments follow the layer's in one block, at an offset that suits any type.
const ARGUMENTS_OFFSET: usize = 128;

/// A function of the program's with its `user_data`. The driver is given this as the trampoline's
/// `user_data`.
#[derive(Clone, Copy)]
struct Wrapped<F> {
    callback_id: CallbackId,
    function: F,
    data: Pointer,
}

impl<F: Copy> Wrapped<F> {
    /// `None` if there is no function, or the observer has no interest in it.
    fn new(call: &Call, function: Option<F>, data: Pointer) -> Option<Self> {
        let (function, callback_id) = (function?, call.observer.expect_function()?);
        registry::expect_concurrency();
        Some(Self { callback_id, function, data })
    }

    /// Boxes it, as the `user_data` for the driver. Only the trampoline frees the box, since a
    /// driver that reports a failure may still call that.
    fn into_data(self) -> Pointer {
        Box::into_raw(Box::new(self)).cast()
    }

    /// # Safety
    /// `data` must be from [`into_data`](Self::into_data), and not be used again.
    unsafe fn from_data(data: Pointer) -> Self {
        // SAFETY: the caller vouches for it.
        *unsafe { Box::from_raw(data.cast()) }
    }

    fn run(self, call: impl Fn(F, Pointer)) {
        let run = || Thread::current().call_program(|| call(self.function, self.data));
        observer().run_function(self.callback_id, &run);
    }
}

impl Call {
    /// Starts a build through `pass_on`, which is given the callback and data to use. It returns
    /// the driver's result, and whether the build has begun.
    pub(super) fn build<R>(
        &self,
        notify: BuildNotify,
        data: Pointer,
        pass_on: impl FnOnce(BuildNotify, Pointer) -> (R, bool),
    ) -> R {
        unsafe extern "C" fn trampoline(program: Pointer, data: Pointer) {
            type Function = unsafe extern "C" fn(Pointer, Pointer);
            // SAFETY: it is the data made below, and the driver calls once.
            let wrapped = unsafe { Wrapped::<Function>::from_data(data) };
            // SAFETY: it is the program's function, with the arguments that it expects.
            wrapped.run(|function, data| unsafe { function(program, data) });
        }
        let Some(wrapped) = Wrapped::new(self, notify, data) else {
            return pass_on(notify, data).0;
        };
        let (result, has_begun) = pass_on(Some(trampoline), wrapped.into_data());
        if !has_begun {
            self.observer.forget_function(wrapped.callback_id);
        }
        result
    }

    /// Wraps the `pfn_free_func` of `clEnqueueSVMFree`. Returns the observer's id for it, and the
    /// function and data to give the driver.
    pub(super) fn wrap_free(
        &self,
        free: SvmFree,
        data: Pointer,
    ) -> (Option<CallbackId>, SvmFree, Pointer) {
        unsafe extern "C" fn trampoline(
            queue: Pointer,
            count: u32,
            starts: *mut Pointer,
            data: Pointer,
        ) {
            type Function = unsafe extern "C" fn(Pointer, u32, *mut Pointer, Pointer);
            // SAFETY: it is the data made below, and the driver calls once.
            let wrapped = unsafe { Wrapped::<Function>::from_data(data) };
            // SAFETY: it is the program's function, with the arguments that it expects.
            wrapped.run(|function, data| unsafe { function(queue, count, starts, data) });
        }
        match Wrapped::new(self, free, data) {
            Some(wrapped) => (Some(wrapped.callback_id), Some(trampoline), wrapped.into_data()),
            None => (None, free, data),
        }
    }
}

/// The arguments of `clEnqueueNativeKernel` that the layer changes.
#[derive(Clone, Copy)]
pub struct Native {
    pub function: NativeKernel,
    pub arguments: Pointer,
    pub size: usize,
    /// Where among the arguments the driver is to put each buffer's address.
    pub places: *mut *const c_void,
}

impl Native {
    /// Enqueues it through `enqueue`, wrapped unless the driver is going to refuse it.
    ///
    /// # Safety
    /// Unless they are null, `arguments` must point to `size` bytes, and `places` to `buffers`
    /// pointers.
    pub unsafe fn wrap(
        self,
        call: &Call,
        buffers: u32,
        enqueue: impl FnOnce(Option<CallbackId>, Self) -> cl::cl_int,
    ) -> cl::cl_int {
        type Function = unsafe extern "C" fn(Pointer);
        unsafe extern "C" fn trampoline(block: Pointer) {
            // SAFETY: it is the driver's copy of the block made below.
            let (wrapped, arguments) = unsafe {
                (
                    block.cast::<Wrapped<Function>>().read_unaligned(),
                    block.byte_add(ARGUMENTS_OFFSET),
                )
            };
            // SAFETY: it is the program's function, with the argument that it expects.
            wrapped.run(|function, given| unsafe {
                function(if given.is_null() { given } else { arguments })
            });
        }
        let is_valid =
            if self.arguments.is_null() { self.size == 0 && buffers == 0 } else { self.size > 0 };
        let function = if is_valid { self.function } else { None };
        let Some(wrapped) = Wrapped::new(call, function, self.arguments) else {
            return enqueue(None, self);
        };
        // SAFETY: the caller vouches for both arrays.
        let (arguments, places) =
            unsafe { (list(self.arguments.cast::<u8>(), self.size), list(self.places, buffers)) };
        let mut block = [&[0; ARGUMENTS_OFFSET], arguments].concat();
        let start = block.as_mut_ptr();
        // SAFETY: the block has room for it.
        unsafe { start.cast::<Wrapped<Function>>().write_unaligned(wrapped) };
        let moved = |place: &*const c_void| {
            let offset = place.addr().wrapping_sub(self.arguments.addr());
            start.wrapping_add(ARGUMENTS_OFFSET).wrapping_add(offset).cast_const().cast()
        };
        let mut places: Vec<_> = places.iter().map(moved).collect();
        let places = if places.is_empty() { self.places } else { places.as_mut_ptr() };
        let native =
            Self { function: Some(trampoline), arguments: start.cast(), size: block.len(), places };
        enqueue(Some(wrapped.callback_id), native)
    }
}
