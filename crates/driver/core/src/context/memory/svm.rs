//! Shared virtual memory (SVM): `clSVMAlloc`, and finding the allocation that holds a pointer.
//!
//! A coarse-grained allocation is a buffer that the application never sees, whose copies, one in
//! each memory, all have one address. So it migrates between memories as any buffer does. A
//! fine-grained one is only host memory, for devices that can use all of that.
//!
//! A *memory* is the host's or a device's own. A `Mem` is a memory object, and its `Storage` holds
//! the copies. An `Access` is a range that a command uses, with a `Mode` that says whether it may
//! write there. `ForkSafe` is a lock that stays usable in a forked child.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use opencl_sys::{
    CL_DEVICE_SVM_ATOMICS, CL_DEVICE_SVM_COARSE_GRAIN_BUFFER, CL_DEVICE_SVM_FINE_GRAIN_BUFFER,
    CL_DEVICE_SVM_FINE_GRAIN_SYSTEM, CL_MEM_READ_ONLY, CL_MEM_SVM_ATOMICS,
    CL_MEM_SVM_FINE_GRAIN_BUFFER,
};
use sluice_abi::launch::MEMORY_ALIGN;
use sluice_os::ForkSafe;

use super::{Access, Mem, MemKind, Mode, Storage, flags};
use crate::{Context, Device, Error, HostBytes, Result, require};

const FINE_GRAINED: u64 = CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS;

/// A context's live allocations, by address. Each keeps the context alive.
#[derive(Default)]
pub(crate) struct SvmAllocations(ForkSafe<BTreeMap<u64, Arc<Mem>>>);

impl SvmAllocations {
    /// The addresses of each.
    pub fn ranges(&self) -> Vec<Range<u64>> {
        self.0.read().iter().map(|(&start, mem)| start..start + mem.size()).collect()
    }
}

/// A location within an SVM allocation.
pub(crate) struct SvmLocation {
    pub mem: Arc<Mem>,
    pub offset: u64,
}

impl SvmLocation {
    fn is_coarse(&self) -> bool {
        self.mem.flags & FINE_GRAINED == 0
    }

    /// A kernel's use of it. The pointers that it holds may lead anywhere within it.
    pub fn for_kernel(self, is_written: bool) -> Access {
        let mode = self.mem.svm_mode(is_written);
        Access { range: self.mem.range(), mem: self.mem, mode }
    }
}

impl Device {
    /// Its `cl_device_svm_capabilities`.
    pub fn svm_capabilities(&self) -> u64 {
        let fine = CL_DEVICE_SVM_FINE_GRAIN_BUFFER
            | CL_DEVICE_SVM_FINE_GRAIN_SYSTEM
            | CL_DEVICE_SVM_ATOMICS;
        let has_fine = self.info().capabilities.fine_grained_svm;
        CL_DEVICE_SVM_COARSE_GRAIN_BUFFER | if has_fine { fine } else { 0 }
    }
}

impl Context {
    /// Allocates shared virtual memory, and returns its address. An alignment of 0 is the default.
    pub fn allocate_svm(self: Arc<Self>, flags: u64, size: u64, alignment: u32) -> Result<u64> {
        let (access, grain) = (flags & !FINE_GRAINED, flags & FINE_GRAINED);
        // Any other flag is one of those for access by kernels.
        require(flags::is_kernel_access(access), Error::InvalidValue)?;
        // Atomics need fine grain.
        require(grain != CL_MEM_SVM_ATOMICS, Error::InvalidValue)?;
        // Fine grain needs a device that has it.
        require(grain == 0 || self.has_fine_grained_svm(), Error::InvalidValue)?;
        // An alignment is a power of two.
        require(alignment == 0 || alignment.is_power_of_two(), Error::InvalidValue)?;
        // The size is not 0, and every device allows it.
        let fits = self.devices().iter().all(|device| size <= device.info().max_allocation_bytes);
        require(size != 0 && fits, Error::InvalidBufferSize)?;

        // One spare byte keeps a pointer to the end from being that of another allocation.
        let alignment = u64::from(alignment.max(MEMORY_ALIGN));
        let padded = size + 1 + alignment - u64::from(MEMORY_ALIGN);
        // Fine-grained SVM has no copy but the host's.
        let memories = self.memories.as_slice();
        let memories = if grain == 0 { memories } else { &memories[..1] };
        // The last memory allocates, which is a device's own if there is any.
        let (owner, others) = memories.split_last().expect("the host has memory");
        let others: Vec<_> = others.iter().map(|device| device.backend.memory()).collect();
        let allocation = owner.backend.allocate_svm(padded as usize, &others);
        let allocation = allocation.map_err(|error| self.explain(error))?;

        let address = allocation.address().next_multiple_of(alignment);
        let storage = Storage::at_one_address(self.clone(), size, address, &allocation);
        let mem = Mem::new(MemKind::Buffer, Arc::new(storage), 0..size, flags, Vec::new());
        self.svm.0.write().insert(address, mem);
        Ok(address)
    }

    /// Frees the allocation that starts at `address`, if any, once no command uses it.
    pub fn free_svm(&self, address: u64) {
        let freed = self.svm.0.write().remove(&address);
        drop(freed);
    }

    /// Drops the newest mapping at `address`, if there is one, because its command failed.
    pub fn forget_svm_mapping(&self, address: u64) {
        if let Some(location) = self.coarse_svm_at(address) {
            location.mem.forget_mapping(address);
        }
    }

    /// Whether some device can use fine-grained allocations, and any other host memory.
    pub fn has_fine_grained_svm(&self) -> bool {
        self.devices().iter().any(|device| device.info().capabilities.fine_grained_svm)
    }

    /// The allocation that holds `address`, or ends there.
    fn svm_at(&self, address: u64) -> Option<SvmLocation> {
        let all = self.svm.0.read();
        let (start, mem) = all.range(..=address).next_back()?;
        let offset = address - start;
        (offset <= mem.size()).then(|| SvmLocation { mem: mem.clone(), offset })
    }

    /// The same, unless it is fine-grained.
    pub(crate) fn coarse_svm_at(&self, address: u64) -> Option<SvmLocation> {
        self.svm_at(address).filter(SvmLocation::is_coarse)
    }

    /// The same, for `size` bytes that may not run past the end of an allocation of either grain.
    pub(crate) fn coarse_svm_range(&self, address: u64, size: u64) -> Result<Option<SvmLocation>> {
        require(address.checked_add(size).is_some(), Error::InvalidValue)?;
        let Some(location) = self.svm_at(address) else { return Ok(None) };
        location.mem.locate(location.offset, size)?;
        Ok(Some(location).filter(SvmLocation::is_coarse))
    }
}

impl Mem {
    /// A buffer that is a view of the coarse-grained allocation at `host`, if there is one.
    pub(super) fn over_svm(
        context: &Context,
        properties: &[u64],
        flags: u64,
        size: u64,
        host: HostBytes,
    ) -> Result<Option<Arc<Self>>> {
        let location =
            context.coarse_svm_range(host.address(), size).map_err(|_| Error::InvalidBufferSize)?;
        Ok(location.map(|SvmLocation { mem, offset }| {
            let range = offset..offset + size;
            Self::new(MemKind::Buffer, mem.storage.clone(), range, flags, properties.to_vec())
        }))
    }

    /// What a kernel may do with it, if it is shared virtual memory. Kernels can pass pointers to
    /// such memory to each other. So it counts as read-only just when it has `CL_MEM_READ_ONLY` and
    /// the compiler found no write to it (`is_written` is false).
    pub(crate) fn svm_mode(&self, is_written: bool) -> Mode {
        if is_written || self.flags & CL_MEM_READ_ONLY == 0 { Mode::Modify } else { Mode::Read }
    }

    /// Whether its bytes are in shared virtual memory.
    pub fn uses_svm(&self) -> bool {
        self.host_address().is_some_and(|address| self.context().svm_at(address).is_some())
    }
}
