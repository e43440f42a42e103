//! Supervises the user's program as a subreaper: waits for it and for the orphans that it leaves
//! behind, and passes signals on.
//!
//! Invariant: while the program runs, the signals that would end this command are blocked in all
//! its threads, and taken one at a time. So it lives to report on an interrupted program.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use libc::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};

use crate::failure::Failure;
use crate::terminal;

/// How long a process that outlives the program has to start using OpenCL.
const GRACE: Duration = Duration::from_secs(2);

/// Keeps the signals blocked. It must be made before any other thread.
pub struct BlockedSignals {
    blocked: libc::sigset_t,
    before: libc::sigset_t,
    /// What `SIGCHLD` did. While it is ignored, children leave no status.
    on_child: libc::sighandler_t,
}

impl BlockedSignals {
    pub fn block() -> Self {
        // SAFETY: an empty set is all zeros, and the calls touch only the sets and signals.
        unsafe {
            let mut signals: Self = std::mem::zeroed();
            for signal in [SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2] {
                libc::sigaddset(&mut signals.blocked, signal);
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, &signals.blocked, &mut signals.before);
            signals.on_child = libc::signal(SIGCHLD, libc::SIG_DFL);
            signals
        }
    }

    /// Runs the program, whose processes put their files of records in `directory`. Returns how it
    /// ended, and why it may not have done all that it would have.
    pub fn run(
        &self,
        command: &mut Command,
        directory: &Path,
    ) -> Result<(ExitStatus, Option<&'static str>), Failure> {
        let Self { before, on_child, .. } = *self;
        // SAFETY: these change only the state of signals and children, which a fork may do too.
        unsafe {
            libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1);
            command.pre_exec(move || {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                libc::signal(SIGCHLD, on_child);
                libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
                Ok(())
            });
        }
        let spawned = command.spawn().map(|child| child.id() as i32);
        let program = spawned
            .map_err(|cause| Failure::cannot_run(command.get_program().display(), &cause))?;
        let (status, is_interrupted) = self.forward_until_exit(program);
        if is_interrupted {
            return Ok((status, Some("the program was interrupted")));
        }
        self.await_orphans(directory);
        let is_any_left = reap(|_, _| {});
        Ok((status, is_any_left.then_some("a process that the program started is still running")))
    }

    /// Passes signals on to a child until it ends. Returns how, and whether it was asked to.
    pub fn forward_until_exit(&self, program: libc::pid_t) -> (ExitStatus, bool) {
        let (mut status, mut is_interrupted) = (None, false);
        loop {
            reap(|process, its| status = status.or((process == program).then_some(its)));
            if let Some(status) = status {
                return (status, is_interrupted);
            }
            let Some(signal) = self.next() else { continue };
            is_interrupted |= ![SIGUSR1, SIGUSR2].contains(&signal.si_signo);
            // The terminal's own signals have reached the program already.
            if signal.si_code != libc::SI_KERNEL {
                // SAFETY: the program has not been reaped, so the id is still its own.
                unsafe { libc::kill(program, signal.si_signo) };
            }
        }
    }

    /// Waits for the processes that outlive the program: all of them for a while, and then only
    /// those that are using OpenCL.
    fn await_orphans(&self, directory: &Path) {
        let (start, mut has_said) = (Instant::now(), false);
        while reap(|_, _| {}) && self.next().is_none() {
            if start.elapsed() > GRACE {
                let journals = sluice_record::journal::list(directory).unwrap_or_default();
                let is_alive = |process: &u32| Path::new(&format!("/proc/{process}")).exists();
                let Some(process) = journals.iter().map(|it| it.0).find(is_alive) else { break };
                if !std::mem::replace(&mut has_said, true) {
                    terminal::say(&format!(
                        "sluice: waiting for process {process}; interrupt to report now\n"
                    ));
                }
            }
        }
    }

    /// Waits briefly, or until a child ends. Returns any other signal that came.
    pub fn next(&self) -> Option<libc::siginfo_t> {
        let limit = libc::timespec { tv_sec: 0, tv_nsec: 200_000_000 };
        // SAFETY: it only fills `signal`, for which zeros are valid.
        unsafe {
            let mut signal = std::mem::zeroed();
            let number = libc::sigtimedwait(&self.blocked, &mut signal, &limit);
            (number > 0 && number != SIGCHLD).then_some(signal)
        }
    }
}

impl Drop for BlockedSignals {
    fn drop(&mut self) {
        let now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: they only read their arguments.
        unsafe {
            // `timeout` sends its signal twice, and the second may come after the program's end.
            while libc::sigtimedwait(&self.blocked, std::ptr::null_mut(), &now) > 0 {}
            libc::pthread_sigmask(libc::SIG_SETMASK, &self.before, std::ptr::null_mut());
        }
    }
}

/// Tells of each child that has ended. Returns whether any is left.
fn reap(mut ended: impl FnMut(i32, ExitStatus)) -> bool {
    loop {
        let mut status = 0;
        // SAFETY: it only fills `status`.
        match unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) } {
            process @ 1.. => ended(process, ExitStatus::from_raw(status)),
            result => return result == 0,
        }
    }
}

/// Returns the program's exit status, or dies of the signal that ended it.
pub fn propagate_status(status: ExitStatus) -> u8 {
    let Some(signal) = status.signal() else {
        return status.code().unwrap_or(1) as u8;
    };
    // SAFETY: these end the process, and leave no core dump beside the program's. An empty set is
    // all zeros.
    unsafe {
        let mut fatal = std::mem::zeroed();
        libc::sigaddset(&mut fatal, signal);
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        libc::signal(signal, libc::SIG_DFL);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &fatal, std::ptr::null_mut());
        libc::raise(signal);
    }
    128 + signal as u8
}
