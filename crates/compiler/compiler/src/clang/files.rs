//! The virtual file system through which Clang reads a program and its includes.
//!
//! The source, the headers given to `clCompileProgram` and Sluice's own headers are served from
//! memory. Other paths are read from the disk. Each of those is recorded as a dependency, with a
//! hash of its text or the fact that it is missing, so that the program cache can tell when a
//! stored result is out of date.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use sluice_abi::compile::{Dependency, MAX_SOURCE_BYTES, Options};

use crate::{Error, Result};

/// The name of a program's text that came from no file. Its directory is the working directory.
pub const SOURCE: &str = "<source>";
/// The directory of the headers that came with the request.
pub const EMBEDDED: &str = "<embedded>";
/// The directory of Sluice's own headers.
pub const BUILT_IN: &str = "/<sluice>";

const BUILT_IN_HEADERS: [(&str, &[u8]); 5] = [
    ("opencl-c-base.h", include_bytes!(env!("OPENCL_BASE_HEADER"))),
    ("prelude.h", include_bytes!("prelude.h")),
    ("generic_atomics.h", include_bytes!("generic_atomics.h")),
    ("wide_atomics.h", include_bytes!("wide_atomics.h")),
    ("integer_queue.h", include_bytes!("integer_queue.h")),
];

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// What Clang calls the program's own text.
pub fn source_path(options: &Options) -> PathBuf {
    match &options.file {
        // Clang would take a name that starts with `-` for an option.
        Some(file) if file.as_encoded_bytes().starts_with(b"-") => Path::new(".").join(file),
        Some(file) => file.into(),
        None => SOURCE.into(),
    }
}

/// What was found at one path.
pub struct File {
    /// Equal for two paths to one file, which `#pragma once` relies on.
    pub id: u64,
    /// `None` if there is no such file.
    pub text_with_nul: Option<Vec<u8>>,
}

/// The files of one build. Each path is read once, so all of Clang's runs see the same text.
pub struct Files {
    in_memory: HashMap<PathBuf, Vec<u8>>,
    opened: HashMap<OsString, File>,
    dependencies: Vec<Dependency>,
    ids: RandomState,
    /// The size of the program's text so far. Reading stops just past the limit.
    bytes: usize,
}

impl Files {
    pub fn new<'a>(
        path: &Path,
        source: &[u8],
        headers: impl Iterator<Item = (&'a OsStr, &'a [u8])>,
    ) -> Self {
        let mut in_memory = HashMap::from([(tidy(path), source.to_vec())]);
        let mut bytes = source.len();
        for (name, text) in BUILT_IN_HEADERS {
            in_memory.insert(Path::new(BUILT_IN).join(name), text.to_vec());
        }
        // Of two headers with one name, the first is used.
        for (name, text) in headers {
            bytes += text.len();
            in_memory.entry(tidy(Path::new(name))).or_insert_with(|| text.to_vec());
        }
        Self {
            in_memory,
            opened: HashMap::new(),
            dependencies: Vec::new(),
            ids: RandomState::new(),
            bytes,
        }
    }

    pub fn open(&mut self, path: &OsStr) -> &File {
        if !self.opened.contains_key(path) {
            let file = self.load(Path::new(path));
            self.opened.insert(path.into(), file);
        }
        &self.opened[path]
    }

    /// Fails if there was too much text. Clang has then been told that a file is missing.
    pub fn check_size(&self) -> Result<()> {
        if self.bytes <= MAX_SOURCE_BYTES {
            return Ok(());
        }
        let most = MAX_SOURCE_BYTES >> 20;
        Err(Error::new(format!("the source and its includes are over the limit of {most} MiB")))
    }

    pub fn into_dependencies(self) -> Vec<Dependency> {
        self.dependencies
    }

    fn load(&mut self, path: &Path) -> File {
        let name = tidy(path.strip_prefix(EMBEDDED).unwrap_or(path));
        if let Some(text) = self.in_memory.get(&name) {
            return File { id: self.ids.hash_one(&name), text_with_nul: Some(prepare(text)) };
        }
        let missing = File { id: self.ids.hash_one(path.as_os_str()), text_with_nul: None };
        if path.starts_with(EMBEDDED) || path.starts_with(BUILT_IN) {
            return missing;
        }
        let text = self.read(path);
        let hash = text.as_deref().map(|text| blake3::hash(text).into());
        self.dependencies.push(Dependency { path: path.into(), hash });
        let Some(text) = text else { return missing };
        let id = self.ids.hash_one(path.canonicalize().unwrap_or(name));
        File { id, text_with_nul: Some(prepare(&text)) }
    }

    fn read(&mut self, path: &Path) -> Option<Vec<u8>> {
        let (mut text, room) = (Vec::new(), MAX_SOURCE_BYTES.checked_sub(self.bytes)?);
        fs::File::open(path).ok()?.take(room as u64 + 1).read_to_end(&mut text).ok()?;
        self.bytes += text.len();
        (text.len() <= room).then_some(text)
    }
}

/// Removes each `.`, and each `..` that follows a name.
fn tidy(path: &Path) -> PathBuf {
    let mut tidied = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if tidied.file_name().is_some() => drop(tidied.pop()),
            _ => tidied.push(component),
        }
    }
    tidied
}

/// Removes byte-order marks, and adds the final NUL that Clang needs. A program is often several
/// files joined together, so any line may start with a mark.
fn prepare(text: &[u8]) -> Vec<u8> {
    let mut prepared = Vec::with_capacity(text.len() + 1);
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        prepared.extend_from_slice(line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line));
    }
    prepared.push(0);
    prepared
}
