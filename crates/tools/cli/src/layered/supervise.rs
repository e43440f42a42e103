//! Runs the user's program to its end, and then waits for the *orphans*: the processes that it
//! started and that outlive it. Those may still be using OpenCL, and so adding to their *journals*,
//! the files in which the loader layer records each process.
//!
//! The `Supervisor` holds this command's signals blocked, and waits for its child processes. Its
//! `pause` sleeps briefly, and returns whether a signal came.

use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use sluice_os::process;
use sluice_os::supervisor::{Ending, Supervisor};
use sluice_record::journal;

use crate::failure::Failure;
use crate::terminal::say;

/// How long an orphan has to start using OpenCL.
const GRACE: Duration = Duration::from_secs(2);

/// Runs the program, whose processes put their journals in `directory`. Returns how it ended, and
/// why it may not have done all that it would have.
pub fn run(
    supervisor: &Supervisor,
    command: &mut Command,
    directory: &Path,
) -> Result<(ExitStatus, Option<&'static str>), Failure> {
    let Ending { status, was_interrupted } = supervisor
        .run(command)
        .map_err(|cause| Failure::cannot_run(command.get_program().display(), &cause))?;
    if was_interrupted {
        return Ok((status, Some("the program was interrupted")));
    }
    await_orphans(supervisor, directory);
    if supervisor.has_orphans() {
        return Ok((status, Some("a process that the program started is still running")));
    }
    Ok((status, None))
}

/// Waits for all orphans during [`GRACE`], and from then on only for those that have a journal. A
/// signal ends the wait.
fn await_orphans(supervisor: &Supervisor, directory: &Path) {
    let (start, mut has_said) = (Instant::now(), false);
    while supervisor.has_orphans() {
        if supervisor.pause() {
            return;
        }
        if start.elapsed() <= GRACE {
            continue;
        }
        let journals = journal::list(directory).unwrap_or_default();
        let Some(id) = journals.iter().map(|it| it.0).find(|&id| process::exists(id)) else {
            return;
        };
        if !has_said {
            say(&format!("sluice: waiting for process {id}; interrupt to report now\n"));
            has_said = true;
        }
    }
}
