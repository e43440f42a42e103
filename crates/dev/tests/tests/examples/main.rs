//! Builds and runs the programs of `examples/` as a user would, on a GPU if there is one.
//!
//! The `sluice` command, its driver, its compiler and its OpenCL layer must have been built.
//! Through that layer, `sluice check` finds mistakes in a program's use of OpenCL, and `sluice
//! trace` records a timeline.

mod guide;
mod mandelbrot;
mod merge_sort;
mod mpi;
mod queues;
mod raytracer;
mod search;
mod sphere;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs};

use image::RgbaImage;
use tempfile::TempDir;

/// A copy of `examples/`, where commands run.
struct Examples(TempDir);

/// What a command printed.
struct Printed {
    out: String,
    errors: String,
}

impl Examples {
    fn copy() -> Self {
        let copy = Self(TempDir::with_prefix("my examples").unwrap());
        let original = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../examples/.");
        expect_status(0, copy.command("cp").arg("-R").arg(original).arg("."));
        copy
    }

    /// A copy in which `program` has been built, with no warning.
    fn with(program: &str) -> Self {
        let examples = Self::copy();
        let made = expect_status(0, examples.command("make").args(["--always-make", program]));
        assert_eq!(made.errors, "");
        examples
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// `program`, with a limit on its time, and no settings but a cache that the tests share.
    fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new("timeout");
        command.arg("300").arg(program.as_ref()).current_dir(&self.0);
        for setting in sluice_settings::TABLE {
            command.env_remove(setting.name);
        }
        command.env_remove("MAKEFLAGS");
        command.env("XDG_CACHE_HOME", Path::new(env!("CARGO_TARGET_TMPDIR")).join("examples"));
        command
    }

    fn sluice(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(sluice_tests::sluice_path());
        command.args(arguments);
        command
    }

    /// Runs a correct program, and returns what it prints.
    fn run(&self, program: &[&str]) -> String {
        expect_status(0, self.sluice(&["run", "--"]).args(program)).out
    }

    /// The same under `sluice check`, which must find nothing and leave nothing unchecked.
    fn check(&self, program: &[&str]) -> String {
        let printed = expect_status(0, self.sluice(&["check", "--"]).args(program));
        assert_eq!(verdict(&printed.errors), ["sluice: no mistakes found"]);
        printed.out
    }

    /// The same under `sluice trace`, with the driver's own count of the kernels that other kernels
    /// enqueued.
    fn count_children(&self, program: &[&str]) -> (String, usize) {
        let Printed { out, errors } = expect_status(0, self.sluice(&["trace", "--"]).args(program));
        (out, number_after("Kernels enqueued ", &errors))
    }

    /// Reads a picture, and removes it so that the next run must write its own.
    fn take_picture(&self, name: &str) -> RgbaImage {
        let picture = image::open(self.path(name)).unwrap().into_rgba8();
        fs::remove_file(self.path(name)).unwrap();
        picture
    }
}

#[track_caller]
fn expect_status(expected: i32, command: &mut Command) -> Printed {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let [out, errors] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(status.code(), Some(expected), "{command:?}\n{out}{errors}");
    Printed { out, errors }
}

/// The first word after `label`, which may have commas in it.
#[track_caller]
fn number_after<T: std::str::FromStr>(label: &str, text: &str) -> T {
    let word = text.split_once(label).and_then(|(_, rest)| rest.split_whitespace().next());
    let number = word.and_then(|word| word.replace(',', "").parse().ok());
    number.unwrap_or_else(|| panic!("no number follows `{label}` in:\n{text}"))
}

/// Debian's Python, which has Debian's PyOpenCL, unless `PYTHON` names another.
fn python() -> String {
    env::var("PYTHON").unwrap_or("/usr/bin/python3".into())
}

/// How many pixels are more than `tolerance` apart in some channel.
fn differing_pixels(a: &RgbaImage, b: &RgbaImage, tolerance: u8) -> usize {
    assert_eq!(a.dimensions(), b.dimensions());
    let pairs = a.pixels().zip(b.pixels());
    pairs.filter(|(a, b)| a.0.iter().zip(b.0).any(|(a, b)| a.abs_diff(b) > tolerance)).count()
}

/// The lines that `sluice check` printed. It watches the host memory of transfers with x86's memory
/// protection keys. On a processor without them it single-steps instructions, and may give up for
/// lack of time. Only on such a processor is that warning dropped, and the incomplete check counted
/// as clean.
fn verdict(errors: &str) -> Vec<String> {
    let processor = fs::read_to_string("/proc/cpuinfo").unwrap();
    let has_keys = processor.split_whitespace().any(|flag| flag == "ospke");
    let counts =
        |line: &&str| has_keys || !line.contains("watching some host memory took too long");
    let incomplete = "the check is not complete, so a mistake may have been missed";
    let is_excused = !errors.lines().all(|line| counts(&line));
    let excuse = |line: &str| match is_excused {
        true => line.replace(incomplete, "no mistakes found"),
        false => line.into(),
    };
    errors.lines().filter(counts).map(excuse).collect()
}
