//! The harness for end-to-end tests of `sluice check`, which runs a program and reports its
//! mistakes with OpenCL. It compiles small programs, runs the command on them, and reads back the
//! report. The driver, the compiler and the checker's loader layer must be built beside the
//! command.

mod command;
mod programs;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use libtest_mimic::Arguments;
use serde_json::Value;
use tempfile::TempDir;

const SLUICE: &str = env!("CARGO_BIN_EXE_sluice");

fn main() -> std::process::ExitCode {
    let trials = programs::trials().into_iter().chain(command::trials()).collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn programs_directory() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/check/programs")
}

/// A directory for one test's files.
struct Scratch(TempDir);

/// What a run of `sluice check` gave.
struct Checked {
    output: Output,
    errors: String,
    json: Value,
}

impl Scratch {
    fn new() -> Self {
        Self(TempDir::with_prefix_in("a check", env!("CARGO_TARGET_TMPDIR")).unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn compile(&self, source: &Path, flags: &[&str]) -> PathBuf {
        let is_c = source.extension().is_some_and(|extension| extension == "c");
        let program = self.path("program");
        let mut compiler = Command::new(if is_c { "cc" } else { "c++" });
        compiler.args(["-g", "-pthread", "-I"]).arg(programs_directory()).args(flags);
        let output = compiler.arg(source).arg("-o").arg(&program).arg("-lOpenCL").output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        program
    }

    /// `sluice check`, with no settings but a cache that the tests share, and a limit on its time.
    fn check(&self, sluice: &Path) -> Command {
        let mut command = Command::new("timeout");
        command.arg("120").arg(sluice).args(["check", "--json"]).arg(self.path("findings.json"));
        for setting in sluice_settings::TABLE {
            command.env_remove(setting.name);
        }
        command.env("XDG_CACHE_HOME", Path::new(env!("CARGO_TARGET_TMPDIR")).join("check-cache"));
        command
    }

    fn run(&self, command: &mut Command) -> Checked {
        let output = command.output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr).into_owned();
        let json =
            std::fs::read(self.path("findings.json")).unwrap_or_else(|_| panic!("{output:?}"));
        Checked { output, errors, json: serde_json::from_slice(&json).unwrap() }
    }
}

impl Checked {
    fn list(&self, name: &str) -> &[Value] {
        self.json[name].as_array().unwrap()
    }
}
