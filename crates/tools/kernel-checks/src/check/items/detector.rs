//! Compares an access with the earlier ones in its shadow cells, and records it there.
//!
//! Threads share the cells of global memory with no lock. A lost update can only hide a race, since
//! each stamp that is read describes an access that did happen. The exception is the record that a
//! write was repeated, which excuses reads, so that one is kept by compare-and-swap.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rustc_hash::FxHashMap;
use sluice_abi::item_checks::{Bracket, SharedAccess, Usage};

use super::shadow::{Cell, Shadow};
use super::stamp::{Clock, Stamp};

/// Two accesses that conflict, and that nothing orders.
pub struct Race {
    pub stamps: [Stamp; 2],
    /// That of the later one.
    pub address: u64,
    pub is_local: bool,
    /// Whether a barrier lies between them, but does not fence their memory.
    pub lacks_fence: bool,
    pub count: u64,
}

/// One race for each pair of accesses in the compiler's table.
pub type Races = FxHashMap<[usize; 2], Race>;

/// The work-items of a group that have stored a value which another had stored already, and so may
/// read it back. It does not say where, so they are trusted with any value that was repeated.
#[derive(Default)]
pub struct Repeaters {
    /// By local linear id.
    items: Vec<bool>,
    /// Whether a barrier has put the whole group after one of them.
    has_all: bool,
}

impl Repeaters {
    pub fn begin_group(&mut self) {
        self.has_all = false;
        self.items.clear();
    }

    pub fn pass_barrier(&mut self) {
        self.has_all = !self.items.is_empty();
    }

    fn add(&mut self, item: u32) {
        self.items.resize(self.items.len().max(item as usize + 1), false);
        self.items[item as usize] = true;
    }

    /// A barrier can stand in for the work-item's own store only if `write` is another group's.
    fn may_read(&self, item: u32, write: Stamp, clock: &Clock) -> bool {
        write.has(Stamp::REPEATED)
            && (self.items.get(item as usize) == Some(&true)
                || self.has_all && !clock.is_in_group(write))
    }
}

/// One access of the running group to one area of memory.
pub struct Detector<'a> {
    pub shadow: &'a Shadow,
    pub clock: &'a Clock,
    pub usage: Usage,
    pub is_local: bool,
    pub accesses: &'a [SharedAccess],
    pub access: &'a SharedAccess,
    pub sub_group_size: u32,
    pub races: &'a mut Races,
    pub repeaters: &'a mut Repeaters,
}

impl Detector<'_> {
    /// Makes one work-item's access, whose value has the hash `digest` if it is a write. If it
    /// reads only uninitialised bytes, returns the read that is to blame: itself, or one that
    /// poisoned them.
    #[inline(always)]
    pub fn visit(
        &mut self,
        cells: Range<usize>,
        new: Stamp,
        address: u64,
        digest: u64,
    ) -> Option<Stamp> {
        let (mode, mut blamed, mut is_initialised) = (self.access.mode, None, !self.is_local);
        for index in cells {
            let cell = self.shadow.cell(index);
            let is_plain_write = mode.writes && !mode.is_atomic;
            if is_plain_write && !self.access.modifies {
                self.write(cell, new, address, digest);
                continue;
            }
            let written = load(cell.write());
            if !self.clock.knows(written) {
                blamed = Some(new);
            } else if written.has(Stamp::POISONED) {
                blamed = Some(load(cell.digest()));
            } else {
                is_initialised = true;
            }
            if is_plain_write {
                self.write(cell, new, address, digest);
                continue;
            }
            if !self.repeaters.may_read(new.item(), written, self.clock) {
                self.compare(written, true, new, address);
            }
            if mode.writes {
                self.update(cell, new, address, blamed.filter(|_| !is_initialised));
            } else {
                self.read(cell, new, address);
            }
        }
        blamed.filter(|_| !is_initialised)
    }

    #[inline(always)]
    fn read(&mut self, cell: Cell, new: Stamp, address: u64) {
        if self.usage.updates && !self.access.mode.is_atomic {
            self.compare_both(|which| cell.update(which), true, new, address);
        }
        if !(self.is_local && self.access.is_quiet) {
            self.remember(|which| cell.read(which), false, new);
        }
    }

    /// An atomic write. `blamed` is the read to blame if the cell is uninitialised.
    #[inline(always)]
    fn update(&mut self, cell: Cell, new: Stamp, address: u64, blamed: Option<Stamp>) {
        if self.usage.reads {
            self.compare_both(|which| cell.read(which), false, new, address);
        }
        self.remember(|which| cell.update(which), true, new);
        if let Some(blamed) = blamed {
            let poison = if self.access.modifies { Stamp::POISONED } else { 0 };
            cell.digest().store(blamed.0, Relaxed);
            cell.write().store(new.0 | poison, Relaxed);
        }
    }

    #[inline(always)]
    fn write(&mut self, cell: Cell, new: Stamp, address: u64, digest: u64) {
        if self.usage.updates {
            self.compare_both(|which| cell.update(which), true, new, address);
        }
        let mut old = load(cell.write());
        loop {
            let is_unordered = self.clock.is_unordered(old, true, new.item());
            // A work-item that stores a repeated value once more must leave it repeated.
            let is_repeated = old.has(Stamp::REPEATED)
                && self.clock.knows(old)
                && !(self.is_local && self.clock.is_published(old));
            if (is_unordered || is_repeated)
                && !self.access.modifies
                && cell.digest().load(Relaxed) == digest
            {
                self.repeaters.add(new.item());
                if !is_repeated {
                    cell.write().fetch_or(Stamp::REPEATED, Relaxed);
                }
                return;
            }
            if is_unordered {
                self.conflict(old, new, address);
            }
            // These are read first, since a read after this write is published may be excused.
            let reads = if self.usage.reads {
                self.both(|which| cell.read(which))
            } else {
                Default::default()
            };
            cell.digest().store(digest, Relaxed);
            if self.is_local || !self.usage.reads {
                cell.write().store(new.0, Release);
            } else if let Err(found) = cell.write().compare_exchange(old.0, new.0, Release, Acquire)
            {
                old = Stamp(found);
                continue;
            }
            return reads.into_iter().for_each(|read| self.compare(read, false, new, address));
        }
    }

    /// The stamps in a pair of words, of which the second is not read if the first is empty.
    #[inline(always)]
    fn both<'a>(&self, word: impl Fn(usize) -> &'a AtomicU64) -> [Stamp; 2] {
        let first = load(word(0));
        [first, if self.clock.knows(first) { load(word(1)) } else { first }]
    }

    #[inline(always)]
    fn compare_both<'a>(
        &mut self,
        word: impl Fn(usize) -> &'a AtomicU64,
        wrote: bool,
        new: Stamp,
        address: u64,
    ) {
        self.both(word).into_iter().for_each(|old| self.compare(old, wrote, new, address));
    }

    /// Puts `new` in a pair of words, in place of an access that is ordered before it.
    #[inline(always)]
    fn remember<'a>(&self, word: impl Fn(usize) -> &'a AtomicU64, writes: bool, new: Stamp) {
        for which in 0..2 {
            if !self.clock.is_unordered(load(word(which)), writes, new.item()) {
                return word(which).store(new.0, Relaxed);
            }
        }
    }

    #[inline(always)]
    fn compare(&mut self, old: Stamp, wrote: bool, new: Stamp, address: u64) {
        if self.clock.is_unordered(old, wrote, new.item()) {
            self.conflict(old, new, address);
        }
    }

    /// Notes a race, unless atomics or a sub-group's own barriers may order the two.
    #[cold]
    fn conflict(&mut self, old: Stamp, new: Stamp, address: u64) {
        let (earlier, later) = (&self.accesses[old.access()], self.access);
        let orders = |earlier: Bracket, later: Bracket| earlier.precedes && later.follows;
        let is_in_group = self.clock.is_in_group(old);
        let is_in_sub_group =
            is_in_group && old.item() / self.sub_group_size == new.item() / self.sub_group_size;
        if earlier.mode.is_atomic && later.mode.is_atomic
            || orders(earlier.signals, later.signals)
            || is_in_sub_group && orders(earlier.sub_group_barriers, later.sub_group_barriers)
        {
            return;
        }
        let lacks_fence = is_in_group && old.interval() < new.interval();
        let race =
            Race { stamps: [old, new], address, is_local: self.is_local, lacks_fence, count: 0 };
        self.races.entry([old.access(), new.access()]).or_insert(race).count += 1;
    }
}

/// Marks the `cells` that the work-item of `new` has just written as holding a value from the read
/// `blamed`.
pub fn poison(shadow: &Shadow, cells: Range<usize>, new: Stamp, blamed: Stamp) {
    for cell in cells.map(|index| shadow.cell(index)) {
        let [written, updated] = [cell.write(), cell.update(0)].map(load);
        let is_now = |stamp: Stamp| stamp.interval() == new.interval();
        if is_now(written) && written.item() == new.item() || is_now(updated) {
            cell.digest().store(blamed.0, Relaxed);
            cell.write().store(written.0 | Stamp::POISONED, Relaxed);
        }
    }
}

#[inline(always)]
fn load(word: &AtomicU64) -> Stamp {
    Stamp(word.load(Acquire))
}
