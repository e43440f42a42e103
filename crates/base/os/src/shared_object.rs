//! Loads an OpenCL program's native code with the system's loader, which tells `gdb` and `perf` of
//! it.
//!
//! Invariant: no two instances of a program share its variables.
//!
//! `perf` reads symbols after the process has ended, so code is loaded from its file in the disk
//! cache where that can be done. But the loader maps a file only once. So a program with variables
//! uses the file only if, under a lock, it is not yet loaded, and otherwise gets a copy in memory.
//!
//! Forks are deferred while the loader works, since a child could not use a loader that was copied
//! in the middle of its work.

use std::error::Error;
use std::fs::{self, File};
use std::io::Write;
use std::mem::ManuallyDrop;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use libloading::Library;
use libloading::os::unix;

use crate::{defer_forks, file, lock};

/// One instance of a program's code.
pub struct SharedObject {
    library: ManuallyDrop<Library>,
    /// The address at which it is loaded.
    start: usize,
    /// While this is open, a debugger can read the symbols of a copy in memory.
    _file: Option<File>,
}

impl SharedObject {
    /// Loads `code`, from the file at `path` if there is one and that can be done. `has_variables`
    /// says whether the code has writable data, of which each instance needs its own.
    ///
    /// # Safety
    /// `code` must be a shared object that is safe to load and unload, and the file must hold it.
    pub unsafe fn load(
        code: &[u8],
        path: Option<&Path>,
        has_variables: bool,
    ) -> Result<Self, Box<dyn Error>> {
        let _no_forks = defer_forks();
        // SAFETY: the caller vouches for the code.
        unsafe {
            match path.and_then(|path| Self::from_file(path, has_variables)) {
                Some(object) => Ok(object),
                None => Self::from_memory(code),
            }
        }
    }

    /// The loaded library, in which to look up symbols.
    pub fn library(&self) -> &Library {
        &self.library
    }

    /// Adds `address` to the 8 bytes at `offset` from its start, as a relocation does.
    ///
    /// # Safety
    /// Those bytes must be writable data of this instance alone, which nothing is using yet.
    pub unsafe fn relocate(&self, offset: u64, address: u64) {
        // SAFETY: the caller vouches for the bytes.
        unsafe {
            let place = self.start.wrapping_add(offset as usize) as *mut u64;
            place.write_unaligned(place.read_unaligned().wrapping_add(address));
        }
    }

    fn new(library: unix::Library, file: Option<File>) -> Self {
        let (handle, mut record) = (library.into_raw(), ptr::null::<usize>());
        // SAFETY: the handle is open, and is given back to its owner. This request cannot fail for
        // such a handle, and gives the loader's `link_map`, whose first field is the load address.
        unsafe {
            libc::dlinfo(handle, libc::RTLD_DI_LINKMAP, (&raw mut record).cast());
            let library = ManuallyDrop::new(unix::Library::from_raw(handle).into());
            Self { library, start: *record, _file: file }
        }
    }

    unsafe fn from_file(path: &Path, has_variables: bool) -> Option<Self> {
        static LOADING: Mutex<()> = Mutex::new(());
        let _alone = has_variables.then(|| lock(&LOADING));
        // SAFETY: the file holds the code that the caller vouches for.
        let open = |flags| unsafe { unix::Library::open(Some(path), libc::RTLD_NOW | flags) }.ok();
        if has_variables && open(libc::RTLD_NOLOAD).is_some() {
            return None;
        }
        Some(Self::new(open(0)?, None))
    }

    unsafe fn from_memory(code: &[u8]) -> Result<Self, Box<dyn Error>> {
        /// A descriptor this high suggests that descriptors are running short. The file is then
        /// closed once it is loaded, since the application needs descriptors more than a debugger
        /// might.
        const SCARCE_DESCRIPTORS: i32 = 256;
        static LOADED: AtomicU64 = AtomicU64::new(1);

        let mut file = file::in_memory("sluice")?;
        let descriptor = file.as_raw_fd();
        if file::check_size(code.len() as u64).is_err() {
            return Err("its code is larger than `ulimit -f` allows".into());
        }
        file.write_all(code)?;

        // Given a path that it has seen, `dlopen` returns the old object, and descriptors are
        // reused. So each path spells a serial number, in binary, by components that do not change
        // where it leads: `/` for 0 and `./` for 1.
        let serial = LOADED.fetch_add(1, Ordering::Relaxed);
        let steps = format!("{serial:b}").replace('0', "/").replace('1', "./");
        // The process's own directory under `/proc` is empty once its main thread has ended.
        let is_whole = fs::read_link(format!("/proc/self/fd/{descriptor}")).is_ok();
        let owner = fs::read_link(if is_whole { "/proc/self" } else { "/proc/thread-self" })?;
        let path = format!("/proc/{}/fd/{steps}{descriptor}", owner.display());
        // SAFETY: the caller vouches for the code.
        let library = unsafe { unix::Library::new(path) }?;
        Ok(Self::new(library, (descriptor < SCARCE_DESCRIPTORS).then_some(file)))
    }
}

impl Drop for SharedObject {
    fn drop(&mut self) {
        let _no_forks = defer_forks();
        // SAFETY: this is its last use.
        unsafe { ManuallyDrop::drop(&mut self.library) };
    }
}
