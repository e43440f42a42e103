//! The states of processes, and how they ended.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

/// Whether this process lives on without its first thread, as after `pthread_exit` from `main`.
pub fn has_main_thread_ended() -> bool {
    // Linux then shows the process as a zombie.
    state("self") == Some(b'Z')
}

/// Whether a process was ended by `SIGKILL`, as when the system is out of memory.
pub fn was_killed(status: ExitStatus) -> bool {
    status.signal() == Some(libc::SIGKILL)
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
