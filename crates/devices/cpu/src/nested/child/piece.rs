//! Shared ownership of a child kernel whose work-groups run on several threads.
//!
//! Each [`Piece`] is a range of the groups, and a share of that size in the child's record
//! (weighted reference counting). So splitting a piece touches no shared memory, and the thread
//! that finishes the last piece learns that the kernel has ended.
//!
//! A *record* is the memory that describes a child. It starts with a `Header`, whose `remaining` is
//! the sum of the shares. A `Child` is its only owner, and a `ChildRef` borrows it.
//! `WaitingChildren` collects the children that one piece has enqueued to start after this kernel's
//! end. The header's `link` gathers those of all pieces into one `WaitingList`.

use std::marker::PhantomData;
use std::ops::Range;
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::Ordering::Relaxed;

use super::waiting::{WaitingChildren, WaitingList};
use super::{Child, ChildRef, Header, give_up};

/// Some work-groups of a child that has started. The range is never empty.
pub struct Piece {
    record: NonNull<Header>,
    groups: Range<u64>,
}

impl Piece {
    /// All of a child that has this many groups.
    #[inline]
    pub fn whole(child: Child, groups: u64) -> Self {
        assert!(groups > 0);
        child.get().link.store(null_mut(), Relaxed);
        child.get().remaining.store(groups, Relaxed);
        Self { record: child.0, groups: 0..groups }
    }

    #[inline]
    pub fn child(&self) -> ChildRef<'_> {
        ChildRef(self.record, PhantomData)
    }

    #[inline]
    pub fn groups(&self) -> Range<u64> {
        self.groups.clone()
    }

    #[inline]
    pub fn group_count(&self) -> u64 {
        self.groups.end - self.groups.start
    }

    /// Keeps the groups before `middle`, and returns the rest.
    #[inline]
    pub fn split_off(&mut self, middle: u64) -> Self {
        assert!(self.groups.start < middle && middle < self.groups.end);
        let end = std::mem::replace(&mut self.groups.end, middle);
        Self { record: self.record, groups: middle..end }
    }

    /// Notes that these groups have run, and have enqueued `waiting`, which wait for the whole
    /// kernel. If they were its last, returns it and the waiting children of all its pieces.
    #[inline]
    pub fn finish(self, waiting: WaitingChildren) -> Option<(Child, Option<WaitingList>)> {
        // SAFETY: `whole` emptied the list at `link`, and only the last owner reads it, below.
        // Giving up the share publishes what was added. The piece is a share of its size, and is
        // consumed.
        unsafe {
            waiting.prepend_to(&self.child().link);
            let child = give_up(self.record, self.group_count())?;
            let all = WaitingList::starting_at(child.get().link.load(Relaxed));
            Some((child, all))
        }
    }
}
