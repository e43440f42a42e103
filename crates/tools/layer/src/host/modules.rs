//! Asks glibc's dynamic linker about *modules*, which are the program's executable and its shared
//! libraries: which one holds an address, and where a function is.

use std::ffi::{CStr, CString, OsStr, c_char, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// glibc's `struct dl_find_object`.
#[repr(C)]
struct FoundObject {
    flags: u64,
    start: u64,
    end: u64,
    link: *const LinkMap,
    rest: [u64; 8],
}

/// The start of glibc's `struct link_map`.
#[repr(C)]
struct LinkMap {
    bias: u64,
    name: *const c_char,
}

unsafe extern "C" {
    fn _dl_find_object(address: *const c_void, found: *mut FoundObject) -> i32;
}

/// A loaded executable or library. It must not be kept beyond the layer's call, since the program
/// may unload it.
pub struct Module {
    pub addresses: Range<u64>,
    /// What loading added to the addresses in its file.
    pub bias: u64,
    /// Empty for the executable.
    name: &'static Path,
}

impl Module {
    /// The one that holds `address`. It takes no lock, so a signal handler may ask.
    pub fn at(address: u64) -> Option<Self> {
        // SAFETY: zeros are valid for the result, and on success it points to the loader's record.
        unsafe {
            let mut found: FoundObject = std::mem::zeroed();
            (_dl_find_object(address as _, &mut found) == 0).then(|| {
                let LinkMap { bias, name } = *found.link;
                let name = OsStr::from_bytes(CStr::from_ptr(name).to_bytes()).as_ref();
                Self { addresses: found.start..found.end, bias, name }
            })
        }
    }

    /// The layer itself.
    pub fn own() -> Option<Self> {
        Self::at(Self::own as *const () as u64)
    }

    /// Makes `dlclose` leave it in memory.
    pub fn keep_loaded(&self) {
        if let Ok(name) = CString::new(self.name.as_os_str().as_bytes()) {
            // SAFETY: nothing is loaded, and the handle is never closed.
            unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
        }
    }

    pub fn file_name(&self) -> &[u8] {
        self.name.file_name().unwrap_or_default().as_bytes()
    }

    pub fn path(&self) -> PathBuf {
        std::path::absolute(self.name).or_else(|_| std::env::current_exe()).unwrap_or_default()
    }
}

/// The function that the program would reach by this name if the layer were not preloaded.
pub fn next_function(name: &CStr) -> Option<usize> {
    // SAFETY: it only looks the name up.
    let found = unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) }.addr();
    let library = Module::at(found as u64)?.name;
    // Before glibc 2.36, that gives the oldest version of these, which works on other structures.
    let has_versions =
        [&b"pthread_cond_"[..], b"posix_spawn"].iter().any(|it| name.to_bytes().starts_with(it));
    if has_versions { function_of(library.as_os_str(), name) } else { Some(found) }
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
