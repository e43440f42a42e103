//! Deletes the unpacked builds that nothing uses. A *build* is a directory with one version of
//! Sluice's programs and libraries, as the command from `cargo install` unpacks them.
//!
//! Invariant: a build is not deleted while a program that was started from it runs.
//!
//! Each run holds a shared lock on a file of its build, through a descriptor that the program and
//! its children inherit. That also shows the use to other machines and containers that share the
//! home. A program may close its descriptors, so a build is kept too if any process names it in its
//! environment or has one of its files mapped.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use sluice_os::{file, process};

const IN_USE: &str = "in-use";
/// A build is renamed to have this suffix before it is deleted, so that no run starts from half of
/// one.
const DELETED: &str = ".deleted";

/// Makes `directory` if need be, and marks it as used until this process and its children end.
pub fn keep(directory: &Path) -> io::Result<()> {
    let lock = loop {
        file::create_private_directory(directory)?;
        let lock = open_lock(directory)?;
        lock.lock_shared()?;
        // Another build's run may have deleted it while this one waited for the lock.
        if file::is_at(&lock, &directory.join(IN_USE)) {
            break lock;
        }
    };
    file::keep_open_in_descendants(&lock)
}

/// Deletes the unused builds in `place`, apart from `own`. What cannot be deleted is left for the
/// next run to try.
pub fn delete_unused(place: &Path, own: &str) {
    for entry in fs::read_dir(place).into_iter().flatten().flatten() {
        let Ok(name) = entry.file_name().into_string() else { continue };
        if name.strip_suffix(DELETED).is_some_and(is_build) {
            let _ = fs::remove_dir_all(entry.path());
        } else if is_build(&name) && name != own {
            let _ = delete_if_unused(place, &name);
        }
    }
}

fn delete_if_unused(place: &Path, name: &str) -> io::Result<()> {
    let lock = open_lock(&place.join(name))?;
    lock.try_lock()?;
    if process::any_mentions(&format!("/{name}/"))? {
        return Ok(());
    }
    let aside = place.join(format!("{name}{DELETED}"));
    fs::rename(place.join(name), &aside)?;
    // NFS cannot delete a directory that holds an open file.
    drop(lock);
    fs::remove_dir_all(aside)
}

/// Whether `name` is a version, a hyphen and a digest.
fn is_build(name: &str) -> bool {
    name.rsplit_once('-').is_some_and(|(version, digest)| {
        version.starts_with(|first: char| first.is_ascii_digit())
            && digest.len() == 16
            && digest.bytes().all(|byte| byte.is_ascii_hexdigit())
    })
}

fn open_lock(directory: &Path) -> io::Result<File> {
    File::options().read(true).append(true).create(true).open(directory.join(IN_USE))
}
