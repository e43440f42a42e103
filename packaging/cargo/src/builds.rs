//! Deletes the unpacked builds that nothing uses.
//!
//! Invariant: a build is not deleted while a program that was started from it runs.
//!
//! Each run holds a shared lock on a file of its build, through a descriptor that the program and
//! its children inherit. That also shows the use to other machines and containers that share the
//! home. A program may close its descriptors, so a build is kept too if any process names it in its
//! environment or has one of its files mapped.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;

const IN_USE: &str = "in-use";
/// A build is renamed to end so before it is deleted, so that no run starts from half of one.
const DELETED: &str = ".deleted";

/// Shell scripts take the descriptors below this one for themselves.
const FIRST_DESCRIPTOR: i32 = 10;

/// Makes `directory` if need be, and marks it as used until this process and its children end.
pub fn keep(directory: &Path) -> io::Result<()> {
    let file = loop {
        DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
        let file = open_lock(directory)?;
        file.lock_shared()?;
        // Another build's run may have deleted it while this one waited for the lock.
        let inode = file.metadata()?.ino();
        if directory.join(IN_USE).metadata().is_ok_and(|named| named.ino() == inode) {
            break file;
        }
    };
    // SAFETY: this only copies an open descriptor. Unlike the original, the copy survives `exec`.
    match unsafe { libc::fcntl(file.as_raw_fd(), libc::F_DUPFD, FIRST_DESCRIPTOR) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// Deletes those in `place` but for `own`. What cannot be deleted is left for the next run to try.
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
    if is_named_by_a_process(name)? {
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

/// Other users' processes cannot be read, and cannot use this user's builds either.
fn is_named_by_a_process(build: &str) -> io::Result<bool> {
    let part_of_path = format!("/{build}/");
    let names_it = |file| {
        fs::read(file).is_ok_and(|text| String::from_utf8_lossy(&text).contains(&part_of_path))
    };
    let mut processes = fs::read_dir("/proc")?.flatten().map(|entry| entry.path());
    Ok(processes.any(|process| names_it(process.join("environ")) || names_it(process.join("maps"))))
}
