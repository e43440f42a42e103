//! The arena for shared virtual memory (SVM): device memory, with host pages at the same address.
//!
//! Invariant: the device's memory and the host's pages are separate bytes, so no operation on a
//! stream can write the host's.
//!
//! NVIDIA's driver keeps addresses unique by reserving each device address in the host process too,
//! as inaccessible pages. `commit` puts ordinary pages in their place, and `decommit` undoes that.
//! The GPU's own page tables still lead to its memory, and the driver is only ever given such an
//! address as the device's.
//!
//! Small allocations come from a slab allocator with a [`SizeClass`] for each power of two. A slab
//! is given back once it is empty, unless no other of its class has room. A GPU with no memory
//! pools takes its buffers from here too, with no host pages.
//!
//! A `CurrentContext` is proof that the CUDA context is current on this thread.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

use cudarc::driver::sys::CUdevice;
use sluice_abi::launch::MEMORY_ALIGN;
use sluice_device::Error;
use sluice_os::lock;
use sluice_os::memory::{commit, decommit};

use crate::context::CurrentContext;
use crate::virtual_memory;

/// The driver maps no less than this, so anything smaller is cut from a slab.
const SLAB: u64 = 2 << 20;

/// Who can use an allocation's address, beside the GPU that has it.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Sharing {
    pub has_host_pages: bool,
    pub peers: Vec<CUdevice>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct SizeClass {
    /// A power of two.
    bytes: u64,
    sharing: Sharing,
}

/// The address and size of one reservation, all of which is mapped.
type Mapping = (u64, u64);

/// The memory of one allocation: a whole mapping, or a part of a slab.
#[derive(Clone)]
pub(crate) struct Block {
    pub address: u64,
    mapping: Mapping,
    /// Set if the mapping is a slab.
    class: Option<SizeClass>,
}

#[derive(Default)]
pub(crate) struct SvmArena {
    /// The free addresses of each slab that has any. Filling the lowest first lets others empty.
    slabs: Mutex<HashMap<SizeClass, BTreeMap<Mapping, Vec<u64>>>>,
    /// Dropped blocks that are still mapped. Dropping must not call the driver.
    released: Mutex<Vec<Block>>,
}

impl SvmArena {
    /// Room for `wanted` bytes of `device`.
    pub fn take(
        &self,
        current: &CurrentContext,
        device: CUdevice,
        wanted: u64,
        sharing: &Sharing,
    ) -> Result<Block, Error> {
        self.free_released(current);
        let bytes = wanted.max(MEMORY_ALIGN.into()).next_power_of_two();
        if bytes >= SLAB {
            let mapping = map(current, device, wanted, sharing)?;
            return Ok(Block { address: mapping.0, mapping, class: None });
        }
        let class = SizeClass { bytes, sharing: sharing.clone() };
        if let Some(block) = self.take_from_slab(&class) {
            return Ok(block);
        }
        let mapping @ (address, size) = map(current, device, SLAB, sharing)?;
        let rest = (1..size / bytes).rev().map(|index| address + index * bytes).collect();
        lock(&self.slabs).entry(class.clone()).or_default().insert(mapping, rest);
        Ok(Block { address, mapping, class: Some(class) })
    }

    fn take_from_slab(&self, class: &SizeClass) -> Option<Block> {
        let mut slabs = lock(&self.slabs);
        let mut slab = slabs.get_mut(class)?.first_entry()?;
        let (mapping, address) = (*slab.key(), slab.get_mut().pop()?);
        if slab.get().is_empty() {
            slab.remove();
        }
        Some(Block { address, mapping, class: Some(class.clone()) })
    }

    /// Returns whether the block's whole mapping should now be given back.
    fn put_back(&self, Block { address, mapping, class }: Block) -> bool {
        let Some(class) = class else { return true };
        let capacity = mapping.1 / class.bytes;
        let mut slabs = lock(&self.slabs);
        let with_room = slabs.entry(class).or_default();
        let free = with_room.entry(mapping).or_default();
        free.push(address);
        debug_assert!(free.len() as u64 <= capacity, "a block was freed twice");
        let is_spare = free.len() as u64 == capacity && with_room.len() > 1;
        if is_spare {
            with_room.remove(&mapping);
        }
        is_spare
    }

    /// Leaves a block to be freed later.
    pub fn release(&self, block: Block) {
        lock(&self.released).push(block);
    }

    pub fn has_released(&self) -> bool {
        !lock(&self.released).is_empty()
    }

    pub fn free_released(&self, current: &CurrentContext) {
        let released = std::mem::take(&mut *lock(&self.released));
        for block in released {
            let mapping = block.mapping;
            if self.put_back(block) {
                // SAFETY: each job that used a block in it held its allocation until it had ended.
                unsafe { unmap(current, mapping) };
            }
        }
    }

    /// Gives back all its memory. Every block has been released.
    pub fn free_all(&self, current: &CurrentContext) {
        self.free_released(current);
        let slabs = std::mem::take(&mut *lock(&self.slabs));
        for mapping in slabs.into_values().flat_map(BTreeMap::into_keys) {
            // SAFETY: every block in it is free.
            unsafe { unmap(current, mapping) };
        }
    }
}

/// Reserves and maps at least `wanted` bytes.
fn map(
    current: &CurrentContext,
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
        if sharing.has_host_pages && !commit(mapping.0, mapping.1) {
            unmap(current, mapping);
            return Err(Error::OutOfMemory(format!("cannot allocate {bytes} bytes of memory")));
        }
    }
    Ok(mapping)
}

/// # Safety
/// Nothing may be using the mapping.
unsafe fn unmap(current: &CurrentContext, mapping: Mapping) {
    // SAFETY: the caller's promise.
    unsafe {
        decommit(mapping.0, mapping.1);
        virtual_memory::unmap(current, mapping);
        virtual_memory::free(current, mapping);
    }
}
