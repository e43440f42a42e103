//! Host memory for mapped buffers, which the GPU's copy engines reach with no staging once it is
//! *pinned*.
//!
//! Pinning takes about ten times as long as a staged transfer of the same bytes. So a *block* starts
//! as ordinary pages, and is pinned only once transfers have shown that it is worth it. No call of
//! the application's waits for that. Released blocks are kept for a while, so that a program that
//! makes and maps a buffer for each frame has it pinned too.
//!
//! A `CurrentContext` is proof that the CUDA context is current on this thread.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::Mutex;
use std::time::Instant;

use sluice_device::{Memory, Transfer};
use sluice_os::memory::{SharedPages, can_spare};
use sluice_os::{IDLE_LIFE, lock};

use crate::context::CurrentContext;
use crate::driver::cuda;
use crate::in_flight::Route;
use crate::pinned::LARGEST_SLOT;

/// Smaller buffers are copied through a slot in next to no time.
const SMALLEST_BLOCK: u64 = 64 << 10;
/// Unpinning waits for running kernels, so a GPU that is never idle cannot give blocks back. No
/// more are made while so many bytes of released ones are waiting.
const MOST_RELEASED_BYTES: u64 = 1 << 30;

#[derive(Default)]
pub(crate) struct HostMemory {
    /// By their addresses.
    blocks: Mutex<BTreeMap<u64, Block>>,
}

struct Block {
    pages: SharedPages,
    state: State,
    /// When its buffer was released, if it has none.
    released: Option<Instant>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// So many bytes have been staged from or to it.
    Pageable(u64),
    /// The next staged transfer that ends will pin it.
    Due,
    /// A thread is pinning it.
    Pinning,
    Pinned,
    /// The driver would not pin it.
    Refused,
}

impl HostMemory {
    /// The address of a block of at least `size` bytes, if one is worth having and can be had.
    pub fn allocate(&self, size: u64) -> Option<u64> {
        if size < SMALLEST_BLOCK {
            return None;
        }
        // Sizes are rounded up by at most an eighth, so that similar buffers can share a block.
        let bytes = size.next_multiple_of(size.next_power_of_two() / 16);
        let mut blocks = lock(&self.blocks);
        let is_spare = |it: &&mut Block| it.released.is_some() && it.pages.bytes() == bytes;
        if let Some(block) = blocks.values_mut().find(is_spare) {
            block.released = None;
            return Some(block.pages.address());
        }
        let released = blocks.values().filter(|block| block.released.is_some());
        if released.map(|block| block.pages.bytes()).sum::<u64>() > MOST_RELEASED_BYTES {
            return None;
        }
        drop(blocks);
        let pages = can_spare(bytes).then(|| SharedPages::new(bytes))??;
        let address = pages.address();
        lock(&self.blocks)
            .insert(address, Block { pages, state: State::Pageable(0), released: None });
        Some(address)
    }

    /// Says that a block's buffer has gone.
    pub fn release(&self, address: u64) {
        lock(&self.blocks).entry(address).and_modify(|block| block.released = Some(Instant::now()));
    }

    /// Chooses how to carry out a transfer, and counts it towards pinning its block.
    pub fn route(&self, transfer: &Transfer) -> Route {
        let bytes: u64 = transfer.extent.iter().product();
        match (transfer.source.memory, transfer.target.memory) {
            (Memory::Host, Memory::Host) => return Route::Staging,
            (Memory::Device(_), Memory::Device(_)) => return Route::Stream,
            _ => {}
        }
        if let Some(block) = block_of(&mut lock(&self.blocks), transfer) {
            match block.state {
                State::Pinned => return Route::Stream,
                // Even a small transfer then goes to a thread that can wait for the pinning.
                State::Pageable(staged) if 2 * staged >= block.pages.bytes() => {
                    block.state = State::Due;
                    return Route::Staging;
                }
                State::Pageable(staged) => block.state = State::Pageable(staged + bytes),
                State::Due | State::Pinning | State::Refused => {}
            }
        }
        if bytes > LARGEST_SLOT { Route::Staging } else { Route::Slot }
    }

    /// Pins the block of a staged transfer, if that is due.
    pub fn pin_if_due(&self, _: &CurrentContext, transfer: &Transfer) {
        let mut blocks = lock(&self.blocks);
        let Some(block) = block_of(&mut blocks, transfer).filter(|it| it.state == State::Due)
        else {
            return;
        };
        block.state = State::Pinning;
        let (address, bytes) = (block.pages.address(), block.pages.bytes());
        drop(blocks);
        // SAFETY: a block's pages stay mapped while it is being pinned, and until it is unpinned.
        let pin =
            || unsafe { cuda!(cuMemHostRegister_v2(address as *mut c_void, bytes as usize, 0)) };
        let state = if can_spare(bytes) && pin().is_ok() { State::Pinned } else { State::Refused };
        lock(&self.blocks).entry(address).and_modify(|block| block.state = state);
    }

    /// Whether any block waits to be freed.
    pub fn has_released(&self) -> bool {
        lock(&self.blocks).values().any(|block| block.released.is_some())
    }

    /// Frees the blocks that have long had no buffer, or with `all` every one that has none. Pinned
    /// ones are freed only given `idle`, the context of a GPU that runs no kernel.
    pub fn trim(&self, idle: Option<&CurrentContext>, all: bool) {
        let can_go = |_: &u64, block: &mut Block| {
            block.released.is_some_and(|since| all || since.elapsed() >= IDLE_LIFE)
                && block.state != State::Pinning
                && (block.state != State::Pinned || idle.is_some())
        };
        let freed: Vec<_> = lock(&self.blocks).extract_if(.., can_go).collect();
        for (address, _) in freed.iter().filter(|(_, block)| block.state == State::Pinned) {
            // SAFETY: the block is pinned, and no transfer uses it.
            let _ = unsafe { cuda!(cuMemHostUnregister(*address as *mut c_void)) };
        }
    }
}

/// The block that holds all of the host's end of `transfer`.
fn block_of<'a>(
    blocks: &'a mut BTreeMap<u64, Block>,
    transfer: &Transfer,
) -> Option<&'a mut Block> {
    let Transfer { source, target, extent: [bytes, rows, slices] } = *transfer;
    let host = if source.memory == Memory::Host { source } else { target };
    let (start, block) = blocks.range_mut(..=host.address).next_back()?;
    (host.row(rows - 1, slices - 1) + bytes <= start + block.pages.bytes()).then_some(block)
}
