//! Device memory with a twin on the host at the same address, for shared virtual memory.
//!
//! Invariant: the two are separate bytes, so no operation on a stream can write the host's.
//!
//! The driver keeps addresses unique by reserving a GPU's in the process too, as inaccessible
//! pages. Here ordinary pages take their place. The GPU's own page tables still lead to its memory,
//! and the driver is only ever given such an address as the device's.
//!
//! Addresses are never given back. They are reused for allocations of the same [`Class`].

use std::collections::HashMap;
use std::ffi::c_void;
use std::sync::Mutex;

use cudarc::driver::sys::CUdevice;
use sluice_abi::launch::MEMORY_ALIGN;
use sluice_device::Error;
use sluice_sched::lock;

use crate::context::Current;

use crate::virtual_memory;

/// The driver maps no less than this, so anything smaller is cut from a slab that stays mapped.
const SLAB: u64 = 2 << 20;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Class {
    /// A power of two.
    bytes: u64,
    /// The other GPUs that can reach it.
    peers: Vec<CUdevice>,
}

#[derive(Clone)]
pub(crate) struct Place {
    pub address: u64,
    class: Class,
    /// The size of its mapping, unless it is part of a slab.
    mapped_bytes: Option<u64>,
}

#[derive(Default)]
pub(crate) struct Mirrors {
    free: Mutex<HashMap<Class, Vec<u64>>>,
    /// Dropped places that are still mapped. Dropping must not call the driver.
    released: Mutex<Vec<Place>>,
}

impl Mirrors {
    /// Room for `wanted` bytes of `device`, which its `peers` can use too.
    pub fn take(
        &self,
        current: &Current,
        device: CUdevice,
        wanted: u64,
        peers: &[CUdevice],
    ) -> Result<Place, Error> {
        self.free_released(current);
        let bytes = wanted.max(MEMORY_ALIGN.into()).next_power_of_two();
        let class = Class { bytes, peers: peers.to_vec() };
        let is_small = bytes < SLAB;
        let reused = lock(&self.free).get_mut(&class).and_then(Vec::pop);
        if is_small && let Some(address) = reused {
            return Ok(Place { address, class, mapped_bytes: None });
        }

        let granularity = virtual_memory::granularity(current, device)?;
        let whole = |bytes: u64| bytes.max(SLAB).next_multiple_of(granularity);
        let address = reused.map_or_else(|| virtual_memory::reserve(current, whole(bytes)), Ok)?;
        let piece = (address, whole(wanted));
        // SAFETY: the piece is newly reserved, or was unmapped before it became free.
        if let Err(error) = unsafe { map_both(current, piece, device, &class.peers) } {
            // A free place of a small class must be mapped, so this one is lost.
            self.give_back(&class, (!is_small).then_some(address));
            return Err(error);
        }
        if is_small {
            self.give_back(&class, (1..piece.1 / bytes).rev().map(|at| address + at * bytes));
        }
        Ok(Place { address, class, mapped_bytes: (!is_small).then_some(piece.1) })
    }

    fn give_back(&self, class: &Class, addresses: impl IntoIterator<Item = u64>) {
        lock(&self.free).entry(class.clone()).or_default().extend(addresses);
    }

    /// Leaves a place to be freed later.
    pub fn release(&self, place: Place) {
        lock(&self.released).push(place);
    }

    pub fn has_released(&self) -> bool {
        !lock(&self.released).is_empty()
    }

    pub fn free_released(&self, current: &Current) {
        let released = std::mem::take(&mut *lock(&self.released));
        for Place { address, class, mapped_bytes } in released {
            // SAFETY: each job that used the place held its allocation until it had ended.
            mapped_bytes.inspect(|&bytes| unsafe { unmap_both(current, (address, bytes)) });
            self.give_back(&class, [address]);
        }
    }
}

/// # Safety
/// The piece must be reserved, and not mapped.
unsafe fn map_both(
    current: &Current,
    piece @ (address, bytes): (u64, u64),
    device: CUdevice,
    peers: &[CUdevice],
) -> Result<(), Error> {
    let (start, size) = (address as *mut c_void, bytes as usize);
    // SAFETY: the caller's promise, so nothing else in the process has these addresses.
    unsafe {
        virtual_memory::map(current, piece, device, peers)?;
        // Memory is committed in a step of its own, whose failure leaves no hole in the range.
        if !blank(piece) || libc::mprotect(start, size, libc::PROT_READ | libc::PROT_WRITE) != 0 {
            unmap_both(current, piece);
            return Err(Error::OutOfMemory(format!("cannot allocate {bytes} bytes of memory")));
        }
        // Without huge pages it is merely slower.
        libc::madvise(start, size, libc::MADV_HUGEPAGE);
    }
    Ok(())
}

/// # Safety
/// The piece must be one whole mapping, which nothing is using.
unsafe fn unmap_both(current: &Current, piece: (u64, u64)) {
    // SAFETY: the caller's promise.
    unsafe {
        blank(piece);
        virtual_memory::unmap(current, piece);
    }
}

/// Replaces the host's pages with inaccessible ones. Returns whether it could.
///
/// # Safety
/// The piece must be reserved, and the host must not be using it.
unsafe fn blank((address, bytes): (u64, u64)) -> bool {
    let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    let start = address as *mut c_void;
    // SAFETY: the caller's promise.
    unsafe { libc::mmap(start, bytes as usize, libc::PROT_NONE, flags, -1, 0) == start }
}
