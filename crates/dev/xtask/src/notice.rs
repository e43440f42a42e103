//! Lists the third-party libraries and crates that are linked into Sluice's programs and libraries
//! (the *products*), and copies their licence texts into a package.
//!
//! A test keeps `NOTICE` true. `BLESS=1 cargo test -p xtask notice` rewrites its list of crates.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use xshell::{Shell, cmd};

/// Each library that the compiler holds, and a Debian package with its copyright file.
const LIBRARIES: [(&str, &str); 6] = [
    ("LLVM", "llvm-22-dev"),
    ("Clang", "libclang-22-dev"),
    ("libclc", "libclc-22"),
    ("libstdc++", "libstdc++6"),
    ("libz", "zlib1g-dev"),
    ("libzstd", "libzstd-dev"),
];

/// How the names of a crate's licence files start.
const LICENCE_FILES: [&str; 5] = ["COPYING", "COPYRIGHT", "LICENCE", "LICENSE", "NOTICE"];

/// The licences of crates that are published without their own.
const KEPT_HERE: &str = "packaging/licenses";

struct Crate {
    name: String,
    licence: String,
    source: PathBuf,
}

/// Copies the licence texts that must be shipped with the products into `licences`, with a
/// directory for each library or crate.
pub fn copy_licences(shell: &Shell, licences: &Path) -> Result<()> {
    let copy =
        |file: &Path, work: &str| shell.copy_file(file, shell.create_dir(licences.join(work))?);
    for (library, package) in LIBRARIES {
        copy(&Path::new("/usr/share/doc").join(package).join("copyright"), library)?;
    }
    let rust = PathBuf::from(cmd!(shell, "rustc --print sysroot").read()?);
    copy(&rust.join("share/doc/rust/COPYRIGHT-library.html"), "rust")?;

    for Crate { name, licence, source } in crates(shell)? {
        let kept = Path::new(KEPT_HERE).join(&name);
        let mut files = shell.read_dir(if shell.path_exists(&kept) { &kept } else { &source })?;
        files.retain(|file| is_licence(file));
        ensure!(
            !files.is_empty(),
            "`{name}` lacks its licence ({licence}); put it in `{}`",
            kept.display()
        );
        files.iter().try_for_each(|file| copy(file, &name))?;
    }
    Ok(())
}

fn is_licence(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy().to_uppercase();
    file.is_file() && LICENCE_FILES.iter().any(|start| name.starts_with(start))
}

/// The crates of others that `cargo build` links into the products.
fn crates(shell: &Shell) -> Result<Vec<Crate>> {
    // `cargo metadata` alone would add those of the tests, and of features that only they use.
    let tree =
        cmd!(shell, "cargo tree --locked --edges normal,no-proc-macro --prefix none").read()?;
    let linked: BTreeSet<_> = tree.lines().map(|line| line.trim_end_matches(" (*)")).collect();
    let metadata = "metadata --locked --format-version 1 --filter-platform host-tuple".split(' ');
    let metadata: Value = serde_json::from_str(&cmd!(shell, "cargo {metadata...}").read()?)?;

    let mut crates = Vec::new();
    for package in metadata["packages"].as_array().context("Cargo lists no packages")? {
        let field = |key: &str| {
            package[key].as_str().with_context(|| format!("{} has no `{key}`", package["name"]))
        };
        // The tree gives a crate of Sluice's own with its path, so it does not match.
        if linked.contains(format!("{} v{}", field("name")?, field("version")?).as_str()) {
            crates.push(Crate {
                name: field("name")?.into(),
                licence: field("license")?.replace('/', " OR "),
                source: Path::new(field("manifest_path")?).with_file_name(""),
            });
        }
    }
    Ok(crates)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workspace::Workspace;

    const END_OF_PROSE: &str = "these crates:\n\n";

    #[test]
    fn the_notice_lists_what_is_linked() {
        let shell = Workspace::of_test().shell;
        let notice = shell.read_file("NOTICE").unwrap();
        let (prose, listed) = notice.split_once(END_OF_PROSE).unwrap();
        for library in sluice_toolchain::STATIC_LIBRARIES {
            assert!(LIBRARIES.iter().any(|it| it.0 == format!("lib{library}")), "{library}");
        }
        for (library, _) in LIBRARIES {
            assert!(prose.contains(&format!("\n  {library} ")), "{library}");
        }

        let line = |it: &Crate| format!("  {:19} {}\n", it.name, it.licence);
        let lines: BTreeSet<_> = crates(&shell).unwrap().iter().map(line).collect();
        let linked = String::from_iter(lines);
        assert!(linked.contains("  libc "), "{linked}");
        if std::env::var_os("BLESS").is_some() {
            shell.write_file("NOTICE", [prose, END_OF_PROSE, &linked].concat()).unwrap();
        } else {
            assert_eq!(listed, linked, "run `BLESS=1 cargo test -p xtask notice`");
        }
    }
}
