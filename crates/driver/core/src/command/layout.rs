//! Rectangular regions, or *boxes*, of bytes within a buffer or host memory: their validation, and
//! a test for overlap that merges the two sorted lists of rows.

use std::ops::Range;

use sluice_device::Region;

use crate::context::memory::pitch;
use crate::{Error, Result, require};

/// Where a box lies, as the application says it. A pitch of 0 means tightly packed.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// In bytes, rows and slices.
    pub origin: [u64; 3],
    /// From one row to the next.
    pub row_pitch: u64,
    /// From one slice to the next.
    pub slice_pitch: u64,
}

impl Layout {
    /// Checks the layout against the size of the box, and works it out in bytes.
    pub(super) fn resolve(self, extent: [u64; 3]) -> Result<Area> {
        // No side of the region is 0.
        require(!extent.contains(&0), Error::InvalidValue)?;
        self.checked_area(extent).ok_or(Error::InvalidValue)
    }

    fn checked_area(self, extent @ [width, rows, _]: [u64; 3]) -> Option<Area> {
        // A pitch leaves room for what it spans, and slices start on rows.
        let row_pitch = pitch(self.row_pitch, width)?;
        let slice_pitch = pitch(self.slice_pitch, row_pitch.checked_mul(rows)?)?;
        let area = Area::new(self.origin, extent, [row_pitch, slice_pitch])?;
        slice_pitch.is_multiple_of(row_pitch).then_some(area)
    }
}

/// A checked box. Its rows are in rising order, and do not overlap.
#[derive(Clone, Copy, Debug)]
pub(super) struct Area {
    /// The offset of its first byte.
    pub offset: u64,
    /// From its first byte to the end of its last row.
    pub span: u64,
    pub extent: [u64; 3],
    pub row_pitch: u64,
    pub slice_pitch: u64,
}

impl Area {
    /// A box that is not empty, with pitches that leave room for it. `None` if it overflows.
    pub fn new(
        origin: [u64; 3],
        extent @ [width, rows, slices]: [u64; 3],
        [row_pitch, slice_pitch]: [u64; 2],
    ) -> Option<Self> {
        debug_assert!(rows > 0 && slices > 0);
        let offset_of = |[x, y, z]: [u64; 3]| {
            x.checked_add(y.checked_mul(row_pitch)?)?.checked_add(z.checked_mul(slice_pitch)?)
        };
        let (offset, span) = (offset_of(origin)?, offset_of([width, rows - 1, slices - 1])?);
        offset.checked_add(span)?;
        Some(Self { offset, span, extent, row_pitch, slice_pitch })
    }

    /// One row, which may be empty.
    pub fn linear(offset: u64, size: u64) -> Self {
        Self { offset, span: size, extent: [size, 1, 1], row_pitch: size, slice_pitch: size }
    }

    /// The offset just past its last row.
    pub fn end(&self) -> u64 {
        self.offset + self.span
    }

    /// Whether there is no gap between its rows.
    pub fn is_dense(&self) -> bool {
        self.extent.iter().product::<u64>() == self.span
    }

    /// The box as a device is told of it: a `Region`, which is an address and two pitches. `first`
    /// gives the address.
    pub fn starting_at(&self, first: Region) -> Region {
        Region { row_pitch: self.row_pitch, slice_pitch: self.slice_pitch, ..first }
    }
}

/// Whether two boxes of one extent share a byte.
pub(super) fn overlap(a: &Region, b: &Region, extent: [u64; 3]) -> bool {
    let end = |region: &Region| region.row(extent[1] - 1, extent[2] - 1) + extent[0];
    if end(a) <= b.address || end(b) <= a.address {
        return false;
    }
    let mut others = rows(b, extent).peekable();
    rows(a, extent).any(|row| {
        while others.next_if(|other| other.end <= row.start).is_some() {}
        others.peek().is_some_and(|other| other.start < row.end)
    })
}

fn rows(region: &Region, [width, rows, slices]: [u64; 3]) -> impl Iterator<Item = Range<u64>> {
    let starts = (0..slices).flat_map(move |z| (0..rows).map(move |y| region.row(y, z)));
    starts.map(move |start| start..start + width)
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};
    use sluice_device::Memory;

    use super::*;

    #[test]
    fn overlap_agrees_with_comparing_every_byte() {
        let mut random = StdRng::seed_from_u64(1);
        let mut overlapping = 0;
        for _ in 0..2000 {
            let extent = [0; 3].map(|_| random.random_range(1..4));
            let [a, b] = [0; 2].map(|_| {
                let row_pitch = extent[0] + random.random_range(0..6);
                let slice_pitch = row_pitch * (extent[1] + random.random_range(0..3));
                let address = random.random_range(0..24);
                Region { memory: Memory::Host, address, row_pitch, slice_pitch }
            });
            let in_b = |byte| rows(&b, extent).any(|row| row.contains(&byte));
            let expected = rows(&a, extent).flatten().any(in_b);
            assert_eq!(overlap(&a, &b, extent), expected, "{a:?} {b:?} {extent:?}");
            overlapping += u32::from(expected);
        }
        assert!((500..1500).contains(&overlapping));
    }

    #[test]
    fn a_layout_that_overflows_is_refused() {
        let layout = |origin, row_pitch| Layout { origin, row_pitch, slice_pitch: 0 };
        assert!(layout([u64::MAX, 0, 0], 0).resolve([1, 1, 1]).is_err());
        assert!(layout([0, 1 << 32, 0], 1 << 32).resolve([1, 1, 1]).is_err());
        assert!(layout([0; 3], 0).resolve([1 << 22; 3]).is_err());
    }
}
