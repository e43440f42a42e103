//! The program's executable and libraries.

use std::ffi::{CStr, CString, OsStr};
use std::os::unix::ffi::OsStrExt;

/// The function that the program would reach by this name if the layer were not preloaded.
pub fn next_function(name: &CStr) -> Option<usize> {
    // SAFETY: it only looks the name up.
    Some(unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) }.addr()).filter(|&found| found != 0)
}

/// A function of a library that is loaded already.
pub fn function_of(library: &OsStr, name: &CStr) -> Option<usize> {
    let library = CString::new(library.as_bytes()).ok()?;
    // SAFETY: nothing is loaded, and the handle is never closed.
    let found = unsafe {
        let handle = libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        libc::dlsym(handle.as_mut()?, name.as_ptr())
    };
    Some(found.addr()).filter(|&found| found != 0)
}
