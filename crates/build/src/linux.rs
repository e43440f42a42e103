//! What is particular to Linux.

use std::ffi::{CStr, OsStr, OsString, c_void};
use std::fs::{DirBuilder, File, Metadata};
use std::io;
use std::mem::MaybeUninit;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::{MemfdFlags, memfd_create};

/// Where distributions put shared libraries.
pub(crate) const LIBRARY_DIRECTORIES: [&str; 4] =
    ["/usr/local/lib", "/usr/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/lib"];

/// The path of the library or program that holds this code, with links resolved.
pub(crate) fn own_path() -> PathBuf {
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

/// A file in memory, which programs that the application starts do not inherit.
pub(crate) fn memory_file() -> io::Result<File> {
    Ok(memfd_create(c"sluice-compiler", MemfdFlags::CLOEXEC)?.into())
}

/// Makes a directory, and any missing parent, for this user alone.
pub(crate) fn create_private_directory(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Whether only this user can have written a file.
pub(crate) fn is_private(file: &Metadata) -> bool {
    file.uid() == rustix::process::geteuid().as_raw() && file.mode() & 0o022 == 0
}

/// The application's bytes as a path or an argument, whatever their encoding.
pub(crate) fn os_string(bytes: Vec<u8>) -> OsString {
    OsString::from_vec(bytes)
}
