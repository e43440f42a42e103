//! The part of [the checks' contract](crate::checks) that compares the work-items of one kernel
//! with each other, to find races, divergent barriers and reads of uninitialised local memory.
//!
//! The compiler describes each access in a table, so that a call passes only its number. One call
//! stands for several *lanes*: work-items with consecutive local linear ids, which run side by side
//! in a SIMD vector. A *site* is the number of a source location.

use serde::{Deserialize, Serialize};

/// A flag in an object's number, set if work-items could race on it in this launch.
pub const COMPARED: u64 = 1 << 33;
/// The most accesses that one kernel's table may have.
pub const MOST_ACCESSES: usize = 1 << 16;
/// The log2 of the most bytes that the device tracks as one.
pub const LARGEST_GRANULE: u8 = 4;
/// `CLK_LOCAL_MEM_FENCE`.
pub const LOCAL_FENCE: u64 = 1;
/// `CLK_GLOBAL_MEM_FENCE`.
pub const GLOBAL_FENCE: u64 = 2;
/// Added to a barrier's flags if the whole group is sure to have passed it. Only the call whose
/// `item` is 0 then counts.
pub const WHOLE_GROUP: u64 = 1 << 32;

/// The address under which accesses to a program-scope variable are reported, since the device does
/// not know the real one. No memory has such an address.
pub fn variable_address(object: u64) -> u64 {
    1 << 62 | object << 36
}

/// The kind of a memory access.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Mode {
    /// Whether the access may change the memory.
    pub writes: bool,
    /// Whether it is atomic.
    pub is_atomic: bool,
}

/// What the compiler knows of the memory that a kernel's work-items share.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ItemChecks {
    /// The accesses that are reported, by number.
    pub accesses: Vec<SharedAccess>,
    /// How each piece of memory is used.
    pub targets: Vec<(Target, Usage)>,
}

/// The memory that a pointer was derived from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Target {
    /// The group's local memory.
    Local,
    /// What the pointer at this offset in the kernel's arguments points into.
    Argument(u32),
    /// A program-scope variable.
    Variable {
        /// Its number among the objects.
        object: u64,
        /// Its size.
        bytes: u64,
    },
    /// Any global memory.
    Unknown,
}

/// A summary of some accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// Whether one is a read.
    pub reads: bool,
    /// Whether one is a write.
    pub writes: bool,
    /// Whether one is an atomic write.
    pub updates: bool,
    /// The log2 of a number of bytes that divides the size and the alignment of each.
    pub granule: u8,
    /// The size of an element, if each stays within the one at `get_global_id(0)`.
    pub own_element: Option<u64>,
}

impl Usage {
    /// The summary of both sets of accesses.
    pub fn and(self, other: Self) -> Self {
        Self {
            reads: self.reads || other.reads,
            writes: self.writes || other.writes,
            updates: self.updates || other.updates,
            granule: self.granule.min(other.granule),
            own_element: self.own_element.filter(|_| self.own_element == other.own_element),
        }
    }
}

/// One access to consecutive bytes that other work-items may access too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SharedAccess {
    /// Where it is.
    pub site: u32,
    /// How many bytes it touches.
    pub bytes: u32,
    /// What it does. It counts as atomic if it takes part in a protocol of atomics, as the plain
    /// read before a compare-and-swap does.
    pub mode: Mode,
    /// Whether it is a write that first reads the old value.
    pub modifies: bool,
    /// The number of its object, if that is always the same.
    pub object: Option<u32>,
    /// Whether it reads local memory that no work-item can write between the barriers around it.
    pub is_quiet: bool,
    /// How it stands to the atomics by which work-items may signal each other.
    pub signals: Bracket,
    /// How it stands to sub-group barriers and collectives, between two barriers of the group.
    pub sub_group_barriers: Bracket,
}

/// How an access lies in the control flow among some points that synchronise work-items. Two
/// accesses may be ordered by those only if the earlier precedes one and the later follows one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bracket {
    /// Whether it is a release, or one can come after it.
    pub precedes: bool,
    /// Whether an acquire can come before it.
    pub follows: bool,
}
