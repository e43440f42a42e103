//! `cargo xtask soak`: builds and runs the soak test, which gives a release build random work for a
//! long time, to find hangs and leaks.

use std::ffi::OsString;

use anyhow::Result;
use xshell::cmd;

use crate::setup;
use crate::workspace::Workspace;

pub fn run(Workspace { shell, target }: &Workspace, options: &[OsString]) -> Result<()> {
    setup::packages(shell, &[])?;
    cmd!(shell, "cargo build --release").run()?;
    cmd!(shell, "cargo build --release --package sluice-tests --bin soak").run()?;

    // Its many programs should not push the user's own out of the cache.
    let cache = shell.create_temp_dir()?;
    let (sluice, soak) = (target.join("release/sluice"), target.join("release/soak"));
    cmd!(shell, "{sluice} run -- {soak} {options...}")
        .env("SLUICE_CACHE_DIR", cache.path())
        .run()?;
    Ok(())
}
