//! The disk cache of the compiler's responses, keyed by a hash of the compiler and the request.
//!
//! Invariant: a hit is what the compiler would answer now.
//!
//! An [`Entry`] has a checksum, and the hashes of the headers that it was built from, so it shows
//! for itself whether it is intact and current. Each file appears by an atomic rename and is never
//! changed, so reading needs no lock, and anything may be deleted at any moment. Entries hold code
//! that will be run, so what another user could have written is not used.
//!
//! Code and source are also kept as plain, content-addressed files, for `perf` and `gdb`. Processes
//! map that code, so a file that is intact is never replaced.

mod build_lock;
mod entry;
mod names;
mod space;

use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, fs};

use blake3::Hash;
use sluice_abi::compile::{Dependency, Response};
use sluice_os::file;
use sluice_settings::Settings;
use tempfile::NamedTempFile;

use build_lock::BuildLock;
pub use entry::Entry;
pub use space::Usage;

use crate::checksum;

/// A file's modification time stands for its last use. It may lag by this, so that few hits write.
const USE_PRECISION: Duration = Duration::from_secs(60);

/// A directory of compiled programs. It need not exist, and may hold other files too.
#[derive(Debug)]
pub struct Cache {
    directory: PathBuf,
    limit: u64,
}

impl Cache {
    /// The one that `settings` give, or `None` for a user with no home.
    pub fn new(settings: &Settings) -> Option<Self> {
        Some(Self { directory: settings.cache_path()?, limit: settings.cache_cap() })
    }

    /// Where it is.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// Whether builds bypass it, because it is another user's or others may write it.
    pub fn is_distrusted(&self) -> bool {
        fs::metadata(&self.directory).is_ok_and(|found| !file::is_private(&found))
    }

    /// What it holds.
    pub fn usage(&self) -> io::Result<Usage> {
        space::usage(&self.directory)
    }

    /// Deletes Sluice's own files, and tells what they held.
    pub fn clear(&self) -> io::Result<Usage> {
        space::clear(&self.directory)
    }

    /// The response that is kept under `key`, if it was built from no file.
    pub(crate) fn find(&self, key: Hash) -> Option<Response> {
        if self.is_distrusted() { None } else { self.load_entry(key) }
    }

    /// What [`set_catalogue`](Self::set_catalogue) was last given for `key`.
    pub(crate) fn catalogue(&self, key: Hash) -> Option<Vec<u8>> {
        let bytes = read(&self.directory.join(names::catalogue(key))).ok()?;
        checksum::verify(&bytes).filter(|_| !self.is_distrusted()).map(<[u8]>::to_vec)
    }

    /// Keeps the list of a kernel's variants, if it can. Of two writers at once, one is lost.
    pub(crate) fn set_catalogue(&self, key: Hash, bytes: Vec<u8>) {
        let _ = self.replace(&names::catalogue(key), &checksum::append(bytes));
    }

    /// The response that is kept under `key`, or else what `make` gives. If another thread or
    /// process is making it, this waits for that one, though for no longer than `timeout`.
    pub(crate) fn load_or_make<E>(
        &self,
        key: Hash,
        timeout: Duration,
        make: impl FnOnce() -> Result<Response, E>,
    ) -> Result<Response, E> {
        if self.is_distrusted() {
            return make();
        }
        if let Some(response) = self.load(key) {
            return Ok(response);
        }
        let lock_path = self.directory.join(names::lock(key));
        let _lock = self.create().ok().and_then(|()| BuildLock::acquire(&lock_path, key, timeout));
        if let Some(response) = self.load(key) {
            return Ok(response);
        }
        let response = make()?;
        // A full disk or a read-only home costs only a rebuild next time.
        let _ = self.store(key, &response);
        Ok(response)
    }

    /// A file that holds `code`, if one can be had that is safe to load.
    pub(crate) fn code_file(&self, code: &[u8]) -> Option<PathBuf> {
        // If another machine evicted a file that is mapped here, the next page fault would be
        // fatal.
        if self.create().is_err() || file::is_on_network(&self.directory) {
            return None;
        }
        let path = self.file_with(&names::code(code), code)?.canonicalize().ok()?;
        // The file is opened again by name, so nobody else may be able to replace it.
        let is_safe =
            |folder| fs::metadata(folder).is_ok_and(|found| file::is_safe_from_renames(&found));
        path.ancestors().skip(1).all(is_safe).then_some(path)
    }

    /// A file that holds `source`, if one can be had.
    pub(crate) fn source_file(&self, source: &[u8]) -> Option<PathBuf> {
        self.file_with(&names::source(source), source)
    }

    /// The file called `name`, which is written unless it already holds `contents`.
    fn file_with(&self, name: &str, contents: &[u8]) -> Option<PathBuf> {
        if self.is_distrusted() {
            return None;
        }
        let path = self.directory.join(name);
        if is_intact(&path, contents).ok()? {
            return Some(path);
        }
        // If another process has just made the file, this fails and that file is used.
        let _ = self.write_temporary(&path, contents).ok()?.persist_noclobber(&path);
        // It is read back, since NFS can lose a write that seemed to succeed.
        is_intact(&path, contents).ok()?.then_some(path)
    }

    fn load(&self, key: Hash) -> Option<Response> {
        self.load_entry(key).or_else(|| self.load_entry(in_working_directory(key).ok()?))
    }

    fn load_entry(&self, key: Hash) -> Option<Response> {
        Entry::decode(&read(&self.directory.join(names::entry(key))).ok()?)?.into_current(key)
    }

    /// Keeps `response` if it can be reused. A failed build is not kept, since it may have failed
    /// for want of memory. Nor is one with no list of dependencies, as when the source uses
    /// `__TIME__`.
    fn store(&self, key: Hash, response: &Response) -> io::Result<()> {
        let (Some(_), Some(dependencies)) = (&response.output, &response.dependencies) else {
            return Ok(());
        };
        let write = |key| {
            self.replace(
                &names::entry(key),
                &Entry::encode(key, response).map_err(io::Error::other)?,
            )
        };
        // Relative paths are checked from wherever the entry is loaded, so it serves any directory
        // in which they lead to the same contents.
        let is_local =
            |file: &Dependency| file.hash.is_some() && Path::new(&file.path).is_relative();
        if dependencies.iter().any(is_local) {
            write(in_working_directory(key)?)?;
        }
        write(key)
    }

    /// Writes the file called `name`, in place of any that is there.
    fn replace(&self, name: &str, contents: &[u8]) -> io::Result<()> {
        let path = self.directory.join(name);
        self.write_temporary(&path, contents)?.persist(path)?;
        Ok(())
    }

    /// Makes the directory if it is missing. Another user may have just done so.
    fn create(&self) -> io::Result<()> {
        file::create_private_directory(&self.directory)?;
        if self.is_distrusted() { Err(ErrorKind::PermissionDenied.into()) } else { Ok(()) }
    }

    /// Writes a temporary file that is ready to be renamed to `path`.
    fn write_temporary(&self, path: &Path, contents: &[u8]) -> io::Result<NamedTempFile> {
        self.create()?;
        // This evicts the least recently used files if the cache would pass its limit.
        space::make_room(&self.directory, contents.len() as u64, self.limit)?;
        let folder = path.parent().ok_or(ErrorKind::InvalidInput)?;
        file::create_private_directory(folder)?;
        let file = names::temporary().tempfile_in(folder)?;
        file::append(file.as_file(), contents)?;
        Ok(file)
    }
}

/// A second key for a response that read headers from the working directory, so that projects which
/// share a source but not its headers do not evict each other.
fn in_working_directory(key: Hash) -> io::Result<Hash> {
    Ok(blake3::keyed_hash(key.as_bytes(), env::current_dir()?.as_os_str().as_encoded_bytes()))
}

/// Whether the file at `path` holds `contents`. One that is damaged, or that others may have
/// written, is deleted. One that cannot be read just now, as for want of descriptors, is an error.
fn is_intact(path: &Path, contents: &[u8]) -> io::Result<bool> {
    match read(path) {
        Ok(found) if found == contents => Ok(true),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        Err(error) if error.kind() != ErrorKind::PermissionDenied => Err(error),
        _ => fs::remove_file(path).map(|()| false),
    }
}

/// Reads a file that only this user can have written, and marks it as used.
fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut file = fs::File::open(path)?;
    let facts = file.metadata()?;
    if !file::is_private(&facts) {
        return Err(ErrorKind::PermissionDenied.into());
    }
    if facts.modified()?.elapsed().is_ok_and(|unused| unused > USE_PRECISION) {
        let _ = file.set_modified(SystemTime::now());
    }
    let mut contents = Vec::new();
    file.read_to_end(&mut contents)?;
    Ok(contents)
}
