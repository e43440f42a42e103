//! Allocates aligned bytes, for buffers and for the device's own use.
//!
//! Small allocations come from the heap. Large ones are mapped on huge pages, with cache colouring:
//! each starts at a different offset. A few freed mappings are kept for reuse.

use std::alloc::{self, Layout};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard};

use memmap2::{Advice, MmapMut};
use sluice_abi::launch::MEMORY_ALIGN;
use sluice_device::{Allocation, Error};
use sluice_os::{PerProcess, lock};

const HUGE_PAGE: usize = 2 << 20;
/// Mappings of up to this much in all are kept for reuse. Array libraries make and release a buffer
/// for each step, and fresh pages cost more than most steps do.
const SPARE_BYTES: usize = 64 << 20;

/// Uninitialised bytes, aligned to [`MEMORY_ALIGN`].
pub struct Buffer {
    start: NonNull<u8>,
    size: usize,
    /// `None` if the bytes are on the heap.
    pages: Option<MmapMut>,
}

// SAFETY: a buffer owns its bytes, and gives out only their address.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

impl Buffer {
    pub fn new(size: usize) -> Result<Self, Error> {
        let make =
            || if size < HUGE_PAGE { Self::on_heap(size) } else { Self::in_huge_pages(size) };
        let made = make().or_else(|| {
            free_spare_memory();
            make()
        });
        made.ok_or_else(|| Error::OutOfMemory(format!("cannot allocate {size} bytes of memory")))
    }

    fn on_heap(size: usize) -> Option<Self> {
        // The tool `sluice check` recognises a result that the host has read too soon by its being
        // zero. So under it, heap memory starts as zeros, as new pages do. The *observer* is a
        // tool's table of callbacks, and only that tool sets `tell`, which takes the problems
        // found.
        let is_checked = sluice_device::observer().is_some_and(|observer| observer.tell.is_some());
        let allocate = if is_checked { alloc::alloc_zeroed } else { alloc::alloc };
        // SAFETY: the layout is never empty.
        let start = NonNull::new(unsafe { allocate(Self::heap_layout(size)) })?;
        Some(Self { start, size, pages: None })
    }

    fn heap_layout(size: usize) -> Layout {
        Layout::from_size_align(size.max(1), MEMORY_ALIGN as usize).expect("the size is small")
    }

    fn in_huge_pages(size: usize) -> Option<Self> {
        // Cache colouring: if all buffers began at the same offset in a huge page, their elements
        // of one index would compete for one cache set.
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let stagger = MADE.fetch_add(1, Ordering::Relaxed) % 16 * (4096 + 640);

        let mut pages = take_pages(size.checked_add(HUGE_PAGE + stagger)?)?;
        let skipped = pages.as_ptr().addr().wrapping_neg() % HUGE_PAGE + stagger;
        let start = NonNull::new(pages.as_mut_ptr().wrapping_add(skipped))?;
        Some(Self { start, size, pages: Some(pages) })
    }

    pub fn start(&self) -> NonNull<u8> {
        self.start
    }

    pub fn size(&self) -> usize {
        self.size
    }
}

impl Allocation for Buffer {
    fn address(&self) -> u64 {
        self.start.as_ptr() as u64
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Some(pages) = self.pages.take() {
            keep_pages(pages);
        } else {
            // SAFETY: `on_heap` allocated these bytes with this layout.
            unsafe { alloc::dealloc(self.start.as_ptr(), Self::heap_layout(self.size)) };
        }
    }
}

/// The mappings that are kept, oldest first.
fn spare_pages() -> MutexGuard<'static, Vec<MmapMut>> {
    static SPARES: PerProcess<Mutex<Vec<MmapMut>>> = PerProcess::empty();
    lock(SPARES.get(Mutex::default))
}

/// Gives back the released buffers that are kept for reuse, because memory has run out.
pub fn free_spare_memory() {
    let spares = std::mem::take(&mut *spare_pages());
    drop(spares);
}

fn take_pages(bytes: usize) -> Option<MmapMut> {
    let bytes = bytes.checked_next_multiple_of(HUGE_PAGE)?;
    let mut spares = spare_pages();
    if let Some(index) = spares.iter().rposition(|pages| pages.len() == bytes) {
        return Some(spares.remove(index));
    }
    drop(spares);
    let pages = MmapMut::map_anon(bytes).ok()?;
    // Without huge pages the buffer is merely slower.
    let _ = pages.advise(Advice::HugePage);
    Some(pages)
}

fn keep_pages(pages: MmapMut) {
    if pages.len() > SPARE_BYTES {
        return;
    }
    let mut spares = spare_pages();
    spares.push(pages);
    let mut unwanted = Vec::new();
    while spares.iter().map(|pages| pages.len()).sum::<usize>() > SPARE_BYTES {
        unwanted.push(spares.remove(0));
    }
    // Unmapping is slow, and other threads may be allocating.
    drop(spares);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_buffers_are_reused_but_not_hoarded() {
        let pages_of = |buffer: Buffer| buffer.pages.as_ref().unwrap().as_ptr();
        let first = pages_of(Buffer::new(9 << 20).unwrap());
        assert!(spare_pages().iter().any(|pages| pages.as_ptr() == first));
        assert_eq!(pages_of(Buffer::new(9 << 20).unwrap()), first);

        drop(Vec::from_iter((2..40).map(|size| Buffer::new(size << 20).unwrap())));
        assert!(spare_pages().iter().map(|pages| pages.len()).sum::<usize>() <= SPARE_BYTES);
    }
}
