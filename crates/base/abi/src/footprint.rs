//! A kernel's memory *footprint*: where it may touch its buffers, as symbolic expressions over its
//! index space and arguments.
//!
//! `sluice check`, the command that finds mistakes in OpenCL programs, evaluates them with a
//! launch's numbers, to learn whether the launch shares bytes with another command.

use serde::{Deserialize, Serialize};

use crate::place::Place;

/// An index into [`Footprint::values`].
pub type ValueId = u32;

/// Every access that a kernel and its children, the kernels that it enqueues, may make through its
/// arguments.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Footprint {
    /// Integers, each with its width in bits. Each is made only of earlier ones.
    pub values: Vec<(Formula, u32)>,
    /// The accesses. Those of one basic block are adjacent.
    pub accesses: Vec<Access>,
}

/// One node of an expression. All values are taken as signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Formula {
    /// Any value at all.
    Unknown,
    /// A constant.
    Constant(i64),
    /// The scalar argument at this offset among the bytes of the kernel's arguments.
    Argument(u32),
    /// A work-item function, for this dimension.
    Query(Query, u8),
    /// Another value, truncated or sign-extended to this width.
    Resize(ValueId),
    /// Another value, zero-extended.
    ZeroExtend(ValueId),
    /// The result of an operation.
    Binary(Operation, ValueId, ValueId),
    /// The first if the comparison holds, and otherwise the second.
    Choice(Guard, ValueId, ValueId),
}

/// A work-item function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "they are OpenCL's own words")]
pub enum Query {
    GlobalId,
    GlobalSize,
    GlobalOffset,
    LocalId,
    LocalSize,
    GroupId,
    GroupCount,
}

/// An operation on two integers. Division, remainder and right shift each stand for both the signed
/// and the unsigned operation, which agree on non-negative numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the plain ones need none")]
pub enum Operation {
    Add,
    Subtract,
    Multiply,
    ShiftLeft,
    Divide,
    Remainder,
    ShiftRight,
    And,
    Minimum,
    UnsignedMinimum,
    Maximum,
    UnsignedMaximum,
    /// One of the two operands, but it is not known which.
    Either,
    /// An induction variable: the first operand, plus the second any number of times.
    Count,
}

/// One load, store, atomic or copy, or a pointer that escapes the analysis.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Access {
    /// The index of the argument that it goes through.
    pub argument: u32,
    /// The offset in bytes from the argument's address.
    pub offset: ValueId,
    /// How many bytes from there.
    pub bytes: ValueId,
    /// What it does to them.
    pub mode: Mode,
    /// Its path condition: comparisons that are true whenever it is made.
    pub guards: Vec<Guard>,
    /// Its source location, if the program has line tables.
    pub place: Option<Place>,
}

/// What an access does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "they need none")]
pub enum Mode {
    Read,
    Write,
    AtomicRead,
    AtomicWrite,
}

impl Mode {
    /// Whether it changes the bytes.
    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::AtomicWrite)
    }

    /// Whether two accesses to the same bytes race unless they are ordered.
    pub fn conflicts_with(self, other: Self) -> bool {
        let is_atomic = |mode| matches!(mode, Self::AtomicRead | Self::AtomicWrite);
        (self.writes() || other.writes()) && !(is_atomic(self) && is_atomic(other))
    }
}

/// A comparison that holds, of the first value with the second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Guard(pub ValueId, pub Relation, pub ValueId);

/// How two integers compare.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the plain ones need none")]
pub enum Relation {
    Equal,
    Unequal,
    Less {
        or_equal: bool,
        is_signed: bool,
    },
    /// Unequal, and the first is the counter of a loop that ends once they are equal.
    Until,
}
