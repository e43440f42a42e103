//! `cargo xtask fuzz`: runs libFuzzer, a coverage-guided fuzzer, on each parser in `fuzz/`.

use anyhow::{Context, Result};
use xshell::cmd;

use crate::setup;
use crate::workspace::Workspace;

/// The parsers of program binaries, of entries in the program cache, of build options, and of the
/// records that a kernel's `printf` writes.
const PARSERS: [&str; 4] = ["binary", "entry", "options", "printf"];

/// With an explicit `--target`, Cargo does not apply `RUSTFLAGS` to build scripts, and builds in a
/// directory apart from the usual one.
const TARGET: &str = "x86_64-unknown-linux-gnu";

/// The coverage that libFuzzer steers by. Stable Rust has it, though no sanitisers.
const COVERAGE: &str = "-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares";

/// An input that takes more time or memory than this counts as a failure.
const LIMITS: [&str; 3] = ["-max_len=1024", "-timeout=20", "-rss_limit_mb=1024"];

pub fn run(workspace: &Workspace, seconds: Option<&str>) -> Result<()> {
    let Workspace { shell, target } = workspace;
    let seconds = seconds.map_or(Ok(600), str::parse::<u32>).ok().filter(|&count| count > 0);
    let seconds = seconds.context("SECONDS must be a whole number above 0")?.to_string();
    setup::packages(shell, &[])?;
    // The development profile keeps the checks for overflow.
    cmd!(shell, "cargo build --locked --package sluice-fuzz --features engine --target {TARGET}")
        .args(["--config", "profile.dev.opt-level=2"])
        .env("RUSTFLAGS", COVERAGE)
        .run()?;

    let (fuzzer, finds) = (target.join(TARGET).join("debug/sluice-fuzz"), target.join("fuzz"));
    for parser in PARSERS {
        let _in_corpus = shell.push_dir(shell.create_dir(finds.join(parser))?);
        cmd!(shell, "{fuzzer} . {LIMITS...} -max_total_time={seconds} -print_final_stats=1")
            .arg(format!("-artifact_prefix=../{parser}-"))
            .env("SLUICE_TEST_PARSER", parser)
            .run()
            .with_context(|| format!("`{parser}` failed on an input in `{}`", finds.display()))?;
    }
    Ok(())
}
