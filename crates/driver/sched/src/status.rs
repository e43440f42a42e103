//! A command's execution status, as `CL_EVENT_COMMAND_EXECUTION_STATUS` reports it.

use crate::Failure;

/// How far a command has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// It waits for others.
    Queued,
    /// Its device has it.
    Submitted,
    /// It is running.
    Running,
    /// It is over.
    Ended,
}

impl Stage {
    pub(crate) const ALL: [Self; 4] = [Self::Queued, Self::Submitted, Self::Running, Self::Ended];
}

/// A command's stage, or why it failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// All is well so far. [`Stage::Ended`] means complete.
    Reached(Stage),
    /// It has ended badly.
    Failed(Failure),
}
