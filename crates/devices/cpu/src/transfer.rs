//! Copies and fills, of a range of bytes or of a *box*: a 3D rectangle of rows and slices.
//!
//! A box's bytes are numbered row after row, so any part of the work is a range of those numbers,
//! whether the box is one long row or many short ones. Threads share a large box by guided
//! self-scheduling, and write a very large one with non-temporal (*streaming*) stores.
//!
//! A `Region` gives a box's first address and its pitches. `SharedWork` is the thread pool's
//! interface to a command that several threads work on: each calls `participate`, and the last to
//! leave calls `conclude`.

use std::ops::Range;

use sluice_device::{Command, Error, Fill, Region, Transfer};
use sluice_sched::Completion;

use crate::arch;
use crate::pool::{GuidedSchedule, Role, SharedWork};
use crate::workspace::Workspace;

/// Up to this [`cost`], doing the work is quicker than handing it over.
pub const INLINE_COST: u64 = 64 << 10;
/// Beyond this [`cost`], more threads make it quicker.
pub const SHARED_COST: u64 = 512 << 10;
/// Beyond this size, the target would not stay in the cache anyway, so the stores bypass it.
const STREAMED_BYTES: u64 = 16 << 20;
/// The least that a thread takes on. The length of every fill pattern divides it.
const PIECE_BYTES: u64 = 64 << 10;
/// A fill repeats its pattern to this length, then copies that.
const TILE_BYTES: usize = 1024;

/// How much work a copy or fill is, in bytes. A row counts as at least a cache line.
pub fn cost(command: &Command) -> Option<u64> {
    let [row, rows, slices] = match command {
        Command::Transfer(transfer) => transfer.extent,
        Command::Fill(fill) => fill.extent,
        Command::Launch(_) => return None,
    };
    Some(row.max(64).saturating_mul(rows * slices))
}

/// Does the whole of a copy or fill on this thread.
///
/// # Safety
/// The command's boxes must be valid.
pub unsafe fn run(command: &Command) {
    // SAFETY: the caller vouches for the boxes.
    unsafe {
        match command {
            Command::Transfer(transfer) => copy(transfer, 0..size(transfer.extent), CACHED),
            Command::Fill(fill) => repeat(fill, 0..size(fill.extent), CACHED),
            Command::Launch(_) => unreachable!("a launch has no cost as a transfer"),
        }
    }
}

/// A copy or fill whose pieces go to whichever threads come for them.
pub struct SharedTransfer {
    operation: Operation,
    bytes: u64,
    pieces: GuidedSchedule,
}

enum Operation {
    Copy(Transfer),
    Fill(Fill),
}

impl SharedTransfer {
    /// # Safety
    /// As for [`run`], for as long as any thread takes part.
    pub unsafe fn new(command: &Command, cores: usize) -> Self {
        let (operation, bytes) = match command {
            Command::Transfer(transfer) => (Operation::Copy(*transfer), size(transfer.extent)),
            Command::Fill(fill) => (Operation::Fill(fill.clone()), size(fill.extent)),
            Command::Launch(_) => unreachable!("a launch has no cost as a transfer"),
        };
        Self { operation, bytes, pieces: GuidedSchedule::new(bytes.div_ceil(PIECE_BYTES), cores) }
    }
}

impl SharedWork for SharedTransfer {
    fn helpers_wanted(&self) -> u64 {
        self.pieces.remaining() / 2
    }

    fn participate(&self, _: Role, _: &mut Workspace) {
        let store: Store = if self.bytes > STREAMED_BYTES { arch::stream } else { CACHED };
        while let Some(pieces) = self.pieces.next() {
            let part = pieces.start * PIECE_BYTES..self.bytes.min(pieces.end * PIECE_BYTES);
            // SAFETY: `new`'s caller vouches for the boxes, and no other thread has this part.
            unsafe {
                match &self.operation {
                    Operation::Copy(transfer) => copy(transfer, part, store),
                    Operation::Fill(fill) => repeat(fill, part, store),
                }
            }
        }
        // Non-temporal stores need a fence before another thread is told that they are done.
        arch::end_streaming();
    }

    fn conclude(&self, _: &Completion) -> Result<(), Error> {
        Ok(())
    }
}

/// A way to copy bytes between ranges that do not overlap.
type Store = unsafe fn(source: *const u8, target: *mut u8, bytes: usize);

const CACHED: Store = arch::copy;

fn size(extent: [u64; 3]) -> u64 {
    extent.iter().product()
}

/// # Safety
/// `part` must lie within boxes that are valid.
unsafe fn copy(transfer: &Transfer, part: Range<u64>, store: Store) {
    for run in runs(transfer.extent, part) {
        // SAFETY: the run is within both boxes, which do not overlap.
        unsafe { store(run.start(&transfer.source), run.start(&transfer.target), run.bytes) };
    }
}

/// # Safety
/// `part` must lie within a box that is valid, and start at a multiple of the pattern's length.
unsafe fn repeat(fill: &Fill, part: Range<u64>, store: Store) {
    let mut tile = [0; 2 * TILE_BYTES];
    let mut filled = fill.pattern.len();
    tile[..filled].copy_from_slice(&fill.pattern);
    while filled < tile.len().min((part.end - part.start) as usize) {
        tile.copy_within(..filled, filled);
        filled *= 2;
    }
    for run in runs(fill.extent, part) {
        let target = run.start(&fill.target);
        let mut done = 0;
        while done < run.bytes {
            // Steps end on aligned addresses, so that streaming writes whole cache lines.
            let step = (TILE_BYTES - (target.addr() + done) % TILE_BYTES).min(run.bytes - done);
            // SAFETY: the step is within the run, and the tile holds that much from any offset in
            // its first half.
            unsafe { store(tile[done % TILE_BYTES..].as_ptr(), target.add(done), step) };
            done += step;
        }
    }
}

/// Consecutive bytes of one row.
struct Run {
    column: u64,
    row: u64,
    slice: u64,
    bytes: usize,
}

impl Run {
    fn start(&self, region: &Region) -> *mut u8 {
        (region.row(self.row, self.slice) + self.column) as *mut u8
    }
}

fn runs([width, rows, _]: [u64; 3], part: Range<u64>) -> impl Iterator<Item = Run> {
    let (mut column, first_row) = (part.start % width, part.start / width);
    let (mut row, mut slice) = (first_row % rows, first_row / rows);
    let mut remaining = part.end - part.start;
    std::iter::from_fn(move || {
        let bytes = remaining.min(width - column);
        let run = Run { column, row, slice, bytes: bytes as usize };
        remaining -= bytes;
        column = 0;
        (row, slice) = if row + 1 == rows { (0, slice + 1) } else { (row + 1, slice) };
        (bytes > 0).then_some(run)
    })
}
