//! The records that the loader layer writes for `sluice check`, in each process's *journal* file:
//! mistakes, where they were made, and what went unchecked.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};
use sluice_abi::{observe, place};

/// One entry of a journal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Record {
    /// The description of a mistake, under an id of this journal. A later one replaces it.
    Finding(u64, Finding),
    /// A change in how often a mistake was made. One whose changes add up to 0 was withdrawn.
    Count(u64, i64),
    /// Something that went unchecked, for the summary, and the first place where it did.
    Notice(String, Option<Place>),
    /// Something for the summary that is neither a mistake nor a gap in the check.
    Remark(String),
    /// The process has called `exit`, and the checker has made its final checks.
    Exit,
}

/// The sorts of mistake.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Kind {
    /// The source of a non-blocking write is changed or freed too soon.
    HostMemoryReused,
    /// The target of a non-blocking read is used too soon.
    HostReadTooEarly,
    /// Nothing orders two commands that conflict.
    MissingDependency,
    /// The program awaits work that it never flushed.
    MissingFlush,
    /// Every thread waits for a user event that none can set.
    Deadlock,
    /// A mistake inside a kernel, which Sluice's CPU device finds as it runs the kernel.
    Kernel(observe::Kind),
}

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 15] = [
        Self::HostMemoryReused,
        Self::HostReadTooEarly,
        Self::MissingDependency,
        Self::MissingFlush,
        Self::Deadlock,
        Self::Kernel(observe::Kind::ChildResultRace),
        Self::Kernel(observe::Kind::DeviceEventMisuse),
        Self::Kernel(observe::Kind::UnportableQueueSize),
        Self::Kernel(observe::Kind::SuspectRange),
        Self::Kernel(observe::Kind::OutOfBounds),
        Self::Kernel(observe::Kind::WorkItemRace),
        Self::Kernel(observe::Kind::BarrierDivergence),
        Self::Kernel(observe::Kind::UninitialisedRead),
        Self::Kernel(observe::Kind::EndlessLoop),
        Self::Kernel(observe::Kind::EnqueueRefused),
    ];

    /// Whether a finding of this kind may be taken back.
    pub fn may_be_withdrawn(self) -> bool {
        !matches!(self, Self::Kernel(kind) if kind != observe::Kind::EndlessLoop)
    }

    /// What users call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::HostMemoryReused => "host-memory-reused",
            Self::HostReadTooEarly => "host-read-too-early",
            Self::MissingDependency => "missing-dependency",
            Self::MissingFlush => "missing-flush",
            Self::Deadlock => "deadlock",
            Self::Kernel(kind) => kind.name(),
        }
    }
}

/// One mistake.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// What sort it is.
    pub kind: Kind,
    /// Given by the CPU device: the same for one mistake in every process.
    pub key: Option<u64>,
    /// What happened, in one line.
    pub message: String,
    /// Where, the main place first, each with a few words on what happens there.
    pub places: Vec<(Place, String)>,
    /// The fix.
    pub help: String,
}

/// A place in the program.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Place {
    /// A host thread's stack, the innermost frame first.
    Host(Vec<Frame>),
    /// Kernel source.
    Kernel(place::Place),
}

/// One frame of a stack.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Frame {
    /// Machine code.
    Native {
        /// The path of the program or library.
        module: OsString,
        /// An address within the instruction, as the module's own file numbers them.
        address: u64,
    },
    /// Python.
    Script(ScriptLine),
}

/// A line of Python.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ScriptLine {
    /// As the interpreter has it.
    pub file: OsString,
    /// From 1.
    pub line: u32,
    /// The function that it is in.
    pub function: String,
}
