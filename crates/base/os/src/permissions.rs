//! Makes files that only this user may use, or that every user may, and tells who owns a file.

use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

/// What every user may do with a file. Only its owner may write it.
#[derive(Clone, Copy)]
pub enum Public {
    /// Read it.
    Readable,
    /// Read it and run it.
    Executable,
}

/// Opens `file` to every user, whatever the umask.
pub fn make_public(file: &File, access: Public) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(match access {
        Public::Readable => 0o644,
        Public::Executable => 0o755,
    }))
}

/// Makes a directory and its missing parents, for all to read whatever the umask.
pub fn create_public_directory(path: &Path) -> io::Result<()> {
    let is_new = |it: &&Path| !it.as_os_str().is_empty() && !it.exists();
    let new: Vec<_> = path.ancestors().take_while(is_new).collect();
    fs::create_dir_all(path)?;
    new.iter().try_for_each(|it| fs::set_permissions(it, Permissions::from_mode(0o755)))
}

/// Empties a file for writing, or makes one that this user alone may read, write and run.
pub fn create_private_executable(path: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(true).mode(0o700).open(path)
}

/// The number of the user as whom this process acts.
pub fn user_id() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// Whether this user owns a file.
pub fn is_own(file: &Metadata) -> bool {
    file.uid() == user_id()
}
