//! C arguments that hold pointers to shared virtual memory (SVM), and their conversions.
//!
//! `FromC` makes an entry point's parameter from `Raw`, a tuple of the C arguments that it stands
//! for. `HostBytes` is an address that is not null, with a length. `array` views a C array as a
//! slice, which is empty for null. `heap::copy` collects a `Vec`, and returns an error if memory
//! has run out.

use std::ffi::c_void;
use std::ptr::with_exposed_provenance_mut;

use sluice_core::{Error, HostBytes, Result, require};

use super::host::host_bytes;
use super::{FromC, Pattern, array};
use crate::heap;

/// The target, the source and the size of `clEnqueueSVMMemcpy`.
pub struct SvmCopy {
    pub to: HostBytes,
    pub from: HostBytes,
}

impl FromC for SvmCopy {
    type Raw = (*mut c_void, *const c_void, usize);

    unsafe fn from_c((to, from, size): Self::Raw) -> Result<Self> {
        // SAFETY: the application passed this many bytes at each.
        unsafe { Ok(Self { to: host_bytes(to, size)?, from: host_bytes(from, size)? }) }
    }
}

/// The target, the pattern and the size of `clEnqueueSVMMemFill`.
pub struct SvmFill(pub HostBytes, pub Pattern);

impl FromC for SvmFill {
    type Raw = (*mut c_void, *const c_void, usize, usize);

    unsafe fn from_c((to, pattern, pattern_size, size): Self::Raw) -> Result<Self> {
        // SAFETY: the application passed each pointer with its size.
        unsafe { Ok(Self(host_bytes(to, size)?, Pattern::from_c((pattern, pattern_size))?)) }
    }
}

/// Addresses, each with a size. The sizes are 0 if there is no array of them.
pub struct SvmRanges(pub Vec<(u64, u64)>);

impl FromC for SvmRanges {
    type Raw = (u32, *mut *const c_void, *const usize);

    unsafe fn from_c((count, pointers, sizes): Self::Raw) -> Result<Self> {
        // SAFETY: each array that the application passed has this many items.
        let (pointers, sizes) =
            unsafe { (array(pointers, count as usize), array(sizes, count as usize)) };
        let span = |(index, pointer): (usize, &*const c_void)| {
            (pointer.expose_provenance() as u64, sizes.get(index).map_or(0, |&size| size as u64))
        };
        heap::copy(pointers.iter().enumerate().map(span)).map(Self)
    }
}

type FreeFunction = unsafe extern "C" fn(*mut c_void, u32, *mut *mut c_void, *mut c_void);

/// Addresses to free, and perhaps the application's own function for that.
pub struct SvmFreeList {
    pub addresses: Vec<u64>,
    function: Option<FreeFunction>,
    data: usize,
}

impl SvmFreeList {
    pub fn has_function(&self) -> bool {
        self.function.is_some()
    }

    pub fn call(self, queue: usize) {
        let Self { mut addresses, function: Some(function), data } = self else { return };
        let [queue, data] = [queue, data].map(with_exposed_provenance_mut);
        // SAFETY: the application gave this function for these arguments.
        unsafe { function(queue, addresses.len() as u32, addresses.as_mut_ptr().cast(), data) };
    }
}

impl FromC for SvmFreeList {
    type Raw = (u32, *mut *mut c_void, Option<FreeFunction>, *mut c_void);

    unsafe fn from_c((count, pointers, function, data): Self::Raw) -> Result<Self> {
        // The array is given exactly if its count is not 0.
        require((count == 0) == pointers.is_null(), Error::InvalidValue)?;
        // SAFETY: the application passed this many pointers.
        let pointers = unsafe { array(pointers, count as usize) };
        let addresses = heap::copy(pointers.iter().map(|it| it.expose_provenance() as u64))?;
        Ok(Self { addresses, function, data: data.expose_provenance() })
    }
}
