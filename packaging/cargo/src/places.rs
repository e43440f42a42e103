//! Where a user's unpacked copies are kept.
//!
//! They are not in the cache, which may be deleted under a running program.

use std::fs::DirBuilder;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{env, io};

/// The directories to try, best first. The last serves a user whose home is read-only.
pub fn candidates() -> impl Iterator<Item = PathBuf> {
    // The XDG specification says to ignore a relative path.
    let chosen = env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
    // `sudo` may keep `HOME`, and root must leave no directory of its own there.
    let home = env::home_dir().filter(|it| it.metadata().is_ok_and(|it| it.uid() == user()));
    let data = chosen.or(home.map(|home| home.join(".local/share")));
    let temporary = env::temp_dir().join(format!("sluice-user-{}", user()));
    data.map(|data| data.join("sluice")).into_iter().chain([temporary])
}

/// Makes `place` if need be. What it holds will be run, so nobody else may be able to change it.
pub fn claim(place: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(place)?;
    for found in [place.symlink_metadata()?, place.metadata()?] {
        if found.uid() != user() || (found.is_dir() && found.mode() & 0o022 != 0) {
            return Err(io::Error::other("another user may write there"));
        }
    }
    Ok(())
}

fn user() -> u32 {
    // SAFETY: it takes nothing, and cannot fail.
    unsafe { libc::geteuid() }
}
