//! Sluice's CUDA context on a GPU, and the scope guard that makes it a thread's current context.
//!
//! It is not the primary context, and so is kept apart from any CUDA code in the application.
//! `cudaDeviceReset` destroys the primary context with all that is in it, and only its last user
//! could give its memory back.
//!
//! A `DriverGuard` keeps NVIDIA's driver from tearing itself down at process exit. `cuda!` calls
//! that driver and turns its status into a `Result`, and `cuda_get!` also returns what the call
//! stores through its first parameter.

use std::ffi::c_uint;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};

use cudarc::driver::sys::{self, CUdevice, CUstream, CUstream_flags, CUstreamCaptureMode};
use sluice_device::Error;

use crate::driver::{DriverGuard, cuda, cuda_get};

/// A driver handle that threads may share.
pub(crate) struct Handle<T>(pub *mut T);

// SAFETY: the driver's objects may be used from any thread, and Sluice never looks inside one.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<T> {}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T> PartialEq for Handle<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Handle<T> {}

impl<T> Hash for Handle<T> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.hash(hasher);
    }
}

pub(crate) type StreamHandle = Handle<sys::CUstream_st>;

/// Holds a context while the GPU is started.
#[derive(Default)]
pub(crate) struct Context(AtomicPtr<sys::CUctx_st>);

impl Context {
    /// Makes the context, which is this thread's until the result is dropped.
    pub fn create(&self, device: CUdevice) -> Result<CurrentContext, Error> {
        let (guard, relaxed) = (DriverGuard::acquire()?, RelaxedCapture::begin()?);
        // SAFETY: the device handle is the driver's. The call also pushes the new context.
        let context = unsafe { cuda_get!(cuCtxCreate_v2(0, device))? };
        self.0.store(context, Ordering::Release);
        Ok(CurrentContext { _relaxed: relaxed, _guard: guard })
    }

    /// Makes it the thread's context until the result is dropped, then restores the thread's own.
    pub fn enter(&self) -> Result<CurrentContext, Error> {
        let context = self.0.load(Ordering::Acquire);
        if context.is_null() {
            return Err(Error::OutOfResources("the GPU is not started".into()));
        }
        let (guard, relaxed) = (DriverGuard::acquire()?, RelaxedCapture::begin()?);
        // SAFETY: whoever calls `destroy` vouches that no thread is here.
        unsafe { cuda!(cuCtxPushCurrent_v2(context))? };
        Ok(CurrentContext { _relaxed: relaxed, _guard: guard })
    }

    /// Destroys the context, with its streams, events, modules and pinned memory.
    ///
    /// # Safety
    /// No thread may be in it or entering it, and none of those things may be used again.
    pub unsafe fn destroy(&self) {
        let context = self.0.swap(null_mut(), Ordering::AcqRel);
        if let Ok(_guard) = DriverGuard::acquire()
            && let Ok(_relaxed) = RelaxedCapture::begin()
        {
            // SAFETY: the caller's promise.
            let _ = unsafe { cuda!(cuCtxDestroy_v2(context)) };
        }
    }
}

/// Puts the thread in the relaxed mode of stream capture, and holds the mode that it had.
///
/// While the application captures a graph, on any thread and in any context, the driver otherwise
/// refuses calls that allocate or wait, and also spoils the capture.
struct RelaxedCapture {
    former_mode: c_uint,
    _on_this_thread: PhantomData<*const ()>,
}

impl RelaxedCapture {
    fn begin() -> Result<Self, Error> {
        let mut mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED as c_uint;
        // SAFETY: the call only exchanges `mode` with the thread's.
        unsafe { cuda!(cuThreadExchangeStreamCaptureMode(&raw mut mode))? };
        Ok(Self { former_mode: mode, _on_this_thread: PhantomData })
    }
}

impl Drop for RelaxedCapture {
    fn drop(&mut self) {
        // SAFETY: as in `begin`.
        let _ = unsafe { cuda!(cuThreadExchangeStreamCaptureMode(&raw mut self.former_mode)) };
    }
}

/// Proof that the driver has not begun to tear itself down, and that the context is current on this
/// thread. Functions that call the driver take a reference to one.
pub(crate) struct CurrentContext {
    // Fields are dropped in order, and this one calls the driver.
    _relaxed: RelaxedCapture,
    _guard: DriverGuard,
}

impl CurrentContext {
    /// A stream that is independent of all others. It lasts as long as the context.
    pub fn new_stream(&self) -> Result<StreamHandle, Error> {
        let flags = CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: a context is current.
        let stream: CUstream = unsafe { cuda_get!(cuStreamCreate(flags))? };
        Ok(Handle(stream))
    }
}

impl Drop for CurrentContext {
    fn drop(&mut self) {
        // SAFETY: a context was pushed on this thread when this was made.
        let _ = unsafe { cuda_get!(cuCtxPopCurrent_v2()) };
    }
}
