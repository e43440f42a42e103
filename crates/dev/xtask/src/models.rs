//! `cargo xtask models`: runs the *models*, which are tests of the scheduler and of the CPU
//! device's threads that the model checker `loom` repeats in every interleaving.

use anyhow::Result;
use xshell::cmd;

use crate::workspace::Workspace;

pub fn check(Workspace { shell, .. }: &Workspace) -> Result<()> {
    // The flag is not the usual `--cfg loom`, since the dependency `boxcar` would act on that too.
    cmd!(
        shell,
        "cargo test --locked --profile models --lib -p sluice-sched -p sluice-cpu models::"
    )
    .env("RUSTFLAGS", "--cfg models")
    // A thread that `loom` simulates has too little stack to print a backtrace.
    .env("RUST_BACKTRACE", "0")
    .run()?;
    Ok(())
}
