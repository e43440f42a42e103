//! Asks the dynamic loader about shared libraries: where they are, and what it can preload.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Where distributions put shared libraries.
pub const SYSTEM_DIRECTORIES: [&str; 4] =
    ["/usr/local/lib", "/usr/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/lib"];

/// The environment variable that lists the libraries to load before a program's own.
pub const PRELOAD_VARIABLE: &str = "LD_PRELOAD";

/// Whether [`PRELOAD_VARIABLE`] can hold `path`. Spaces and colons separate its items, and cannot
/// be escaped.
pub fn can_preload(path: &Path) -> bool {
    !path.as_os_str().as_bytes().iter().any(|byte| b" :".contains(byte))
}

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

/// How many times any library has been unloaded from this process.
pub fn count_unloads() -> u64 {
    unsafe extern "C" fn read(info: *mut libc::dl_phdr_info, _: usize, to: *mut c_void) -> c_int {
        // SAFETY: the C library passes a whole description, and `to` is the count below.
        unsafe { to.cast::<u64>().write((*info).dlpi_subs) };
        // Every library's description has the same count, so this stops the walk.
        1
    }
    let mut count = 0u64;
    // SAFETY: the callback has the right type, and `count` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(read), (&raw mut count).cast()) };
    count
}
