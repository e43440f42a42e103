//! The `sluice` command.

mod driver;
mod failure;
mod run;

use std::process::ExitCode;

use clap::Parser;

/// Runs OpenCL programs, nested kernels included, on CPUs and NVIDIA GPUs.
#[derive(Parser)]
#[command(name = "sluice", version, after_long_help = settings_help())]
enum Command {
    /// Run a program with Sluice as its only OpenCL platform
    Run(run::Arguments),
}

fn settings_help() -> String {
    let mut text = String::from("Settings, from the environment:");
    for sluice_settings::Setting { name, values, default, help } in sluice_settings::TABLE {
        text += &format!("\n  {name}\n      {help}\n      Values: {values}. Default: {default}.");
    }
    text
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Run(arguments) => Err(run::run(arguments).unwrap_err()),
    };
    result.unwrap_or_else(failure::Failure::report)
}
