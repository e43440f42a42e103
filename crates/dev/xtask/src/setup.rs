//! Installs the tools that a developer's task needs and the machine lacks: Debian 12's packages,
//! Rust's components, and pinned tools from PyPI and npm.

use std::path::PathBuf;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::workspace::Workspace;

/// Packages that build Sluice and a program that uses it, beside those of `sluice-toolchain`.
const TO_BUILD: &[&str] = &["build-essential", "ocl-icd-opencl-dev"];

/// Packages that the linters need too.
pub const TO_LINT: &[&str] = &[
    "ca-certificates",
    "clang-format-22",
    "clang-tidy-22",
    "libopenmpi-dev",
    "libpng-dev",
    "opencl-clhpp-headers",
    "python3-venv",
    "shellcheck",
];

/// Packages that the tests need too.
pub const TO_TEST: &[&str] = &[
    "chromium",
    "clinfo",
    "gdb",
    "libopenmpi-dev",
    "oclgrind",
    "openmpi-bin",
    "pocl-opencl-icd",
    "python3-pil",
    "python3-pyopencl",
];

/// Packages that the bundle needs too.
pub const TO_BUNDLE: &[&str] = &["xz-utils"];

/// The assemblers of CUDA 13, and of CUDA 12.0. The second is that of the oldest driver that Sluice
/// accepts, and knows Volta, which CUDA 13 has dropped.
pub const ASSEMBLERS: [Assembler; 2] = [
    Assembler {
        variable: "PTXAS",
        package: "nvidia-cuda-nvcc",
        version: "13.0.88",
        path: "nvidia/cu13/bin/ptxas",
    },
    Assembler {
        variable: "OLDEST_PTXAS",
        package: "nvidia-cuda-nvcc-cu12",
        version: "12.0.140",
        path: "nvidia/cuda_nvcc/bin/ptxas",
    },
];

/// Pinned, so that a new release fails no unchanged code.
const PYTHON_LINTERS: [&str; 2] = ["mypy==2.5.0", "ruff==0.17.8"];
const JAVASCRIPT_LINTERS: [&str; 2] = ["@biomejs/biome@2.6.9", "typescript@5.9.3"];

/// Installs what is missing of the build's packages and of `lists`. Only that needs privilege.
pub fn packages(shell: &Shell, lists: &[&[&str]]) -> Result<()> {
    let toolchain = sluice_toolchain::PACKAGES.map(|(package, _)| package);
    let wanted = &[TO_BUILD, &toolchain, &lists.concat()].concat();
    let format = "${db:Status-Status} ${Package}\n";
    let query = cmd!(shell, "dpkg-query --show --showformat={format} {wanted...}");
    let Ok(known) = query.ignore_status().ignore_stderr().read() else {
        eprintln!("xtask: this is not Debian, so install the likes of {}", wanted.join(" "));
        return Ok(());
    };
    let missing = not_installed(wanted, &known);
    if missing.is_empty() {
        return Ok(());
    }

    let launcher = if cmd!(shell, "id -u").read()? == "0" { "env" } else { "sudo" };
    let apt = || cmd!(shell, "{launcher} DEBIAN_FRONTEND=noninteractive apt-get");
    // An unrelated source that is down fails the update, yet need not fail the installation.
    let _ = apt().arg("update").run();
    let install = apt().args(["install", "--yes", "--no-install-recommends"]).args(&missing);
    install.run().with_context(|| {
        format!(
            "cannot install what is missing; as root, run `apt-get install {}` (Debian 12 has \
             LLVM 22 in its `bookworm-security` source)",
            missing.join(" ")
        )
    })
}

fn not_installed<'a>(wanted: &[&'a str], statuses: &str) -> Vec<&'a str> {
    let installed: Vec<_> =
        statuses.lines().filter_map(|it| it.strip_prefix("installed ")).collect();
    wanted.iter().copied().filter(|package| !installed.contains(package)).collect()
}

/// Adds `rustfmt` and `clippy` to a toolchain that lacks them.
pub fn rust_linters(shell: &Shell) -> Result<()> {
    for (subcommand, component) in [("fmt", "rustfmt"), ("clippy", "clippy")] {
        if cmd!(shell, "cargo {subcommand} --version").ignore_stderr().read().is_err() {
            cmd!(shell, "rustup component add {component}").run()?;
        }
    }
    Ok(())
}

/// The directory that holds `ruff` and `mypy`.
pub fn python_linters(Workspace { shell, target }: &Workspace) -> Result<PathBuf> {
    let home = target.join("python-linters");
    if !home.join("bin/pip").exists() {
        cmd!(shell, "python3 -m venv --clear {home}").run()?;
    }
    let pip = cmd!(shell, "{home}/bin/python -m pip install --quiet --disable-pip-version-check");
    pip.args(PYTHON_LINTERS).run().context("cannot install the Python linters from PyPI")?;
    Ok(home.join("bin"))
}

/// The directory that holds `biome` and `tsc`.
pub fn javascript_linters(Workspace { shell, target }: &Workspace) -> Result<PathBuf> {
    // Debian's package conflicts with a Node.js from elsewhere, which has its own `npm`.
    if cmd!(shell, "npm --version").ignore_stderr().read().is_err() {
        packages(shell, &[&["npm"]])?;
    }
    let home = shell.create_dir(target.join("javascript-linters"))?;
    cmd!(shell, "npm install --silent --no-audit --no-fund --ignore-scripts --prefix {home}")
        .args(JAVASCRIPT_LINTERS)
        .run()
        .context("cannot install the JavaScript linters from npm")?;
    Ok(home.join("node_modules/.bin"))
}

/// A release of NVIDIA's assembler, `ptxas`, which lets tests check PTX with no GPU.
pub struct Assembler {
    /// The environment variable that gives the tests its path.
    pub variable: &'static str,
    /// The package on PyPI that has it.
    package: &'static str,
    version: &'static str,
    /// Where that package puts it.
    path: &'static str,
}

impl Assembler {
    /// Its path. It is installed unless its variable already names one.
    pub fn install(&self, Workspace { shell, target }: &Workspace) -> Result<PathBuf> {
        let Self { variable, package, version, path } = self;
        if let Some(chosen) = shell.var_os(variable) {
            return Ok(chosen.into());
        }
        let home = target.join(format!("nvcc-{version}"));
        let ptxas = home.join("packages").join(path);
        if !ptxas.exists() {
            cmd!(shell, "python3 -m venv --clear {home}").run()?;
            cmd!(shell, "{home}/bin/python -m pip install --quiet --disable-pip-version-check")
                .args(["--no-deps", "--target"])
                .arg(home.join("packages"))
                .arg(format!("{package}=={version}"))
                .run()
                .with_context(|| {
                    format!("cannot install `ptxas` from PyPI; set `{variable}` to the path of one")
                })?;
        }
        Ok(ptxas)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unknown_removed_and_half_installed_packages_are_missing() {
        let statuses =
            "installed a\nconfig-files b\nnot-installed c\nhalf-installed d\ninstalled ee";
        assert_eq!(not_installed(&["a", "b", "c", "d", "e"], statuses), ["b", "c", "d", "e"]);
    }
}
