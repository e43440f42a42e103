//! The *record* that describes one child kernel or marker (from `enqueue_kernel` or
//! `enqueue_marker`), and who may use it.
//!
//! A record is one chunk of memory: a [`Header`], the kernel's argument block, then a list node for
//! each event that it waits for. It is freed as soon as its own work-items have ended. It does not
//! wait for its descendants, so a chain in which each kernel enqueues the next needs only two
//! records, however long it is.
//!
//! Ownership is by weighted reference counting, on the header's `remaining`. No owning handle can
//! be copied, and giving up a share consumes it:
//!
//! | The child is | `remaining` counts | Its owners |
//! | --- | --- | --- |
//! | waiting | what it waits for | a [`NewChild`], and a [`Dependency`](waiting::Dependency) for each wait |
//! | ready, running whole, or ended | nothing | one [`Child`] |
//! | running in pieces | unfinished work-groups | a [`Piece`] for each range of them |
//!
//! Invariant: only a `Child` can free a record, and one exists only when no share does. Whoever
//! gives up the last share gets it. So a record is live while any handle to it is, and while a
//! [`ChildRef`] borrows from one.
//!
//! A waiting child's owners are its enqueuer (`NewChild`) and each event, or parent, that it waits
//! for (`Dependency`). A `Piece` is a range of work-groups that one thread runs. A *chunk* comes
//! from the slab allocator of the host's launch, and its `SizeClass` gives its size.

/// Defines the conversions between an owning handle and the bare address that a work-stealing deque
/// holds.
macro_rules! raw_conversions {
    () => {
        /// # Safety
        /// `address` must come from [`into_raw`](Self::into_raw), and be turned back only once.
        #[inline]
        pub unsafe fn from_raw(address: NonNull<u8>) -> Self {
            Self(address.cast())
        }

        #[inline]
        pub fn into_raw(self) -> NonNull<u8> {
            self.0.cast()
        }
    };
}

mod piece;
mod waiting;

use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use sluice_abi::launch::Range;
use sluice_os::sync::{AtomicBool, AtomicPtr, AtomicU64};

pub use self::piece::Piece;
pub use self::waiting::{Edge, EdgeRef, NewChild, WaitingChildren, WaitingList};
use super::EventId;
use super::allocator::{Chunk, SizeClass};

/// What a record stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// The host's own launch.
    Root,
    /// A child kernel.
    Kernel,
    /// A child kernel with an event of its own.
    KernelWithEvent,
    /// A child that goes on with suspended work-items.
    Continuation,
    /// A continuation that is yet to let the other ready children go first.
    Yielding,
    /// A marker, whose range is empty.
    Marker,
    /// A marker with an event of its own.
    MarkerWithEvent,
}

impl Kind {
    /// Whether it is a child kernel.
    pub fn is_kernel(self) -> bool {
        matches!(self, Self::Kernel | Self::KernelWithEvent) || self.is_continuation()
    }

    pub fn is_continuation(self) -> bool {
        matches!(self, Self::Continuation | Self::Yielding)
    }

    pub fn has_event(self) -> bool {
        matches!(self, Self::KernelWithEvent | Self::MarkerWithEvent)
    }
}

/// What is known of a child when it is enqueued.
pub struct ChildSpec {
    pub range: Range,
    pub kernel: u32,
    pub local_bytes: u32,
    /// The innermost event that ends only after this child has: its own, or an ancestor's.
    pub scope: Option<EventId>,
}

/// The start of a record. Compiled code reads `range`, and the arguments that follow it.
#[repr(C)]
pub struct Header {
    pub kernel: u32,
    pub local_bytes: u32,
    /// As in [`ChildSpec`].
    pub scope: Option<EventId>,
    pub class: SizeClass,
    pub kind: Kind,
    has_failed_dependency: AtomicBool,
    /// The sum of the shares in the record.
    remaining: AtomicU64,
    /// Until it starts, the next of the children that wait for its parent's end. Then, if it runs
    /// in pieces, the first of those that wait for its own.
    link: AtomicPtr<Header>,
    pub range: Range,
}

// Compiled code has these offsets built in. The build for the model checker `loom` (`models`)
// replaces the atomic types, so its layout differs.
#[cfg(not(models))]
const _: () = {
    assert!(size_of::<Header>() == sluice_abi::cpu::RECORD_ARGUMENTS);
    assert!(std::mem::offset_of!(Header, range) == sluice_abi::cpu::RECORD_RANGE);
};

impl Header {
    /// Whether an event that it waited for failed.
    #[inline]
    pub fn has_failed_dependency(&self) -> bool {
        self.has_failed_dependency.load(Relaxed)
    }

    /// Whether it must not run for that reason. A continuation runs, to return an error.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.has_failed_dependency() && !self.kind.is_continuation()
    }
}

/// The only owner of a record. Dropping it leaves the record to be freed with its allocator.
#[repr(transparent)]
pub struct Child(NonNull<Header>);

// SAFETY: nothing else refers to the record.
unsafe impl Send for Child {}

impl Child {
    raw_conversions!();

    #[inline]
    pub fn get(&self) -> ChildRef<'_> {
        ChildRef(self.0, PhantomData)
    }

    pub fn header_mut(&mut self) -> &mut Header {
        // SAFETY: nothing else refers to the record.
        unsafe { self.0.as_mut() }
    }

    /// Gives up the record, so that its memory can be reused.
    #[inline]
    pub fn into_chunk(self) -> Chunk {
        // SAFETY: the record was made in a chunk, and has no other owner.
        unsafe { Chunk::from_raw(self.into_raw()) }
    }
}

/// A borrow of a record. Unlike `&Header`, it reaches the arguments too.
#[derive(Clone, Copy)]
pub struct ChildRef<'a>(NonNull<Header>, PhantomData<&'a Header>);

impl ChildRef<'_> {
    /// # Safety
    /// `address` must come from [`Child::into_raw`], and nothing may free the record while the
    /// result is in use.
    #[inline]
    pub unsafe fn from_raw(address: NonNull<u8>) -> Self {
        Self(address.cast(), PhantomData)
    }

    #[inline]
    pub fn arguments(self) -> *const u8 {
        self.0.as_ptr().wrapping_add(1).cast()
    }
}

impl Deref for ChildRef<'_> {
    type Target = Header;

    #[inline]
    fn deref(&self) -> &Header {
        // SAFETY: this borrows from an owner, and what other owners may change is atomic.
        unsafe { self.0.as_ref() }
    }
}

/// Gives up a share of `count` in a record. Returns its owner if that was the last. If not, another
/// thread may free the record at any moment.
///
/// # Safety
/// The caller must have such a share, which is not 0, and not use it again.
#[inline]
unsafe fn give_up(record: NonNull<Header>, count: u64) -> Option<Child> {
    // SAFETY: the share keeps the record live, and only this field is borrowed when that may cease.
    let remaining = unsafe { &(*record.as_ptr()).remaining };
    debug_assert!(count > 0);
    // The only owner needs no locked instruction.
    let is_last = remaining.load(Acquire) == count || remaining.fetch_sub(count, AcqRel) == count;
    if is_last { Some(Child(record)) } else { None }
}
