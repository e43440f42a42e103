//! Compiles programs and libraries in C and C++, for what a test cannot do in its own process.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use tempfile::TempDir;

/// A temporary folder in which to build them. Their sources are in the test binary, which needs no
/// checkout.
pub struct BuildFolder(TempDir);

impl BuildFolder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().into()
    }

    /// Returns the file's path.
    pub fn write(&self, name: &str, text: &str) -> String {
        let path = self.path(name);
        fs::create_dir_all(PathBuf::from(&path).parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    /// Builds `product` from a source with this name and text, and returns its path.
    pub fn compile(&self, product: &str, (name, text): (&str, &str), flags: &[&str]) -> String {
        let mut compiler = Command::new(if name.ends_with(".c") { "cc" } else { "c++" });
        compiler.args([&self.write(name, text), "-pthread", "-o", &self.path(product)]);
        output(compiler.args(flags));
        self.path(product)
    }
}

/// Runs a command that must succeed, and returns its standard output.
#[track_caller]
pub fn output(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let [stdout, stderr] = [stdout, stderr].map(|it| String::from_utf8_lossy(&it).into_owned());
    assert!(status.success(), "{command:?}: {status}\n{stdout}{stderr}");
    stdout
}
