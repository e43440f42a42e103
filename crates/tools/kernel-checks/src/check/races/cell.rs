//! A shadow cell, as in ThreadSanitizer: what the race detector remembers of one access to one
//! 4-byte word.
//!
//! It holds the access's *strand* (the stretch of one work-item's run in which it was made) and 32
//! bits. From the lowest, those are: which of the word's bytes were touched, whether it writes,
//! whether it is atomic, whether it read zeros, and its *site* (the compiler's number for its place
//! in the source).

use sluice_abi::checks::Mode;

use super::happens_before::StrandId;

pub const WORD_BYTES: u64 = 4;

pub const BYTES: u32 = 0b1111;
const MODE_SHIFT: u32 = 4;
pub const WRITES: u32 = 1 << MODE_SHIFT;
const ATOMIC: u32 = 2 << MODE_SHIFT;
const WAS_ZERO: u32 = 1 << 6;
const SITE_SHIFT: u32 = 7;

/// An access to some bytes of a word. A cell with no bytes is empty.
#[derive(Clone, Copy, Default)]
pub struct Cell {
    pub strand: StrandId,
    pub bits: u32,
}

impl Cell {
    /// Reads and writes, plain and atomic.
    pub const MODES: usize = 4;

    pub fn new(strand: StrandId, site: u32, Mode { writes, is_atomic }: Mode) -> Self {
        debug_assert!(site < 1 << (u32::BITS - SITE_SHIFT));
        let mode = u32::from(writes) * WRITES + u32::from(is_atomic) * ATOMIC;
        Self { strand, bits: site << SITE_SHIFT | mode }
    }

    pub fn site(self) -> u32 {
        self.bits >> SITE_SHIFT
    }

    /// The same read, known to have found zeros if `was_zero`.
    pub fn with_zero_flag(self, was_zero: bool) -> Self {
        Self { bits: self.bits | (u32::from(was_zero) * WAS_ZERO), ..self }
    }

    pub fn was_zero(self) -> bool {
        self.bits & WAS_ZERO != 0
    }

    pub fn is_plain_write(self) -> bool {
        self.bits & (WRITES | ATOMIC) == WRITES
    }

    /// Whether at least one of the two writes, and at least one is not atomic.
    pub fn conflicts_with(self, other: Self) -> bool {
        (self.bits | other.bits) & WRITES != 0 && self.bits & other.bits & ATOMIC == 0
    }

    /// A number below [`MODES`](Self::MODES).
    pub fn mode(self) -> usize {
        (self.bits >> MODE_SHIFT) as usize % Self::MODES
    }

    pub fn conflicts_with_mode(self, mode: usize) -> bool {
        self.conflicts_with(Self { bits: (mode as u32) << MODE_SHIFT, ..self })
    }

    /// Whether every access that conflicts with `other` conflicts with this too.
    pub fn covers(self, other: Self) -> bool {
        other.bits & !self.bits & (BYTES | WRITES) == 0 && self.bits & !other.bits & ATOMIC == 0
    }

    pub fn differs_only_in_bytes(self, other: Self) -> bool {
        self.strand == other.strand && (self.bits ^ other.bits) & !BYTES == 0
    }
}

/// Knows whether earlier accesses happen before the one that is being recorded, and reports races.
pub trait Comparer {
    /// The new access conflicts with `earlier`, in `count` words from `address` on. Reports a race
    /// if nothing orders them. Returns whether the new access counts as the later of the two.
    fn conflict(&mut self, earlier: Cell, address: u64, count: u64) -> bool;

    /// Whether `earlier` is known to come before the new access, so that any later access that is
    /// unordered with `earlier` is unordered with the new one too.
    fn is_superseded(&mut self, earlier: Cell) -> bool;
}
