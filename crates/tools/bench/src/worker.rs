//! The *worker*: a child process that loads one driver and takes one measurement, so that a hang or
//! a crash costs only that. This has both the parent's side and the worker's.
//!
//! The request and the reply are files, since drivers and kernels print what they like.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sluice_os::file::NULL_DEVICE;
use sluice_os::process;
use sluice_settings::name;
use wait_timeout::ChildExt;

use crate::cl;
use crate::device::{Description, Device, DeviceLocation, Kind, Tool};
use crate::no_figure::NoFigure;
use crate::probes::{self, Figure, Probe};

/// The hidden subcommand of `sluice` that calls [`serve`].
pub const COMMAND: &str = "bench-worker";

const REQUEST: &str = "request.json";
const REPLY: &str = "reply.json";
const LOG: &str = "log";

#[derive(Serialize, Deserialize)]
enum Request {
    Describe(Vec<Kind>),
    Measure(DeviceLocation, Probe),
}

/// The devices of those `kinds` that the driver in `library` has.
pub fn describe(
    library: &Path,
    kinds: &[Kind],
    time_limit: Duration,
) -> Result<Vec<(DeviceLocation, Description)>, NoFigure> {
    ask(Command::new(own_program()?), library, &Request::Describe(kinds.to_vec()), time_limit)
}

/// Has a worker take one measurement, the `probe`, on `device`. If the device names one of Sluice's
/// tools, whose cost is being measured, the worker runs under `sluice trace` or `sluice check`.
pub fn measure(device: &Device, probe: &Probe, time_limit: Duration) -> Result<Figure, NoFigure> {
    let mut command = Command::new(own_program()?);
    match device.tool {
        Some(Tool::Trace) => command.args(["trace", "-o", NULL_DEVICE, "--"]).arg(own_program()?),
        Some(Tool::Check) => command.args(["check", "--"]).arg(own_program()?),
        None => &mut command,
    };
    // This probe measures the memory of kernels enqueued on the device. On a GPU it does so as a
    // share of Sluice's cap on that memory, so the cap must be known.
    if *probe == Probe::PendingChild {
        command.env(name::CHILD_MEMORY, probes::CHILD_MEMORY.to_string());
    }
    ask(command, &device.library, &Request::Measure(device.place, probe.clone()), time_limit)
}

fn own_program() -> Result<std::path::PathBuf, NoFigure> {
    std::env::current_exe().map_err(|cause| failed(cause.into()))
}

/// Turns an error into the reason why a measurement has no figure.
fn failed(error: anyhow::Error) -> NoFigure {
    error.downcast().unwrap_or_else(|error| NoFigure::Failed(format!("{error:#}")))
}

/// Starts a worker with `command`, shows it only the driver in `library`, and returns its reply.
fn ask<T: DeserializeOwned>(
    mut command: Command,
    library: &Path,
    request: &Request,
    time_limit: Duration,
) -> Result<T, NoFigure> {
    let mut run_worker = || -> Result<T> {
        let directory = tempfile::tempdir().context("cannot make a temporary directory")?;
        let path = |name| directory.path().join(name);
        fs::write(path(REQUEST), serde_json::to_vec(request)?)?;
        // ocl-icd reads the first of these, and the loader of Khronos the second.
        command.env("OCL_ICD_VENDORS", library).env("OCL_ICD_FILENAMES", library);
        // These settings of the user's would change which devices Sluice shows, and its name.
        command.env_remove(name::DEVICE).env_remove(name::PLATFORM_NAME);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(path(LOG))?);
        let mut worker = command.arg(COMMAND).arg(directory.path()).spawn()?;

        let Some(status) = worker.wait_timeout(time_limit)? else {
            worker.kill()?;
            // A process that is stuck in a GPU's kernel module may never be reaped.
            worker.wait_timeout(time_limit)?;
            Err(NoFigure::Hung(format!("no result in {} s", time_limit.as_secs())))?
        };
        if let Ok(reply) = fs::read(path(REPLY)) {
            return Ok(serde_json::from_slice::<Result<T, NoFigure>>(&reply)??);
        }
        let ending = match process::ending_signal(status) {
            Some(signal) => format!("signal {signal}"),
            None => status.to_string(),
        };
        let log = fs::read(path(LOG))?;
        Err(NoFigure::Crashed(match String::from_utf8_lossy(&log).trim().lines().next_back() {
            Some(last_line) => format!("{ending}, after `{}`", last_line.trim()),
            None => ending,
        }))?
    };
    run_worker().map_err(failed)
}

/// Answers the request in `directory`, and ends the process.
pub fn serve(directory: &Path) -> Result<std::convert::Infallible> {
    // A hung worker must not outlive the command.
    process::end_with_parent();
    let reply = match serde_json::from_slice(&fs::read(directory.join(REQUEST))?)? {
        Request::Describe(kinds) => serde_json::to_vec(&cl::describe(&kinds).map_err(failed)),
        Request::Measure(place, probe) => serde_json::to_vec(&probe.run(place).map_err(failed)),
    };
    fs::write(directory.join(REPLY), reply?)?;
    // A driver's exit handlers may be slow or hang, and are not what is measured.
    process::exit_at_once(0)
}
