//! Why a build failed.

use std::fmt;

/// A message for the build log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(String);

/// The result of a step of a build.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// An error that the log shows as `error: {message}`.
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

impl From<sluice_llvm::Error> for Error {
    fn from(cause: sluice_llvm::Error) -> Self {
        Self(cause.to_string())
    }
}

impl From<sluice_elf::Error> for Error {
    fn from(cause: sluice_elf::Error) -> Self {
        Self(cause.to_string())
    }
}
