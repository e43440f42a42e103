//! Strided sets of bytes, as OpenCL's rectangular transfers describe them, and their intersection.
//! A plain range is the case of one row.

use std::ops::Range;

/// Repeats `count` times, `pitch` bytes apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Repeat {
    pub count: u64,
    pub pitch: u64,
}

const ONCE: Repeat = Repeat { count: 1, pitch: 0 };

/// Rows of `width` bytes. Rows do not overlap within a slice, nor slices each other.
///
/// One is made before the driver has checked the program's numbers, so its sums saturate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    pub start: u64,
    pub width: u64,
    pub rows: Repeat,
    pub slices: Repeat,
}

impl Region {
    pub fn linear(start: u64, width: u64) -> Self {
        Self { start, width, rows: ONCE, slices: ONCE }
    }

    /// A box as OpenCL gives it, where a pitch of 0 means that there are no gaps.
    pub fn rect(origin: [u64; 3], [width, rows, slices]: [u64; 3], pitches: [u64; 2]) -> Self {
        let row = if pitches[0] == 0 { width } else { pitches[0] };
        let slice = if pitches[1] == 0 { row.saturating_mul(rows) } else { pitches[1] };
        let start = (origin[0].saturating_add(origin[1].saturating_mul(row)))
            .saturating_add(origin[2].saturating_mul(slice));
        let (rows, slices) =
            (Repeat { count: rows, pitch: row }, Repeat { count: slices, pitch: slice });
        Self { start, width, rows, slices }
    }

    pub fn shifted(self, offset: u64) -> Self {
        Self { start: self.start.saturating_add(offset), ..self }
    }

    pub fn bytes(&self) -> u64 {
        self.width.saturating_mul(self.row_count())
    }

    pub fn row_count(&self) -> u64 {
        self.rows.count.saturating_mul(self.slices.count)
    }

    /// From its first byte to its last.
    pub fn bounds(&self) -> Range<u64> {
        if self.bytes() == 0 {
            return self.start..self.start;
        }
        let span = |Repeat { count, pitch }| u64::saturating_mul(count - 1, pitch);
        let last_row = self.start.saturating_add(span(self.rows)).saturating_add(span(self.slices));
        self.start..last_row.saturating_add(self.width)
    }

    /// One of its rows, counting through all slices.
    pub fn row(&self, index: u64) -> Range<u64> {
        let (slice, row) = (index / self.rows.count, index % self.rows.count);
        let start = (self.start.saturating_add(slice.saturating_mul(self.slices.pitch)))
            .saturating_add(row.saturating_mul(self.rows.pitch));
        start..start.saturating_add(self.width)
    }

    /// Its first run of bytes within `range`.
    pub fn first_within(&self, range: &Range<u64>) -> Option<Range<u64>> {
        intersect(&self.bounds(), range)?;
        // Only the last row that starts at or before the range, or the next row, can be the first.
        let offset = range.start.saturating_sub(self.start);
        let last_before = |bytes: u64, Repeat { count, pitch }| {
            bytes.checked_div(pitch).unwrap_or(0).min(count - 1)
        };
        let slice = last_before(offset, self.slices);
        let row = last_before(offset - slice * self.slices.pitch, self.rows);
        let index = slice.saturating_mul(self.rows.count).saturating_add(row);
        let candidates = index..index.saturating_add(2).min(self.row_count());
        candidates.into_iter().find_map(|index| intersect(&self.row(index), range))
    }

    /// The first run of bytes that is in both.
    pub fn first_shared(&self, other: &Self) -> Option<Range<u64>> {
        intersect(&self.bounds(), &other.bounds())?;
        let (few, many) =
            if self.row_count() <= other.row_count() { (self, other) } else { (other, self) };
        (0..few.row_count()).find_map(|index| many.first_within(&few.row(index)))
    }
}

/// What two ranges share, if anything.
pub fn intersect(a: &Range<u64>, b: &Range<u64>) -> Option<Range<u64>> {
    let shared = a.start.max(b.start)..a.end.min(b.end);
    if shared.is_empty() { None } else { Some(shared) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_boxes_share_what_their_bytes_share() {
        let mut regions = vec![Region::linear(3, 0), Region::linear(5, 9)];
        for start in [0, 2, 7] {
            for size in [[1, 1, 1], [2, 3, 1], [3, 2, 2], [1, 1, 3]] {
                for pitches in [[0, 0], [4, 0], [5, 17]] {
                    regions.push(Region::rect([start, 0, 0], size, pitches));
                }
            }
        }
        let bytes = |r: &Region| (0..r.row_count()).flat_map(|i| r.row(i)).collect::<Vec<_>>();
        for a in &regions {
            for b in &regions {
                let expected = bytes(a).into_iter().find(|byte| bytes(b).contains(byte));
                assert_eq!(a.first_shared(b).map(|run| run.start), expected, "{a:?} {b:?}");
            }
        }
    }

    #[test]
    fn absurd_numbers_do_not_overflow() {
        let huge = Region::rect([u64::MAX / 2; 3], [u64::MAX; 3], [0, 0]);
        assert_eq!(huge.first_shared(&Region::linear(0, 100)), None);
    }
}
