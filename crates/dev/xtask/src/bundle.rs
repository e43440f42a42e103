//! `cargo xtask bundle`: makes an archive of a release build that unpacks anywhere, and runs with
//! no Rust, LLVM or linker. It checks the archive's size, and which shared libraries it needs.

use std::path::Path;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::workspace::Workspace;
use crate::{setup, stage};

const SIZE_LIMIT: u64 = 56 << 20;

/// Libraries that even a minimal Linux has.
const BASE_LIBRARIES: &[&str] = &["ld-linux-x86-64", "libc", "libgcc_s", "libm"];

pub fn write(Workspace { shell, target }: &Workspace) -> Result<()> {
    setup::packages(shell, &[setup::TO_BUNDLE])?;
    cmd!(shell, "cargo build --release").run()?;

    let work = target.join("bundle");
    shell.remove_path(&work)?;
    let products = stage::fill(shell, &target.join("release"), &work.join("sluice"))?;
    products.iter().try_for_each(|product| check_libraries(shell, product))?;

    let archive = target.join("sluice-bundle.tar.xz");
    let compressor = "xz --threads=0 --x86 --lzma2=preset=2";
    cmd!(shell, "tar --create --file {archive} --use-compress-program {compressor}")
        .args(["--owner=0", "--group=0", "--sort=name", "--directory"])
        .arg(&work)
        .arg("sluice")
        .run()?;
    let size = archive.metadata()?.len();
    let summary = format!("`{}` is {:.1} MiB", archive.display(), size as f64 / f64::from(1 << 20));
    ensure!(size < SIZE_LIMIT, "{summary}, but must be under {} MiB", SIZE_LIMIT >> 20);
    println!("{summary}");
    Ok(())
}

/// Fails if `file` needs a library that the user's machine may lack.
fn check_libraries(shell: &Shell, file: &Path) -> Result<()> {
    let headers = cmd!(shell, "objdump --private-headers {file}").read()?;
    let extra = extra_libraries(&headers);
    ensure!(extra.is_empty(), "`{}` needs {}", file.display(), extra.join(", "));
    Ok(())
}

fn extra_libraries(headers: &str) -> Vec<&str> {
    let needed = headers.lines().filter_map(|line| line.trim().strip_prefix("NEEDED"));
    let is_base =
        |name: &str| name.split_once(".so").is_some_and(|it| BASE_LIBRARIES.contains(&it.0));
    needed.map(str::trim).filter(|name| !is_base(name)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_llvm_is_noticed() {
        let headers = "  NEEDED  libc.so.6\n  NEEDED  libclang-cpp.so.22.1\n  SONAME  libx.so\n";
        assert_eq!(extra_libraries(headers), ["libclang-cpp.so.22.1"]);
    }
}
