//! Runs a program under Sluice's OpenCL loader layer, for `sluice check` and `sluice trace`.
//!
//! The layer is put in through the environment. Each of the program's processes then writes a
//! *journal*, a file of records, in a temporary directory, and these are read once the program has
//! ended.
//!
//! A `Supervisor` blocks this command's signals, so that it outlives the program and can report. In
//! an MPI job each process, or *rank*, has its own `sluice` command, and a `RankReporter` keeps
//! that rank's report from being lost when the launcher kills the job.

mod platform;
mod rank_reporter;
mod supervise;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};

use sluice_mpi::Rank;
use sluice_os::library::{PRELOAD_VARIABLE, can_preload};
use sluice_os::supervisor::{Supervisor, propagate_status};
use sluice_os::{file, process};
use sluice_record::journal::{self, Journal};
use sluice_record::{DRIVER_VARIABLE, LAYER_NAME, Mode};
use sluice_settings::{DeviceKind, name};
use tempfile::TempDir;

use self::rank_reporter::RankReporter;
use crate::failure::{self, Failure};
use crate::{driver, run, settings};

const PYOPENCL_NO_CACHE: &str = "PYOPENCL_NO_CACHE";

/// What to run, and on which driver.
#[derive(clap::Args)]
pub struct Program {
    /// Use another installed driver, given any part of its name, such as `pocl` or `nvidia`
    #[arg(long, value_name = "NAME")]
    platform: Option<String>,

    #[command(flatten)]
    run: run::Arguments,
}

/// A program that has ended.
pub struct Run {
    /// One for each process that used OpenCL.
    pub journals: Vec<Journal>,
    /// Whether some process could not record all that it did.
    pub has_loss: bool,
    status: ExitStatus,
    /// Why the wait for the program's processes was cut short, if it was.
    cut_short: Option<&'static str>,
    /// Whether its kernels ran on Sluice's CPU device alone.
    pub is_on_own_cpu: bool,
    /// For a rank of an MPI job, which keeps the signals blocked until it has reported.
    reporter: Option<(RankReporter, Supervisor)>,
}

impl Program {
    pub fn command_line(&self) -> String {
        self.run.command_line()
    }

    /// Runs the program to its end, with the layer in this `mode`. `wants_sources` says whether the
    /// sources of its kernels are of use even on another vendor's driver.
    pub fn run(&self, mode: Mode, wants_sources: bool) -> Result<Run, Failure> {
        let own_driver = driver::find()?;
        let supervisor = Supervisor::block_signals();
        let reporter = match Rank::current() {
            // SAFETY: the command starts no thread, and has loaded no driver that would, until
            // after this point.
            Some(rank) => Some(unsafe { RankReporter::fork_off(rank, &supervisor) }?),
            None => None,
        };
        let directory = TempDir::with_prefix("sluice-")
            .map_err(|cause| Failure::new(format!("cannot make a temporary directory: {cause}")))?;
        let layer = preloadable_path(own_driver.with_file_name(LAYER_NAME), directory.path())?;
        let driver = match &self.platform {
            Some(wanted) => platform::find(wanted, &own_driver)?,
            None => own_driver.clone(),
        };

        let mut flags = self.run.settings()?;
        if mode == Mode::Check && settings::read(&flags)?.device.is_none() {
            // The checks inside kernels run only on the CPU device.
            flags.push((name::DEVICE, "cpu".into()));
            // With no GPU, an unchecked program would see the CPU report itself as a CPU. This flag
            // keeps that so, where choosing the device would have it pose as a GPU too.
            if sluice_backends::gpus().is_err() {
                flags.push((sluice_settings::CPU_BY_DEFAULT, "1".into()));
            }
        }
        let is_on_own_cpu =
            driver == own_driver && settings::read(&flags)?.device == Some(DeviceKind::Cpu);

        let mut command = self.run.command(flags, &driver);
        add_layer(&mut command, &layer, &driver);
        for other in Mode::ALL {
            command.env_remove(other.variable());
        }
        command.env(mode.variable(), directory.path());
        // PyOpenCL would otherwise load binaries, which have no lines for checks or remarks to
        // cite. A trace leaves the user's own choice alone, since it is to time the program as it
        // is.
        let may_set = mode == Mode::Check || std::env::var_os(PYOPENCL_NO_CACHE).is_none();
        if may_set && (wants_sources || driver == own_driver) {
            command.env(PYOPENCL_NO_CACHE, "1");
        }
        if let Some(reporter) = &reporter {
            reporter.keep_in_launchers_group(&mut command);
        }
        let (status, cut_short) = supervise::run(&supervisor, &mut command, directory.path())?;
        let reporter = reporter.map(|reporter| (reporter, supervisor));
        let journals = Journal::all_in(directory.path())
            .map_err(|cause| Failure::new(format!("cannot read what was recorded: {cause}")))?;
        Ok(Run {
            journals,
            has_loss: journal::has_loss(directory.path()),
            status,
            cut_short,
            is_on_own_cpu,
            reporter,
        })
    }
}

impl Run {
    /// Why there is no journal, if there is none.
    pub fn why_unobserved(&self) -> Option<&'static str> {
        self.journals.is_empty().then_some(
            "the program did not use OpenCL, cleared its environment, or has a loader without \
             layers over a driver older than OpenCL 3.0",
        )
    }

    /// Why the journals stop short of the program's end, if they do.
    pub fn why_partial(&self) -> Option<String> {
        if self.has_loss {
            return Some("not all could be recorded; set `TMPDIR` to a disk with room".into());
        }
        match process::ending_signal(self.status) {
            Some(signal) => Some(format!("the program was ended by signal {signal}")),
            None => self.cut_short.map(String::from),
        }
    }

    /// Ends as the program did, by the same signal if one ended it, unless records were lost.
    pub fn exit(self) -> ExitCode {
        if self.has_loss {
            return self.fail(failure::OWN_ERROR);
        }
        if !self.status.success() {
            self.await_other_ranks();
        }
        propagate_status(self.status).into()
    }

    /// Ends with this status, whatever the program's was.
    pub fn fail(self, status: u8) -> ExitCode {
        self.await_other_ranks();
        status.into()
    }

    fn await_other_ranks(&self) {
        if let Some((reporter, supervisor)) = &self.reporter {
            reporter.await_others(supervisor, self.status.success());
        }
    }
}

/// Sets the variables through which the layer gets into the program, whichever loader that has.
fn add_layer(command: &mut Command, layer: &Path, driver: &Path) {
    let list = |first: &OsStr, rest: Option<OsString>| {
        let items = [Some(first), rest.as_deref().filter(|rest| !rest.is_empty())];
        items.into_iter().flatten().collect::<Vec<_>>().join(OsStr::new(":"))
    };
    // The layer is also preloaded, to intercept `free` and the starting of threads.
    // AddressSanitizer refuses to run behind a preloaded library, unless it is told not to look.
    let additions = [
        ("OPENCL_LAYERS", layer.as_os_str()),
        (PRELOAD_VARIABLE, layer.as_os_str()),
        ("ASAN_OPTIONS", OsStr::new("verify_asan_link_order=0")),
    ];
    for (variable, addition) in additions {
        command.env(variable, list(addition, std::env::var_os(variable)));
    }
    // A loader that has no layers is given the layer as if it were one more driver.
    command.env("OCL_ICD_FILENAMES", list(driver.as_os_str(), Some(layer.into())));
    command.env(DRIVER_VARIABLE, driver);
}

/// A path to the layer that `LD_PRELOAD` can hold: its own, or a link in `directory`.
fn preloadable_path(layer: PathBuf, directory: &Path) -> Result<PathBuf, Failure> {
    if !layer.exists() {
        return Err(Failure::new(format!(
            "the layer is not at `{}`; run `cargo build --release`, or unpack the whole bundle",
            layer.display()
        )));
    }
    let link = directory.join(LAYER_NAME);
    if can_preload(&layer) {
        Ok(layer)
    } else if can_preload(&link) {
        file::symlink(&layer, &link).map(|()| link).map_err(Failure::new)
    } else {
        Err(Failure::new("cannot preload the layer; set `TMPDIR` to a path with no space or colon"))
    }
}
