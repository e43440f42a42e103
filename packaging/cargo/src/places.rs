//! Chooses the directory in which the command from `cargo install` unpacks Sluice's programs and
//! libraries.
//!
//! They do not go in the cache directory, which may be deleted under a running program.

use std::path::{Path, PathBuf};
use std::{env, io};

use sluice_os::file::{create_private_directory, is_private};
use sluice_os::permissions::{is_own, user_id};

/// The directories to try, best first. The last serves a user whose home is read-only.
pub fn candidates() -> impl Iterator<Item = PathBuf> {
    // The XDG specification says to ignore a relative path.
    let chosen = env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
    // `sudo` may keep `HOME`, and root must leave no directory of its own there.
    let home = env::home_dir().filter(|it| it.metadata().is_ok_and(|it| is_own(&it)));
    let data = chosen.or(home.map(|home| home.join(".local/share")));
    let temporary = env::temp_dir().join(format!("sluice-user-{}", user_id()));
    data.map(|data| data.join("sluice")).into_iter().chain([temporary])
}

/// Makes `place` if need be. What it holds will be run, so nobody else may be able to change it.
pub fn claim(place: &Path) -> io::Result<()> {
    create_private_directory(place)?;
    for found in [place.symlink_metadata()?, place.metadata()?] {
        if !is_own(&found) || (found.is_dir() && !is_private(&found)) {
            return Err(io::Error::other("another user may write there"));
        }
    }
    Ok(())
}
