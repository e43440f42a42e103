//! The protocol of OpenCL's `clGet*Info` functions.
//!
//! Each function here takes a closure that makes the call, given its last three arguments: the size
//! of the room for the answer, the address of that room, and where to store the answer's own size.

use std::ffi::c_void;

use crate::loader::Result;

/// An answer that is one `T`.
#[track_caller]
pub fn value<T: Default>(
    query: impl FnOnce(usize, *mut c_void, *mut usize) -> Result<()>,
) -> Result<T> {
    let (mut value, mut size) = (T::default(), size_of::<T>());
    query(size, (&raw mut value).cast(), &raw mut size)?;
    debug_assert_eq!(size, size_of::<T>(), "the size of the answer");
    Ok(value)
}

/// An answer that is any number of `T`. It asks twice, first for the size.
pub fn list<T: Clone + Default>(
    mut query: impl FnMut(usize, *mut c_void, *mut usize) -> Result<()>,
) -> Result<Vec<T>> {
    let mut size = 0;
    query(0, std::ptr::null_mut(), &raw mut size)?;
    let mut values = vec![T::default(); size / size_of::<T>()];
    query(size_of_val(&values[..]), values.as_mut_ptr().cast(), &raw mut size)?;
    Ok(values)
}

/// An answer that is a C string, without the white space that some drivers put around it.
pub fn text(query: impl FnMut(usize, *mut c_void, *mut usize) -> Result<()>) -> Result<String> {
    Ok(String::from_utf8_lossy(&list(query)?).trim_end_matches('\0').trim().to_owned())
}
