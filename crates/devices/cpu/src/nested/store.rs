//! Memory for children's records.
//!
//! Records are cut from slabs and recycled by size. Slabs stay until the family ends, then go to a
//! small cache, so the next launch takes no page faults.

use std::ptr::NonNull;
use std::sync::{Mutex, MutexGuard};

use memmap2::{Advice, MmapMut};
use sluice_sched::{PerProcess, lock};

use super::recycle::{BATCH, Depot, Spares};
use crate::memory::Buffer;

const SLAB_BYTES: usize = 64 << 10;
const CACHED_SLABS: usize = 256;
/// A family that outgrows the cache goes on in tracts of this size, whose pages are huge.
const TRACT_BYTES: usize = 4 << 20;

fn cache() -> MutexGuard<'static, Vec<Buffer>> {
    static CACHE: PerProcess<Mutex<Vec<Buffer>>> = PerProcess::empty();
    lock(CACHE.get(Mutex::default))
}

/// Larger records get slabs that they divide, so that no end is wasted.
const LARGEST_MIXED: usize = 256;
/// Such a slab holds a [`BATCH`] of them, if that is no more than this.
const LARGEST_SLAB_BYTES: usize = 1 << 20;

/// A size of record: a number of words, or for the very largest a number of pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Class(u16);

impl Class {
    const WORD: usize = size_of::<u64>();
    const PAGE: usize = 4096;
    const FIRST_IN_PAGES: usize = 1 << 15;

    /// The class of a small record.
    pub const fn exactly(bytes: usize) -> Self {
        Self(bytes.div_ceil(Self::WORD) as u16)
    }

    /// The least that holds `bytes`, if any does.
    #[inline]
    pub fn fitting(bytes: usize) -> Option<Self> {
        if bytes.div_ceil(Self::WORD) < Self::FIRST_IN_PAGES {
            return Some(Self::exactly(bytes));
        }
        u16::try_from(Self::FIRST_IN_PAGES + bytes.div_ceil(Self::PAGE)).ok().map(Self)
    }

    #[inline]
    pub fn bytes(self) -> usize {
        let index = usize::from(self.0);
        index
            .checked_sub(Self::FIRST_IN_PAGES)
            .map_or(index * Self::WORD, |pages| pages * Self::PAGE)
    }
}

/// Room for one record, aligned to 8.
pub struct Slot(pub NonNull<u8>);

// SAFETY: a slot is the only way to its bytes.
unsafe impl Send for Slot {}

/// A family's slabs.
#[derive(Default)]
pub struct Store {
    slabs: Mutex<Vec<Buffer>>,
    tracts: Mutex<Vec<MmapMut>>,
    depot: Depot<Slot>,
}

/// One member's part of the store.
#[derive(Default)]
pub struct Shelf {
    spares: Vec<Spares<Slot>>,
    /// The start and size of what is uncut in its newest slab.
    rest: Option<(Slot, usize)>,
}

impl Shelf {
    /// Returns `None` if memory has run out.
    #[inline]
    pub fn take(&mut self, store: &Store, class: Class) -> Option<Slot> {
        let Self { spares, rest } = self;
        of_class(spares, class).take(&store.depot, class.0.into(), |spares| {
            let size = class.bytes();
            let rest = if size <= LARGEST_MIXED { rest } else { &mut None };
            let uncut = rest.take().filter(|(_, left)| *left >= size);
            let Some((Slot(start), left)) = uncut.or_else(|| store.add_slab(size)) else { return };
            let count = (left / size).min(BATCH);
            // SAFETY: `count` records fit in the `left` bytes of the slab.
            let slot = |index: usize| Slot(unsafe { start.add(index * size) });
            spares.extend((0..count).rev().map(slot));
            *rest = Some((slot(count), left - count * size));
        })
    }

    #[inline]
    pub fn put(&mut self, store: &Store, class: Class, slot: Slot) {
        of_class(&mut self.spares, class).put(slot, &store.depot, class.0.into());
    }
}

#[inline]
fn of_class(spares: &mut Vec<Spares<Slot>>, Class(index): Class) -> &mut Spares<Slot> {
    let index = usize::from(index);
    if spares.len() <= index {
        spares.resize_with(index + 1, Spares::default);
    }
    &mut spares[index]
}

impl Store {
    fn add_slab(&self, record_bytes: usize) -> Option<(Slot, usize)> {
        let slab = if record_bytes <= LARGEST_MIXED {
            if lock(&self.slabs).len() >= CACHED_SLABS {
                return self.add_tract();
            }
            let cached = cache().pop();
            cached.or_else(|| Buffer::new(SLAB_BYTES).ok())?
        } else {
            Buffer::new(record_bytes * (LARGEST_SLAB_BYTES / record_bytes).clamp(1, BATCH)).ok()?
        };
        let room = (Slot(slab.start()), slab.size());
        lock(&self.slabs).push(slab);
        Some(room)
    }

    fn add_tract(&self) -> Option<(Slot, usize)> {
        let mut tract = MmapMut::map_anon(TRACT_BYTES).ok()?;
        // Without huge pages the tract is merely slower.
        let _ = tract.advise(Advice::HugePage);
        let start = NonNull::new(tract.as_mut_ptr())?;
        lock(&self.tracts).push(tract);
        Some((Slot(start), TRACT_BYTES))
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        let mut slabs = lock(&self.slabs);
        slabs.retain(|slab| slab.size() == SLAB_BYTES);
        let mut cache = cache();
        let kept = slabs.len().min(CACHED_SLABS - cache.len());
        cache.extend(slabs.drain(..kept));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_wastes_nothing_short_of_a_huge_record() {
        let held = |bytes| Class::fitting(bytes).map(Class::bytes);
        assert!((8..256 << 10).step_by(8).all(|bytes| held(bytes) == Some(bytes)));
        assert_eq!([256 << 10, (1 << 20) + 8].map(held), [Some(256 << 10), Some((1 << 20) + 4096)]);
        assert_eq!(held(1 << 36), None);
    }

    #[test]
    fn slabs_of_large_records_are_used_to_the_end() {
        for bytes in [LARGEST_MIXED + 8, 1032, 40_000] {
            let (store, mut shelf) = (Store::default(), Shelf::default());
            let mut taken = 0;
            while lock(&store.slabs).len() < 3 {
                shelf.take(&store, Class::exactly(bytes)).unwrap();
                taken += bytes;
            }
            assert_eq!(
                lock(&store.slabs)[..2].iter().map(Buffer::size).sum::<usize>(),
                taken - bytes
            );
        }
    }

    #[test]
    fn what_one_member_frees_another_reuses() {
        let (store, class) = (Store::default(), Class::exactly(128));
        let (mut maker, mut ender) = (Shelf::default(), Shelf::default());
        for _ in 0..100_000 {
            ender.put(&store, class, maker.take(&store, class).unwrap());
        }
        assert!(lock(&store.slabs).len() <= 3);
    }
}
