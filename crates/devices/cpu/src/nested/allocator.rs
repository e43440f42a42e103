//! A slab allocator with thread caches, for the *records* that describe pending child kernels.
//!
//! Each launch has an [`Allocator`], and each of its threads a [`ThreadCache`] with a free list for
//! every [`SizeClass`]. A list that is empty is refilled from a central one, or else by cutting a
//! slab into [`Chunk`]s. Slabs stay until the launch and all its descendants end. Then they go to a
//! small cache that the process keeps, so the next launch takes no page faults.
//!
//! A *launch* here is a kernel that the host enqueued, with all that descend from it through
//! `enqueue_kernel`. A `Buffer` is an owned block of uninitialised bytes, and `BATCH` is how many
//! chunks are cut at once.

use std::ptr::NonNull;
use std::sync::{Mutex, MutexGuard};

use memmap2::{Advice, MmapMut};
use sluice_os::{PerProcess, lock};

use super::free_list::{BATCH, CentralFreeList, LocalFreeList};
use crate::memory::Buffer;

const SLAB_BYTES: usize = 64 << 10;
const CACHED_SLABS: usize = 256;
/// A launch that needs more slabs than are cached goes on in arenas of this size, on huge pages.
const ARENA_BYTES: usize = 4 << 20;

/// The slabs that are kept between launches. `PerProcess` gives a forked child a cache of its own.
fn slab_cache() -> MutexGuard<'static, Vec<Buffer>> {
    static CACHE: PerProcess<Mutex<Vec<Buffer>>> = PerProcess::empty();
    lock(CACHE.get(Mutex::default))
}

/// Records up to this size share slabs. A larger one gets a slab of a multiple of its size, so that
/// no bytes are left over at the end of the slab.
const LARGEST_MIXED: usize = 256;
/// A slab for such large records holds a [`BATCH`] of them, or as many as fit in this size, but at
/// least one.
const LARGEST_SLAB_BYTES: usize = 1 << 20;

/// A size of record: a number of words, or for the very largest a number of pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SizeClass(u16);

impl SizeClass {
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
        if index < Self::FIRST_IN_PAGES {
            index * Self::WORD
        } else {
            (index - Self::FIRST_IN_PAGES) * Self::PAGE
        }
    }
}

/// Free memory for one record, aligned to 8.
pub struct Chunk(NonNull<u8>);

impl Chunk {
    /// # Safety
    /// `address` must come from [`into_raw`](Self::into_raw), and nothing may use it afterwards.
    #[inline]
    pub unsafe fn from_raw(address: NonNull<u8>) -> Self {
        Self(address)
    }

    #[inline]
    pub fn into_raw(self) -> NonNull<u8> {
        self.0
    }
}

// SAFETY: a chunk is the only way to its bytes.
unsafe impl Send for Chunk {}

/// The memory of one launch. Dropping it frees every chunk, whether or not that was given back.
#[derive(Default)]
pub struct Allocator {
    slabs: Mutex<Vec<Buffer>>,
    arenas: Mutex<Vec<MmapMut>>,
    central: CentralFreeList<Chunk>,
}

/// One thread's free chunks, by size class.
#[derive(Default)]
pub struct ThreadCache {
    free: Vec<LocalFreeList<Chunk>>,
    /// The start and size of what is uncut in its newest slab.
    rest: Option<(Chunk, usize)>,
}

impl ThreadCache {
    /// Returns `None` if memory has run out.
    #[inline]
    pub fn take(&mut self, allocator: &Allocator, class: SizeClass) -> Option<Chunk> {
        let Self { free, rest } = self;
        of_class(free, class).take(&allocator.central, class.0.into(), |free| {
            // Every list is empty, so cut some chunks. Small ones come from the rest of the newest
            // slab while that lasts.
            let size = class.bytes();
            let rest = if size <= LARGEST_MIXED { rest } else { &mut None };
            let uncut = rest.take().filter(|(_, left)| *left >= size);
            let Some((Chunk(start), left)) = uncut.or_else(|| allocator.add_slab(size)) else {
                return;
            };
            let count = (left / size).min(BATCH);
            let chunk = |index: usize| Chunk(start.map_addr(|it| it.saturating_add(index * size)));
            free.extend((0..count).rev().map(chunk));
            *rest = Some((chunk(count), left - count * size));
        })
    }

    /// Frees a chunk.
    ///
    /// # Safety
    /// It must be of `class`, and have come from `allocator`, which this cache is used with.
    #[inline]
    pub unsafe fn put(&mut self, allocator: &Allocator, class: SizeClass, chunk: Chunk) {
        of_class(&mut self.free, class).put(chunk, &allocator.central, class.0.into());
    }
}

#[inline]
fn of_class(
    free: &mut Vec<LocalFreeList<Chunk>>,
    SizeClass(index): SizeClass,
) -> &mut LocalFreeList<Chunk> {
    let index = usize::from(index);
    if free.len() <= index {
        free.resize_with(index + 1, LocalFreeList::default);
    }
    &mut free[index]
}

impl Allocator {
    fn add_slab(&self, record_bytes: usize) -> Option<(Chunk, usize)> {
        let slab = if record_bytes <= LARGEST_MIXED {
            if lock(&self.slabs).len() >= CACHED_SLABS {
                return self.add_arena();
            }
            let cached = slab_cache().pop();
            cached.or_else(|| Buffer::new(SLAB_BYTES).ok())?
        } else {
            Buffer::new(record_bytes * (LARGEST_SLAB_BYTES / record_bytes).clamp(1, BATCH)).ok()?
        };
        let room = (Chunk(slab.start()), slab.size());
        lock(&self.slabs).push(slab);
        Some(room)
    }

    fn add_arena(&self) -> Option<(Chunk, usize)> {
        let mut arena = MmapMut::map_anon(ARENA_BYTES).ok()?;
        // Without huge pages the arena is merely slower.
        let _ = arena.advise(Advice::HugePage);
        let start = NonNull::new(arena.as_mut_ptr())?;
        lock(&self.arenas).push(arena);
        Some((Chunk(start), ARENA_BYTES))
    }
}

impl Drop for Allocator {
    fn drop(&mut self) {
        let mut slabs = lock(&self.slabs);
        slabs.retain(|slab| slab.size() == SLAB_BYTES);
        let mut slab_cache = slab_cache();
        let kept = slabs.len().min(CACHED_SLABS - slab_cache.len());
        slab_cache.extend(slabs.drain(..kept));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_wastes_nothing_short_of_a_huge_record() {
        let held = |bytes| SizeClass::fitting(bytes).map(SizeClass::bytes);
        assert!((8..256 << 10).step_by(8).all(|bytes| held(bytes) == Some(bytes)));
        assert_eq!([256 << 10, (1 << 20) + 8].map(held), [Some(256 << 10), Some((1 << 20) + 4096)]);
        assert_eq!(held(1 << 36), None);
    }

    #[test]
    fn slabs_of_large_records_are_used_to_the_end() {
        for bytes in [LARGEST_MIXED + 8, 1032, 40_000] {
            let (allocator, mut cache) = (Allocator::default(), ThreadCache::default());
            let mut taken = 0;
            while lock(&allocator.slabs).len() < 3 {
                cache.take(&allocator, SizeClass::exactly(bytes)).unwrap();
                taken += bytes;
            }
            assert_eq!(
                lock(&allocator.slabs)[..2].iter().map(Buffer::size).sum::<usize>(),
                taken - bytes
            );
        }
    }

    #[test]
    fn what_one_thread_frees_another_reuses() {
        let (allocator, class) = (Allocator::default(), SizeClass::exactly(128));
        let (mut maker, mut ender) = (ThreadCache::default(), ThreadCache::default());
        for _ in 0..100_000 {
            // SAFETY: the chunk is of that class and that allocator.
            unsafe { ender.put(&allocator, class, maker.take(&allocator, class).unwrap()) };
        }
        assert!(lock(&allocator.slabs).len() <= 3);
    }
}
