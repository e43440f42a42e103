//! `sluice bench`, which measures Sluice beside other OpenCL drivers. The work is in
//! `sluice-bench`, and this turns its errors into the command's.

use std::fmt::Display;
use std::path::Path;

use crate::failure::Failure;
use crate::{driver, output, settings};

pub fn run(arguments: &sluice_bench::Arguments) -> Result<(), Failure> {
    // A bad `SLUICE_*` variable or an unwritable output file is refused before anything is
    // measured.
    settings::read(&[])?;
    arguments.outputs().try_for_each(output::require_writable)?;
    // `driver::find` gives the path of Sluice's own driver library.
    sluice_bench::run(arguments, &driver::find()?).map_err(with_causes)
}

/// Runs as the hidden worker process, which takes one measurement.
pub fn serve(directory: &Path) -> Result<(), Failure> {
    sluice_bench::serve(directory).map(|never| match never {}).map_err(with_causes)
}

fn with_causes(error: impl Display) -> Failure {
    Failure::new(format!("{error:#}"))
}
