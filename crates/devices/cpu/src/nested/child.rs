//! The record of one child: a header, its argument block, then an [`Edge`] for each event that it
//! waits for.
//!
//! Invariant: a record is recycled only when its kernel has ended. By then every task for it is
//! done, and it has been taken off every list, so no [`ChildRef`] to it is used again. A record
//! does not wait for its descendants, so a chain of any length takes two.

use std::ops::Deref;
use std::ptr::{self, NonNull, null_mut};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use sluice_abi::launch::Range;
use sluice_sched::sync::{AtomicBool, AtomicPtr, AtomicU64};

use super::EventId;
use super::allocator::{Chunk, SizeClass};

/// What a record stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// The host's own launch.
    Root,
    /// A child kernel.
    Kernel,
    /// A child kernel whose scope is its own event.
    KernelWithEvent,
    /// A marker, whose range is empty.
    Marker,
    /// A marker whose scope is its own event.
    MarkerWithEvent,
}

impl Kind {
    /// Whether it is a child kernel.
    pub fn is_kernel(self) -> bool {
        matches!(self, Self::Kernel | Self::KernelWithEvent)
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

/// A record's header.
#[repr(C)]
pub struct Child {
    pub kernel: u32,
    pub local_bytes: u32,
    pub scope: Option<EventId>,
    pub class: SizeClass,
    pub kind: Kind,
    /// Set if something that it waited for failed.
    pub has_failed_dependency: AtomicBool,
    /// Until it starts, the items that it waits for. Then, the groups that have not ended.
    remaining: AtomicU64,
    /// Until it starts, the next of the children that wait for its parent's end. Then, if it has
    /// several groups, the first of those that wait for its own.
    link: AtomicPtr<Child>,
    pub range: Range,
}

#[cfg(not(models))]
const _: () = {
    assert!(size_of::<Child>() == sluice_abi::cpu::RECORD_ARGUMENTS);
    assert!(std::mem::offset_of!(Child, range) == sluice_abi::cpu::RECORD_RANGE);
};

/// A child's place on an event's list of waiters.
pub struct Edge {
    pub child: ChildRef,
    pub next: Option<EdgeRef>,
}

/// An [`Edge`] of a child that is still waiting.
#[derive(Clone, Copy)]
pub struct EdgeRef(NonNull<Edge>);

/// A record that has not been recycled.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct ChildRef(NonNull<Child>);

// SAFETY: what changes in a shared header is atomic.
unsafe impl Send for ChildRef {}
// SAFETY: an edge is written once, and then handed on under its event's lock.
unsafe impl Send for EdgeRef {}

impl Deref for ChildRef {
    type Target = Child;

    fn deref(&self) -> &Child {
        // SAFETY: by the module's invariant, the record is live.
        unsafe { self.0.as_ref() }
    }
}

impl ChildRef {
    /// The size of a record with this many words of arguments and this many edges.
    #[inline]
    pub fn class(arguments: usize, edges: usize) -> Option<SizeClass> {
        // Records of one size are not reused for another, so there must be few sizes.
        let edges = if edges > 16 { edges.next_power_of_two() } else { edges };
        SizeClass::fitting(size_of::<Child>() + arguments * 8 + edges * size_of::<Edge>())
    }

    /// Makes a record that waits for `waits` items.
    ///
    /// # Safety
    /// `chunk` must be of `class`, which must have room for `arguments`.
    #[inline]
    pub unsafe fn new(
        (chunk, class): (Chunk, SizeClass),
        kind: Kind,
        ChildSpec { range, kernel, local_bytes, scope }: ChildSpec,
        arguments: &[u64],
        waits: u64,
    ) -> Self {
        let header = Child {
            range,
            kernel,
            local_bytes,
            scope,
            kind,
            class,
            has_failed_dependency: AtomicBool::new(false),
            remaining: AtomicU64::new(waits),
            link: AtomicPtr::default(),
        };
        let child = Self(chunk.0.cast());
        // SAFETY: the chunk is aligned and unshared, and the caller promises that it is big enough.
        unsafe {
            child.0.write(header);
            copy_words(arguments, child.arguments().cast());
        }
        child
    }

    /// # Safety
    /// `address` must be that of a record that has not been recycled.
    pub unsafe fn at(address: NonNull<u8>) -> Self {
        Self(address.cast())
    }

    pub fn address(self) -> NonNull<u8> {
        self.0.cast()
    }

    pub fn arguments(self) -> *mut u8 {
        self.0.as_ptr().wrapping_add(1).cast()
    }

    /// Fills in an edge. They are counted from the record's end.
    ///
    /// # Safety
    /// The record's class must have been chosen for more than `index` edges, and this one unused.
    pub unsafe fn set_edge(self, index: usize, next: Option<EdgeRef>) -> EdgeRef {
        // SAFETY: the caller promises that the edge is within the record, and free.
        unsafe {
            let edge = self.0.byte_add(self.class.bytes()).cast::<Edge>().sub(index + 1);
            edge.write(Edge { child: self, next });
            EdgeRef(edge)
        }
    }

    /// Readies a child that starts for being run in pieces.
    pub fn start_groups(self, groups: u64) {
        self.link.store(null_mut(), Relaxed);
        self.remaining.store(groups, Relaxed);
    }

    /// Counts off waits or groups. Returns whether they were the last. If not, another thread may
    /// recycle the record at any moment.
    #[inline]
    pub fn count_off(self, count: u64) -> bool {
        // SAFETY: the record is live, and only this field is borrowed when that may cease.
        let remaining = unsafe { &(*self.0.as_ptr()).remaining };
        remaining.load(Acquire) == count || remaining.fetch_sub(count, AcqRel) == count
    }

    /// Keeps `children` until this kernel ends. The caller then calls `count_off`, which publishes
    /// the list.
    pub fn hold(self, children: Held) {
        if let Some((first, last)) = children.0 {
            last.link.store(self.link.swap(first.0.as_ptr(), Relaxed), Relaxed);
        }
    }

    /// The first of the children that were held, once the kernel has ended.
    pub fn held(self) -> Option<ChildRef> {
        self.linked()
    }

    /// This held child and the rest of its list. Each link is read before its child is given out,
    /// and so perhaps run and recycled.
    pub fn and_following(self) -> impl Iterator<Item = ChildRef> {
        std::iter::successors(Some(self), |child| child.linked())
    }

    fn linked(self) -> Option<ChildRef> {
        NonNull::new(self.link.load(Relaxed)).map(Self)
    }

    pub fn into_chunk(self) -> Chunk {
        Chunk(self.0.cast())
    }
}

impl EdgeRef {
    /// Reads the edge. It must not be read again, since its child may then start.
    pub fn take(self) -> Edge {
        // SAFETY: the child still waits for this edge, so its record is live.
        unsafe { self.0.read() }
    }
}

/// Children that wait for the end of their parent: the newest and the oldest of a linked list.
#[derive(Default)]
pub struct Held(Option<(ChildRef, ChildRef)>);

impl Held {
    pub fn push(&mut self, child: ChildRef) {
        let (first, last) = self.0.map_or((null_mut(), child), |(f, last)| (f.0.as_ptr(), last));
        child.link.store(first, Relaxed);
        self.0 = Some((child, last));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn first(self) -> Option<ChildRef> {
        self.0.map(|(first, _)| first)
    }
}

/// A few words are copied one at a time. That spares a call, and a wider load of what a kernel has
/// just stored would stall.
///
/// # Safety
/// `target` must have room for `words`.
#[inline(always)]
unsafe fn copy_words(words: &[u64], target: *mut u64) {
    // SAFETY: the caller vouches for the target, and the reads are from a slice.
    unsafe {
        if words.len() > 16 {
            return target.copy_from_nonoverlapping(words.as_ptr(), words.len());
        }
        for (index, word) in words.iter().enumerate() {
            target.add(index).write(ptr::read_volatile(word));
        }
    }
}
