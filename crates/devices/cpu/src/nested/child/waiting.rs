//! A child kernel from its enqueue until it is ready: dependency counting, with intrusive lists.
//!
//! A child may wait for events and for the end of its parent. Its *record*, the memory that
//! describes it, counts those [`Dependency`]s, and whoever satisfies the last becomes the record's
//! only owner. The lists that hold dependencies allocate nothing. That of an event is made of
//! [`Edge`]s, which lie at the ends of the waiting records. That of a parent runs through their
//! headers.
//!
//! A record is a `Header`, the kernel's arguments and then the edges, in one `Chunk` of memory
//! whose size its `SizeClass` gives. Its count is a weighted reference count: `give_up` subtracts a
//! *share*, and returns a `Child`, the handle of the only owner, if that leaves 0.

use std::ptr::{self, NonNull, null_mut};
use std::sync::atomic::Ordering::Relaxed;

use sluice_os::sync::{AtomicBool, AtomicPtr, AtomicU64};

use super::{Child, ChildSpec, Header, Kind, give_up};
use crate::nested::allocator::{Chunk, SizeClass};

/// A child that is being enqueued.
///
/// Its count starts at one for each event in its wait list, and one more that keeps it back until
/// the enqueue is done, or until its parent has ended if it waits for that. A `NewChild` owns the
/// part of the count that has not been handed to any list.
pub struct NewChild {
    record: NonNull<Header>,
    /// The count that it started with.
    total: u64,
    /// The part of `total` that has not been handed to a list. It is at least 1.
    kept: u64,
}

impl NewChild {
    /// The size of a record with this many words of arguments, and this many events to wait for.
    #[inline]
    pub fn class(arguments: usize, events: usize) -> Option<SizeClass> {
        // Records of one size are not reused for another, so there must be few sizes.
        let edges = if events > 16 { events.next_power_of_two() } else { events };
        SizeClass::fitting(size_of::<Header>() + arguments * 8 + edges * size_of::<Edge>())
    }

    /// Makes the record of a child that may wait for this many `events`.
    ///
    /// # Safety
    /// `chunk` must be of `class`, which [`class`](Self::class) must have chosen for `arguments`
    /// and `events`. No handle to the record may be used once the chunk's allocator has been
    /// dropped.
    #[inline]
    pub unsafe fn new(
        (chunk, class): (Chunk, SizeClass),
        kind: Kind,
        ChildSpec { range, kernel, local_bytes, scope }: ChildSpec,
        arguments: &[u64],
        events: usize,
    ) -> Self {
        debug_assert_eq!(Self::class(arguments.len(), events), Some(class));
        let total = events as u64 + 1;
        let header = Header {
            range,
            kernel,
            local_bytes,
            scope,
            kind,
            class,
            has_failed_dependency: AtomicBool::new(false),
            remaining: AtomicU64::new(total),
            link: AtomicPtr::default(),
        };
        let record = chunk.into_raw().cast::<Header>();
        // SAFETY: the chunk is aligned and unshared, and the caller promises that it is big enough.
        unsafe {
            record.write(header);
            copy_words(arguments, record.add(1).cast().as_ptr());
        }
        Self { record, total, kept: total }
    }

    #[inline]
    fn header(&self) -> &Header {
        // SAFETY: the share that is kept keeps the record live.
        unsafe { self.record.as_ref() }
    }

    /// Keeps the child from running, because an event in its wait list has failed.
    #[inline]
    pub fn cancel(&self) {
        self.header().has_failed_dependency.store(true, Relaxed);
    }

    /// Makes the child wait for an event, by putting it at the front of that event's `waiters`.
    #[inline]
    pub fn wait_in(&mut self, waiters: &mut Option<EdgeRef>) {
        assert!(self.kept > 1, "a child waits for no more events than it was made for");
        self.kept -= 1;
        let used = (self.total - self.kept) as usize;
        // SAFETY: edges are counted from the record's end, where there is room for one for each
        // event. This one has not been used.
        unsafe {
            let edge = self.record.byte_add(self.header().class.bytes()).cast::<Edge>().sub(used);
            edge.write(Edge { dependency: Dependency(self.record), next: waiters.take() });
            *waiters = Some(EdgeRef(edge));
        }
    }

    /// Ends the enqueue. If `siblings` are given, the child waits with them for its parent's end.
    /// Returns it if it has nothing to wait for.
    #[inline(always)]
    pub fn finish(mut self, siblings: Option<&mut WaitingChildren>) -> Option<Child> {
        if let Some(WaitingChildren(ends)) = siblings {
            let (next, last) = match *ends {
                Some((first, last)) => (first.as_ptr(), last),
                None => (null_mut(), self.record),
            };
            self.header().link.store(next, Relaxed);
            *ends = Some((self.record, last));
            self.kept -= 1;
        }
        if self.kept == self.total {
            Some(Child(self.record))
        } else if self.kept > 0 {
            // SAFETY: that share was not handed out, and `self` is consumed.
            unsafe { give_up(self.record, self.kept) }
        } else {
            None
        }
    }
}

/// One thing that a child waits for, which is a share of 1 in its record.
pub struct Dependency(NonNull<Header>);

impl Dependency {
    /// Keeps the child from running, because the event that it waited for has failed.
    #[inline]
    pub fn cancel(&self) {
        // SAFETY: the share keeps the record live.
        unsafe { self.0.as_ref() }.has_failed_dependency.store(true, Relaxed);
    }

    /// Returns the child if it waits for nothing else.
    #[inline]
    pub fn satisfy(self) -> Option<Child> {
        // SAFETY: this is a share of 1, and is consumed.
        unsafe { give_up(self.0, 1) }
    }
}

/// A node in an event's list of waiters.
pub struct Edge {
    pub dependency: Dependency,
    pub next: Option<EdgeRef>,
}

/// The only owner of an [`Edge`], and so of the rest of its list.
pub struct EdgeRef(NonNull<Edge>);

// SAFETY: nothing else refers to the edge, and what its dependency changes is atomic.
unsafe impl Send for EdgeRef {}

impl EdgeRef {
    /// Moves the edge out of its record.
    #[inline]
    pub fn take(self) -> Edge {
        // SAFETY: the edge's dependency keeps the record live, and `self` is consumed.
        unsafe { self.0.read() }
    }
}

/// Collects the children that wait for the end of the running kernel. It has the newest and the
/// oldest of a linked list, and owns one dependency of each child there.
#[derive(Default)]
pub struct WaitingChildren(Option<(NonNull<Header>, NonNull<Header>)>);

impl WaitingChildren {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    #[inline]
    pub fn into_list(self) -> Option<WaitingList> {
        self.0.map(|(first, _)| WaitingList(first))
    }

    /// Moves the children to the front of a list that other threads may be adding to as well.
    ///
    /// # Safety
    /// `head` must be null or own such a list, which nothing may walk until this call has returned.
    #[inline]
    pub(super) unsafe fn prepend_to(self, head: &AtomicPtr<Header>) {
        if let Some((first, last)) = self.0 {
            // SAFETY: its dependency keeps the record live until the list is walked.
            unsafe { last.as_ref() }.link.store(head.swap(first.as_ptr(), Relaxed), Relaxed);
        }
    }
}

/// A complete list of children that wait for their parent. It owns one dependency of each, and is
/// not empty.
pub struct WaitingList(NonNull<Header>);

impl WaitingList {
    /// # Safety
    /// `first` must be null or start such a list, which has no other owner.
    #[inline]
    pub(super) unsafe fn starting_at(first: *mut Header) -> Option<Self> {
        NonNull::new(first).map(Self)
    }

    raw_conversions!();

    /// The dependencies of the first `count` children, and the rest of the list.
    #[inline]
    pub fn split_at(self, count: usize) -> (impl Iterator<Item = Dependency>, Option<Self>) {
        // SAFETY: `successors` reads a record's link before it yields that record, so while the
        // record's dependency is still held here. The second walk stops short of the rest.
        let next = |it: &NonNull<Header>| NonNull::new(unsafe { it.as_ref() }.link.load(Relaxed));
        let records = || std::iter::successors(Some(self.0), next);
        let rest = records().nth(count).map(Self);
        (records().take(count).map(Dependency), rest)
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
