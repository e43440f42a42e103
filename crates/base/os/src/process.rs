//! The lifetimes of processes: whether one is running, how it ended, and ways to end this one.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::{fs, io};

use rustix::process::{Signal, set_parent_process_death_signal};

/// Ends this process with `status`, and runs no destructor or exit handler. So it does not matter
/// what other threads are doing, and a signal handler may call it.
pub fn exit_at_once(status: u8) -> ! {
    // SAFETY: the call takes no pointer, and does not return.
    unsafe { libc::_exit(status.into()) }
}

/// Replaces this process with the program of `command`. It returns only if that could not start.
pub fn replace_with(command: &mut Command) -> io::Error {
    let cause = command.exec();
    // `exec` has given `SIGPIPE` its default back, and the error may be written to a closed pipe.
    // SAFETY: ignoring a signal installs no handler.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
    cause
}

/// Has the system kill this process when the thread that started it ends. If that thread has ended
/// already, nothing happens. This allocates nothing, so it may be called between `fork` and `exec`.
pub fn end_with_parent() {
    let _ = set_parent_process_death_signal(Some(Signal::KILL));
}

/// Whether there is a process with this id. One that has ended counts until its parent has waited
/// for it.
pub fn exists(process: u32) -> bool {
    // SAFETY: signal 0 is not sent, and only tests the id.
    let result = unsafe { libc::kill(process.cast_signed(), 0) };
    result == 0 || io::Error::last_os_error().raw_os_error() != Some(libc::ESRCH)
}

/// Whether any process has `text` in its environment, or in the path of a file that it has mapped.
/// Other users' processes cannot be read, and do not count.
pub fn any_mentions(text: &str) -> io::Result<bool> {
    let has_it =
        |file| fs::read(file).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text));
    let mut processes = fs::read_dir("/proc")?.flatten().map(|entry| entry.path());
    Ok(processes.any(|process| has_it(process.join("environ")) || has_it(process.join("maps"))))
}

/// Whether this process lives on without its first thread, as after `pthread_exit` from `main`.
pub fn has_main_thread_ended() -> bool {
    // Linux then shows the process as a zombie.
    state("self") == Some(b'Z')
}

/// The number of the signal that ended a process, or `None` if it exited by itself.
pub fn ending_signal(status: ExitStatus) -> Option<i32> {
    status.signal()
}

/// Whether a signal or a debugger has stopped the process with this id.
pub(crate) fn is_stopped(process: i32) -> bool {
    matches!(state(&process.to_string()), Some(b'T' | b't'))
}

/// The letter for the state of the process that has this name under `/proc`.
fn state(process: &str) -> Option<u8> {
    // A space and the state follow the program's name, which is in brackets and may hold any bytes.
    let line = fs::read(format!("/proc/{process}/stat")).ok()?;
    line.rsplit(|&byte| byte == b')').next()?.get(1).copied()
}
