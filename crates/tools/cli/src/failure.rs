//! The `sluice` command's error type: a message, and the exit status that goes with its cause.

use std::fmt::Display;
use std::io;

/// The exit status when Sluice itself cannot do its work.
pub const OWN_ERROR: u8 = 125;

/// A message, and an exit status. Those from 125 up are the same as `env` would give.
#[derive(Debug)]
pub struct Failure {
    pub message: String,
    pub status: u8,
}

impl Failure {
    /// Sluice itself cannot go on.
    pub fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), status: OWN_ERROR }
    }

    /// The command did its work, and found a fault in what it was given.
    pub fn found(message: impl Display) -> Self {
        Self { message: message.to_string(), status: 1 }
    }

    /// The command line is wrong.
    pub fn misuse(message: impl Display) -> Self {
        Self { message: message.to_string(), status: 2 }
    }

    /// The user's program could not be started.
    pub fn cannot_run(program: impl Display, cause: &io::Error) -> Self {
        let status = if cause.kind() == io::ErrorKind::NotFound { 127 } else { 126 };
        Self { message: format!("cannot run `{program}`: {cause}"), status }
    }
}
