//! `sluice run`: runs a program with Sluice as its only OpenCL platform, by setting the variables
//! that ICD loaders read. `sluice check` and `sluice trace` take the same options.

use std::convert::Infallible;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use sluice_os::process;
use sluice_settings::{DeviceKind, name};

use crate::failure::Failure;
use crate::{driver, settings};

#[derive(clap::Args)]
#[group(skip)]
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

/// Settings for the program's environment.
pub type Flags = Vec<(&'static str, OsString)>;

impl Arguments {
    /// The program and its arguments, to be read by a person.
    pub fn command_line(&self) -> String {
        self.command.join(" ".as_ref()).to_string_lossy().into_owned()
    }

    /// The settings that the options give, as environment variables. It fails if any setting has
    /// a bad value, or asks for a GPU where there is none.
    pub fn settings(&self) -> Result<Flags, Failure> {
        let flags = [(name::DEVICE, &self.device), (name::PLATFORM_NAME, &self.platform_name)];
        let flags: Flags = flags
            .into_iter()
            .filter_map(|(name, value)| Some((name, value.as_ref()?.into())))
            .collect();
        if settings::read(&flags)?.device == Some(DeviceKind::Gpu) {
            sluice_backends::gpus()
                .map_err(|why| Failure::new(format!("there is no GPU: {why}")))?;
        }
        Ok(flags)
    }

    /// The program, with `driver` as its only OpenCL driver.
    pub fn command(&self, flags: Flags, driver: &Path) -> Command {
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]).envs(flags);
        // ocl-icd takes a library's path as `OCL_ICD_VENDORS`. The Khronos loader, which NVIDIA
        // ships, finds no directory there, and so has only `OCL_ICD_FILENAMES`. If a loader reads
        // both, the driver sees to it that the platform is listed only once.
        command.env("OCL_ICD_VENDORS", driver).env("OCL_ICD_FILENAMES", driver);
        command
    }
}

/// Becomes the program, so that signals, the terminal and the exit status are simply its own.
pub fn run(arguments: Arguments) -> Result<Infallible, Failure> {
    let mut command = arguments.command(arguments.settings()?, &driver::find()?);
    let cause = process::replace_with(&mut command);
    Err(Failure::cannot_run(arguments.command[0].display(), &cause))
}
