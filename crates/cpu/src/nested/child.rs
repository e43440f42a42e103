//! The record of one child: a header, its argument block, then an [`Edge`] for each event that it
//! waits for.
//!
//! Invariant: a record is recycled only when its kernel has ended. By then every task for it is
//! done, and it has been taken off every list, so no [`ChildRef`] to it is used again. A record
//! does not wait for its descendants, so a chain of any length takes two.

use std::ops::Deref;
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};

use sluice_abi::launch::Range;

use super::events::EventId;
use super::store::{Class, Slot};

/// What a record stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// The host's own launch.
    Root,
    /// A child kernel.
    Kernel,
    /// A marker, whose range is empty.
    Marker,
}

/// What is known of a child when it is enqueued.
pub struct Plan {
    pub range: Range,
    pub kernel: u32,
    pub local_bytes: u32,
    /// The innermost event that ends only after this child has: its own, or an ancestor's.
    pub scope: Option<EventId>,
}

/// A record's header.
#[repr(C)]
pub struct Child {
    pub range: Range,
    pub kernel: u32,
    pub local_bytes: u32,
    pub scope: Option<EventId>,
    pub kind: Kind,
    pub class: Class,
    /// Whether `scope` is its own event.
    pub has_event: bool,
    /// Set if something that it waited for failed.
    pub is_doomed: AtomicBool,
    /// Until it starts, the things that it waits for. Then, the groups that have not ended.
    remaining: AtomicU64,
    /// The first of the children that wait for its end, if it runs in several pieces.
    held: AtomicPtr<Child>,
    /// The next on its parent's list of those.
    next_held: AtomicPtr<Child>,
}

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
    pub fn class(arguments: usize, edges: usize) -> Class {
        Class::fitting(size_of::<Child>() + arguments * 8 + edges * size_of::<Edge>())
    }

    /// Makes a record that waits for `waits` things.
    ///
    /// # Safety
    /// `slot` must be of `class`, which must have room for `arguments`.
    #[inline]
    pub unsafe fn new(
        (slot, class): (Slot, Class),
        (kind, has_event): (Kind, bool),
        Plan { range, kernel, local_bytes, scope }: Plan,
        arguments: &[u8],
        waits: u64,
    ) -> Self {
        let header = Child {
            range,
            kernel,
            local_bytes,
            scope,
            kind,
            class,
            has_event,
            is_doomed: AtomicBool::new(false),
            remaining: AtomicU64::new(waits),
            held: AtomicPtr::default(),
            next_held: AtomicPtr::default(),
        };
        let child = Self(slot.0.cast());
        // SAFETY: the slot is aligned and unshared, and the caller promises that it is big enough.
        unsafe {
            child.0.write(header);
            child.arguments().copy_from_nonoverlapping(arguments.as_ptr(), arguments.len());
        }
        child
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

    /// Sets how many groups must end.
    pub fn set_remaining(self, groups: u64) {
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
            last.next_held.store(self.held.swap(first.0.as_ptr(), Relaxed), Relaxed);
        }
    }

    /// The children that were held, once the kernel has ended.
    pub fn held(self) -> impl Iterator<Item = ChildRef> {
        walk(self.held.load(Relaxed))
    }

    pub fn into_slot(self) -> Slot {
        Slot(self.0.cast())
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
        child.next_held.store(first, Relaxed);
        self.0 = Some((child, last));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn drain(self) -> impl Iterator<Item = ChildRef> {
        walk(self.0.map_or(null_mut(), |(first, _)| first.0.as_ptr()))
    }
}

/// Each link is read before its child is given out, and so perhaps run and recycled.
fn walk(first: *mut Child) -> impl Iterator<Item = ChildRef> {
    let at = |pointer| NonNull::new(pointer).map(ChildRef);
    std::iter::successors(at(first), move |child| at(child.next_held.load(Relaxed)))
}
