//! Lints and tests `packaging/cargo`, the package for `cargo install`, which `--workspace` does not
//! reach.
//!
//! That package embeds the *products*, Sluice's programs and libraries. Its build script is given
//! ready ones, so that it does not build the workspace a second time.

use std::path::Path;

use anyhow::Result;
use xshell::{Cmd, cmd};

use crate::stage::PRODUCTS;
use crate::workspace::Workspace;

const MANIFEST: &str = "packaging/cargo/Cargo.toml";

pub fn lint(workspace: &Workspace) -> Result<()> {
    let (shell, empty) = (&workspace.shell, workspace.target.join("lint/products"));
    cmd!(shell, "cargo fmt --manifest-path {MANIFEST} --check").run()?;
    PRODUCTS.iter().try_for_each(|(name, _)| shell.write_file(empty.join(name), ""))?;
    Ok(cargo(workspace, "clippy", &empty).args(["--all-targets", "--", "--deny=warnings"]).run()?)
}

pub fn test(workspace: &Workspace) -> Result<()> {
    Ok(cargo(workspace, "test", &workspace.target.join("debug")).run()?)
}

fn cargo<'a>(Workspace { shell, target }: &'a Workspace, verb: &str, products: &Path) -> Cmd<'a> {
    cmd!(shell, "cargo {verb} --locked --manifest-path {MANIFEST} --target-dir {target}/standalone")
        .env("SLUICE_TEST_PRODUCTS", products)
}
