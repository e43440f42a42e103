//! Supervises another program: starts it, passes signals on to it, and waits for it and for the
//! orphans that it leaves behind. This is for the `sluice` command, and never for the driver, since
//! it takes over the process's signals and all its children.
//!
//! Invariant: while a [`Supervisor`] exists, the signals that would end this process are blocked in
//! all its threads, and taken one at a time with `sigtimedwait`. So the process outlives a program
//! that is interrupted, and can report on it.
//!
//! The process is also a *subreaper*: Linux makes it the parent of any descendant whose own parent
//! has ended.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::{io, mem, ptr};

use libc::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};

use crate::process;

/// The longest that [`Supervisor::pause`] waits.
const PAUSE: libc::timespec = libc::timespec { tv_sec: 0, tv_nsec: 200_000_000 };

/// Holds back signals until it is dropped.
pub struct Supervisor {
    blocked: libc::sigset_t,
    /// What was blocked before, which the program inherits.
    original_mask: libc::sigset_t,
    /// What `SIGCHLD` did before, which the program inherits. If it was ignored, this process
    /// cannot go on ignoring it, since children then leave no status.
    original_on_child: libc::sighandler_t,
}

/// How a supervised program ended.
pub struct Ending {
    /// Its exit code, or the signal that ended it.
    pub status: ExitStatus,
    /// Whether something asked it to end, as Ctrl-C does.
    pub was_interrupted: bool,
}

/// A set of processes that can be signalled as one.
pub struct ProcessGroup(libc::pid_t);

impl Supervisor {
    /// Blocks the signals. Only threads that start later inherit that, so a signal that goes to an
    /// earlier one still ends the process.
    pub fn block_signals() -> Self {
        let blocked = signal_set(&[SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2]);
        let mut original_mask = signal_set(&[]);
        // SAFETY: the first call only reads one set and fills the other, and the second installs no
        // handler.
        let original_on_child = unsafe {
            libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut original_mask);
            libc::signal(SIGCHLD, libc::SIG_DFL)
        };
        Self { blocked, original_mask, original_on_child }
    }

    /// Runs a program to its end, and meanwhile passes signals on to it. It is killed if this
    /// process dies first. The only error is that it could not be started.
    pub fn run(&self, command: &mut Command) -> io::Result<Ending> {
        let Self { original_mask, original_on_child, .. } = *self;
        // SAFETY: the first call takes no pointer. The closure makes only system calls, which are
        // allowed between `fork` and `exec`, and puts back a disposition that this process had.
        unsafe {
            libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1);
            command.pre_exec(move || {
                process::end_with_parent();
                libc::signal(SIGCHLD, original_on_child);
                libc::pthread_sigmask(libc::SIG_SETMASK, &original_mask, ptr::null_mut());
                Ok(())
            });
        }
        let program = command.spawn()?.id().cast_signed();
        Ok(self.forward_until_exit(program))
    }

    /// Whether any process that the program started is still running.
    pub fn has_orphans(&self) -> bool {
        reap(|_, _| {})
    }

    /// Waits for a fraction of a second, or until a child ends or a signal comes. Returns whether a
    /// signal came.
    pub fn pause(&self) -> bool {
        self.next_signal().is_some()
    }

    /// Goes on in a new process, outside this one's process group, so that it survives a kill of
    /// that group. Returns the group that it has left.
    ///
    /// The original process stays behind, for its parent to wait for. It passes signals on, and
    /// ends as the new one does. If it is killed, the new one gets `SIGTERM`.
    ///
    /// # Safety
    /// The process must have no other thread, since a fork copies only the caller.
    pub unsafe fn leave_process_group(&self) -> io::Result<ProcessGroup> {
        // SAFETY: there is one thread, so the child may do anything. No call takes a pointer.
        unsafe {
            let group = ProcessGroup(libc::getpgrp());
            match libc::fork() {
                0 => {
                    libc::setpgid(0, 0);
                    libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM);
                    Ok(group)
                }
                child @ 1.. => {
                    let Ending { status, .. } = self.forward_until_exit(child);
                    std::process::exit(propagate_status(status).into())
                }
                _ => Err(io::Error::last_os_error()),
            }
        }
    }

    /// Passes signals on to `child` until it ends.
    fn forward_until_exit(&self, child: libc::pid_t) -> Ending {
        let mut was_interrupted = false;
        loop {
            let mut childs_status = None;
            reap(|process, status| {
                if process == child {
                    childs_status = Some(status);
                }
            });
            if let Some(status) = childs_status {
                return Ending { status, was_interrupted };
            }
            let Some(signal) = self.next_signal() else { continue };
            was_interrupted |= ![SIGUSR1, SIGUSR2].contains(&signal.si_signo);
            // The terminal's own signals go to the whole group, so the child has had them already.
            if signal.si_code != libc::SI_KERNEL {
                // SAFETY: the child has not been reaped, so the id is still its own.
                unsafe { libc::kill(child, signal.si_signo) };
            }
        }
    }

    /// Waits for one of the blocked signals, for at most [`PAUSE`]. Returns any but `SIGCHLD`.
    fn next_signal(&self) -> Option<libc::siginfo_t> {
        // SAFETY: the call only fills `signal`, for which zeros are valid.
        unsafe {
            let mut signal = mem::zeroed();
            let number = libc::sigtimedwait(&self.blocked, &mut signal, &PAUSE);
            (number > 0 && number != SIGCHLD).then_some(signal)
        }
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        let no_wait = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the calls only read their arguments.
        unsafe {
            // Pending signals are discarded. The `timeout` command sends its signal twice, and the
            // second may come after the program's end.
            while libc::sigtimedwait(&self.blocked, ptr::null_mut(), &no_wait) > 0 {}
            libc::pthread_sigmask(libc::SIG_SETMASK, &self.original_mask, ptr::null_mut());
        }
    }
}

impl ProcessGroup {
    /// Has the program of `command` start in this group.
    pub fn admit(&self, command: &mut Command) {
        command.process_group(self.0);
    }
}

/// Returns a program's exit code, for this process to exit with. If a signal ended the program,
/// this process dies of the same one instead, so that its parent sees no difference.
pub fn propagate_status(status: ExitStatus) -> u8 {
    let Some(signal) = status.signal() else {
        return status.code().unwrap_or(1) as u8;
    };
    // SAFETY: the calls only read the set, and install no handler.
    unsafe {
        // A core dump of this process could replace the program's.
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        libc::signal(signal, libc::SIG_DFL);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &signal_set(&[signal]), ptr::null_mut());
        libc::raise(signal);
    }
    // The first process of a container survives its own signals. It then exits with the code that a
    // shell gives for death by that signal.
    128 + signal as u8
}

/// Collects each child that has ended, and calls `ended` with its id and status. Returns whether
/// any child is still running.
fn reap(mut ended: impl FnMut(libc::pid_t, ExitStatus)) -> bool {
    loop {
        let mut status = 0;
        // SAFETY: the call only fills `status`.
        match unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) } {
            process @ 1.. => ended(process, ExitStatus::from_raw(status)),
            result => return result == 0,
        }
    }
}

fn signal_set(signals: &[i32]) -> libc::sigset_t {
    // SAFETY: zeros are the empty set, and the calls only change that set.
    unsafe {
        let mut set = mem::zeroed();
        for &signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}
