//! The *worker*: a child process that loads one driver and takes one measurement, so that a hang or
//! a crash costs only that. This has both the parent's side and the worker's.
//!
//! The request and the reply are files, since drivers and kernels print what they like.

use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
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

pub fn measure(device: &Device, probe: &Probe, time_limit: Duration) -> Result<Figure, NoFigure> {
    let mut command = Command::new(own_program()?);
    match device.tool {
        Some(Tool::Trace) => command.args(["trace", "-o", "/dev/null", "--"]).arg(own_program()?),
        Some(Tool::Check) => command.args(["check", "--"]).arg(own_program()?),
        None => &mut command,
    };
    if *probe == Probe::PendingChild {
        command.env(name::CHILD_MEMORY, probes::CHILD_MEMORY.to_string());
    }
    ask(command, &device.library, &Request::Measure(device.place, probe.clone()), time_limit)
}

fn own_program() -> Result<std::path::PathBuf, NoFigure> {
    std::env::current_exe().map_err(|cause| failed(cause.into()))
}

fn failed(error: anyhow::Error) -> NoFigure {
    error.downcast().unwrap_or_else(|error| NoFigure::Failed(format!("{error:#}")))
}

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
        // Each of the two common loaders reads one of these, as in `sluice run`.
        command.env("OCL_ICD_VENDORS", library).env("OCL_ICD_FILENAMES", library);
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
        let ending = status.signal().map_or(status.to_string(), |it| format!("signal {it}"));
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
    // SAFETY: the call takes no pointers. It keeps a hung worker from outliving the command.
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
    let reply = match serde_json::from_slice(&fs::read(directory.join(REQUEST))?)? {
        Request::Describe(kinds) => serde_json::to_vec(&cl::describe(&kinds).map_err(failed)),
        Request::Measure(place, probe) => serde_json::to_vec(&probe.run(place).map_err(failed)),
    };
    fs::write(directory.join(REPLY), reply?)?;
    // SAFETY: `_exit` is always sound. Drivers are not timed on how they take themselves down.
    unsafe { libc::_exit(0) }
}
