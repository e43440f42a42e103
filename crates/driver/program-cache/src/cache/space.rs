//! Keeps the disk cache within its size limit, by evicting the least recently used files (LRU).
//!
//! Listing a large cache takes longer than a build, so its size is estimated with a counter that
//! all processes share: the length of one file. Before it writes, a process appends a byte to that
//! file for each disk block that it needs. That takes no lock, and counts what a killed writer
//! leaves behind. Only when the counter passes the limit, or is lost, are the files listed, the
//! least recently used deleted, and the counter corrected.
//!
//! The cache holds *entries*, which are the stored results of builds, a folder of native code, and
//! a folder for each program's source. The module `names` tells those from other files, which are
//! left alone.

use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sluice_os::file;

use super::names;

/// The unit in which disks give out space.
const BLOCK_BYTES: u64 = 4096;

/// What a cache holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    /// How many results of builds.
    pub entries: usize,
    /// The size of all its files, in whole blocks.
    pub bytes: u64,
}

/// One of Sluice's own files, or the folder of a source.
struct Item {
    path: PathBuf,
    is_folder: bool,
    blocks: u64,
    /// Its modification time, which a hit renews.
    used: SystemTime,
}

/// Makes room for a file of this size, or fails if it can never fit.
pub fn make_room(directory: &Path, bytes: u64, limit: u64) -> io::Result<()> {
    // The extra block is for a source's folder.
    let (needed, limit) = (blocks(bytes) + 1, limit / BLOCK_BYTES);
    if needed > limit {
        return Err(ErrorKind::FileTooLarge.into());
    }
    let counter = file::open_private(&directory.join(names::SIZE_COUNTER))?;
    let before = counter.metadata()?.len();
    if before == 0 || before + needed > limit {
        // A quarter is left free, so that this is rare.
        let kept = evict(directory, (limit - limit / 4).min(limit - needed))?;
        // What other processes have appended meanwhile still counts.
        let corrected = kept + counter.metadata()?.len().saturating_sub(before);
        // A length beyond `ulimit -f` would raise `SIGXFSZ`, so that is made an error first.
        file::check_size(corrected)?;
        counter.set_len(corrected)?;
    }
    file::append(&counter, &vec![0; needed as usize])
}

pub fn usage(directory: &Path) -> io::Result<Usage> {
    Ok(sum(&list(directory)?))
}

pub fn clear(directory: &Path) -> io::Result<Usage> {
    let items = list(directory)?;
    items.iter().try_for_each(remove)?;
    ignore_missing(fs::remove_file(directory.join(names::SIZE_COUNTER)))?;
    for folder in [names::CODE, names::SOURCES] {
        // This fails, rightly, if it holds anything else.
        let _ = fs::remove_dir(directory.join(folder));
    }
    Ok(sum(&items))
}

/// Deletes what has gone unused for longest until at most `most` blocks are left, and counts those.
fn evict(directory: &Path, most: u64) -> io::Result<u64> {
    let mut items = list(directory)?;
    items.sort_by_key(|item| item.used);
    let mut left = items.iter().map(|item| item.blocks).sum();
    for item in items {
        if left > most && remove(&item).is_ok() {
            left -= item.blocks;
        }
    }
    Ok(left)
}

fn sum(items: &[Item]) -> Usage {
    let is_entry = |item: &&Item| name_of(&item.path).is_some_and(names::is_entry);
    Usage {
        entries: items.iter().filter(is_entry).count(),
        bytes: items.iter().map(|item| item.blocks * BLOCK_BYTES).sum(),
    }
}

fn list(directory: &Path) -> io::Result<Vec<Item>> {
    let mut items = Vec::new();
    for folder in [directory, &directory.join(names::CODE)] {
        for (path, facts) in children(folder, names::is_own_file)? {
            let (blocks, used) = (blocks(facts.len()), facts.modified()?);
            items.extend(facts.is_file().then_some(Item { path, is_folder: false, blocks, used }));
        }
    }
    for (path, facts) in children(&directory.join(names::SOURCES), names::is_source_folder)? {
        if facts.is_dir() {
            let mut item = Item { is_folder: true, blocks: 1, used: facts.modified()?, path };
            for (_, file) in children(&item.path, belongs_in_source_folder)? {
                item.blocks += blocks(file.len());
                item.used = item.used.max(file.modified()?);
            }
            items.push(item);
        }
    }
    Ok(items)
}

fn remove(item: &Item) -> io::Result<()> {
    if !item.is_folder {
        return ignore_missing(fs::remove_file(&item.path));
    }
    for (file, _) in children(&item.path, belongs_in_source_folder)? {
        ignore_missing(fs::remove_file(file))?;
    }
    // It stays if someone has put a file in it.
    let _ = fs::remove_dir(&item.path);
    Ok(())
}

fn belongs_in_source_folder(name: &str) -> bool {
    name == names::SOURCE || names::is_own_file(name)
}

/// What `folder` holds under `wanted` names, links not followed. Others may be deleting meanwhile.
fn children(folder: &Path, wanted: fn(&str) -> bool) -> io::Result<Vec<(PathBuf, Metadata)>> {
    let is_wanted = |name: OsString| name.to_str().is_some_and(wanted);
    ignore_missing(fs::read_dir(folder).map(|listing| {
        let found = listing.map_while(Result::ok).filter(|child| is_wanted(child.file_name()));
        found.filter_map(|child| Some((child.path(), child.metadata().ok()?))).collect()
    }))
}

/// Takes a file or folder that does not exist for an empty result.
fn ignore_missing<T: Default>(result: io::Result<T>) -> io::Result<T> {
    result.or_else(|error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => Ok(T::default()),
        _ => Err(error),
    })
}

fn name_of(path: &Path) -> Option<&str> {
    path.file_name()?.to_str()
}

/// Even an empty file counts, so that their number is bounded too.
fn blocks(bytes: u64) -> u64 {
    bytes.div_ceil(BLOCK_BYTES).max(1)
}
