//! The front end: runs Clang to turn OpenCL C into a *portable module*, which is LLVM IR that is
//! not yet specific to a device.
//!
//! Programs rely on other compilers' leniency. So if Clang refuses one, a breadth-first search
//! tries other *dialects*: later versions of the language, and departures from the standard.

mod arguments;
mod dialect;
mod files;
mod shim;

use std::collections::VecDeque;
use std::ffi::OsStr;

use sluice_abi::compile::{Dependency, Options};

use crate::ir::Module;
use crate::{Result, portable};
use dialect::Dialect;
use files::Files;
pub use files::SOURCE;

/// What the front end made of a program.
pub struct Parsed {
    /// `None` if the log holds errors.
    pub module: Option<Module>,
    pub log: String,
    /// The files that were sought on the disk. `None` if the result must not be cached, because the
    /// program uses `__DATE__` or `__TIME__`.
    pub dependencies: Option<Vec<Dependency>>,
}

/// Compiles `source`, which may include `headers` by name.
pub fn parse<'a>(
    source: &[u8],
    headers: impl Iterator<Item = (&'a OsStr, &'a [u8])>,
    options: &Options,
) -> Result<Parsed> {
    let mut files = Files::new(&files::source_path(options), source, headers);
    files.check_size()?;
    let Attempt { dialect, warnings, run } = try_dialects(options, &mut files)?;
    if let Some(module) = &run.module {
        portable::prepare(module, options, dialect.version);
    }
    Ok(Parsed {
        module: run.module,
        log: if options.has("-w") { run.log } else { warnings + &run.log },
        dependencies: (!run.used_time).then(|| files.into_dependencies()),
    })
}

/// One run of Clang.
struct Attempt {
    dialect: Dialect,
    /// What the program is told about needing that dialect.
    warnings: String,
    run: shim::Run,
}

/// Searches breadth first from the standard dialect, and returns the first attempt that succeeds.
/// If none does, it returns the one whose errors are likeliest to be the program's real ones.
fn try_dialects(options: &Options, files: &mut Files) -> Result<Attempt> {
    let mut pending = VecDeque::from([(Dialect::new(options), String::new())]);
    let mut failed: Vec<Attempt> = Vec::new();
    while let Some((dialect, warnings)) = pending.pop_front() {
        if failed.iter().any(|attempt| attempt.dialect == dialect) {
            continue;
        }
        let arguments = arguments::arguments(options, dialect)?;
        let run = shim::run(&arguments, dialect.older_keywords, files);
        files.check_size()?;
        if run.module.is_some() {
            return Ok(Attempt { dialect, warnings, run });
        }
        for (relaxed, warning) in dialect.relaxations(&run.log) {
            pending.push_back((relaxed, warnings.clone() + &warning));
        }
        failed.push(Attempt { dialect, warnings, run });
    }
    let best =
        failed.into_iter().min_by_key(|attempt| attempt.dialect.failure_rank(&attempt.run.log));
    Ok(best.expect("the standard dialect is tried"))
}
