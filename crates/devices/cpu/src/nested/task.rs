//! The tasks of the work-stealing scheduler for child kernels. A deque holds each as one tagged
//! pointer.
//!
//! A `Child` owns the memory that describes one child kernel, and a `ChildRef` borrows it. A
//! `Piece` is a range of a child's work-groups. A `Chunk` is free memory from the launch's slab
//! allocator, of the size that a `SizeClass` names.

use std::ptr::NonNull;

use super::allocator::{Chunk, SizeClass};
use super::child::{Child, ChildRef, Piece, WaitingList};

/// The memory that a task takes in a deque. It counts twice, since the deque's ring buffer doubles
/// as it grows, and so may be half empty.
pub const TASK_BYTES: usize = 2 * size_of::<Packed>();

/// Something that a worker thread can do.
pub enum Task {
    /// Start a child that is ready.
    Start(Child),
    /// Run some work-groups of one that has started.
    Piece(BoxedPiece),
    /// Tell some children that their parent, which they waited for, has ended.
    Release(WaitingList),
}

/// The address of what a task owns, plus 1 for a piece or 2 for a list.
pub type Packed = NonNull<u8>;

impl Task {
    #[inline]
    pub fn pack(self) -> Packed {
        match self {
            Self::Start(child) => child.into_raw(),
            Self::Piece(piece) => piece.0.cast().map_addr(|address| address | 1),
            Self::Release(list) => list.into_raw().map_addr(|address| address | 2),
        }
    }

    /// # Safety
    /// `packed` must come from [`pack`](Self::pack), and be unpacked only once.
    #[inline]
    pub unsafe fn unpack(packed: Packed) -> Self {
        // SAFETY: the addresses are aligned, so the low bits tell which kind the caller has.
        unsafe {
            match packed.addr().get() % 4 {
                0 => Self::Start(Child::from_raw(packed)),
                1 => Self::Piece(BoxedPiece(packed.sub(1).cast())),
                _ => Self::Release(WaitingList::from_raw(packed.sub(2))),
            }
        }
    }

    /// The child that a packed task would start, if it is of that kind.
    ///
    /// # Safety
    /// `packed` must come from [`pack`](Self::pack), and not be run during `'a`.
    #[inline]
    pub unsafe fn peek<'a>(packed: Packed) -> Option<ChildRef<'a>> {
        if !packed.addr().get().is_multiple_of(4) {
            return None;
        }
        // SAFETY: an address with no tag is a child's, which is freed only when its task is run.
        Some(unsafe { ChildRef::from_raw(packed) })
    }
}

/// A [`Piece`] that has been moved into a chunk of the launch's allocator, so as to fit in a word.
pub struct BoxedPiece(NonNull<Piece>);

impl BoxedPiece {
    /// The size of its chunk.
    pub const CLASS: SizeClass = SizeClass::exactly(size_of::<Piece>());

    /// # Safety
    /// `chunk` must be of [`CLASS`](Self::CLASS), and from the allocator of the piece's child.
    pub unsafe fn new(chunk: Chunk, piece: Piece) -> Self {
        let place = chunk.into_raw().cast();
        // SAFETY: the chunk is aligned and unshared, and the caller promises that it is big enough.
        unsafe { place.write(piece) };
        Self(place)
    }

    /// Moves the piece out, which leaves the chunk free.
    pub fn take(self) -> (Piece, Chunk) {
        // SAFETY: the chunk is as `new` left it, and its only owner is consumed.
        unsafe { (self.0.read(), Chunk::from_raw(self.0.cast())) }
    }
}
