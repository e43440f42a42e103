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

/// A loaded executable or library.
pub struct Module {
    /// From its lowest mapped address to its highest.
    pub addresses: Range<u64>,
    /// What loading added to the addresses in its file.
    pub bias: u64,
    /// Empty for the executable. It points into the dynamic linker's record of the module.
    name: &'static Path,
}

impl Module {
    /// The one that holds `address`. It takes no lock, so a signal handler may ask.
    ///
    /// # Safety
    /// That module, if there is one, must not be unloaded until the result has been dropped.
    // Inlining keeps `_dl_find_object`, which needs glibc 2.35, out of code that does not call
    // this.
    #[inline]
    pub unsafe fn at(address: u64) -> Option<Self> {
        // SAFETY: zeros are valid for the result. On success it points to the dynamic linker's
        // record, which lasts while the module is loaded.
        unsafe {
            let mut found: FoundObject = std::mem::zeroed();
            if _dl_find_object(address as _, &mut found) != 0 {
                return None;
            }
            let LinkMap { bias, name } = *found.link;
            let name = OsStr::from_bytes(CStr::from_ptr(name).to_bytes()).as_ref();
            Some(Self { addresses: found.start..found.end, bias, name })
        }
    }

    /// The one that holds this code.
    #[inline]
    pub fn own() -> Option<Self> {
        // SAFETY: a module is loaded for as long as its own code can use the result.
        unsafe { Self::at(Self::own as *const () as u64) }
    }

    /// Makes `dlclose` leave it in memory.
    pub fn keep_loaded(&self) {
        if let Ok(name) = CString::new(self.name.as_os_str().as_bytes()) {
            // SAFETY: nothing is loaded, and the handle is never closed.
            unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
        }
    }

    /// The last part of its path, such as `libc.so.6`. It is empty for the executable.
    pub fn file_name(&self) -> &[u8] {
        self.name.file_name().unwrap_or_default().as_bytes()
    }

    /// The absolute path of its file.
    pub fn path(&self) -> PathBuf {
        std::path::absolute(self.name).or_else(|_| std::env::current_exe()).unwrap_or_default()
    }
}

/// The address of the function that the program reaches by this name, in whichever module.
pub fn global_function(name: &CStr) -> Option<usize> {
    // SAFETY: it only looks the name up.
    let found = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) }.addr();
    if found == 0 { None } else { Some(found) }
}

/// For a preloaded module: the address of the function that the program would reach by this name
/// without it.
#[inline]
pub fn next_function(name: &CStr) -> Option<usize> {
    // SAFETY: it only looks the name up.
    let found = unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) }.addr();
    // SAFETY: `dlsym` makes its caller's module depend on the one that it finds, which so stays
    // loaded.
    let library = unsafe { Module::at(found as u64) }?.name;
    // Before glibc 2.36, `RTLD_NEXT` gives the oldest symbol version of these functions, which is
    // not compatible with the current one. A look-up in the library itself gives the current one.
    let has_versions =
        [&b"pthread_cond_"[..], b"posix_spawn"].iter().any(|it| name.to_bytes().starts_with(it));
    if has_versions { function_of(library.as_os_str(), name) } else { Some(found) }
}

/// The address of a function of a library that is loaded already.
pub fn function_of(library: &OsStr, name: &CStr) -> Option<usize> {
    let library = CString::new(library.as_bytes()).ok()?;
    // SAFETY: nothing is loaded, and the handle is never closed.
    let found = unsafe {
        let handle = libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        libc::dlsym(handle.as_mut()?, name.as_ptr())
    };
    if found.is_null() { None } else { Some(found.addr()) }
}
