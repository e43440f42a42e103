//! The front end: OpenCL C to a portable module.

mod arguments;
mod dialect;
mod files;
mod shim;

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
    /// `None` if the same files could give another result.
    pub dependencies: Option<Vec<Dependency>>,
}

/// Compiles `source`, which may include `headers` by name.
pub fn parse<'a>(
    source: &[u8],
    headers: impl Iterator<Item = (&'a OsStr, &'a [u8])>,
    options: &Options,
) -> Result<Parsed> {
    let mut files = Files::new(&files::source_path(options), source, headers);
    let mut dialect = Dialect::new(options);
    let mut warnings = String::new();
    files.check_size()?;
    let run = loop {
        let run = shim::run(&arguments::arguments(options, dialect)?, &mut files);
        files.check_size()?;
        match run.module.is_none().then(|| dialect.relax(&run.log)).flatten() {
            Some(_) if options.has("-w") => {}
            Some(warning) => warnings += &warning,
            None => break run,
        }
    };
    if let Some(module) = &run.module {
        portable::prepare(module, options, dialect.version);
    }
    Ok(Parsed {
        module: run.module,
        log: warnings + &run.log,
        dependencies: (!run.used_time).then(|| files.into_dependencies()),
    })
}
