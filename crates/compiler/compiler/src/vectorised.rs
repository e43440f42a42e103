//! What the author of a kernel may want to know of how it was vectorised.

use std::collections::BTreeSet;
use std::fmt;

/// What became of one kernel.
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
    /// A width of 1 was asked for, or a group of one column is required.
    Narrow,
    /// A loop has several entries.
    Irreducible,
    /// A loop may wait for another work-item, which in a vector would never get its turn.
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
            Self::Irreducible => "a loop has several entries",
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
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match self.kind {
            RemarkKind::Gather => "gathers: each lane loads from its own address",
            RemarkKind::Scatter => "scatters: each lane stores to its own address",
            RemarkKind::Branch => "diverges: lanes may take different sides of a branch",
            RemarkKind::LoopExit => "diverges: lanes may leave a loop at different times",
            RemarkKind::Atomic => "runs an atomic lane by lane",
            RemarkKind::Call => "runs a call lane by lane",
        };
        write!(f, "{}:{}: {text}", self.file, self.line)
    }
}
