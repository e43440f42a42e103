//! Keeps Linux's names out of the sources that are meant to build on any system.
//!
//! What differs between systems belongs in the crate `sluice-os`. Elsewhere this searches the
//! tokens of each source file for the crates `libc` and `rustix`, for the standard library's
//! modules for Unix, and for paths under `/proc`, `/sys` and `/dev`. Comments are not searched.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use proc_macro2::{Spacing, TokenStream, TokenTree};

use crate::workspace::Workspace;

/// The sources, under `crates/`, that may name Linux.
const EXEMPT: &[&str] = &[
    "base/os",
    // It finds the other ranks of an MPI job through `/proc`.
    "base/mpi/src/launcher.rs",
    // `sluice check` watches the application's accesses to memory, with signals, protection keys
    // and syscall user dispatch.
    "tools/layer/src/linux",
    "tools/layer/src/preload",
    "tools/layer/src/thread",
    "tools/layer/src/watch",
    // These are not shipped.
    "dev",
];

/// The functions of `libc` that are in ISO C, and so on every system.
const ISO_C: [&str; 2] = ["atexit", "snprintf"];

/// Fails if the `src` folder of any crate names Linux without being exempt.
pub fn check(workspace: &Workspace) -> Result<()> {
    eprintln!("$ Linux's names outside `sluice-os`");
    let mut found = Vec::new();
    for file in workspace.sources(&["rs"])?.iter().filter(|file| must_be_portable(file)) {
        let names = linux_names(&workspace.shell.read_file(file)?)?;
        found.extend(names.iter().map(|name| format!("{} names `{name}`", file.display())));
    }
    ensure!(found.is_empty(), "these belong in `sluice-os`:\n{}", found.join("\n"));
    Ok(())
}

fn must_be_portable(file: &Path) -> bool {
    if file.starts_with("packaging/cargo/src") {
        return true;
    }
    let Ok(file) = file.strip_prefix("crates") else { return false };
    // A path is a group, a crate, and then the crate's own folders.
    file.iter().nth(2).is_some_and(|folder| folder == "src")
        && !EXEMPT.iter().any(|exempt| file.starts_with(exempt))
}

fn linux_names(source: &str) -> Result<Vec<String>> {
    let mut words = Vec::new();
    flatten(source.parse().map_err(|error| anyhow!("{error}"))?, &mut words);
    let mut found: Vec<_> = words.iter().filter(|word| is_system_path(word)).cloned().collect();
    for path in words.windows(3).filter(|words| words[1] == "::") {
        let is_linux = match path[0].as_str() {
            "libc" => !ISO_C.contains(&path[2].as_str()),
            "os" => ["fd", "linux", "unix"].contains(&path[2].as_str()),
            name => name == "rustix",
        };
        if is_linux {
            found.push(path.concat());
        }
    }
    Ok(found)
}

/// Lists identifiers, literals and each `::` in order, without other punctuation or brackets.
fn flatten(tokens: TokenStream, words: &mut Vec<String>) {
    for token in tokens {
        match token {
            TokenTree::Group(group) => flatten(group.stream(), words),
            TokenTree::Punct(it) if it.as_char() == ':' && it.spacing() == Spacing::Joint => {
                words.push("::".into())
            }
            TokenTree::Punct(_) => {}
            word => words.push(word.to_string()),
        }
    }
}

fn is_system_path(literal: &str) -> bool {
    let Some((_, text)) = literal.split_once('"') else { return false };
    ["/proc\"", "/proc/", "/sys/", "/dev/"].iter().any(|folder| text.starts_with(folder))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_imports_and_paths_are_found() {
        for (source, name) in [
            ("fn f() { unsafe { libc::fork() }; }", "libc::fork"),
            ("use rustix::{fs, io};", "rustix::fs"),
            ("use std::os::unix::ffi::OsStrExt;", "os::unix"),
            ("fn f() { format!(\"/proc/{id}\"); }", "\"/proc/{id}\""),
        ] {
            assert_eq!(linux_names(source).unwrap(), [name]);
        }
    }

    #[test]
    fn comments_variables_and_iso_c_pass() {
        let source =
            "/// Unlike `libc::fork`, or \"/proc/self\".\nfn f(libc: G) { libc::atexit(libc); }";
        assert_eq!(linux_names(source).unwrap(), [""; 0]);
    }

    #[test]
    fn tests_and_exempt_sources_are_not_searched() {
        let is_searched = |file: &str| must_be_portable(file.as_ref());
        assert!(is_searched("crates/base/mpi/src/lib.rs"));
        assert!(is_searched("packaging/cargo/src/main.rs"));
        assert!(is_searched("crates/tools/layer/src/checker/mod.rs"));
        assert!(!is_searched("crates/tools/layer/src/watch/keys.rs"));
        assert!(!is_searched("crates/base/mpi/src/launcher.rs"));
        assert!(!is_searched("crates/base/os/src/affinity/mod.rs"));
        assert!(!is_searched("crates/driver/sched/tests/graph.rs"));
    }

    #[test]
    fn the_workspace_passes() {
        check(&Workspace::of_test()).unwrap();
    }
}
