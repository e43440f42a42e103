//! `sluice run`.

use std::convert::Infallible;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;

use sluice_settings::{DeviceKind, name};

use crate::failure::Failure;
use crate::{driver, settings};

#[derive(clap::Args)]
pub struct Arguments {
    /// Show only this kind of device, and have it answer a request for any type
    #[arg(long, value_parser = ["cpu", "gpu"], ignore_case = true)]
    device: Option<String>,

    /// The platform's name, for programs that pick their vendor by name
    #[arg(long, value_name = "TEXT")]
    platform_name: Option<String>,

    /// The program, and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

/// Becomes the program, so that signals, the terminal and the exit status are simply its own.
pub fn run(arguments: Arguments) -> Result<Infallible, Failure> {
    let flags = [(name::DEVICE, arguments.device), (name::PLATFORM_NAME, arguments.platform_name)];
    let flags: Vec<(&str, OsString)> =
        flags.into_iter().filter_map(|(name, value)| Some((name, value?.into()))).collect();
    if settings::read(&flags)?.device == Some(DeviceKind::Gpu) {
        sluice_cuda::discover().map_err(|why| Failure::new(format!("there is no GPU: {why}")))?;
    }

    // ocl-icd takes a library's path as `OCL_ICD_VENDORS`. The Khronos loader, which NVIDIA ships,
    // finds no directory there, and so has only `OCL_ICD_FILENAMES`.
    let driver = driver::find()?;
    let program = &arguments.command[0];
    let cause = Command::new(program)
        .args(&arguments.command[1..])
        .envs(flags)
        .env("OCL_ICD_VENDORS", &driver)
        .env("OCL_ICD_FILENAMES", &driver)
        .exec();
    Err(Failure::cannot_run(program.display(), &cause))
}
