//! C arguments that point at the application's own memory.
//!
//! Where a size stands beside the pointer, the two are converted together, so that the bytes never
//! travel without their length. The specification makes the application keep them valid for as
//! long as the command or the memory object uses them.
//!
//! `FromC` makes an entry point's parameter from `Raw`, a tuple of the C arguments that it stands
//! for. A `HostAddress` is an address that is not null, and `HostBytes` adds a length and the
//! promise that those bytes are valid.

use std::ffi::c_void;

use sluice_core::{Error, HostAddress, HostBytes, Result};

use super::FromC;

/// # Safety
/// `pointer` must be null, or have `size` bytes as [`HostAddress::bytes`] requires.
#[inline]
pub(super) unsafe fn host_bytes(pointer: *const c_void, size: usize) -> Result<HostBytes> {
    let start = address(pointer).ok_or(Error::InvalidValue)?;
    // SAFETY: the caller vouches for it.
    Ok(unsafe { start.bytes(size as u64) })
}

#[inline]
fn address(pointer: *const c_void) -> Option<HostAddress> {
    HostAddress::new(pointer.expose_provenance() as u64)
}

/// A size and a pointer: the bytes that a command writes.
pub struct WritableBytes(pub HostBytes);

impl FromC for WritableBytes {
    type Raw = (usize, *mut c_void);

    #[inline]
    unsafe fn from_c((size, pointer): Self::Raw) -> Result<Self> {
        // SAFETY: the application passed this many bytes.
        unsafe { host_bytes(pointer, size) }.map(Self)
    }
}

/// A size and a pointer: the bytes that a command reads.
pub struct ReadableBytes(pub HostBytes);

impl FromC for ReadableBytes {
    type Raw = (usize, *const c_void);

    #[inline]
    unsafe fn from_c((size, pointer): Self::Raw) -> Result<Self> {
        // SAFETY: the application passed this many bytes.
        unsafe { host_bytes(pointer, size) }.map(Self)
    }
}

/// The size of a new buffer, and the bytes at its `host_ptr` unless that is null.
pub struct BufferContents(pub u64, pub Option<HostBytes>);

impl FromC for BufferContents {
    type Raw = (usize, *mut c_void);

    unsafe fn from_c((size, pointer): Self::Raw) -> Result<Self> {
        // SAFETY: the application passed null, or this many bytes.
        Ok(Self(size as u64, unsafe { host_bytes(pointer, size) }.ok()))
    }
}

/// Where a command writes a rectangular region, whose size other arguments give.
pub struct Writable(pub HostAddress);

impl FromC for Writable {
    type Raw = (*mut c_void,);

    unsafe fn from_c((pointer,): Self::Raw) -> Result<Self> {
        address(pointer).map(Self).ok_or(Error::InvalidValue)
    }
}

/// Where a command reads such a region, or where a kernel's argument points.
pub struct Readable(pub HostAddress);

impl FromC for Readable {
    type Raw = (*const c_void,);

    unsafe fn from_c((pointer,): Self::Raw) -> Result<Self> {
        address(pointer).map(Self).ok_or(Error::InvalidValue)
    }
}

impl FromC for Option<Readable> {
    type Raw = (*const c_void,);

    unsafe fn from_c((pointer,): Self::Raw) -> Result<Self> {
        Ok(address(pointer).map(Readable))
    }
}

impl FromC for Option<HostAddress> {
    type Raw = (*mut c_void,);

    unsafe fn from_c((pointer,): Self::Raw) -> Result<Self> {
        Ok(address(pointer))
    }
}
