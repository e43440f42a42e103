//! The application's callbacks and native kernels, wrapped so that safe code can call them.
//!
//! `FromC` makes a checked value from `Raw`, a tuple of consecutive C arguments. `array` views a C
//! array as a slice, which is empty for null. `heap::copy` collects a `Vec`, and returns an error
//! if memory has run out.

use std::ffi::{CString, c_char, c_void};
use std::ptr::{null, with_exposed_provenance_mut};
use std::sync::Arc;

use sluice_core::{Error, Mem, Notify, Result, require};

use super::{FromC, List, array};
use crate::heap;

/// Hears of an error in a context.
pub type OnError = unsafe extern "C" fn(*const c_char, *const c_void, usize, *mut c_void);
/// Hears that an object is built, or destroyed.
pub type OnObject = unsafe extern "C" fn(*mut c_void, *mut c_void);
/// Hears of an event's status.
pub type OnStatus = unsafe extern "C" fn(*mut c_void, i32, *mut c_void);

/// A function that may be null, and its `user_data`. The specification lets any thread call it.
pub struct Callback<F> {
    function: Option<F>,
    data: usize,
}

impl<F> FromC for Callback<F> {
    type Raw = (Option<F>, *mut c_void);

    unsafe fn from_c((function, data): Self::Raw) -> Result<Self> {
        // There is no data without a function.
        require(function.is_some() || data.is_null(), Error::InvalidValue)?;
        Ok(Self { function, data: data.expose_provenance() })
    }
}

impl<F> Callback<F> {
    pub fn required(self) -> Result<Self> {
        require(self.is_given(), Error::InvalidValue)?;
        Ok(self)
    }

    pub fn is_given(&self) -> bool {
        self.function.is_some()
    }

    fn data(&self) -> *mut c_void {
        with_exposed_provenance_mut(self.data)
    }
}

impl Callback<OnError> {
    pub fn into_notify(self) -> Option<Notify> {
        if !self.is_given() {
            return None;
        }
        Some(Box::new(move |message: &str| self.call(message)))
    }

    fn call(&self, message: &str) {
        if let (Some(function), Ok(message)) = (self.function, CString::new(message)) {
            // SAFETY: the application gave this function for such calls.
            unsafe { function(message.as_ptr(), null(), 0, self.data()) };
        }
    }
}

impl Callback<OnObject> {
    pub fn call(&self, handle: usize) {
        if let Some(function) = self.function {
            // SAFETY: the application gave this function for such calls.
            unsafe { function(with_exposed_provenance_mut(handle), self.data()) };
        }
    }
}

impl Callback<OnStatus> {
    pub fn call(&self, event: usize, status: i32) {
        if let Some(function) = self.function {
            // SAFETY: the application gave this function for such calls.
            unsafe { function(with_exposed_provenance_mut(event), status, self.data()) };
        }
    }
}

type NativeFunction = unsafe extern "C" fn(*mut c_void);

/// A native kernel, and the buffers that its arguments name.
pub struct NativeCall(pub NativeKernel, pub List<Arc<Mem>>);

/// A function with a copy of its arguments.
pub struct NativeKernel {
    function: NativeFunction,
    /// Aligned as `malloc` would align it.
    arguments: Vec<u128>,
    /// Where in `arguments` the address of each buffer goes.
    offsets: Vec<usize>,
}

impl NativeKernel {
    pub fn call(mut self, addresses: &[u64]) {
        let arguments: &mut [u8] = bytemuck::cast_slice_mut(&mut self.arguments);
        for (&offset, address) in self.offsets.iter().zip(addresses) {
            arguments[offset..][..size_of::<u64>()].copy_from_slice(&address.to_ne_bytes());
        }
        let pointer =
            if arguments.is_empty() { std::ptr::null_mut() } else { arguments.as_mut_ptr() };
        // SAFETY: the application gave this function for these arguments.
        unsafe { (self.function)(pointer.cast()) };
    }
}

impl FromC for NativeCall {
    type Raw =
        (Option<NativeFunction>, *mut c_void, usize, u32, *const *mut c_void, *mut *const c_void);

    unsafe fn from_c((function, block, size, count, buffers, places): Self::Raw) -> Result<Self> {
        let function = function.ok_or(Error::InvalidValue)?;
        // Each array is given exactly if its size is not 0.
        let is_whole = block.is_null() == (size == 0) && places.is_null() == (count == 0);
        require(is_whole, Error::InvalidValue)?;
        // SAFETY: the application passed `size` bytes, and `count` buffers and places.
        let (bytes, places, buffers) = unsafe {
            let buffers = List::from_c((count, buffers))?;
            (array(block.cast::<u8>(), size), array(places, count as usize), buffers)
        };
        // Each place is within the arguments.
        let offsets = places.iter().map(|place| {
            let offset = place.addr().checked_sub(block.addr())?;
            (offset <= size.checked_sub(size_of::<u64>())?).then_some(offset)
        });
        let offsets = offsets.collect::<Option<_>>().ok_or(Error::InvalidValue)?;
        let mut arguments =
            heap::copy(std::iter::repeat_n(0u128, size.div_ceil(size_of::<u128>())))?;
        bytemuck::cast_slice_mut(&mut arguments)[..size].copy_from_slice(bytes);
        Ok(Self(NativeKernel { function, arguments, offsets }, buffers))
    }
}
