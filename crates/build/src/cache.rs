//! The disk cache of compiler responses.
//!
//! Invariant: a hit is what the compiler would answer now.
//!
//! An entry's name covers the compiler and the request. It lists the files that the compiler read
//! or looked for, and each is checked on every hit. It appears by a rename and carries a checksum,
//! so processes need no lock, and a torn entry is a miss. It holds code that will be run, so one
//! that another user could have written is a miss too.
//!
//! Code and source are also kept as plain files, named by their contents, for `perf` and `gdb`.

use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use sluice_abi::compile::{Dependency, Response};

use crate::identity::Identity;
use crate::{checksum, linux};

#[derive(Debug)]
pub(crate) struct Cache {
    directory: PathBuf,
}

/// Where the response to one request is kept.
pub(crate) struct Slot<'a> {
    directory: &'a Path,
    key: blake3::Hash,
}

impl Cache {
    pub(crate) fn new(directory: PathBuf) -> Self {
        Self { directory }
    }

    pub(crate) fn slot(&self, compiler: Identity, request: &[u8]) -> Slot<'_> {
        Slot { directory: &self.directory, key: blake3::keyed_hash(&compiler.0, request) }
    }

    /// A file that holds `code`, if one can be had.
    pub(crate) fn keep_code(&self, code: &[u8]) -> Option<PathBuf> {
        self.keep(&format!("code/sluice-{}.so", short_hash(code)), code)
    }

    /// A file that holds `source`. All have one name, so that a breakpoint is easy to spell.
    pub(crate) fn keep_source(&self, source: &[u8]) -> Option<PathBuf> {
        self.keep(&format!("source/{}/source.cl", short_hash(source)), source)
    }

    fn keep(&self, name: &str, contents: &[u8]) -> Option<PathBuf> {
        let path = std::path::absolute(self.directory.join(name)).ok()?;
        if read_private(&path).is_none_or(|found| found != contents) {
            write_private(&path, contents).ok()?;
        }
        // The file is opened again by name, so nobody else may be able to replace it.
        let mut holders = path.ancestors().skip(1).take(Path::new(name).iter().count());
        let is_private = |holder| fs::metadata(holder).is_ok_and(|it| linux::is_private(&it));
        holders.all(is_private).then_some(path)
    }
}

impl Slot<'_> {
    pub(crate) fn load(&self) -> Option<Response> {
        read_entry(&self.path()).or_else(|| read_entry(&self.local_path().ok()?))
    }

    /// Keeps `response` if it can be reused. A failure is not, since it may be for want of memory.
    pub(crate) fn store(&self, response: &Response) -> io::Result<()> {
        let (Some(_), Some(dependencies)) = (&response.output, &response.dependencies) else {
            return Ok(());
        };
        let is_local = dependencies.iter().any(|file| Path::new(&file.path).is_relative());
        let path = if is_local { self.local_path()? } else { self.path() };
        let entry = checksum::seal(postcard::to_stdvec(response).map_err(io::Error::other)?);
        write_private(&path, &entry)
    }

    fn path(&self) -> PathBuf {
        self.directory.join(self.key.to_string())
    }

    /// For a response that depends on the working directory, so that projects which share a source
    /// but not its headers do not evict each other.
    fn local_path(&self) -> io::Result<PathBuf> {
        let here = env::current_dir()?;
        let key = blake3::keyed_hash(self.key.as_bytes(), here.as_os_str().as_encoded_bytes());
        Ok(self.directory.join(key.to_string()))
    }
}

fn short_hash(contents: &[u8]) -> String {
    blake3::hash(contents).to_hex()[..32].to_owned()
}

fn write_private(path: &Path, contents: &[u8]) -> io::Result<()> {
    let directory = path.parent().ok_or(ErrorKind::InvalidInput)?;
    linux::create_private_directory(directory)?;
    let mut file = tempfile::NamedTempFile::new_in(directory)?;
    file.write_all(contents)?;
    file.persist(path)?;
    Ok(())
}

fn read_private(path: &Path) -> Option<Vec<u8>> {
    let mut file = fs::File::open(path).ok()?;
    if !linux::is_private(&file.metadata().ok()?) {
        return None;
    }
    let mut contents = Vec::new();
    file.read_to_end(&mut contents).ok()?;
    Some(contents)
}

fn read_entry(path: &Path) -> Option<Response> {
    let entry = read_private(path)?;
    let response: Response = postcard::from_bytes(checksum::unseal(&entry)?).ok()?;
    response.dependencies.as_ref()?.iter().all(is_unchanged).then_some(response)
}

fn is_unchanged(file: &Dependency) -> bool {
    use ErrorKind::{IsADirectory, NotADirectory, NotFound};
    match fs::read(&file.path) {
        Ok(bytes) => file.hash.is_some_and(|hash| blake3::hash(&bytes) == hash),
        Err(error) => {
            file.hash.is_none() && matches!(error.kind(), NotFound | NotADirectory | IsADirectory)
        }
    }
}
