//! `sluice bench`, whose work is in `sluice-bench`.

use std::fmt::Display;
use std::path::Path;

use crate::failure::Failure;
use crate::{driver, output, settings};

pub fn run(arguments: &sluice_bench::Arguments) -> Result<(), Failure> {
    settings::read(&[])?;
    arguments.outputs().try_for_each(output::require_writable)?;
    sluice_bench::run(arguments, &driver::find()?).map_err(with_causes)
}

pub fn serve(directory: &Path) -> Result<(), Failure> {
    sluice_bench::serve(directory).map(|never| match never {}).map_err(with_causes)
}

fn with_causes(error: impl Display) -> Failure {
    Failure::new(format!("{error:#}"))
}
