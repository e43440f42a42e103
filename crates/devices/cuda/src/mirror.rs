//! Device memory with a twin on the host at the same address, for shared virtual memory.
//!
//! Invariant: the two are separate bytes, so no operation on a stream can write the host's.
//!
//! The driver keeps addresses unique by reserving a GPU's in the process too, as inaccessible
//! pages. Here ordinary pages take their place. The GPU's own page tables still lead to its memory,
//! and the driver is only ever given such an address as the device's.
//!
//! Small allocations come from a slab allocator with a [`Class`] for each power of two. A slab is
//! given back once it is empty, unless no other of its class has room. A GPU with no memory pools
//! takes its buffers from here too, with no twin.

use std::collections::{BTreeMap, HashMap};
use std::ffi::c_void;
use std::sync::Mutex;

use cudarc::driver::sys::CUdevice;
use sluice_abi::launch::MEMORY_ALIGN;
use sluice_device::Error;
use sluice_sched::lock;

use crate::context::Current;
use crate::virtual_memory;

/// The driver maps no less than this, so anything smaller is cut from a slab.
const SLAB: u64 = 2 << 20;

/// Who can use an allocation's address, beside the GPU that has it.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Sharing {
    pub has_twin: bool,
    pub peers: Vec<CUdevice>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Class {
    /// A power of two.
    bytes: u64,
    sharing: Sharing,
}

/// The address and size of one reservation, all of which is mapped.
type Mapping = (u64, u64);

#[derive(Clone)]
pub(crate) struct Place {
    pub address: u64,
    mapping: Mapping,
    /// Set if the mapping is a slab.
    class: Option<Class>,
}

#[derive(Default)]
pub(crate) struct Mirrors {
    /// The free addresses of each slab that has any. Filling the lowest first lets others empty.
    slabs: Mutex<HashMap<Class, BTreeMap<Mapping, Vec<u64>>>>,
    /// Dropped places that are still mapped. Dropping must not call the driver.
    released: Mutex<Vec<Place>>,
}

impl Mirrors {
    /// Room for `wanted` bytes of `device`.
    pub fn take(
        &self,
        current: &Current,
        device: CUdevice,
        wanted: u64,
        sharing: &Sharing,
    ) -> Result<Place, Error> {
        self.free_released(current);
        let bytes = wanted.max(MEMORY_ALIGN.into()).next_power_of_two();
        if bytes >= SLAB {
            let mapping = map(current, device, wanted, sharing)?;
            return Ok(Place { address: mapping.0, mapping, class: None });
        }
        let class = Class { bytes, sharing: sharing.clone() };
        if let Some(place) = self.take_from_slab(&class) {
            return Ok(place);
        }
        let mapping @ (address, size) = map(current, device, SLAB, sharing)?;
        let rest = (1..size / bytes).rev().map(|index| address + index * bytes).collect();
        lock(&self.slabs).entry(class.clone()).or_default().insert(mapping, rest);
        Ok(Place { address, mapping, class: Some(class) })
    }

    fn take_from_slab(&self, class: &Class) -> Option<Place> {
        let mut slabs = lock(&self.slabs);
        let mut slab = slabs.get_mut(class)?.first_entry()?;
        let (mapping, address) = (*slab.key(), slab.get_mut().pop()?);
        if slab.get().is_empty() {
            slab.remove();
        }
        Some(Place { address, mapping, class: Some(class.clone()) })
    }

    /// Returns whether the place's whole mapping should now be given back.
    fn put_back(&self, Place { address, mapping, class }: Place) -> bool {
        let Some(class) = class else { return true };
        let capacity = mapping.1 / class.bytes;
        let mut slabs = lock(&self.slabs);
        let with_room = slabs.entry(class).or_default();
        let free = with_room.entry(mapping).or_default();
        free.push(address);
        let is_spare = free.len() as u64 == capacity && with_room.len() > 1;
        if is_spare {
            with_room.remove(&mapping);
        }
        is_spare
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
        for place in released {
            let mapping = place.mapping;
            if self.put_back(place) {
                // SAFETY: each job that used a place in it held its allocation until it had ended.
                unsafe { unmap(current, mapping) };
            }
        }
    }

    /// Gives back all its memory. Every place has been released.
    pub fn free_all(&self, current: &Current) {
        self.free_released(current);
        let slabs = std::mem::take(&mut *lock(&self.slabs));
        for mapping in slabs.into_values().flat_map(BTreeMap::into_keys) {
            // SAFETY: every place in it is free.
            unsafe { unmap(current, mapping) };
        }
    }
}

/// Reserves and maps at least `wanted` bytes.
fn map(
    current: &Current,
    device: CUdevice,
    wanted: u64,
    sharing: &Sharing,
) -> Result<Mapping, Error> {
    let bytes = wanted.next_multiple_of(virtual_memory::granularity(current, device)?);
    let mapping = (virtual_memory::reserve(current, bytes)?, bytes);
    // SAFETY: the addresses were just reserved, so nothing else in the process has them.
    unsafe {
        virtual_memory::map(current, mapping, device, &sharing.peers)
            .inspect_err(|_| virtual_memory::free(current, mapping))?;
        if sharing.has_twin && !add_twin(mapping) {
            unmap(current, mapping);
            return Err(Error::OutOfMemory(format!("cannot allocate {bytes} bytes of memory")));
        }
    }
    Ok(mapping)
}

/// # Safety
/// Nothing may be using the mapping.
unsafe fn unmap(current: &Current, mapping: Mapping) {
    // SAFETY: the caller's promise.
    unsafe {
        blank(mapping);
        virtual_memory::unmap(current, mapping);
        virtual_memory::free(current, mapping);
    }
}

/// Puts ordinary pages at the addresses. Returns whether it could.
///
/// # Safety
/// As for [`blank`].
unsafe fn add_twin(mapping @ (address, bytes): Mapping) -> bool {
    let (start, size) = (address as *mut c_void, bytes as usize);
    // SAFETY: the caller's promise.
    unsafe {
        // Memory is committed in a step of its own, whose failure leaves no hole in the range.
        if !blank(mapping) || libc::mprotect(start, size, libc::PROT_READ | libc::PROT_WRITE) != 0 {
            return false;
        }
        // Without huge pages it is merely slower.
        libc::madvise(start, size, libc::MADV_HUGEPAGE);
    }
    true
}

/// Replaces the host's pages with inaccessible ones. Returns whether it could.
///
/// # Safety
/// The addresses must be reserved, and the host must not be using them.
unsafe fn blank((address, bytes): Mapping) -> bool {
    let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    let start = address as *mut c_void;
    // SAFETY: the caller's promise.
    unsafe { libc::mmap(start, bytes as usize, libc::PROT_NONE, flags, -1, 0) == start }
}
