//! The disk cache of compiler responses.
//!
//! Invariant: a hit is what the compiler would answer now.
//!
//! An entry's name covers the compiler and the request. It lists the files that the compiler read
//! or looked for, and each is checked on every hit. It appears by a rename and carries a checksum,
//! so processes need no lock, and a torn entry is a miss. It holds code that will be run, so one
//! that another user could have written is a miss too.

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

        linux::create_private_directory(self.directory)?;
        let mut file = tempfile::NamedTempFile::new_in(self.directory)?;
        file.write_all(&entry)?;
        file.persist(path)?;
        Ok(())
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

fn read_entry(path: &Path) -> Option<Response> {
    let mut file = fs::File::open(path).ok()?;
    if !linux::is_private(&file.metadata().ok()?) {
        return None;
    }
    let mut entry = Vec::new();
    file.read_to_end(&mut entry).ok()?;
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
