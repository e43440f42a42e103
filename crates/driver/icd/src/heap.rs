//! The driver's global allocator, which survives running out of heap by keeping an emergency
//! reserve.
//!
//! Rust ends the process when an ordinary allocation fails. So some memory is held in reserve, and
//! a failure frees it and tries again. From then on, calls that would make anything new are
//! refused, until the reserve can be had again. What has begun can thus end, and be released.
//!
//! An allocation whose size the application chooses may exceed the reserve, so it is asked for with
//! [`copy`] or [`require_room`].

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use sluice_core::{Error, Result, require};

/// Two reserves. Their pages are mostly never touched, so they take address space but little
/// memory. No call makes anything new unless the first reserve is held. The second is kept if it
/// can be had, in case a list of a million commands must grow just as memory runs out.
static RESERVES: [Reserve; 2] = [Reserve::new(4 << 20), Reserve::new(60 << 20)];

/// What an application frees is seldom in one piece, so the first reserve can be made up of pieces
/// of this size.
const SMALL_PIECE_BYTES: usize = 1 << 10;

struct Reserve {
    bytes: usize,
    first: AtomicPtr<Piece>,
}

/// The start of one allocation in a reserve.
struct Piece {
    layout: Layout,
    next: *mut Piece,
}

struct Heap;

#[global_allocator]
static HEAP: Heap = Heap;

// SAFETY: each call goes to the system's allocator, and one that failed has changed nothing.
unsafe impl GlobalAlloc for Heap {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise is passed on.
        allocate_or_retry(move || unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        allocate_or_retry(move || unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, old: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        allocate_or_retry(move || unsafe { System.realloc(old, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, old: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(old, layout) }
    }
}

#[inline]
fn allocate_or_retry(allocate: impl Fn() -> *mut u8) -> *mut u8 {
    let made = allocate();
    if made.is_null() { retry_without_reserves(allocate) } else { made }
}

#[cold]
fn retry_without_reserves(allocate: impl Fn() -> *mut u8) -> *mut u8 {
    let attempt = |reserve: &Reserve| {
        reserve.release();
        allocate()
    };
    RESERVES.iter().map(attempt).find(|made| !made.is_null()).unwrap_or(null_mut())
}

impl Reserve {
    const fn new(bytes: usize) -> Self {
        Self { bytes, first: AtomicPtr::new(null_mut()) }
    }

    fn is_held(&self) -> bool {
        !self.first.load(Relaxed).is_null()
    }

    /// Tries to make it up from pieces of this size. Returns whether it is held now.
    fn fill(&self, piece_bytes: usize) -> bool {
        let layout =
            Layout::from_size_align(piece_bytes, align_of::<Piece>()).expect("it is small");
        let (mut first, mut missing) = (null_mut(), self.bytes);
        while missing > 0 && !self.is_held() {
            // SAFETY: the layout is not empty.
            let piece = unsafe { System.alloc(layout) }.cast::<Piece>();
            if piece.is_null() {
                break;
            }
            // SAFETY: the piece is new, aligned and large enough.
            unsafe { piece.write(Piece { layout, next: first }) };
            (first, missing) = (piece, missing - piece_bytes);
        }
        // SAFETY: no other thread has seen this list, and a swap gives the old one to one thread.
        unsafe { free(if missing == 0 { self.first.swap(first, AcqRel) } else { first }) };
        self.is_held()
    }

    fn release(&self) {
        // SAFETY: the swap gives the list to this thread alone.
        unsafe { free(self.first.swap(null_mut(), AcqRel)) };
    }
}

/// # Safety
/// `piece` must be null, or start a list that the caller owns.
unsafe fn free(mut piece: *mut Piece) {
    // SAFETY: the caller owns each piece, which says how it was allocated.
    unsafe {
        while let Some(&Piece { layout, next }) = piece.as_ref() {
            System.dealloc(piece.cast(), layout);
            piece = next;
        }
    }
}

/// Fails unless the first reserve is held, or can be allocated again. A call that makes an object
/// or a command begins with this. It costs one load.
#[inline]
pub fn require_reserve() -> Result<()> {
    if RESERVES[0].is_held() { Ok(()) } else { refill_reserves() }
}

#[cold]
fn refill_reserves() -> Result<()> {
    // The devices give up the host memory that they keep for reuse.
    sluice_backends::free_spare_memory();
    let [needed, wanted] = &RESERVES;
    require(needed.fill(needed.bytes) || needed.fill(SMALL_PIECE_BYTES), Error::OutOfHostMemory)?;
    wanted.fill(wanted.bytes);
    Ok(())
}

/// An empty list with room for `count` items.
pub fn list<T>(count: usize) -> Result<Vec<T>> {
    let mut list = Vec::new();
    list.try_reserve_exact(count).map_err(|_| Error::OutOfHostMemory)?;
    Ok(list)
}

/// Collects `items`, or fails if there is no memory for them.
pub fn copy<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut list = list(items.len())?;
    list.extend(items);
    Ok(list)
}

/// Fails unless a few copies of this many bytes could be allocated, for a call that goes on to make
/// them with ordinary allocations.
pub fn require_room(bytes: usize) -> Result<()> {
    const COPIES: usize = 4;
    drop(black_box(list::<u8>(bytes.saturating_mul(COPIES))?));
    require_reserve()
}
