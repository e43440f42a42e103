//! Files that the command writes once a long run has ended.

use std::fs::File;
use std::io;
use std::path::Path;

use crate::failure::Failure;

/// Finds a bad path before the run and not after it, and leaves the file as it was.
pub fn require_writable(path: &Path) -> Result<(), Failure> {
    let trial = match path.metadata() {
        // Closing a pipe would end its reader.
        Ok(found) if !found.is_file() && !found.is_dir() => return Ok(()),
        Ok(_) => File::options().append(true).open(path).map(drop),
        Err(_) if path.is_symlink() => return Ok(()),
        Err(_) => File::create_new(path).and_then(|_| std::fs::remove_file(path)),
    };
    trial.map_err(|cause| cannot_write(path, &cause))
}

pub fn cannot_write(path: &Path, cause: &io::Error) -> Failure {
    Failure::new(format!("cannot write `{}`: {cause}", path.display()))
}
