//! Keeps an MPI rank's report from being lost when its launcher, such as `mpirun`, kills the job.
//!
//! Once one rank fails, the launcher kills the process group of each of the others, within a
//! second. Two things keep their reports:
//!
//! - A rank that is about to fail first waits for the others on its machine to report. That barrier
//!   is a file lock on the launcher's directory.
//! - In case it cannot, the command forks. The child, the *reporter*, leaves the process group,
//!   runs the program and reports. The parent only passes signals on, and ends as the reporter
//!   does.

use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};

use sluice_mpi::{Launcher, Rank};

use super::supervise::{self, BlockedSignals};
use crate::failure::Failure;
use crate::terminal::say;

/// How long a rank whose program has failed waits for the others, which may be waiting for it.
const WAIT_AFTER_FAILURE: Duration = Duration::from_secs(3);

pub struct RankReporter {
    launchers_group: libc::pid_t,
    /// Each of the machine's ranks has a shared lock on this until it has reported.
    unreported: Option<File>,
}

impl RankReporter {
    /// Forks, and returns only in the child, which is the reporter. There must be no other thread
    /// yet.
    pub fn fork_off(rank: Rank, signals: &BlockedSignals) -> Result<Self, Failure> {
        let directory = Launcher::find(rank).and_then(|it| File::open(it.directory()).ok());
        let unreported = directory.filter(|directory| directory.try_lock_shared().is_ok());
        // SAFETY: there is one thread, so the child may do anything. No call takes a pointer.
        let launchers_group = unsafe {
            let group = libc::getpgrp();
            match libc::fork() {
                0 => {}
                reporter @ 1.. => {
                    let (status, _) = signals.forward_until_exit(reporter);
                    std::process::exit(supervise::propagate_status(status).into());
                }
                _ => {
                    let cause = io::Error::last_os_error();
                    return Err(Failure::new(format!("cannot start a process: {cause}")));
                }
            }
            libc::setpgid(0, 0);
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM);
            group
        };
        Ok(Self { launchers_group, unreported })
    }

    /// Has the program start in the original process group, where the launcher can still kill it.
    pub fn keep_in_launchers_group(&self, program: &mut Command) {
        program.process_group(self.launchers_group);
    }

    /// Waits until the machine's other ranks have reported, or a signal comes.
    ///
    /// If the program has succeeded, the job would have gone on without Sluice, so the wait has no
    /// time limit.
    pub fn await_others(&self, signals: &BlockedSignals, has_succeeded: bool) {
        let Some(unreported) = &self.unreported else { return };
        let (start, mut has_said) = (Instant::now(), false);
        let _ = unreported.unlock();
        while matches!(unreported.try_lock(), Err(TryLockError::WouldBlock))
            && signals.next().is_none()
        {
            if start.elapsed() > WAIT_AFTER_FAILURE {
                if !has_succeeded {
                    break;
                } else if !std::mem::replace(&mut has_said, true) {
                    say("sluice: waiting for the other ranks to report; interrupt to end them\n");
                }
            }
        }
        let _ = unreported.unlock();
    }
}
