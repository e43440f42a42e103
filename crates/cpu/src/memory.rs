//! Aligned bytes, for buffers and for the device's own use.

use std::alloc::{self, Layout};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering};

use memmap2::{Advice, MmapMut};
use sluice_abi::launch::MEMORY_ALIGN;
use sluice_device::{Allocation, Error};

const HUGE_PAGE: usize = 2 << 20;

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
        let made = if size < HUGE_PAGE { Self::on_heap(size) } else { Self::in_huge_pages(size) };
        made.ok_or_else(|| Error::OutOfMemory(format!("cannot allocate {size} bytes of memory")))
    }

    fn on_heap(size: usize) -> Option<Self> {
        // SAFETY: the layout is never empty.
        let start = NonNull::new(unsafe { alloc::alloc(Self::heap_layout(size)) })?;
        Some(Self { start, size, pages: None })
    }

    fn heap_layout(size: usize) -> Layout {
        Layout::from_size_align(size.max(1), MEMORY_ALIGN as usize).expect("the size is small")
    }

    fn in_huge_pages(size: usize) -> Option<Self> {
        // If all buffers began alike, their elements of one index would fight for one cache set.
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let stagger = MADE.fetch_add(1, Ordering::Relaxed) % 16 * (4096 + 640);

        let mut pages = MmapMut::map_anon(size.checked_add(HUGE_PAGE + stagger)?).ok()?;
        // Without huge pages the buffer is merely slower.
        let _ = pages.advise(Advice::HugePage);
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
        if self.pages.is_none() {
            // SAFETY: `on_heap` allocated these bytes with this layout.
            unsafe { alloc::dealloc(self.start.as_ptr(), Self::heap_layout(self.size)) };
        }
    }
}
