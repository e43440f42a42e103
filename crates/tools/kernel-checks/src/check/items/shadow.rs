//! Direct-mapped shadow memory: a *cell* of a few words for each *granule* of the memory that is
//! checked. A granule is as large as the kernel's smallest access to that memory allows.
//!
//! Each of a cell's words is in an array of its own, a *plane*, whose pages the system provides
//! when they are first written. So memory that is only written pays nothing for the planes that
//! record reads. Fresh pages cost more than the checks do, so shadow memory is kept for later
//! launches.

use std::alloc::{Layout, alloc_zeroed};
use std::ops::Range;
use std::ptr::slice_from_raw_parts_mut;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;

use super::stamp::INTERVALS;

const PLANES: usize = 6;
/// Keeps the words of a cell from sharing one set of the cache.
const PLANE_PADDING: usize = 72;
/// The most cells that are kept for later launches.
const KEPT_CELLS: usize = 1 << 25;
/// With more cells than this, it is worth asking whether the machine has the memory.
const FEW_CELLS: usize = 1 << 22;
/// How many planes a kernel commonly writes.
const USUAL_PLANES: u64 = 3;

/// A forked process may inherit this locked, so nothing waits for the lock.
static SPARE: Mutex<Vec<Storage>> = Mutex::new(Vec::new());

/// Cells, whose stamps all have interval numbers that are no longer given out.
pub struct Shadow(Storage);

#[derive(Default)]
struct Storage {
    words: Box<[AtomicU64]>,
    /// The length of a plane.
    cells: usize,
    next_interval: u64,
}

/// The words of one cell. All but `digest` hold stamps.
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    shadow: &'a Storage,
    index: usize,
}

/// The words of consecutive cells, as [`Cell`] describes them.
pub struct Planes<'a> {
    pub writes: &'a mut [u64],
    pub digests: &'a mut [u64],
    pub reads: [&'a mut [u64]; 2],
}

impl<'a> Cell<'a> {
    /// The last write that is not atomic.
    #[inline]
    pub fn write(self) -> &'a AtomicU64 {
        self.word(0)
    }

    /// A hash of that write's value. If the write is poisoned, it is the stamp of the read to
    /// blame.
    #[inline]
    pub fn digest(self) -> &'a AtomicU64 {
        self.word(1)
    }

    /// Two reads by different work-items, one of which is thus unordered with any one's write. The
    /// second is set only if the first is.
    #[inline]
    pub fn read(self, which: usize) -> &'a AtomicU64 {
        self.word(2 + which)
    }

    /// Two atomic writes, in the same way.
    #[inline]
    pub fn update(self, which: usize) -> &'a AtomicU64 {
        self.word(4 + which)
    }

    #[inline]
    fn word(self, plane: usize) -> &'a AtomicU64 {
        &self.shadow.words[plane * self.shadow.cells + self.index]
    }
}

impl Shadow {
    /// At least so many `cells`, with so many `intervals` left to give out. `None` if there is not
    /// enough memory.
    pub fn new(cells: usize, intervals: u64) -> Option<Self> {
        let spare = SPARE.try_lock().ok().and_then(|mut spare| {
            spare.retain(|it| it.has_left(intervals));
            let fitting = spare.iter().enumerate().filter(|(_, it)| it.cells >= cells);
            let (index, _) = fitting.min_by_key(|(_, it)| it.cells)?;
            Some(spare.swap_remove(index))
        });
        spare.or_else(|| Storage::allocate(cells)).map(Self)
    }

    #[inline]
    pub fn cell(&self, index: usize) -> Cell<'_> {
        Cell { shadow: &self.0, index }
    }

    /// The `write` words and the `digest` words of some cells.
    #[inline]
    pub fn writes_and_digests(&self, cells: Range<usize>) -> [&[AtomicU64]; 2] {
        [&self.0.words[cells.clone()], &self.0.words[self.0.cells..][cells]]
    }

    /// The words of `count` cells from `first` on, for a thread that has them to itself.
    #[inline(always)]
    pub fn planes(&mut self, first: usize, count: usize) -> Planes<'_> {
        // SAFETY: an `AtomicU64` is laid out as a `u64`, and the borrow is exclusive.
        let words = unsafe { &mut *(&raw mut *self.0.words as *mut [u64]) };
        let (writes, rest) = words[first..].split_at_mut(self.0.cells);
        let (digests, rest) = rest.split_at_mut(self.0.cells);
        let (reads, other_reads) = rest.split_at_mut(self.0.cells);
        Planes {
            writes: &mut writes[..count],
            digests: &mut digests[..count],
            reads: [&mut reads[..count], &mut other_reads[..count]],
        }
    }

    pub fn has_left(&self, intervals: u64) -> bool {
        self.0.has_left(intervals)
    }

    /// The first interval number that no stamp has.
    pub fn next_interval(&self) -> u64 {
        self.0.next_interval
    }

    /// Notes that stamps may have any interval number below `end`.
    pub fn use_intervals(&mut self, end: u64) {
        self.0.next_interval = end;
    }
}

impl Storage {
    fn allocate(cells: usize) -> Option<Self> {
        if cells > FEW_CELLS && !sluice_os::memory::can_spare(8 * USUAL_PLANES * cells as u64) {
            return None;
        }
        let cells = cells + PLANE_PADDING;
        let layout = Layout::array::<AtomicU64>(PLANES * cells).ok()?;
        // SAFETY: the padding makes the layout's size more than 0.
        let start = unsafe { alloc_zeroed(layout) }.cast::<AtomicU64>();
        if start.is_null() {
            return None;
        }
        // SAFETY: the global allocator gave this memory for such a slice, and zeros are valid in
        // it.
        let words = unsafe { Box::from_raw(slice_from_raw_parts_mut(start, PLANES * cells)) };
        Some(Self { words, cells, next_interval: 1 })
    }

    fn has_left(&self, intervals: u64) -> bool {
        self.next_interval + intervals <= INTERVALS
    }
}

impl Drop for Shadow {
    fn drop(&mut self) {
        if let Ok(mut spare) = SPARE.try_lock() {
            spare.push(std::mem::take(&mut self.0));
            while spare.iter().map(|it| it.cells).sum::<usize>() > KEPT_CELLS {
                spare.remove(0);
            }
        }
    }
}
