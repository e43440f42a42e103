//! The fast paths, for consecutive work-items that each access one cell, when the cells are evenly
//! spaced and nothing in them could conflict. Each leaves the cells as the detector would, or else
//! returns false, and leaves the access to the detector.
//!
//! A *cell* is the shadow of a few bytes, and a *stamp* records one access in it. Local memory's
//! cells belong to one thread, so the loops over them are written for LLVM to vectorise.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

use sluice_abi::item_checks::SharedAccess;

use super::shadow::{Cell, Planes, Shadow};
use super::stamp::{Clock, Stamp};

/// An access to consecutive cells of local memory that has no atomics pending. `first` is the
/// first work-item's stamp, and `digests` are the hashes of the values that are written.
#[inline(always)]
pub fn visit_local(
    shadow: &mut Shadow,
    cells: Range<usize>,
    clock: &Clock,
    access: &SharedAccess,
    first: Stamp,
    digests: Digests,
) -> bool {
    // The usual lengths get straight code.
    match cells.len() {
        16 => visit(shadow.planes(cells.start, 16), clock, access, first, digests),
        8 => visit(shadow.planes(cells.start, 8), clock, access, first, digests),
        4 => visit(shadow.planes(cells.start, 4), clock, access, first, digests),
        1 => visit(shadow.planes(cells.start, 1), clock, access, first, digests),
        count => visit(shadow.planes(cells.start, count), clock, access, first, digests),
    }
}

/// The hashes of the values that consecutive work-items write.
#[derive(Clone, Copy)]
pub struct Digests<'a> {
    /// One for each, or none if they have the same.
    pub each: &'a [u32],
    pub common: u64,
}

impl Digests<'_> {
    #[inline]
    pub fn of(self, lane: usize) -> u64 {
        self.each.get(lane).map_or(self.common, |&digest| digest.into())
    }
}

#[inline(always)]
fn visit(
    planes: Planes,
    clock: &Clock,
    access: &SharedAccess,
    first: Stamp,
    digests: Digests,
) -> bool {
    let Planes { writes, digests: hashes, reads: [reads, other_reads] } = planes;
    let clock = clock.clone();
    let stamps = || first.and_next_items();
    let mut is_clear = true;
    if access.mode.writes {
        let Range { start: least, end: fenced } = clock.visible(access.modifies);
        for (((&write, &read), &other), new) in
            writes.iter().zip(&*reads).zip(&*other_reads).zip(stamps())
        {
            is_clear &= ((write.wrapping_sub(least) < fenced - least) | new.repeats(Stamp(write)))
                & (clock.has_ended(Stamp(read)) | new.repeats(Stamp(read)))
                & clock.has_ended(Stamp(other));
        }
        if is_clear {
            writes.iter_mut().zip(stamps()).for_each(|(write, new)| *write = new.0);
            match digests.each.get(..writes.len()) {
                Some(each) => hashes.iter_mut().zip(each).for_each(|(to, &it)| *to = it.into()),
                None => hashes.fill(digests.common),
            }
        }
        return is_clear;
    }
    for (&write, new) in writes.iter().zip(stamps()) {
        is_clear &= clock.is_published(Stamp(write)) | new.repeats(Stamp(write));
    }
    if !is_clear || access.is_quiet {
        return is_clear;
    }
    let is_free = |old: u64, new: Stamp| clock.has_ended(Stamp(old)) | new.repeats(Stamp(old));
    for plane in [reads, other_reads] {
        if plane.iter().zip(stamps()).fold(true, |all, (&old, new)| all & is_free(old, new)) {
            plane.iter_mut().zip(stamps()).for_each(|(read, new)| *read = new.0);
            return true;
        }
        if plane.iter().zip(stamps()).fold(false, |any, (&old, new)| any | is_free(old, new)) {
            return false;
        }
    }
    true
}

/// Whether an atomic write to a cell of local memory has nothing to conflict with, and need not be
/// recorded since those of two work-items already are.
#[inline(always)]
pub fn adds_nothing(cell: Cell, clock: &Clock) -> bool {
    let load = |word: &AtomicU64| Stamp(word.load(Relaxed));
    clock.is_published(load(cell.write()))
        && (0..2).all(|which| {
            clock.has_ended(load(cell.read(which)))
                && !clock.visible(false).contains(&load(cell.update(which)).0)
        })
}

/// Writes to every `step`th of some `cells` of global memory that the kernel never reads, for as
/// long as each is the first write to its cell. Returns how many were made.
#[inline]
pub fn write_first(
    shadow: &Shadow,
    cells: Range<usize>,
    step: usize,
    clock: &Clock,
    first: Stamp,
    digests: Digests,
) -> usize {
    let [writes, hashes] = shadow.writes_and_digests(cells);
    let (clock, mut made) = (clock.clone(), 0);
    for new in first.and_next_items() {
        let (Some(write), Some(hash)) = (writes.get(made * step), hashes.get(made * step)) else {
            break;
        };
        if clock.knows(Stamp(write.load(Relaxed))) {
            break;
        }
        hash.store(digests.of(made), Relaxed);
        write.store(new.0, Release);
        made += 1;
    }
    made
}
