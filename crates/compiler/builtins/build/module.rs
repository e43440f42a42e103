//! Builds one bitcode module of the library of OpenCL C built-in functions: runs the program that
//! prints its IR, edits that, and optimises it with `opt`. A digest of the inputs, the *stamp*,
//! lets it skip a module that is up to date.

use std::ffi::OsString;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Family, Result};

/// One module, and how to make it.
pub struct Module {
    /// Unique, and usable as a file name.
    pub name: String,
    /// The families of targets that it serves, out of SSE, AVX, AVX-512 and the GPU.
    pub families: Vec<Family>,
    /// A program that prints the module's IR.
    pub program: &'static str,
    pub arguments: Vec<OsString>,
    /// The files that the program reads.
    pub inputs: Vec<PathBuf>,
    /// Text to replace in the IR.
    pub edits: &'static [(&'static str, &'static str)],
    /// The `opt` pipeline that tidies the IR. It must keep unused `linkonce_odr` functions.
    pub passes: &'static str,
    /// Options for those passes.
    pub tuning: &'static [&'static str],
}

impl Module {
    pub fn bitcode_path(&self, out: &Path) -> PathBuf {
        self.path(out, "bc")
    }

    /// The functions that the built module exports, one to a line.
    pub fn symbols(&self, out: &Path) -> Result<String> {
        Ok(fs::read_to_string(self.path(out, "symbols"))?)
    }

    pub fn build_if_stale(&self, out: &Path) -> Result<()> {
        let (stamp_path, stamp) = (self.path(out, "stamp"), self.stamp()?);
        if fs::read_to_string(&stamp_path).is_ok_and(|old| old == stamp) {
            return Ok(());
        }
        fs::write(&stamp_path, "")?;
        let ir = run(Command::new(self.program).args(&self.arguments))?;
        let ir = self.edits.iter().fold(ir, |ir, (from, to)| ir.replace(from, to));
        let (ir, symbols) = export(&ir);
        let ir_path = self.path(out, "ll");
        fs::write(&ir_path, ir)?;
        run(Command::new("opt-22")
            .args(["--preserve-bc-uselistorder=false"])
            .args(self.tuning)
            .args(["--passes", self.passes, "-o"])
            .args([&self.bitcode_path(out), &ir_path]))?;
        fs::remove_file(ir_path)?;
        fs::write(self.path(out, "symbols"), symbols)?;
        Ok(fs::write(stamp_path, stamp)?)
    }

    fn path(&self, out: &Path, extension: &str) -> PathBuf {
        out.join(format!("{}.{extension}", self.name))
    }

    /// A digest of all that the module depends on, this file included.
    fn stamp(&self) -> Result<String> {
        let mut hasher = DefaultHasher::new();
        (include_str!("module.rs"), &self.arguments, self.edits, self.passes, self.tuning)
            .hash(&mut hasher);
        for input in &self.inputs {
            fs::metadata(input)?.modified()?.hash(&mut hasher);
        }
        Ok(hasher.finish().to_string())
    }
}

/// Runs a tool, and returns what it printed.
fn run(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().map_err(|error| format!("cannot run `{program}`: {error}"))?;
    let log = String::from_utf8_lossy(&output.stderr);
    if !output.status.success() {
        return Err(format!("`{program}` failed:\n{log}").into());
    }
    log.lines().for_each(|line| println!("cargo::warning={line}"));
    Ok(String::from_utf8(output.stdout)?)
}

/// Rewrites IR for lazy linking, and lists the functions that it exports. LLVM's tools have no
/// option that sets linkage, so this edits the IR as text.
fn export(ir: &str) -> (String, String) {
    let (mut rewritten, mut symbols) = (String::new(), String::new());
    for line in ir.lines() {
        if let Some(rest) = line.strip_prefix("define dso_local ") {
            symbols.extend(rest.split_once('@').and_then(|(_, name)| name.split('(').next()));
            symbols.push('\n');
            rewritten.extend(["define linkonce_odr dso_local ", rest]);
        } else if line.starts_with("attributes ") {
            // Functions whose target features differ from the caller's would not be inlined.
            let for_target =
                |word: &&str| word.starts_with("\"target-") || word.starts_with("\"frame-pointer");
            rewritten.extend(line.split_inclusive(' ').filter(|word| !for_target(word)));
        } else if !is_named_metadata(line) {
            rewritten += line;
        }
        rewritten.push('\n');
    }
    (rewritten, symbols)
}

/// Whether a line holds versions or module flags. Those are left to the OpenCL program that the
/// module is linked into.
fn is_named_metadata(line: &str) -> bool {
    line.starts_with("!llvm.") || line.starts_with("!opencl.")
}
