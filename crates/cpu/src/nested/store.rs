//! Memory for children's records.
//!
//! Records are cut from slabs and recycled by size. Slabs stay until the family ends, then go to a
//! small cache, so the next launch takes no page faults.

use std::ptr::NonNull;
use std::sync::Mutex;

use sluice_sched::lock;

use super::recycle::{BATCH, Depot, Spares};
use crate::memory::Buffer;

const SLAB_BYTES: usize = 64 << 10;
const CACHED_SLABS: usize = 256;

static CACHE: Mutex<Vec<Buffer>> = Mutex::new(Vec::new());

/// A size of record: exact for ordinary ones, and a power of two for the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Class(u8);

impl Class {
    const WORD: usize = size_of::<u64>();
    const EXACT_WORDS: usize = 128;

    /// The least that holds `bytes`.
    pub fn fitting(bytes: usize) -> Self {
        let words = bytes.div_ceil(Self::WORD);
        let doublings = words.div_ceil(Self::EXACT_WORDS).next_power_of_two().ilog2();
        Self(words.min(Self::EXACT_WORDS) as u8 + doublings as u8)
    }

    pub fn bytes(self) -> usize {
        let words = usize::from(self.0).min(Self::EXACT_WORDS);
        (words * Self::WORD) << (usize::from(self.0) - words)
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
    fn add_slab(&self, at_least: usize) -> Option<(Slot, usize)> {
        let cached = if at_least <= SLAB_BYTES { lock(&CACHE).pop() } else { None };
        let slab = cached.or_else(|| Buffer::new(at_least.max(SLAB_BYTES)).ok())?;
        let room = (Slot(slab.start()), slab.size());
        lock(&self.slabs).push(slab);
        Some(room)
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        let mut slabs = lock(&self.slabs);
        slabs.retain(|slab| slab.size() == SLAB_BYTES);
        let mut cache = lock(&CACHE);
        let kept = slabs.len().min(CACHED_SLABS - cache.len());
        cache.extend(slabs.drain(..kept));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_holds_its_size_and_wastes_under_half() {
        for bytes in (8..20_000).step_by(8).chain([1 << 36]) {
            let held = Class::fitting(bytes).bytes();
            assert!(
                held == bytes || (bytes > 1024 && (bytes..2 * bytes).contains(&held)),
                "{bytes}"
            );
        }
    }

    #[test]
    fn what_one_member_frees_another_reuses() {
        let (store, class) = (Store::default(), Class::fitting(128));
        let (mut maker, mut ender) = (Shelf::default(), Shelf::default());
        for _ in 0..100_000 {
            ender.put(&store, class, maker.take(&store, class).unwrap());
        }
        assert_eq!(lock(&store.slabs).len(), 1);
    }
}
