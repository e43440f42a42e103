//! Shared libraries, and where they are.

use std::ffi::{CStr, OsStr, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Where distributions put shared libraries.
pub const SYSTEM_DIRECTORIES: [&str; 4] =
    ["/usr/local/lib", "/usr/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/lib"];

/// The path of the library or program that holds this code, with links resolved.
pub fn own_path() -> PathBuf {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` only looks the address up. When it succeeds it has filled `info`, whose name
    // is a C string that lasts as long as this code is loaded.
    let name = unsafe {
        match libc::dladdr(own_path as *const c_void, info.as_mut_ptr()) {
            0 => c"",
            _ => CStr::from_ptr(info.assume_init().dli_fname),
        }
    };
    let path = Path::new(OsStr::from_bytes(name.to_bytes()));
    path.canonicalize().unwrap_or_else(|_| path.into())
}
