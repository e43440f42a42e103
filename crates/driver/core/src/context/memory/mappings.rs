//! The open mappings of a memory object: the ranges that `clEnqueueMap*` has given the host, and
//! that `clEnqueueUnmapMemObject` has not yet taken back.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

/// A range of a memory object that the host has mapped.
pub(crate) struct Mapping {
    pub range: Range<u64>,
    pub is_written: bool,
}

/// Mappings by their address, and then by age, since one address may be mapped many times.
#[derive(Default)]
pub(crate) struct Mappings {
    open: BTreeMap<(u64, u64), Mapping>,
    /// How many there have ever been.
    opened: u64,
}

impl Mappings {
    pub fn count(&self) -> usize {
        self.open.len()
    }

    pub fn add(&mut self, address: u64, mapping: Mapping) {
        self.open.insert((address, self.opened), mapping);
        self.opened += 1;
    }

    pub fn remove_oldest(&mut self, address: u64) -> Option<Mapping> {
        let (&key, _) = self.open.range(keys_at(address)).next()?;
        self.open.remove(&key)
    }

    pub fn remove_newest(&mut self, address: u64) -> Option<Mapping> {
        let (&key, _) = self.open.range(keys_at(address)).next_back()?;
        self.open.remove(&key)
    }
}

fn keys_at(address: u64) -> RangeInclusive<(u64, u64)> {
    (address, 0)..=(address, u64::MAX)
}
