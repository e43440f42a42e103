//! The `sluice` command: parses the command line, and hands each subcommand to its module.

#![deny(clippy::print_stdout, clippy::print_stderr, reason = "they panic on a closed pipe")]

mod bench;
mod build;
mod cache;
mod check;
mod compiler;
mod driver;
mod failure;
mod info;
mod install;
mod layered;
mod manuals;
mod merge;
mod output;
mod run;
mod settings;
mod terminal;
mod timeline;
mod trace;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

/// Runs OpenCL programs, nested kernels included, on CPUs and NVIDIA GPUs.
#[derive(Parser)]
#[command(name = "sluice", version, after_long_help = settings::help())]
enum Command {
    /// Run a program with Sluice as its only OpenCL platform
    Run(run::Arguments),
    /// Run a program, and write a timeline of its calls, commands and child kernels
    Trace(trace::Arguments),
    /// Join timelines, such as those of MPI ranks, into one
    Merge(merge::Arguments),
    /// Run a program, and report its mistakes with queues, events, memory and child kernels
    Check(check::Arguments),
    /// Compile a file with no host program, and say how its kernels were vectorised
    Build(build::Arguments),
    /// List the devices, and say why one is missing
    Info,
    /// Show the cache of compiled programs, or clear it
    Cache(cache::Arguments),
    /// Measure Sluice beside the other OpenCL drivers here
    Bench(sluice_bench::Arguments),
    /// Register the driver for every user and program, beside other vendors' drivers
    Install(install::Arguments),
    /// Undo `sluice install`
    Uninstall(install::Arguments),
    // For packaging: writes the man pages and shell completions.
    #[command(hide = true)]
    WriteManuals { share: PathBuf },
    // The child process in which `sluice bench` takes one measurement.
    #[command(name = sluice_bench::WORKER_COMMAND, hide = true)]
    BenchWorker { directory: PathBuf },
}

fn main() -> ExitCode {
    let command = Command::parse();
    // SAFETY: there is no other thread yet.
    unsafe { settings::warn_of_unknown() };
    let result = match command {
        Command::Run(arguments) => run::run(arguments).map(|never| match never {}),
        Command::Trace(arguments) => {
            return trace::run(&arguments).unwrap_or_else(terminal::report);
        }
        Command::Check(arguments) => {
            return check::run(&arguments).unwrap_or_else(terminal::report);
        }
        Command::Merge(arguments) => merge::run(&arguments),
        Command::Build(arguments) => build::run(arguments),
        Command::Info => info::print(),
        Command::Cache(arguments) => cache::run(&arguments),
        Command::Bench(arguments) => bench::run(&arguments),
        Command::Install(arguments) => install::install(&arguments),
        Command::Uninstall(arguments) => install::uninstall(&arguments),
        Command::WriteManuals { share } => manuals::write(&Command::command(), &share),
        Command::BenchWorker { directory } => bench::serve(&directory),
    };
    result.map_or_else(terminal::report, |()| ExitCode::SUCCESS)
}
