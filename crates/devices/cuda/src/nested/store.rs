//! The host's side of a *store*: the device memory in which one launch at a time keeps its child
//! kernels and device events.
//!
//! A store is a header and then an array of *cells*, which are fixed-size records. Its addresses
//! are reserved at once, and mapped on demand with geometric growth. The device asks for more, and
//! leaves its results, in a *mailbox* in a page of pinned memory.
//!
//! Invariant: while a launch is in flight, the host touches only the mailbox's request and answers,
//! and only atomically.
//!
//! The rest of the pinned page is written before the launch is put on a stream, and read after the
//! stream has finished it.
//!
//! The header starts with a `GpuSetup`, which is what the host tells the device of a launch. The
//! *dispatcher* is the persistent kernel that runs the children. In the mailbox, the device sets
//! `wanted` to a number of cells, and the host answers in `granted` or `denied`. A `CurrentContext`
//! is proof that the CUDA context is current on this thread.

use std::mem::offset_of;
use std::sync::atomic::{AtomicU32, Ordering};

use cudarc::driver::sys::CUdevice;
use sluice_abi::gpu::{
    GPU_CHUNK_CELLS, GPU_PARENT_OFFSET, GPU_STORE_HEADER_BYTES, GpuMailbox, GpuSetup,
};
use sluice_abi::launch::Launch;
use sluice_device::{Error, Nested};

use super::limits::Limits;
use super::parent::DispatchedParent;
use super::range::GrowingRange;
use crate::context::{CurrentContext, StreamHandle};
use crate::driver::{DriverGuard, cuda};
use crate::pinned;

const HEADER_BYTES: u64 = GPU_STORE_HEADER_BYTES as u64;
/// What a new store maps.
const FIRST_BYTES: u64 = 1 << 20;
/// The device stands still while the store grows, so it grows by much, and seldom.
const GROWTH_FACTOR: u64 = 4;
const LARGEST_STEP: u64 = 64 << 20;

/// The store's pinned memory.
#[repr(C)]
struct Page {
    mailbox: GpuMailbox,
    /// The source of the copy that sets the device up.
    setup: GpuSetup,
    /// Likewise, if the dispatcher runs the parent.
    parent: DispatchedParent,
}

pub(super) struct Store {
    range: GrowingRange,
    /// The address of a [`Page`].
    page: u64,
    /// What the header holds, unless it is yet to be zeroed.
    setup: Option<GpuSetup>,
}

impl Store {
    pub fn new(
        current: &CurrentContext,
        device: CUdevice,
        setup: &GpuSetup,
    ) -> Result<Self, Error> {
        let range = GrowingRange::reserve(current, device, bytes_for(setup.cell_limit, setup))?;
        let page = pinned::allocate(current, size_of::<Page>() as u64);
        match page {
            Ok(page) => Ok(Self { range, page, setup: None }),
            Err(error) => {
                // SAFETY: the device has never used it.
                unsafe { range.free(current) };
                Err(error)
            }
        }
    }

    /// Gives back its device memory, when no launch has it. The page goes with the context.
    pub fn free(self, current: &CurrentContext) {
        // SAFETY: no launch is in flight.
        unsafe { self.range.free(current) };
    }

    pub fn address(&self) -> u64 {
        self.range.address
    }

    pub fn can_hold(&self, setup: &GpuSetup) -> bool {
        bytes_for(setup.cell_limit, setup) <= self.range.reserved_bytes
    }

    pub fn mapped_bytes(&self) -> u64 {
        self.range.mapped_bytes()
    }

    /// Readies it for a launch that will follow on `stream`. A launch like the last one puts
    /// nothing on the stream, unless the dispatcher is to run its `parent`.
    pub fn prepare(
        &mut self,
        current: &CurrentContext,
        stream: StreamHandle,
        mut setup: GpuSetup,
        parent: Option<&DispatchedParent>,
    ) -> Result<(), Error> {
        let grown = self.range.grow(current, FIRST_BYTES.max(bytes_for(1, &setup)));
        setup.mailbox = self.page + offset_of!(Page, mailbox) as u64;
        setup.cells = mapped_cells(&self.range, &setup);
        setup.runs_parent = parent.is_some().into();
        let mailbox = GpuMailbox { granted: setup.cells, ..GpuMailbox::default() };
        let page = self.page as *mut Page;
        // SAFETY: the page is this store's, and no launch is in flight.
        unsafe {
            (&raw mut (*page).mailbox).write(mailbox);
            (&raw mut (*page).setup).write(setup);
        }
        grown?;

        let source = (self.page as usize + offset_of!(Page, setup)) as *const _;
        // SAFETY: the header is mapped, and the page stays as it is until the next launch.
        unsafe {
            if self.setup.is_none() {
                cuda!(cuMemsetD8Async(self.address(), 0, HEADER_BYTES as usize, stream.0))?;
            }
            if self.setup != Some(setup) {
                cuda!(cuMemcpyHtoDAsync_v2(self.address(), source, size_of_val(&setup), stream.0))?;
            }
            if let Some(parent) = parent {
                let (source, bytes) = (&raw mut (*page).parent, size_of_val(parent));
                source.copy_from_nonoverlapping(parent, 1);
                let target = self.address() + u64::from(GPU_PARENT_OFFSET);
                cuda!(cuMemcpyHtoDAsync_v2(target, source.cast(), bytes, stream.0))?;
            }
        }
        self.setup = Some(setup);
        Ok(())
    }

    /// Maps more cells if the device is waiting for them, and says whether it was.
    pub fn answer_request(&mut self, current: &CurrentContext) -> bool {
        // SAFETY: `current` keeps the driver from freeing the page.
        let word = |offset| unsafe { mailbox_word(self.page, offset) };
        let (granted, denied) =
            (word(offset_of!(GpuMailbox, granted)), word(offset_of!(GpuMailbox, denied)));
        let wanted = word(offset_of!(GpuMailbox, wanted)).load(Ordering::Acquire);
        let Some(setup) = &mut self.setup else { return false };
        if wanted <= setup.cells.max(denied.load(Ordering::Relaxed)) {
            return false;
        }

        let needed = bytes_for(wanted, setup);
        let ample = (needed * GROWTH_FACTOR).min(needed + LARGEST_STEP);
        if self.range.grow(current, ample).is_err() {
            // Whether this is enough shows below.
            let _ = self.range.grow(current, needed);
        }
        let cells = mapped_cells(&self.range, setup);
        if cells >= wanted {
            debug_assert!(cells > setup.cells, "a running launch's store only grows");
            setup.cells = cells;
            granted.store(cells, Ordering::Release);
        } else {
            denied.store(wanted, Ordering::Release);
        }
        true
    }

    /// Refuses every request of the launch in flight, so that it never waits for the host.
    pub fn deny_all(&self, _: &DriverGuard) {
        // SAFETY: the guard keeps the driver from freeing the page.
        let denied = unsafe { mailbox_word(self.page, offset_of!(GpuMailbox, denied)) };
        denied.store(u32::MAX, Ordering::Release);
    }

    /// What the launch left, once its stream has finished it.
    pub fn report(&self, _: &CurrentContext) -> GpuMailbox {
        // SAFETY: `prepare` wrote the page, and the device has finished with it.
        unsafe { (*(self.page as *const Page)).mailbox }
    }

    /// Has the next launch zero the header, which the dispatcher did not leave in order.
    pub fn start_afresh(&mut self) {
        self.setup = None;
    }

    /// Frees memory past about `bytes`, once the stream has finished the launch.
    pub fn shrink(&mut self, current: &CurrentContext, bytes: u64) {
        // SAFETY: no launch is in flight, and the next is told how many cells there are.
        unsafe { self.range.shrink(current, bytes) };
    }
}

/// The 32-bit field at `offset` in the mailbox of `page`.
///
/// # Safety
/// The page must outlast the result.
unsafe fn mailbox_word<'a>(page: u64, offset: usize) -> &'a AtomicU32 {
    let address = page as usize + offset_of!(Page, mailbox) + offset;
    // SAFETY: the caller's promise, and the field is aligned.
    unsafe { AtomicU32::from_ptr(address as *mut u32) }
}

/// What the device is told of a launch, but for what depends on its store.
pub(super) fn setup_for(
    nested: &Nested,
    launch: &Launch,
    cell_bytes: u32,
    device_bytes: u64,
) -> GpuSetup {
    let Limits { cell_limit, cap_cells, path_cells, least_budget, most_listed } =
        Limits::new(nested.memory_cap, cell_bytes, device_bytes);
    let mut setup = GpuSetup {
        default_queue: launch.default_queue,
        print_buffer: launch.print_buffer,
        cell_bytes,
        cell_limit,
        cap_cells,
        path_cells,
        least_budget,
        most_listed,
        is_profiled: nested.profiled.into(),
        ..GpuSetup::default()
    };
    setup.queues[..nested.queues.len()].copy_from_slice(&nested.queues);
    setup
}

/// How much of a store must be mapped for it to have this many cells.
fn bytes_for(cells: u32, setup: &GpuSetup) -> u64 {
    HEADER_BYTES + u64::from(cells.next_multiple_of(GPU_CHUNK_CELLS)) * u64::from(setup.cell_bytes)
}

fn mapped_cells(range: &GrowingRange, setup: &GpuSetup) -> u32 {
    let cells = range.mapped_bytes().saturating_sub(HEADER_BYTES) / u64::from(setup.cell_bytes);
    (cells - cells % u64::from(GPU_CHUNK_CELLS)).min(setup.cell_limit.into()) as u32
}
