//! The GPU's primary context, which Sluice shares with any CUDA code in the application.

use std::marker::PhantomData;

use cudarc::driver::sys::{self, CUcontext, CUdevice, CUstream, CUstream_flags};
use sluice_device::Error;

use crate::driver::{self, Pass, cuda, cuda_get};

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

pub(crate) type StreamHandle = Handle<sys::CUstream_st>;

/// Retained for the rest of the process.
pub(crate) struct Context(Handle<sys::CUctx_st>);

impl Context {
    pub fn retain(device: CUdevice) -> Result<Self, Error> {
        let _pass = Pass::take()?;
        // SAFETY: the device handle is the driver's.
        let context: CUcontext = unsafe { cuda_get!(cuDevicePrimaryCtxRetain(device))? };
        driver::precede_exit_handlers();
        Ok(Self(Handle(context)))
    }

    /// Makes it the thread's context until the result is dropped, then restores the thread's own.
    pub fn enter(&self) -> Result<Current, Error> {
        let pass = Pass::take()?;
        // SAFETY: the context is never released.
        unsafe { cuda!(cuCtxPushCurrent_v2(self.0.0))? };
        Ok(Current { _pass: pass, _on_this_thread: PhantomData })
    }
}

/// Proof that the driver is alive, and that the context is this thread's.
pub(crate) struct Current {
    _pass: Pass,
    _on_this_thread: PhantomData<*const ()>,
}

impl Current {
    /// A stream that is independent of all others, the application's default stream included.
    pub fn new_stream(&self) -> Result<StreamHandle, Error> {
        let flags = CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: a context is current.
        let stream: CUstream = unsafe { cuda_get!(cuStreamCreate(flags))? };
        Ok(Handle(stream))
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        let mut popped = std::ptr::null_mut();
        // SAFETY: `enter` pushed a context on this thread.
        unsafe { sys::cuCtxPopCurrent_v2(&raw mut popped) };
    }
}
