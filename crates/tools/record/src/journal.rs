//! A *journal*: a memory-mapped, append-only log of records, which survives a crash of its writer.
//!
//! Invariant: the file is a run of whole records, each a length and that many bytes of `postcard`,
//! then a length of 0 or the file's end.
//!
//! Each process that runs under `sluice check` or `sluice trace` writes one, which the command
//! reads afterwards. The writer stores into a shared mapping, so nothing waits in a buffer for
//! `_exit` or a crash to lose. It stores each length after its bytes. It keeps no descriptor, which
//! the program might close, and maps one window at a time, so its memory does not grow.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{Ordering, fence};

use memmap2::{Mmap, MmapMut, MmapOptions};
use serde::{Deserialize, Serialize};
use sluice_os::file;

const EXTENSION: &str = "journal";
const ANNEX_EXTENSION: &str = "annex";
/// The file whose presence says that records were lost. It is empty, so even a full disk has room
/// for it.
const LOSS_NAME: &str = "loss";
const LENGTH_BYTES: usize = size_of::<u32>();
const WINDOW_BYTES: usize = 1 << 20;

/// Appends to one journal. A forked process must make its own.
pub struct Writer {
    path: PathBuf,
    /// Where in the file the window starts.
    start: u64,
    window: MmapMut,
    /// How many bytes of the window hold records.
    used: usize,
}

impl Writer {
    /// Starts a journal for this process in `directory`.
    pub fn create(directory: &Path) -> io::Result<Self> {
        // A process that calls `exec` keeps its id, so the first names may be taken.
        for attempt in 0.. {
            let path = directory.join(format!("{}.{attempt}.{EXTENSION}", std::process::id()));
            match Self::create_at(path) {
                Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {}
                result => return result,
            }
        }
        Err(io::ErrorKind::AlreadyExists.into())
    }

    /// A second writer for the same journal, with a file of its own (the *annex*), so that two
    /// threads need share no lock. Its records are read after all of this one's. A journal has at
    /// most one.
    pub fn annex(&self) -> io::Result<Self> {
        Self::create_at(self.path.with_extension(ANNEX_EXTENSION))
    }

    fn create_at(path: PathBuf) -> io::Result<Self> {
        File::create_new(&path)?;
        Ok(Self { window: map(&path, 0, WINDOW_BYTES)?, path, start: 0, used: 0 })
    }

    /// Adds a record, which must encode to at least a byte. After an error, the file is as before.
    pub fn append(&mut self, record: &impl Serialize) -> io::Result<()> {
        loop {
            let free = self.window[self.used..].split_first_chunk_mut::<LENGTH_BYTES>();
            if let Some((length, room)) = free
                && let Ok(bytes) = postcard::to_slice(record, room)
            {
                fence(Ordering::Release);
                *length = (bytes.len() as u32).to_ne_bytes();
                self.used += LENGTH_BYTES + bytes.len();
                return Ok(());
            }
            // The record does not fit, so map a new window that starts where it will.
            let size = postcard::to_stdvec(record).map_err(io::Error::other)?.len();
            let start = self.start + self.used as u64;
            self.window = map(&self.path, start, WINDOW_BYTES + size)?;
            (self.start, self.used) = (start, 0);
        }
    }
}

/// Maps these bytes of the file, which grows to hold them.
fn map(path: &Path, start: u64, bytes: usize) -> io::Result<MmapMut> {
    // This fails if `ulimit -f` forbids the size.
    file::check_size(start + bytes as u64)?;
    let file = File::options().read(true).write(true).open(path)?;
    // Without this, a full disk would be a `SIGBUS` in the program.
    file::allocate(&file, start, bytes as u64)?;
    // SAFETY: this writer alone changes the file.
    unsafe { MmapOptions::new().offset(start).len(bytes).map_mut(&file) }
}

/// One process's journal, for reading.
pub struct Journal {
    /// The process that wrote it.
    pub process: u32,
    /// Its own file, and any annex.
    parts: Vec<Mmap>,
}

impl Journal {
    /// Every journal in `directory`, by process id.
    pub fn all_in(directory: &Path) -> io::Result<Vec<Self>> {
        let mut journals = Vec::new();
        for (process, path) in list(directory)? {
            let annex = Some(path.with_extension(ANNEX_EXTENSION)).filter(|annex| annex.exists());
            // SAFETY: a writer that still runs never shrinks the file or changes a whole record.
            let read = |path| unsafe { Mmap::map(&File::open(path)?) };
            let parts = std::iter::once(path).chain(annex).map(read).collect::<Result<_, _>>()?;
            journals.push(Self { process, parts });
        }
        Ok(journals)
    }

    /// Its records, in the order of writing.
    pub fn records<'a, R: Deserialize<'a>>(&'a self) -> impl Iterator<Item = io::Result<R>> {
        let encoded = self.parts.iter().flat_map(|part| split(part));
        encoded.map(|record| postcard::from_bytes(record).map_err(io::Error::other))
    }
}

/// The bytes of each record in one file.
fn split(mut rest: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (length, after) = rest.split_first_chunk()?;
        let (record, after) = after.split_at_checked(u32::from_ne_bytes(*length) as usize)?;
        rest = after;
        (!record.is_empty()).then_some(record)
    })
}

/// Notes that some journal in `directory` lacks records.
pub fn note_loss(directory: &Path) -> io::Result<()> {
    File::create(directory.join(LOSS_NAME)).map(drop)
}

/// Whether there has been a [`note_loss`].
pub fn has_loss(directory: &Path) -> bool {
    directory.join(LOSS_NAME).exists()
}

/// The journals in `directory`, each with the id of its process.
pub fn list(directory: &Path) -> io::Result<Vec<(u32, PathBuf)>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(directory)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == EXTENSION) {
            let process = path.file_prefix().and_then(|prefix| prefix.to_str()?.parse().ok());
            found.extend(process.map(|process| (process, path)));
        }
    }
    found.sort();
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_of_any_size_come_back_though_the_writer_is_never_dropped() {
        let directory = tempfile::tempdir().unwrap();
        let sizes = [1, WINDOW_BYTES - 14, 0, 3 * WINDOW_BYTES, 7, WINDOW_BYTES / 2, WINDOW_BYTES];
        let texts = sizes.map(|size| "x".repeat(size));
        for _ in 0..2 {
            let mut writer = Writer::create(directory.path()).unwrap();
            texts.iter().for_each(|text| writer.append(text).unwrap());
            std::mem::forget(writer);
        }
        let journals = Journal::all_in(directory.path()).unwrap();
        assert_eq!(journals.len(), 2);
        for journal in &journals {
            assert_eq!(journal.process, std::process::id());
            assert!(journal.records::<&str>().map(Result::unwrap).eq(&texts));
        }
    }

    #[test]
    fn an_annex_is_read_as_the_end_of_its_journal() {
        let directory = tempfile::tempdir().unwrap();
        let mut writer = Writer::create(directory.path()).unwrap();
        writer.annex().unwrap().append(&"late").unwrap();
        writer.append(&"early").unwrap();
        let [journal] = &Journal::all_in(directory.path()).unwrap()[..] else { panic!() };
        assert!(journal.records::<&str>().map(Result::unwrap).eq(["early", "late"]));
    }
}
