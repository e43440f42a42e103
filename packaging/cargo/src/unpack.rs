//! Writes to disk the *products*: Sluice's programs and libraries, which the command from `cargo
//! install` carries inside itself.
//!
//! Invariant: a file that has a product's name is whole.
//!
//! Each is written under another name, flushed and then renamed. Writers hold a lock, so of many
//! processes that start at once only one writes, and the next replaces what a killed one left.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use sluice_os::permissions::create_private_executable;

/// Puts in `directory` whichever of `products` it lacks.
pub fn all(products: &[(&str, &[u8])], directory: &Path) -> io::Result<()> {
    let is_missing = |(name, contents): &&(&str, &[u8])| {
        !directory.join(name).metadata().is_ok_and(|found| found.len() == contents.len() as u64)
    };
    if products.iter().any(|product| is_missing(&product)) {
        let lock = create_private_executable(&directory.join("lock"))?;
        lock.lock()?;
        let partial = directory.join("partial");
        for (name, contents) in products.iter().filter(is_missing) {
            // A disk that this has filled must not stay full.
            write(&partial, contents).inspect_err(|_| drop(fs::remove_file(&partial)))?;
            fs::rename(&partial, directory.join(name))?;
        }
    }
    Ok(())
}

fn write(path: &Path, contents: &[u8]) -> io::Result<()> {
    let mut file = create_private_executable(path)?;
    file.write_all(contents)?;
    file.sync_all()
}
