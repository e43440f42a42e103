//! What a deque holds, in one word.

use std::ops::Range;
use std::ptr::NonNull;

use super::allocator::{Chunk, SizeClass};
use super::child::ChildRef;

/// What a task takes in a deque, whose ring may be half empty.
pub const TASK_BYTES: usize = 2 * size_of::<Packed>();

/// Something that a worker can run.
#[derive(Clone, Copy)]
pub enum Task {
    /// A child that is ready.
    Start(ChildRef),
    /// Some groups of one that has started.
    Piece(PieceRef),
    /// The first of a list of children whose parent has ended, and which have yet to be told.
    Release(ChildRef),
}

/// The address of a task's record, plus 1 for a piece or 2 for a list.
pub type Packed = NonNull<u8>;

/// The record of a [`Task::Piece`].
#[derive(Clone, Copy)]
pub struct PieceRef(NonNull<(ChildRef, Range<u64>)>);

impl Task {
    #[inline]
    pub fn pack(self) -> Packed {
        match self {
            Self::Start(child) => child.address(),
            Self::Piece(piece) => piece.0.cast().map_addr(|address| address | 1),
            Self::Release(first) => first.address().map_addr(|address| address | 2),
        }
    }

    /// # Safety
    /// `packed` must come from [`pack`](Self::pack), and its task must not have been run.
    #[inline]
    pub unsafe fn unpack(packed: Packed) -> Self {
        // SAFETY: records are aligned, so the low bits tell which kind the caller has.
        unsafe {
            match packed.addr().get() % 4 {
                0 => Self::Start(ChildRef::at(packed)),
                1 => Self::Piece(PieceRef(packed.sub(1).cast())),
                _ => Self::Release(ChildRef::at(packed.sub(2))),
            }
        }
    }
}

impl PieceRef {
    /// The size of its record.
    pub const CLASS: SizeClass = SizeClass::exactly(size_of::<(ChildRef, Range<u64>)>());

    /// # Safety
    /// `chunk` must be of [`CLASS`](Self::CLASS).
    pub unsafe fn new(chunk: Chunk, child: ChildRef, groups: Range<u64>) -> Self {
        let record = chunk.0.cast();
        // SAFETY: the chunk is aligned and unshared, and the caller promises that it is big enough.
        unsafe { record.write((child, groups)) };
        Self(record)
    }

    /// Reads the record, and gives up its room. Only the task's taker may, and only once.
    pub fn take(self) -> (ChildRef, Range<u64>, Chunk) {
        // SAFETY: a task is taken once, so its record is still as `new` wrote it.
        let (child, groups) = unsafe { self.0.read() };
        (child, groups, Chunk(self.0.cast()))
    }
}
