//! Writes to standard output and standard error, without a panic if either has been closed.

use std::io::{self, Write};
use std::process::ExitCode;

use sluice_mpi::Rank;

use crate::failure::Failure;

/// Writes the result of a command that runs no program. A reader such as `head` may leave early.
pub fn print(text: &str) -> Result<(), Failure> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => Err(Failure::new(cause)),
        _ => Ok(()),
    }
}

/// Writes whole lines to standard error. In an MPI job each starts with its rank, since the lines
/// of several may be mixed.
pub fn say(lines: &str) {
    let text = match Rank::current() {
        Some(Rank { index, .. }) => {
            let marked = lines.lines().map(|line| format!("[rank {index}] {line}"));
            marked.map(|line| line.trim_end().to_owned() + "\n").collect()
        }
        None => lines.to_owned(),
    };
    // A closed standard error must not cost the files that are still to be written.
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Says why the command failed, and gives its exit status.
pub fn report(Failure { message, status }: Failure) -> ExitCode {
    say(&format!("sluice: {message}\n"));
    ExitCode::from(status)
}
