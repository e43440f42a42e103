//! `cargo xtask lint`: runs the formatters and linters for each language in the tree, quickest
//! first.

use anyhow::Result;
use sluice_abi::language::{EXTENSIONS, FEATURES};
use xshell::cmd;

use crate::workspace::Workspace;
use crate::{cycles, portability, setup, standalone};

pub fn run(workspace: &Workspace) -> Result<()> {
    let shell = &workspace.shell;
    setup::packages(shell, &[setup::TO_LINT])?;
    setup::rust_linters(shell)?;

    cmd!(shell, "cargo fmt --all --check").run()?;
    cycles::check(workspace)?;
    portability::check(workspace)?;
    let c_family = workspace.sources(&["c", "cl", "cpp", "cu", "h", "hpp"])?;
    cmd!(shell, "clang-format-22 --dry-run --Werror {c_family...}").run()?;
    let scripts = workspace.sources(&["sh"])?;
    cmd!(shell, "shellcheck .ci/run {scripts...}").run()?;
    python(workspace)?;
    javascript(workspace)?;
    clang_tidy(workspace)?;
    cmd!(shell, "cargo clippy --locked --workspace --all-targets -- --deny warnings").run()?;
    standalone::lint(workspace)
}

fn python(workspace: &Workspace) -> Result<()> {
    let (shell, files) = (&workspace.shell, &workspace.sources(&["py"])?);
    let (tools, cache) = (setup::python_linters(workspace)?, workspace.target.join("lint/mypy"));
    cmd!(shell, "{tools}/ruff format --check --no-cache --line-length 100 {files...}").run()?;
    cmd!(shell, "{tools}/ruff check --no-cache --line-length 100 {files...}").run()?;
    // The scripts' imports, such as mpmath and PyOpenCL, are not installed beside the linters.
    cmd!(shell, "{tools}/mypy --strict --ignore-missing-imports --cache-dir {cache} {files...}")
        .run()?;
    Ok(())
}

/// Lints JavaScript and CSS, which are mostly those of the web page that shows a trace's timeline.
/// The types are in JSDoc comments, so that the scripts need no build.
fn javascript(workspace: &Workspace) -> Result<()> {
    let (shell, tools) = (&workspace.shell, setup::javascript_linters(workspace)?);
    let (scripts, styles) = (&workspace.sources(&["js"])?, workspace.sources(&["css"])?);
    cmd!(shell, "{tools}/biome ci --error-on-warnings {scripts...} {styles...}").run()?;
    cmd!(shell, "{tools}/tsc --noEmit --checkJs --strict --target es2022 --module es2022")
        .args(scripts)
        .run()?;
    Ok(())
}

/// Checks each language with flags like those that it is built with. `.clang-tidy` has the checks.
fn clang_tidy(workspace: &Workspace) -> Result<()> {
    let shell = &workspace.shell;
    let generated = workspace.target.join("lint");
    let header = format!("#pragma once\n{}", sluice_abi::c_header());
    shell.write_file(generated.join("sluice_abi.h"), header)?;

    let opencl = format!(
        "--target=nvptx64-nvidia-cuda -nogpulib -cl-std=CL3.0 -cl-no-stdinc -Xclang -finclude-default-header \
         -Wno-bitwise-instead-of-logical -Wno-parentheses -Xclang -cl-ext=-all,+{} \
         -Xclang -target-feature -Xclang +sm_70 -Xclang -target-feature -Xclang +ptx78 \
         -Icrates/compiler/builtins/library -DSLUICE_FAMILY_AVX \
         -include crates/compiler/compiler/src/clang/prelude.h",
        [FEATURES, EXTENSIONS].concat().join(",+")
    );
    let c = format!(
        "-std=gnu11 -Icrates/compiler/builtins/library -Icrates/compiler/builtins/tests/gpu_runtime \
         -isystem crates/tools/cli/tests/check/programs {}",
        cmd!(shell, "mpicc.openmpi --showme:compile").read()?.replace("-I/", "-isystem /")
    );
    let cpp = format!("-std=c++17 -isystem {}", cmd!(shell, "llvm-config-22 --includedir").read()?);
    for (extension, flags) in [("c", &c), ("cl", &opencl), ("cpp", &cpp)] {
        let mut files = workspace.sources(&[extension])?;
        // The kernels of tests are often wrong on purpose, as are the programs for the checker.
        files.retain(|file| extension != "cl" || !file.iter().any(|part| part == "tests"));
        files.retain(|file| !file.starts_with("crates/tools/cli/tests/check/programs"));
        if !files.is_empty() {
            eprintln!("$ clang-tidy-22 *.{extension}");
            let tidy = cmd!(shell, "clang-tidy-22 --quiet {files...} -- -Wall -I {generated}");
            tidy.args(flags.split_whitespace()).quiet().run()?;
        }
    }
    Ok(())
}
