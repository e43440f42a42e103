//! `cargo xtask deb`: makes the Debian package from a release build. The package has no maintainer
//! scripts: all that it does is to own files. The *products* are Sluice's programs and libraries.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::workspace::Workspace;
use crate::{setup, stage};

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn write(Workspace { shell, target }: &Workspace) -> Result<()> {
    setup::packages(shell, &[])?;
    cmd!(shell, "cargo build --release").run()?;
    // The package of an earlier version would match `target/sluice*.deb` too.
    cmd!(shell, "find {target} -maxdepth 1 -name sluice_*.deb -delete").run()?;
    println!("wrote `{}`", pack(shell, &target.join("release"), target)?.display());
    Ok(())
}

/// Packs the products in `built`. The package, and its working files, go in `output`.
fn pack(shell: &Shell, built: &Path, output: &Path) -> Result<PathBuf> {
    let work = output.join("deb");
    shell.remove_path(&work)?;
    // Debian's tools expect these names.
    shell.write_file(work.join("debian/control"), "")?;
    let root = work.join("debian/sluice");
    let about = shell.create_dir(root.join("DEBIAN"))?;

    let products = stage::fill(shell, built, &root.join("usr"))?;
    add_debians_files(shell, &root)?;
    let control = (shell.read_file("packaging/debian/control")?)
        .replace("@VERSION@", VERSION)
        .replace("@KIBIBYTES@", &kibibytes(shell, &root)?)
        .replace("@LIBRARIES@", &needed_packages(shell, &work, &products)?);
    shell.write_file(about.join("control"), control)?;
    shell.write_file(about.join("md5sums"), checksums(shell, &root)?)?;
    cmd!(shell, "chmod --recursive u=rwX,go=rX,a-s {root}").run()?;

    let package = output.join(format!("sluice_{VERSION}_amd64.deb"));
    cmd!(shell, "dpkg-deb --root-owner-group -Zxz -z2 --build {root} {package}").run()?;
    Ok(package)
}

fn add_debians_files(shell: &Shell, root: &Path) -> Result<()> {
    // This registers the driver with the ICD loader. The command `sluice install` recognises the
    // package's registration by this exact text, and leaves it alone.
    let driver = "/usr/lib/sluice/libsluice_icd.so\n";
    shell.write_file(root.join("etc/OpenCL/vendors/sluice.icd"), driver)?;

    let apache = "Debian has the Apache License in /usr/share/common-licenses/Apache-2.0,\n\
                  and the GPL in /usr/share/common-licenses/GPL-3.\n";
    let copyright = [&shell.read_file("NOTICE")?, apache, &shell.read_file("LICENSE-MIT")?];
    let documents = root.join("usr").join(stage::DOCUMENTS);
    shell.write_file(documents.join("copyright"), copyright.join("\n"))?;
    let overrides = shell.read_file("packaging/debian/lintian-overrides")?;
    shell.write_file(root.join("usr/share/lintian/overrides/sluice"), overrides)?;
    Ok(cmd!(shell, "gzip --best --no-name --recursive {root}/usr/share/man").run()?)
}

fn kibibytes(shell: &Shell, root: &Path) -> Result<String> {
    let usage = cmd!(shell, "du --summarize --apparent-size -k {root}").read()?;
    Ok(usage.split('\t').take(1).collect())
}

/// The packages of the shared libraries that `products` load, as a `Depends` field lists them.
fn needed_packages(shell: &Shell, work: &Path, products: &[PathBuf]) -> Result<String> {
    let _in_work = shell.push_dir(work);
    let answer = cmd!(shell, "dpkg-shlibdeps -O {products...}").read()?;
    Ok(answer.strip_prefix("shlibs:Depends=").context("`dpkg-shlibdeps` found nothing")?.into())
}

fn checksums(shell: &Shell, root: &Path) -> Result<Vec<u8>> {
    let _in_root = shell.push_dir(root);
    let files = cmd!(shell, "find etc usr -type f").read()?;
    let files: BTreeSet<_> = files.lines().collect();
    Ok(cmd!(shell, "md5sum {files...}").output()?.stdout)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `dpkg` works in a directory of the test's own, so this needs no privilege.
    #[test]
    fn the_package_installs_works_and_leaves_nothing() {
        let Workspace { shell, target } = &Workspace::of_test();
        let scratch = shell.create_temp_dir().unwrap();
        let package = pack(shell, &target.join("debug"), scratch.path()).unwrap();
        let depends = cmd!(shell, "dpkg-deb --field {package} Depends").read().unwrap();
        assert!(depends.starts_with("libc6 (>= ") && depends.ends_with("libopencl1"), "{depends}");

        let root = &scratch.path().join("a root");
        let other_vendor = root.join("etc/OpenCL/vendors/other.icd");
        shell.write_file(&other_vendor, "libother.so").unwrap();
        shell.create_dir(root.join("var/lib/dpkg")).unwrap();
        let forces = "--force-not-root,depends,bad-path";
        let dpkg = || cmd!(shell, "dpkg --root {root} --log /dev/null {forces}");
        // A small image may have told `dpkg` to leave out manuals.
        dpkg().args(["--path-include=*", "--install"]).arg(&package).output().unwrap();

        let sluice = &root.join("usr/bin/sluice");
        let listing = cmd!(shell, "{sluice} run clinfo --list").read().unwrap();
        assert!(listing.starts_with("Platform #0: Sluice"), "{listing}");
        shell.write_file(scratch.path().join("a.cl"), "kernel void k() {}").unwrap();
        cmd!(shell, "{sluice} build").arg(scratch.path().join("a.cl")).output().unwrap();
        let share = root.join("usr/share");
        for (file, text) in [
            ("man/man1/sluice.1.gz", "SLUICE_THREADS"),
            ("man/man1/sluice-run.1.gz", r"platform\-name"),
            ("man/man1/sluice-cache-clear.1.gz", "sluice cache clear"),
            ("bash-completion/completions/sluice", "--platform-name"),
            ("zsh/vendor-completions/_sluice", "--platform-name"),
            ("fish/vendor_completions.d/sluice.fish", "platform-name"),
            ("doc/sluice/copyright", "The Sluice authors"),
            ("doc/sluice/licenses/LLVM/copyright", "LLVM Exceptions"),
            ("doc/sluice/licenses/libc/LICENSE-MIT", "Permission is hereby granted"),
        ] {
            let found = cmd!(shell, "zcat --force {share}/{file}").read().unwrap();
            assert!(found.contains(text) && !found.contains("worker"), "{file}: {found}");
        }

        // The command leaves the package's registration alone, whichever build it is.
        cmd!(shell, "{sluice} install --root {root}").output().unwrap();
        for verb in ["install", "uninstall"] {
            let other = cmd!(shell, "{target}/debug/sluice {verb} --root {root}").ignore_status();
            assert!(other.read_stderr().unwrap().contains("`sudo dpkg -r sluice`"));
        }
        assert_eq!(dpkg().args(["--verify", "sluice"]).read().unwrap(), "");
        let driver = shell.read_file(other_vendor.with_file_name("sluice.icd")).unwrap();
        assert!(root.join(driver.trim_end().strip_prefix('/').unwrap()).exists(), "{driver}");

        dpkg().args(["--remove", "sluice"]).output().unwrap();
        assert_eq!(shell.read_dir(root.join("etc/OpenCL/vendors")).unwrap(), [other_vendor]);
        assert!(!root.join("usr").exists());
    }
}
