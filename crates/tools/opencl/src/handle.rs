//! Ownership of OpenCL's reference-counted objects: cloning retains, and dropping releases.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::loader::Result;

static RELEASES_MUST_SUCCEED: AtomicBool = AtomicBool::new(false);

/// An object's handle, as the C API takes it. The wrappers dereference to this, so that `queue.0`
/// reads a queue's handle but cannot replace it.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct RawHandle(pub *mut c_void);

// SAFETY: OpenCL's objects may be used from any thread.
unsafe impl Send for RawHandle {}
// SAFETY: as above.
unsafe impl Sync for RawHandle {}

/// From here on, dropping an object panics if its release fails. By default the error is ignored,
/// since some drivers fail every call after a fault, and it is the fault that should be reported.
pub fn panic_if_a_release_fails() {
    RELEASES_MUST_SUCCEED.store(true, Relaxed);
}

/// Panics on a failed release, if that has been asked for and the thread is not already panicking.
#[inline]
pub fn judge_release(result: Result<()>) {
    if let Err(error) = result
        && RELEASES_MUST_SUCCEED.load(Relaxed)
        && !std::thread::panicking()
    {
        panic!("{error}");
    }
}

/// Defines a type that owns one reference to an OpenCL object. `call!` calls an OpenCL function and
/// gives a `Result`.
macro_rules! handle {
    ($(#[$doc:meta])* $name:ident($raw:ty), $retain:ident, $release:ident) => {
        $(#[$doc])*
        #[derive(Debug)]
        pub struct $name {
            handle: $crate::handle::RawHandle,
        }

        impl $name {
            /// Takes over one reference.
            ///
            /// # Safety
            /// `handle` must be an object of this kind, and the caller must own that reference.
            #[inline]
            pub unsafe fn adopt(handle: $raw) -> Self {
                Self { handle: $crate::handle::RawHandle(handle) }
            }
        }

        impl std::ops::Deref for $name {
            type Target = $crate::handle::RawHandle;

            #[inline]
            fn deref(&self) -> &Self::Target {
                &self.handle
            }
        }

        impl Clone for $name {
            fn clone(&self) -> Self {
                // SAFETY: `self` keeps the object alive.
                unsafe { call!($retain(self.0)) }.unwrap();
                Self { handle: self.handle }
            }
        }

        impl Drop for $name {
            #[inline]
            fn drop(&mut self) {
                // SAFETY: `self` owns this reference. Pending commands have their own.
                $crate::handle::judge_release(unsafe { call!($release(self.0)) });
            }
        }
    };
}
