//! Finding the GPUs, and describing them.

use std::ffi::CStr;
use std::sync::Once;

use cudarc::driver::sys::{self, CUdevice, CUdevice_attribute};
use sluice_abi::gpu::{GPU_MAX_GROUP_ITEMS, GPU_MAX_LOCAL_BYTES};
use sluice_device::{Device, Error, Info, Kind};
use sluice_sched::{Domain, Process};

use crate::driver::{self, Pass, cuda, cuda_get};
use crate::{Description, Gpu};

/// CUDA 12.0, which is driver 525.
const OLDEST_DRIVER: i32 = 12_000;
/// Volta, whose threads make progress independently, as locks and child kernels need.
const OLDEST_CAPABILITY: u32 = 70;
const NVIDIA_PCI_ID: u32 = 0x10de;

/// The usable NVIDIA GPUs, or a rank's share of them, or why there is none.
///
/// Call it once: it takes about 100 ms.
pub fn discover() -> Result<Vec<&'static dyn Device>, String> {
    // SAFETY: loading NVIDIA's library runs its initialisers, which is what it is for.
    if !unsafe { sys::is_culib_present() } {
        return Err("NVIDIA's driver library `libcuda.so.1` was not found".into());
    }
    let all = describe_all().map_err(|error| error.to_string())?;
    let (usable, old): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|gpu| gpu.capability >= OLDEST_CAPABILITY);
    match (usable.is_empty(), old.first()) {
        (true, None) => Err("NVIDIA's driver reports no GPU".into()),
        (true, Some(gpu)) => Err(format!(
            "`{}` has compute capability {}.{}, and Sluice needs 7.0",
            gpu.info.name,
            gpu.capability / 10,
            gpu.capability % 10
        )),
        (false, _) => Ok(sluice_rank::gpus(usable).into_iter().map(into_device).collect()),
    }
}

fn into_device(description: Description) -> &'static dyn Device {
    let description = Box::leak(Box::new(description));
    let start = Box::leak(Box::default());
    Box::leak(Box::new(Gpu { description, start, warming: Once::new() }))
}

fn describe_all() -> Result<Vec<Description>, Error> {
    let _pass = Pass::take()?;
    // SAFETY: the library is present, and these calls take no pointer but their result.
    let count = unsafe {
        let version: i32 = cuda_get!(cuDriverGetVersion())?;
        if version < OLDEST_DRIVER {
            let (major, minor) = (version / 1000, version % 1000 / 10);
            return Err(Error::OutOfResources(format!(
                "NVIDIA's driver supports CUDA {major}.{minor}, and Sluice needs 12.0"
            )));
        }
        cuda!(cuInit(0))?;
        cuda_get!(cuDeviceGetCount())?
    };
    driver::precede_exit_handlers();
    (0..count).map(describe).collect()
}

fn describe(ordinal: i32) -> Result<Description, Error> {
    use CUdevice_attribute::*;

    let mut name = [0u8; 256];
    // SAFETY: the ordinal is in range, and the name's last byte is left as its terminator.
    let (handle, total_bytes): (CUdevice, usize) = unsafe {
        let handle = cuda_get!(cuDeviceGet(ordinal))?;
        cuda!(cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32 - 1, handle))?;
        (handle, cuda_get!(cuDeviceTotalMem_v2(handle))?)
    };
    let attribute = |which| {
        // SAFETY: the handle is the driver's.
        unsafe { cuda_get!(cuDeviceGetAttribute(which, handle)) }.map(i32::cast_unsigned)
    };
    // The driver, code and stacks take their share, and reported limits must be attainable.
    let memory_bytes = total_bytes as u64 / 16 * 15;
    let info = Info {
        kind: Kind::Gpu,
        name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned(),
        vendor: "NVIDIA Corporation".into(),
        vendor_id: NVIDIA_PCI_ID,
        compute_units: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        clock_mhz: attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)? / 1000,
        memory_bytes,
        max_allocation_bytes: memory_bytes / 2,
        cache_bytes: attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?.into(),
        cache_line_bytes: 128,
        local_bytes: GPU_MAX_LOCAL_BYTES,
        max_group_items: GPU_MAX_GROUP_ITEMS,
        max_group_size: [
            attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
            attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
            attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
        ],
        group_multiple: attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE)?,
        vector_bytes: 0,
        has_error_correction: attribute(CU_DEVICE_ATTRIBUTE_ECC_ENABLED)? != 0,
    };
    let capability = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? * 10
        + attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    let (domain, process) = (Domain(ordinal.cast_unsigned()), Process::current());
    Ok(Description { handle, domain, capability, info, process })
}
