//! `cargo xtask promises`: repeats on the release build the tests of what Sluice promises about
//! queues, events and device-side enqueue, since optimised code races differently. They are among
//! the *loader tests*, which call the driver through the real ICD loader.

use anyhow::{Result, ensure};
use xshell::cmd;

use crate::setup;
use crate::workspace::Workspace;

/// Parts of the names of loader tests.
const FILTERS: [&str; 12] = [
    "::callbacks::",
    "::failure::",
    "::launches::",
    "::nested::",
    "::notifications::",
    "::profiling::",
    "::queues::",
    "::random_graphs::",
    "::random_kernels::agree",
    "::small_writes::",
    "::soak::",
    "::transfers::",
];

pub fn check(Workspace { shell, target }: &Workspace) -> Result<()> {
    setup::packages(shell, &[])?;
    cmd!(shell, "cargo build --locked --release").run()?;
    // With `--workspace` this is the binary that the other tests have built.
    let tests = || {
        cmd!(shell, "cargo test --locked --workspace --test loader --")
            .env("SLUICE_TEST_COMMAND", target.join("release/sluice"))
    };
    let names = tests().arg("--list").read()?;
    for filter in FILTERS {
        ensure!(names.contains(filter), "no loader test has `{filter}` in its name");
        tests().arg(filter).run()?;
    }
    Ok(())
}
