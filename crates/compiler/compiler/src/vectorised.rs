//! Optimisation remarks: why a kernel was not vectorised, or which of its lines are slow in vector
//! code. Kernels are vectorised across work-items, so each *lane* of a vector is one work-item.

use std::collections::BTreeSet;
use std::fmt;

/// The remarks on one kernel.
#[derive(Debug)]
pub struct Vectorised {
    /// Why it has only scalar code, if so.
    pub scalar_reason: Option<ScalarReason>,
    /// Empty unless the program has line tables.
    pub remarks: BTreeSet<Remark>,
}

/// Why a kernel runs as scalar code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScalarReason {
    /// A width of 1 was asked for, or the required work-group size is 1 in the vectorised
    /// dimension.
    Narrow,
    /// A loop may wait for another work-item of its own vector, and something between the loop and
    /// the write that it awaits cannot run lane by lane.
    MayWait,
    /// A value that differs between work-items has a type with no vector form.
    Aggregate,
    /// The private arrays are too large to have one for each lane.
    PrivateMemory,
    /// Most of the work would be done lane by lane.
    Slower,
}

impl fmt::Display for ScalarReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Narrow => "its items run one at a time",
            Self::MayWait => "a loop may wait for another work-item",
            Self::Aggregate => "it passes arrays or nested structs as values",
            Self::PrivateMemory => "its private arrays are too large",
            Self::Slower => "most of its work would be done lane by lane",
        })
    }
}

/// A line that vectors do not run at full speed.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Remark {
    pub file: String,
    pub line: u32,
    pub kind: RemarkKind,
}

/// What a line does that is slow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RemarkKind {
    Gather,
    Scatter,
    Branch,
    LoopExit,
    Atomic,
    Call,
    Serial,
}

impl fmt::Display for RemarkKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            RemarkKind::Gather => "gathers: each lane loads from its own address",
            RemarkKind::Scatter => "scatters: each lane stores to its own address",
            RemarkKind::Branch => "diverges: lanes may take different sides of a branch",
            RemarkKind::LoopExit => "diverges: lanes may leave a loop at different times",
            RemarkKind::Atomic => "runs an atomic lane by lane",
            RemarkKind::Serial => "runs a wait or a retry loop lane by lane",
            RemarkKind::Call => "runs a call lane by lane",
        })
    }
}
