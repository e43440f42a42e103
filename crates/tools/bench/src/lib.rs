//! `sluice bench`: measures Sluice beside other drivers, with nothing but the OpenCL API.
//!
//! The command's own process never loads a driver. It lists the [`cases`], finds the [`drivers`],
//! and in alternating [`rounds`] starts a [`worker`] for each case on each device. The worker runs
//! one of the [`probes`]. So a driver that hangs or crashes costs one cell of the [`report`].
//!
//! A *case* is one benchmark, and its *probe* is the code that measures it. A *worker* is a child
//! process that loads one driver. Sluice's *peers* are the other drivers, and a *workload* is a
//! benchmark that is one file of OpenCL C.

#![deny(clippy::print_stdout, clippy::print_stderr, reason = "they panic on a closed pipe")]

mod cases;
mod cl;
mod device;
mod drivers;
mod no_figure;
mod probes;
mod report;
mod rounds;
mod statistics;
mod worker;
mod workload;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::cases::Group;
use crate::device::Kind;
pub use crate::drivers::installed as installed_drivers;
pub use crate::worker::{COMMAND as WORKER_COMMAND, serve};

/// What to measure, and where the results go.
#[derive(clap::Args)]
pub struct Arguments {
    /// The groups of cases to run [default: costs and nested]
    #[arg(value_name = "GROUP", value_delimiter = ',')]
    groups: Vec<Group>,

    /// Run only the cases whose names contain this, from any group if none is named
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,

    /// Measure only this kind of device
    #[arg(long, ignore_case = true)]
    device: Option<Kind>,

    /// Time a workload of your own, in the format of docs/performance.md
    #[arg(long, value_name = "FILE.cl", num_args = 1..)]
    workload: Vec<PathBuf>,

    /// Add a driver that is not installed: its library, its .icd file, or a directory of those
    /// files
    #[arg(long, value_name = "PATH")]
    peer: Vec<PathBuf>,

    /// How many times to take each figure; the median is shown
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,

    /// How long a case may take before it counts as hung; cases of a million or more get ten times
    /// that
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    time_limit: u32,

    /// Write the results as JSON: to FILE, or else in place of the table
    #[arg(long, value_name = "FILE")]
    json: Option<Option<PathBuf>>,

    /// Draw the speed-ups as a chart
    #[arg(long, value_name = "FILE.svg")]
    chart: Option<PathBuf>,
}

impl Arguments {
    /// The files that [`run`] will write.
    pub fn outputs(&self) -> impl Iterator<Item = &Path> {
        self.json.iter().flatten().chain(&self.chart).map(PathBuf::as_path)
    }
}

/// Runs the benchmarks on the Sluice in the library `sluice`, and on its peers.
///
/// It fails, after reporting, if a case failed on Sluice. A peer's failure is only a result.
pub fn run(arguments: &Arguments, sluice: &Path) -> Result<()> {
    let Arguments { groups, only, workload, json, chart, .. } = arguments;
    let cases = cases::select(groups, only, workload)?;
    let json_file = json.as_ref().and_then(Option::as_ref);

    let time_limit = Duration::from_secs(arguments.time_limit.into());
    let devices = drivers::find_devices(sluice, &arguments.peer, arguments.device, time_limit)?;
    // The files are still wanted if standard output fails, so its first error is kept for later.
    let (wants_table, mut printed) = (*json != Some(None), Ok(()));
    let report = rounds::measure(&cases, &devices, arguments.rounds, time_limit, |line| {
        if wants_table && printed.is_ok() {
            printed = writeln!(io::stdout(), "{line}");
        }
    });
    ensure!(!report.sections.is_empty(), "none of those cases suits the devices here");

    let as_json = serde_json::to_string_pretty(&report)? + "\n";
    if !wants_table {
        printed = io::stdout().write_all(as_json.as_bytes());
    }
    json_file.map_or(Ok(()), |path| write(path, &as_json))?;
    chart.as_ref().map_or(Ok(()), |path| write(path, &report::chart(&report)))?;
    match printed {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => return Err(cause.into()),
        _ => {}
    }

    let failed = report.failed_on_sluice();
    ensure!(failed.is_empty(), "Sluice failed in `{}`", failed.join("`, `"));
    Ok(())
}

fn write(path: &Path, text: &str) -> Result<()> {
    std::fs::write(path, text).with_context(|| format!("cannot write `{}`", path.display()))
}
