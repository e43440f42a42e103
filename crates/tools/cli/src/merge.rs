//! `sluice merge`: joins timelines that `sluice trace` wrote, such as those of MPI ranks, into one.
//!
//! A `Scene` is one timeline in memory. On disk it is trace-event JSON or a web page.

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use sluice_os::file::Identity;
use sluice_timeline::{Merger, ReadError, Repeated, Scene};

use crate::failure::Failure;
use crate::terminal::say;
use crate::{output, timeline};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    destination: timeline::Destination,

    /// Files that `sluice trace` or `sluice merge` wrote, whether JSON or pages
    #[arg(required = true, value_name = "TIMELINE")]
    inputs: Vec<PathBuf>,
}

pub fn run(Arguments { destination, inputs }: &Arguments) -> Result<(), Failure> {
    let path = &destination.output;
    if let Some(output) = Identity::at(path)
        && inputs.iter().any(|input| Identity::at(input) == Some(output))
    {
        return Err(Failure::misuse(format!(
            "`{}` is both an input and the output; leave it out, or give another name to `-o`",
            path.display()
        )));
    }
    output::require_writable(path)?;

    let mut merger = Merger::default();
    for input in inputs {
        let scene = read(input).map_err(|cause| {
            Failure::found(format!("cannot merge `{}`: {cause}", input.display()))
        })?;
        merger.add(scene).map_err(|Repeated { name, earlier }| {
            let [one, other] = [&inputs[earlier], input].map(|path| path.display());
            Failure::found(format!("`{one}` and `{other}` both have the same run of {name}"))
        })?;
    }
    merger.warnings().iter().for_each(|warning| say(&format!("sluice: {warning}\n")));
    say(&timeline::write(&merger.finish(), path)?);
    Ok(())
}

fn read(path: &Path) -> Result<Scene, ReadError> {
    sluice_timeline::read(BufReader::new(File::open(path)?))
}
