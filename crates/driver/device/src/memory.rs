//! Address spaces, allocations in them, and rectangular regions of bytes.

use sluice_sched::Domain;

/// One address space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    /// The process's own.
    Host,
    /// A device's own. A [`Domain`] is a number that is unique to one device.
    Device(Domain),
}

/// Bytes in some memory, freed on drop. Dropping it never waits.
pub trait Allocation: Send + Sync {
    /// The address of the first byte.
    fn address(&self) -> u64;
}

/// The start and the pitches of a rectangular region of bytes. Its size is given separately.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    /// The address space.
    pub memory: Memory,
    /// The first byte.
    pub address: u64,
    /// From one row to the next.
    pub row_pitch: u64,
    /// From one slice to the next.
    pub slice_pitch: u64,
}

impl Region {
    /// For an extent of one row.
    pub fn linear(memory: Memory, address: u64) -> Self {
        Self { memory, address, row_pitch: 0, slice_pitch: 0 }
    }

    /// The address where a row starts.
    pub fn row(&self, row: u64, slice: u64) -> u64 {
        self.address + row * self.row_pitch + slice * self.slice_pitch
    }
}
