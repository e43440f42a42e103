//! The names of files that the command writes once a long run has ended, and the check, before the
//! run, that it will be able to. Each rank of an MPI job gets a file of its own.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use sluice_mpi::Rank;

use crate::failure::Failure;

/// This process's file, found to be writable. For `a.json`, rank 3's is `a.rank3.json`.
pub fn own_file(given: &Path) -> Result<PathBuf, Failure> {
    let mut path = given.to_owned();
    // Ranks may share a pipe or a device.
    if let Some(Rank { index, .. }) = Rank::current()
        && given.metadata().ok().is_none_or(|found| found.is_file())
    {
        path.set_extension(format!("rank{index}"));
        path.add_extension(given.extension().unwrap_or_default());
    }
    require_writable(&path).map(|()| path)
}

/// Fails if `path` could not be written, so that a bad path is found before a long run and not
/// after it. The file is left as it was.
pub fn require_writable(path: &Path) -> Result<(), Failure> {
    let trial = match path.metadata() {
        // Closing a pipe would end its reader.
        Ok(found) if !found.is_file() && !found.is_dir() => return Ok(()),
        Ok(_) => File::options().append(true).open(path).map(drop),
        // A dangling link could be tried only by making its target.
        Err(_) if path.is_symlink() => return Ok(()),
        Err(_) => File::create_new(path).and_then(|_| std::fs::remove_file(path)),
    };
    trial.map_err(|cause| cannot_write(path, &cause))
}

pub fn cannot_write(path: &Path, cause: &io::Error) -> Failure {
    Failure::new(format!("cannot write `{}`: {cause}", path.display()))
}
