//! Finds the workspace's root and Cargo's target directory, and lists source files, for the tasks
//! of `cargo xtask`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::Shell;

pub struct Workspace {
    /// Runs commands in the workspace's root.
    pub shell: Shell,
    /// Cargo's target directory.
    pub target: PathBuf,
}

impl Workspace {
    pub fn find() -> Result<Self> {
        Self::of_program(&std::env::current_exe()?)
    }

    /// A test's program lies one directory deeper.
    #[cfg(test)]
    pub fn of_test() -> Self {
        Self::of_program(std::env::current_exe().unwrap().parent().unwrap()).unwrap()
    }

    fn of_program(program: &Path) -> Result<Self> {
        let above = |path: &Path, levels| path.ancestors().nth(levels).map(Path::to_path_buf);
        let package =
            std::env::var_os("CARGO_MANIFEST_DIR").context("run this as `cargo xtask`")?;
        let root = above(package.as_ref(), 3).context("cannot find the workspace")?;
        let target = above(program, 2).context("cannot find `target`")?;

        let shell = Shell::new()?;
        shell.change_dir(root);
        // The user's own setting may be relative to another directory.
        shell.set_var("CARGO_TARGET_DIR", &target);
        Ok(Self { shell, target })
    }

    /// The source files that have one of `extensions`, relative to the root.
    pub fn sources(&self, extensions: &[&str]) -> Result<Vec<PathBuf>> {
        let root = self.shell.current_dir();
        let tops = [
            "benchmarks/applications",
            "benchmarks/cuda",
            "crates",
            "examples",
            "include",
            "packaging/cargo/src",
        ];
        let mut pending = Vec::from(tops.map(|top| root.join(top)));
        let mut found = Vec::new();
        while let Some(path) = pending.pop() {
            if path.is_dir() {
                pending.extend(self.shell.read_dir(path)?);
            } else if path.extension().is_some_and(|it| extensions.iter().any(|&want| it == want)) {
                found.push(path.strip_prefix(&root)?.to_path_buf());
            }
        }
        found.sort();
        Ok(found)
    }
}
