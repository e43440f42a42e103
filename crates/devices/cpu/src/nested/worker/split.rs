//! Shares the work-groups of one child kernel among threads, by recursive binary splitting with an
//! adaptive grain size.
//!
//! A worker halves its range of groups until few are left, and pushes each far half on its deque as
//! a *piece*, so a thief gets the largest. But moving work to another core takes microseconds, and
//! many children take no more than that. So a worker times what it runs, one call (a *slice*) at a
//! time, and keeps a child to itself for as long as that looks short.
//!
//! A kernel that enqueues many children is split finely even on one core. Each piece's children
//! then run before the next piece does, so few are pending at once.
//!
//! `self.counter.accepted()` is how many children this worker has ever enqueued. `Stopped` is the
//! error which says that the whole launch has failed.

use sluice_abi::launch::Launch;
use sluice_os::now;

use super::NestedWorker;
use crate::nested::Stopped;
use crate::nested::child::Piece;
use crate::nested::task::{BoxedPiece, Task};

/// A child that takes less time than this is not shared, since its data would have to move too.
const SHORT_NANOS: u64 = 10_000;
/// A short child runs in this many slices, in case it proves long.
const SHORT_SLICES: u64 = 4;
/// A long one is cut into about this many pieces for each core.
const PIECES_PER_CORE: u64 = 8;
/// A child of at most this many work-items is not cut while thieves have other tasks to take.
const SMALL_ITEMS: u64 = 1024;
/// A kernel that makes many children runs about this many work-items, and then their children.
const PARENT_ITEMS: u64 = 256;
/// A kernel that has lately made few children runs this many work-items before they are counted
/// again.
const SPARSE_PARENT_ITEMS: u64 = 4096;
/// A kernel makes many children if it makes one for each so many work-items.
const ITEMS_PER_CHILD: u64 = 16;

/// How a kernel behaved in the last slice of it that a worker ran.
#[derive(Clone, Copy, Default)]
pub struct KernelProfile {
    /// How many work-items it would run in [`SHORT_NANOS`].
    short_items: u64,
    makes_few_children: bool,
}

/// How finely to split a child, in work-groups.
#[derive(Debug, PartialEq, Eq)]
struct Grain {
    /// The most that one worker keeps.
    keep: u64,
    /// The most that run in one call.
    slice: u64,
}

impl KernelProfile {
    fn of(items: u64, nanos: u64, children: u64) -> Self {
        let short_items = items.saturating_mul(SHORT_NANOS) / nanos.max(1);
        Self { short_items, makes_few_children: children * ITEMS_PER_CHILD < items }
    }

    /// How to split a child of `groups` groups, of `group_items` work-items each.
    fn grain(self, groups: u64, group_items: u64, cores: u64, enqueues: bool) -> Grain {
        let short = self.short_items / group_items;
        let Grain { keep, slice } = if cores == 1 {
            Grain { keep: groups, slice: groups }
        } else if groups <= short {
            Grain { keep: groups, slice: groups.div_ceil(SHORT_SLICES) }
        } else {
            let piece = groups.div_ceil(cores * PIECES_PER_CORE).max(short / 2);
            Grain { keep: piece, slice: piece }
        };
        let at_most = |groups: u64, items: u64| groups.min(items.div_ceil(group_items));
        match (enqueues, self.makes_few_children) {
            (false, _) => Grain { keep, slice },
            (true, true) => Grain { keep, slice: at_most(slice, SPARSE_PARENT_ITEMS) },
            (true, false) => {
                Grain { keep: at_most(keep, PARENT_ITEMS), slice: at_most(slice, PARENT_ITEMS) }
            }
        }
    }
}

impl NestedWorker<'_> {
    /// Runs the first groups of `piece`, and splits off the rest for any worker to take. What is
    /// left in `piece` has then been run.
    pub(super) fn split_and_run(
        &mut self,
        piece: &mut Piece,
        launch: &Launch,
    ) -> Result<(), Stopped> {
        let (module, index) = (&self.nested.module, piece.child().kernel as usize);
        let mut groups = piece.groups();
        let (enqueues, cores) = (module.kernel(index).enqueues, module.cores() as u64);
        let (count, group_items) = (launch.groups(), launch.range.group_items());
        let small = if enqueues { PARENT_ITEMS } else { SMALL_ITEMS };
        if count.saturating_mul(group_items) <= small && !self.tasks.is_empty() {
            return self.call(piece.child(), launch, groups);
        }

        if self.state.profiles.len() <= index {
            self.state.profiles.resize(index + 1, KernelProfile::default());
        }
        while !groups.is_empty() {
            let grain = self.state.profiles[index].grain(count, group_items, cores, enqueues);
            while groups.end - groups.start > grain.keep {
                let middle = groups.start.midpoint(groups.end);
                self.push_piece(piece.split_off(middle))?;
                groups.end = middle;
            }
            let size = grain.slice.min(groups.end - groups.start);
            let (started, accepted) = (now(), self.counter.accepted());
            self.call(piece.child(), launch, groups.start..groups.start + size)?;
            let children = (self.counter.accepted() - accepted) as u64;
            let items = size.saturating_mul(group_items);
            self.state.profiles[index] = KernelProfile::of(items, now() - started, children);
            groups.start += size;
        }
        Ok(())
    }

    fn push_piece(&mut self, piece: Piece) -> Result<(), Stopped> {
        let chunk = self.allocate(BoxedPiece::CLASS)?;
        // SAFETY: the chunk is of that class, and from the launch's one allocator.
        self.push(Task::Piece(unsafe { BoxedPiece::new(chunk, piece) }));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_child_that_looks_short_is_kept_whole() {
        let grain = |profile: KernelProfile| profile.grain(64, 256, 4, false);
        assert_eq!(grain(KernelProfile::default()), Grain { keep: 2, slice: 2 });
        assert_eq!(grain(KernelProfile::of(4096, 1000, 0)), Grain { keep: 64, slice: 16 });
        assert_eq!(grain(KernelProfile::of(4096, 1_000_000, 0)), Grain { keep: 2, slice: 2 });
    }

    #[test]
    fn a_parent_of_many_runs_a_little_at_a_time() {
        let grain = |children| KernelProfile::of(256, 1000, children).grain(1 << 20, 64, 1, true);
        assert_eq!(grain(256), Grain { keep: 4, slice: 4 });
        assert_eq!(grain(1), Grain { keep: 1 << 20, slice: 64 });
    }
}
