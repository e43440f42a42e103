//! Wraps CUDA's virtual memory management: addresses are reserved first, and backed with device
//! memory later.
//!
//! Unlike allocating and freeing, mapping and unmapping never wait for a running kernel, and that
//! kernel can use new memory at once.
//!
//! A *piece* is an address and a size. A `CurrentContext` is proof that the CUDA context is current
//! on this thread.

use cudarc::driver::sys::{
    CUdevice, CUmemAccess_flags, CUmemAccessDesc, CUmemAllocationGranularity_flags,
    CUmemAllocationProp, CUmemAllocationType, CUmemLocationType,
};
use sluice_device::Error;

use crate::context::CurrentContext;
use crate::driver::{cuda, cuda_get};

fn memory_on(device: CUdevice) -> CUmemAllocationProp {
    // SAFETY: zero is each property's default.
    let mut properties: CUmemAllocationProp = unsafe { std::mem::zeroed() };
    properties.type_ = CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type_ = CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
    properties.location.id = device;
    properties
}

/// What every size and address here must be a multiple of.
pub(crate) fn granularity(_: &CurrentContext, device: CUdevice) -> Result<u64, Error> {
    let least = CUmemAllocationGranularity_flags::CU_MEM_ALLOC_GRANULARITY_MINIMUM;
    // SAFETY: a context is current.
    let bytes: usize =
        unsafe { cuda_get!(cuMemGetAllocationGranularity(&memory_on(device), least))? };
    Ok(bytes as u64)
}

/// Addresses that nothing else uses, on the host or any GPU, until they are freed.
pub(crate) fn reserve(_: &CurrentContext, bytes: u64) -> Result<u64, Error> {
    // SAFETY: a context is current.
    unsafe { cuda_get!(cuMemAddressReserve(bytes as usize, 0, 0, 0)) }
}

/// Gives back reserved addresses.
///
/// # Safety
/// They must be one whole reservation, with nothing mapped in it.
pub(crate) unsafe fn free(_: &CurrentContext, (address, bytes): (u64, u64)) {
    // SAFETY: the caller's promise.
    let _ = unsafe { cuda!(cuMemAddressFree(address, bytes as usize)) };
}

/// Backs a piece with new memory of `device`, which its `peers` can use too.
///
/// # Safety
/// The piece must be reserved, and not mapped.
pub(crate) unsafe fn map(
    _: &CurrentContext,
    (address, bytes): (u64, u64),
    device: CUdevice,
    peers: &[CUdevice],
) -> Result<(), Error> {
    let access = |&user| CUmemAccessDesc {
        location: memory_on(user).location,
        flags: CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
    };
    let users: Vec<_> = std::iter::once(&device).chain(peers).map(access).collect();
    let size = bytes as usize;
    // SAFETY: the caller's promise. Once the handle is released, the memory lasts as long as its
    // mapping.
    unsafe {
        let memory = cuda_get!(cuMemCreate(size, &memory_on(device), 0))?;
        let mapped = cuda!(cuMemMap(address, size, 0, memory, 0));
        let _ = cuda!(cuMemRelease(memory));
        mapped?;
        cuda!(cuMemSetAccess(address, size, users.as_ptr(), users.len())).inspect_err(|_| {
            let _ = cuda!(cuMemUnmap(address, size));
        })
    }
}

/// Frees the memory behind a piece.
///
/// # Safety
/// The piece must be one whole mapping, which no device is using.
pub(crate) unsafe fn unmap(_: &CurrentContext, (address, bytes): (u64, u64)) {
    // SAFETY: the caller's promise.
    let _ = unsafe { cuda!(cuMemUnmap(address, bytes as usize)) };
}
