//! C arguments that the driver reads, and their conversion through [`FromC`] into checked values.
//!
//! `Raw` is the tuple of consecutive C arguments that a value is made from. A `Handle` is what a
//! checked OpenCL handle turns into. `array` views a C array as a slice, which is empty for null.
//! `heap::copy` collects a `Vec`, and returns an error if memory has run out.

use std::ffi::{CStr, c_char, c_void};
use std::ops::Deref;

use opencl_sys::{
    CL_BUFFER_CREATE_TYPE_REGION, CL_CONTEXT_INTEROP_USER_SYNC, CL_CONTEXT_PLATFORM,
    cl_buffer_region,
};
use sluice_core::{Error, Layout, NdRange, Platform, Result, require};
use smallvec::SmallVec;

use super::{FromC, Handle, array};
use crate::heap;

/// Implements `FromC` for types whose conversion reads no pointer.
macro_rules! plain {
    ($($type:ty: |$raw:ident: $raw_type:ty| $value:expr;)*) => {$(
        impl FromC for $type {
            type Raw = ($raw_type,);

            #[inline]
            unsafe fn from_c(($raw,): Self::Raw) -> Result<Self> {
                Ok($value)
            }
        }
    )*};
}

plain! {
    i32: |value: i32| value;
    u32: |value: u32| value;
    u64: |value: u64| value;
    usize: |value: usize| value;
    bool: |value: u32| value != 0;
    Pointer: |pointer: *mut c_void| Self(pointer.expose_provenance() as u64);
}

/// An address that is only passed around.
pub struct Pointer(pub u64);

/// A count and an array of handles, both given or neither.
pub struct List<H>(SmallVec<[H; 4]>);

impl<H: Handle> FromC for List<H> {
    type Raw = (u32, *const *mut c_void);

    #[inline]
    unsafe fn from_c((count, handles): Self::Raw) -> Result<Self> {
        require((count == 0) == handles.is_null(), Error::InvalidValue)?;
        let mut list = SmallVec::new();
        // SAFETY: the application passed this many handles.
        for &handle in unsafe { array(handles, count as usize) } {
            // SAFETY: it is the application's handle.
            let object = unsafe { H::from_handle(handle) }?;
            list.try_reserve(1).map_err(|_| Error::OutOfHostMemory)?;
            list.push(object);
        }
        Ok(Self(list))
    }
}

impl<H> Default for List<H> {
    fn default() -> Self {
        Self(SmallVec::new())
    }
}

impl<H> Deref for List<H> {
    type Target = [H];

    fn deref(&self) -> &[H] {
        &self.0
    }
}

/// A C string that may be null.
pub struct Text(pub Option<Vec<u8>>);

impl Text {
    pub fn or_empty(&self) -> &[u8] {
        self.0.as_deref().unwrap_or_default()
    }
}

impl FromC for Text {
    type Raw = (*const c_char,);

    unsafe fn from_c((text,): Self::Raw) -> Result<Self> {
        if text.is_null() {
            return Ok(Self(None));
        }
        // SAFETY: the application passed a C string.
        let text = unsafe { CStr::from_ptr(text) }.to_bytes();
        Ok(Self(Some(heap::copy(text.iter().copied())?)))
    }
}

/// Names and values in turn, with the 0 that ends them. It is empty for a null list.
pub struct Properties<T>(pub Vec<T>);

impl<T: Copy + Default + PartialEq> FromC for Properties<T> {
    type Raw = (*const T,);

    unsafe fn from_c((list,): Self::Raw) -> Result<Self> {
        // SAFETY: each name but the last, which is 0, is followed by a value and another name.
        heap::copy(unsafe { terminated(list, 2) }.iter().copied()).map(Self)
    }
}

/// How to divide a device: a scheme and its values, up to the first 0.
pub struct PartitionList(pub Vec<isize>);

impl FromC for PartitionList {
    type Raw = (*const isize,);

    unsafe fn from_c((list,): Self::Raw) -> Result<Self> {
        // SAFETY: the list ends with 0.
        let (_, items) = unsafe { terminated(list, 1) }.split_last().ok_or(Error::InvalidValue)?;
        heap::copy(items.iter().copied()).map(Self)
    }
}

/// A list up to and including the first 0 at a multiple of `step`.
///
/// # Safety
/// `list` must be null, or valid that far during `'a`.
unsafe fn terminated<'a, T: Copy + Default + PartialEq>(list: *const T, step: usize) -> &'a [T] {
    let mut end = 0;
    // SAFETY: the caller vouches for it.
    unsafe {
        while !list.is_null() && *list.add(end) != T::default() {
            end += step;
        }
        array(list, end + 1)
    }
}

/// The properties of a new context.
pub struct ContextProperties {
    /// Names and values in turn, as the application gave them.
    pub list: Vec<isize>,
    /// The platform that they name, if any. What is wrong with them is kept here, since errors in
    /// the call's other arguments come first.
    pub platform: Result<Option<&'static Platform>>,
}

impl FromC for ContextProperties {
    type Raw = (*const isize,);

    unsafe fn from_c(raw: Self::Raw) -> Result<Self> {
        // SAFETY: the caller's promise is passed on.
        let Properties(list) = unsafe { Properties::from_c(raw) }?;
        // SAFETY: the list is the application's.
        Ok(Self { platform: unsafe { platform_in(&list) }, list })
    }
}

/// Checks a context's properties, and returns the platform that they name.
///
/// # Safety
/// The value of `CL_CONTEXT_PLATFORM` must be a handle, as [`Handle::from_handle`] requires.
unsafe fn platform_in(list: &[isize]) -> Result<Option<&'static Platform>> {
    let mut platform = None;
    let pairs = list.as_chunks().0;
    for (index, &[name, value]) in pairs.iter().enumerate() {
        // No name is given twice.
        require(pairs[..index].iter().all(|pair| pair[0] != name), Error::InvalidProperty)?;
        match (name, value) {
            (CL_CONTEXT_PLATFORM, _) => {
                let handle = std::ptr::with_exposed_provenance_mut(value as usize);
                // SAFETY: the caller vouches for it.
                platform = Some(unsafe { <&Platform>::from_handle(handle) }?);
            }
            (CL_CONTEXT_INTEROP_USER_SYNC, 0 | 1) => {}
            _ => return Err(Error::InvalidProperty),
        }
    }
    Ok(platform)
}

/// The two origins, the region and the four pitches of a rectangular transfer.
pub struct Rectangles {
    pub first: Layout,
    pub second: Layout,
    pub extent: [u64; 3],
}

impl FromC for Rectangles {
    type Raw = (*const usize, *const usize, *const usize, usize, usize, usize, usize);

    unsafe fn from_c(raw: Self::Raw) -> Result<Self> {
        let (first, second, extent, first_row, first_slice, second_row, second_slice) = raw;
        // SAFETY: an origin or a region is three sizes.
        let read = |sizes| unsafe { padded(sizes, 3, 0) }.ok_or(Error::InvalidValue);
        let layout = |origin, row: usize, slice: usize| -> Result<_> {
            Ok(Layout { origin: read(origin)?, row_pitch: row as u64, slice_pitch: slice as u64 })
        };
        Ok(Self {
            first: layout(first, first_row, first_slice)?,
            second: layout(second, second_row, second_slice)?,
            extent: read(extent)?,
        })
    }
}

impl FromC for NdRange {
    type Raw = (u32, *const usize, *const usize, *const usize);

    #[inline]
    unsafe fn from_c((dimensions, offset, global, local): Self::Raw) -> Result<Self> {
        // An index space has 1, 2 or 3 dimensions.
        require((1..=3).contains(&dimensions), Error::InvalidWorkDimension)?;
        // SAFETY: each array has a size for each dimension.
        let read = |sizes, unused| unsafe { padded(sizes, dimensions as usize, unused) };
        Ok(Self {
            dimensions,
            offset: read(offset, 0).unwrap_or_default(),
            // A null global size means an empty range.
            global: read(global, 1).unwrap_or_default(),
            local: read(local, 1),
        })
    }
}

/// Reads `count` sizes, and sets the other dimensions to `unused`. `None` for a null array.
///
/// # Safety
/// `sizes` must be null, or valid for `count` items.
#[inline]
unsafe fn padded(sizes: *const usize, count: usize, unused: u64) -> Option<[u64; 3]> {
    // SAFETY: the caller vouches for it.
    let given = unsafe { array(sizes, count) };
    let size = |dim: usize| given.get(dim).map_or(unused, |&size| size as u64);
    (!sizes.is_null()).then(|| std::array::from_fn(size))
}

/// What part of a buffer a sub-buffer is.
pub struct SubRegion(pub cl_buffer_region);

impl FromC for SubRegion {
    type Raw = (u32, *const c_void);

    unsafe fn from_c((kind, region): Self::Raw) -> Result<Self> {
        // A region is the only way to make a sub-buffer, and one must be given.
        require(kind == CL_BUFFER_CREATE_TYPE_REGION && !region.is_null(), Error::InvalidValue)?;
        // SAFETY: for this kind, the application passed a region.
        Ok(Self(unsafe { region.cast::<cl_buffer_region>().read_unaligned() }))
    }
}

/// A size and a pointer, whose meaning depends on another argument.
pub struct Value {
    pub size: usize,
    pointer: *const u8,
}

impl Value {
    pub fn is_null(&self) -> bool {
        self.pointer.is_null()
    }

    /// Its bytes, which must number `size`. The size is checked before anything is read.
    pub fn bytes(&self, size: usize) -> Result<&[u8]> {
        require(self.size == size, Error::InvalidArgSize)?;
        require(!self.is_null(), Error::InvalidArgValue)?;
        // SAFETY: the application passed this many bytes.
        Ok(unsafe { array(self.pointer, size) })
    }

    /// Its `size_t`s, which must number from one to `most`.
    pub fn sizes(&self, most: usize) -> Result<Vec<usize>> {
        let (count, rest) = (self.size / size_of::<usize>(), self.size % size_of::<usize>());
        require((1..=most).contains(&count) && rest == 0 && !self.is_null(), Error::InvalidValue)?;
        let sizes = self.bytes(self.size)?.chunks(size_of::<usize>());
        Ok(sizes.map(bytemuck::pod_read_unaligned).collect())
    }

    /// The object whose handle it is. A null pointer counts as a null handle.
    ///
    /// # Safety
    /// The specification must require this value to be a handle.
    pub unsafe fn handle<H: Handle>(&self) -> Result<H> {
        require(self.size == size_of::<usize>(), Error::InvalidArgSize)?;
        let pointer = self.pointer.cast::<*mut c_void>();
        // SAFETY: the application passed as many bytes as a handle has, and the caller vouches that
        // they are one.
        unsafe {
            H::from_handle(if self.is_null() {
                std::ptr::null_mut()
            } else {
                pointer.read_unaligned()
            })
        }
    }
}

impl FromC for Value {
    type Raw = (usize, *const c_void);

    unsafe fn from_c((size, pointer): Self::Raw) -> Result<Self> {
        Ok(Self { size, pointer: pointer.cast() })
    }
}

/// What a fill repeats. It is empty if it is null.
pub struct Pattern(Value);

impl Pattern {
    pub fn bytes(&self) -> &[u8] {
        // No slice can be longer than `isize::MAX`.
        if isize::try_from(self.0.size).is_err() {
            return &[];
        }
        self.0.bytes(self.0.size).unwrap_or_default()
    }
}

impl FromC for Pattern {
    type Raw = (*const c_void, usize);

    unsafe fn from_c((pointer, size): Self::Raw) -> Result<Self> {
        Ok(Self(Value { size, pointer: pointer.cast() }))
    }
}
