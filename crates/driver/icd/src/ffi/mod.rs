//! The boundary with C. No other module reads or writes through the application's pointers.
//!
//! Invariant: a value of a type here that holds a pointer was made by [`FromC`], during an entry
//! point, from an argument that the specification requires to be valid. So its methods are safe,
//! unless another argument of the call says what the pointer points at.

mod callback;
mod handle;
mod host;
mod image;
mod input;
mod output;
mod program;
mod schedule;
mod svm;

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;
use std::sync::Arc;

use opencl_sys::CL_SUCCESS;
use sluice_core::{Error, Result};

use crate::heap;
pub use callback::{Callback, NativeCall, OnError, OnObject, OnStatus};
pub use handle::{Handle, Object, handle_of, references, release, retain};
pub use host::{BufferContents, Readable, ReadableBytes, Writable, WritableBytes};
pub use image::{Colour, Description, ImageRegion, Triple};
pub use input::{
    ContextProperties, List, PartitionList, Pattern, Pointer, Properties, Rectangles, SubRegion,
    Text, Value,
};
pub use output::{Answer, Out, OutList, Query};
pub use program::{Binaries, Headers, Source};
pub use schedule::Schedule;
pub use svm::{SvmCopy, SvmFill, SvmFreeList, SvmRanges};

/// A parameter of an entry point.
pub trait FromC: Sized {
    /// A tuple of the C parameters that it stands for.
    type Raw;

    /// # Safety
    /// `raw` must be what the application passed, and the result must not be used after the call
    /// for longer than the specification lets those arguments be.
    unsafe fn from_c(raw: Self::Raw) -> Result<Self>;
}

/// The type of a tuple's field. With it, `#[entry]`, the attribute that generates an entry point's
/// C function, spreads a [`FromC::Raw`] over C parameters.
pub trait Part<const INDEX: usize> {
    type Type;
}

macro_rules! parts {
    ($($all:tt: $($index:literal $part:ident)*;)*) => { $($(parts!($all $index $part);)*)* };
    (($($all:ident)*) $index:literal $part:ident) => {
        impl<$($all),*> Part<$index> for ($($all,)*) {
            type Type = $part;
        }
    };
}

parts! {
    (A): 0 A;
    (A B): 0 A 1 B;
    (A B C): 0 A 1 B 2 C;
    (A B C D): 0 A 1 B 2 C 3 D;
    (A B C D E): 0 A 1 B 2 C 3 D 4 E;
    (A B C D E F): 0 A 1 B 2 C 3 D 4 E 5 F;
    (A B C D E F G): 0 A 1 B 2 C 3 D 4 E 5 F 6 G;
}

/// What an entry point with `errcode_ret` returns.
pub trait IntoC {
    fn into_c(self) -> (*mut c_void, Result<()>);
}

impl<T: Object> IntoC for Arc<T> {
    fn into_c(self) -> (*mut c_void, Result<()>) {
        // This gives the application a reference, and returns the handle.
        (handle::publish(self), Ok(()))
    }
}

/// A handle that the application already holds, which is returned even if the call failed.
pub struct Published(pub usize, pub Result<()>);

impl IntoC for Published {
    fn into_c(self) -> (*mut c_void, Result<()>) {
        (std::ptr::with_exposed_provenance_mut(self.0), self.1)
    }
}

impl IntoC for Pointer {
    fn into_c(self) -> (*mut c_void, Result<()>) {
        (std::ptr::with_exposed_provenance_mut(self.0 as usize), Ok(()))
    }
}

/// Runs an entry point that returns a status.
#[inline]
pub fn status(body: impl FnOnce() -> Result<()>) -> i32 {
    code(guarded(body))
}

/// Runs an entry point that returns a pointer.
///
/// # Safety
/// `errcode_ret` must be null or writable.
#[inline]
pub unsafe fn creation<T: IntoC>(
    errcode_ret: *mut i32,
    body: impl FnOnce() -> Result<T>,
) -> *mut c_void {
    let created = guarded(|| {
        // Nothing new is made while the heap has run out and the driver's emergency reserve is
        // spent.
        heap::require_reserve()?;
        Ok(body()?.into_c())
    });
    let (pointer, result) = created.unwrap_or_else(|error| (null_mut(), Err(error)));
    if !errcode_ret.is_null() {
        // SAFETY: the caller vouches for it.
        unsafe { errcode_ret.write(code(result)) };
    }
    pointer
}

/// Runs `body`, and turns a panic into an error, since it must not unwind into the application.
///
/// A call that fails may have queued a message for the context's callback. The application may exit
/// as soon as it sees the error, so this waits briefly for that callback to run.
#[inline]
fn guarded<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    let result = catch_unwind(AssertUnwindSafe(body)).unwrap_or(Err(Error::OutOfHostMemory));
    if result.is_err() {
        sluice_sched::await_own_notifications();
    }
    result
}

fn code<T>(result: Result<T>) -> i32 {
    result.map_or_else(|error| error as i32, |_| CL_SUCCESS)
}

/// A C array, which is empty if it is null.
///
/// # Safety
/// Unless it is null, `pointer` must be valid for `count` items during `'a`.
unsafe fn array<'a, T>(pointer: *const T, count: usize) -> &'a [T] {
    // SAFETY: the caller vouches for it.
    if pointer.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(pointer, count) } }
}
