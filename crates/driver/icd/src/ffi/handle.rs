//! Handles: the one place where a pointer becomes an object.
//!
//! A handle is the address of an object, which starts with a [`Header`]. The loader reads the
//! dispatch table from there, and the tag beside it tells one kind of object from another.
//!
//! Invariant: while the application holds any reference to an object, the application owns exactly
//! one count of the object's `Arc`. An object that only the runtime holds is still valid, and may
//! be retained again: a kernel's program can be, after the application has released it.
//!
//! `FromC` makes an entry point's parameter from `Raw`, a tuple of the C arguments that it stands
//! for.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use sluice_core::{
    Context, Device, Error, Event, Header, Kernel, Mem, Platform, Program, Queue, Result, Sampler,
    require,
};

use super::FromC;

/// A type that has handles.
///
/// # Safety
/// It must start with the header that `header` returns, and have a tag of its own.
pub unsafe trait Object: Sized + Send + Sync + 'static {
    const TAG: u32;
    /// The error for a handle that is not one of these.
    const INVALID: Error;

    fn header(&self) -> &Header;

    /// Called when the application has released its last reference.
    fn on_last_release(&self) {}
}

macro_rules! objects {
    ($($type:ident: $tag:literal, $invalid:ident $(, $released:ident)?;)*) => {$(
        const _: () = assert!(std::mem::offset_of!($type, header) == 0);

        // SAFETY: the header's offset is asserted above, and the tags below all differ.
        unsafe impl Object for $type {
            const TAG: u32 = u32::from_le_bytes(*$tag);
            const INVALID: Error = Error::$invalid;

            fn header(&self) -> &Header {
                &self.header
            }

            $(fn on_last_release(&self) {
                self.$released();
            })?
        }
    )*};
}

// Each line has a type, its tag, its error, and perhaps a method to call on the last release.
// `abandon` fails a user event that was never set.
objects! {
    Platform: b"Spla", InvalidPlatform;
    Device: b"Sdev", InvalidDevice;
    Context: b"Sctx", InvalidContext;
    Queue: b"Sque", InvalidCommandQueue;
    Mem: b"Smem", InvalidMemObject;
    Sampler: b"Ssam", InvalidSampler;
    Program: b"Sprg", InvalidProgram;
    Kernel: b"Sker", InvalidKernel;
    Event: b"Sevt", InvalidEvent, abandon;
}

/// No object lies in the first page, so a small integer is told from a handle without a fault.
const LOWEST_ADDRESS: usize = 4096;

/// The handle of an object. This gives the application no reference.
pub fn handle_of<T: Object>(object: &T) -> usize {
    let header = object.header();
    if header.tag.load(Acquire) == 0 {
        header.dispatch.store((&raw const crate::DISPATCH_TABLE).expose_provenance(), Relaxed);
        header.tag.store(T::TAG, Release);
    }
    std::ptr::from_ref(object).expose_provenance()
}

/// Gives the application a reference, and returns the handle.
pub(super) fn publish<T: Object>(object: Arc<T>) -> *mut c_void {
    let handle = handle_of(&*object);
    if object.header().references.fetch_add(1, AcqRel) == 0 {
        return Arc::into_raw(object).cast_mut().cast();
    }
    std::ptr::with_exposed_provenance_mut(handle)
}

/// Gives the application a reference, and returns the handle.
pub fn retain<T: Object>(object: Arc<T>) -> usize {
    publish(object).expose_provenance()
}

/// Takes a reference from the application.
pub fn release<T: Object>(object: Arc<T>) -> Result<()> {
    if count_down(&*object)? == 0 {
        object.on_last_release();
        // SAFETY: the application's last reference is gone, and with it goes its count.
        unsafe { Arc::decrement_strong_count(Arc::as_ptr(&object)) };
        drop(object);
        // If that destroyed it, programs expect its destructor callbacks to have run on return.
        // They run on another thread, so this waits for them for a limited time.
        sluice_sched::await_own_notifications();
    }
    Ok(())
}

/// Returns how many references are left.
fn count_down<T: Object>(object: &T) -> Result<u32> {
    let before = object.header().references.fetch_update(AcqRel, Acquire, |it| it.checked_sub(1));
    before.map(|before| before - 1).map_err(|_| T::INVALID)
}

/// The count that queries report. An object that only the runtime holds counts as held once.
pub fn references(object: &impl Object) -> u32 {
    object.header().references.load(Relaxed).max(1)
}

/// # Safety
/// `handle` must be no address, or that of memory as large as a header.
unsafe fn check<T: Object>(handle: *mut c_void) -> Result<*const T> {
    let header = handle.cast::<Header>();
    require(header.addr() >= LOWEST_ADDRESS && header.is_aligned(), T::INVALID)?;
    // SAFETY: the caller vouches for it, and any bytes are a valid header.
    require(unsafe { &(*header).tag }.load(Acquire) == T::TAG, T::INVALID)?;
    Ok(handle.cast())
}

/// What a handle turns into.
pub trait Handle: Sized {
    /// # Safety
    /// `handle` must be no address, or that of memory as large as a header. If it is an object's,
    /// that must stay alive during this call.
    unsafe fn from_handle(handle: *mut c_void) -> Result<Self>;
}

macro_rules! handles {
    (counted: $($counted:ident)*; permanent: $($permanent:ident)*;) => {
        $(
            /// The call holds its own count, since a callback may release the object meanwhile.
            impl Handle for Arc<$counted> {
                #[inline]
                unsafe fn from_handle(handle: *mut c_void) -> Result<Self> {
                    // SAFETY: the tag shows that it is one of these, and all of them are in `Arc`s.
                    unsafe {
                        let object = check::<$counted>(handle)?;
                        Arc::increment_strong_count(object);
                        Ok(Arc::from_raw(object))
                    }
                }
            }
            handles!(parameter Arc<$counted>);
        )*
        $(
            impl Handle for &'static $permanent {
                unsafe fn from_handle(handle: *mut c_void) -> Result<Self> {
                    // SAFETY: the tag shows that it is one of these, and none is ever freed.
                    unsafe { Ok(&*check::<$permanent>(handle)?) }
                }
            }
            handles!(parameter &'static $permanent);
            handles!(parameter Option<&'static $permanent>);
        )*
    };
    (parameter $type:ty) => {
        impl FromC for $type {
            type Raw = (*mut c_void,);

            #[inline]
            unsafe fn from_c((handle,): Self::Raw) -> Result<Self> {
                // SAFETY: it is the application's handle.
                unsafe { Self::from_handle(handle) }
            }
        }
    };
}

handles! {
    counted: Device Context Queue Mem Sampler Program Kernel Event;
    permanent: Platform;
}
handles!(parameter Option<Arc<Device>>);

/// A handle that may be null.
impl<H: Handle> Handle for Option<H> {
    unsafe fn from_handle(handle: *mut c_void) -> Result<Self> {
        // SAFETY: the caller vouches for it.
        (!handle.is_null()).then(|| unsafe { H::from_handle(handle) }).transpose()
    }
}
