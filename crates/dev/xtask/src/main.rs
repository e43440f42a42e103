//! `cargo xtask`, the developers' task runner: it tests, lints and packages Sluice. Each task
//! installs the tools that it needs, and then does its work.

mod bundle;
mod cycles;
mod deb;
mod fuzz;
mod lint;
mod models;
mod notice;
mod portability;
mod promises;
mod setup;
mod soak;
mod stage;
mod standalone;
mod workspace;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Result, bail};
use xshell::cmd;

use crate::workspace::Workspace;

const USAGE: &str = "\
usage: cargo xtask TASK

  demo [PICTURE PATCH]  find a patch in a picture (PNG or BMP) with nested kernels
  test                  run the linters and all tests
  promises              test queues, events and nested kernels on the release build
  models                model-check the scheduler and the CPU device's threads
  soak [--minutes N]    run random work for a long time, to find hangs and leaks
  fuzz [SECONDS]        fuzz each parser for this long, or for ten minutes
  lint                  run the linters alone
  bundle                write target/sluice-bundle.tar.xz, which needs no Rust or LLVM
  deb                   write the Debian package target/sluice_VERSION_amd64.deb";

fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    match dispatch(&arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("xtask: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn dispatch(arguments: &[OsString]) -> Result<()> {
    let workspace = Workspace::find()?;
    let (task, rest) = arguments.split_first().unzip();
    match (task.and_then(|task| task.to_str()), rest.unwrap_or_default()) {
        (Some("demo"), files @ ([] | [_, _])) => demo(&workspace, files),
        (Some("test"), []) => test(&workspace),
        (Some("promises"), []) => promises::check(&workspace),
        (Some("models"), []) => models::check(&workspace),
        (Some("soak"), options) => soak::run(&workspace, options),
        (Some("lint"), []) => lint::run(&workspace),
        (Some("fuzz"), []) => fuzz::run(&workspace, None),
        (Some("fuzz"), [seconds]) => fuzz::run(&workspace, Some(&seconds.to_string_lossy())),
        (Some("bundle"), []) => bundle::write(&workspace),
        (Some("deb"), []) => deb::write(&workspace),
        (Some("help" | "--help" | "-h"), _) => {
            println!("{USAGE}");
            Ok(())
        }
        _ => bail!("unknown task or wrong arguments\n\n{USAGE}"),
    }
}

fn demo(workspace: &Workspace, files: &[OsString]) -> Result<()> {
    let Workspace { shell, target } = workspace;
    // These are relative to where the user is, and a slip should not cost a whole build.
    let files: Vec<_> = files.iter().map(std::path::absolute).collect::<Result<_, _>>()?;
    if let Some(missing) = files.iter().find(|file| !file.exists()) {
        bail!("there is no file `{}`", missing.display());
    }
    setup::packages(shell, &[])?;
    cmd!(shell, "cargo build --release").run()?;
    cmd!(shell, "cargo build --release --package find-patch").run()?;

    let (sluice, example) = (target.join("release/sluice"), target.join("release/find-patch"));
    let output = target.join("demo.png");
    if cmd!(shell, "{sluice} run -- {example} {output} {files...}").quiet().run().is_err() {
        bail!("the demo failed");
    }
    Ok(())
}

fn test(workspace: &Workspace) -> Result<()> {
    let shell = &workspace.shell;
    setup::packages(shell, &[setup::TO_LINT, setup::TO_TEST])?;
    for assembler in &setup::ASSEMBLERS {
        shell.set_var(assembler.variable, assembler.install(workspace)?);
    }
    lint::run(workspace)?;
    // Tests load the driver and start the programs, and `cargo test` alone would not build those.
    // With `--all-targets` both commands choose the same features, so nothing is built twice.
    cmd!(shell, "cargo build --locked --workspace --all-targets").run()?;
    cmd!(shell, "cargo test --locked --workspace --no-fail-fast").run()?;
    promises::check(workspace)?;
    models::check(workspace)?;
    standalone::test(workspace)
}
