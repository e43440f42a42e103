//! Keeps an MPI rank's report (the output of `sluice check` or `sluice trace`) from being lost when
//! its launcher, such as `mpirun`, kills the job.
//!
//! Once one rank fails, the launcher kills the process group of each of the others, within a
//! second. Two things keep their reports:
//!
//! - A rank that is about to fail first waits for the others on its machine to report. That barrier
//!   is a file lock on the launcher's directory under `/proc`, which all those ranks see: each
//!   holds it shared until it has reported, and the one that waits asks for it exclusively.
//! - In case the job is killed all the same, the command forks. The child, the *reporter*, leaves
//!   the process group, runs the program and reports. The parent only passes signals on, and ends
//!   as the reporter does.
//!
//! The `Supervisor` holds this command's signals blocked. Its `pause` sleeps briefly, and returns
//! whether a signal came.

use std::fs::{File, TryLockError};
use std::process::Command;
use std::time::{Duration, Instant};

use sluice_mpi::{Launcher, Rank};
use sluice_os::supervisor::{ProcessGroup, Supervisor};

use crate::failure::Failure;
use crate::terminal::say;

/// How long a rank whose program has failed waits for the others, which may be waiting for it.
const WAIT_AFTER_FAILURE: Duration = Duration::from_secs(3);

pub struct RankReporter {
    launchers_group: ProcessGroup,
    /// Each of the machine's ranks has a shared lock on this until it has reported.
    unreported: Option<File>,
}

impl RankReporter {
    /// Forks, and returns only in the child, which is the reporter.
    ///
    /// # Safety
    /// The process must have no other thread.
    pub unsafe fn fork_off(rank: Rank, supervisor: &Supervisor) -> Result<Self, Failure> {
        let directory = Launcher::find(rank).and_then(|it| File::open(it.directory()).ok());
        let unreported = directory.filter(|directory| directory.try_lock_shared().is_ok());
        // SAFETY: the caller vouches that there is no other thread.
        let launchers_group = unsafe { supervisor.leave_process_group() }
            .map_err(|cause| Failure::new(format!("cannot start a process: {cause}")))?;
        Ok(Self { launchers_group, unreported })
    }

    /// Has the program start in the original process group, where the launcher can still kill it.
    pub fn keep_in_launchers_group(&self, program: &mut Command) {
        self.launchers_group.admit(program);
    }

    /// Waits until the machine's other ranks have reported, or a signal comes.
    ///
    /// If the program has succeeded, the job would have gone on without Sluice, so the wait has no
    /// time limit.
    pub fn await_others(&self, supervisor: &Supervisor, has_succeeded: bool) {
        let Some(unreported) = &self.unreported else { return };
        let (start, mut has_said) = (Instant::now(), false);
        let _ = unreported.unlock();
        while matches!(unreported.try_lock(), Err(TryLockError::WouldBlock)) && !supervisor.pause()
        {
            if start.elapsed() > WAIT_AFTER_FAILURE {
                if !has_succeeded {
                    break;
                }
                if !has_said {
                    has_said = true;
                    say("sluice: waiting for the other ranks to report; interrupt to end them\n");
                }
            }
        }
        let _ = unreported.unlock();
    }
}
