//! Finds the NVIDIA GPUs, checks that each has what Sluice needs, and describes it for
//! `clGetDeviceInfo`. In an MPI job, each process (*rank*) gets only its share of them.
//!
//! A `DriverGuard` keeps NVIDIA's driver from tearing itself down at process exit. A GPU's `Engine`
//! holds its streams and memory, and is started at its first use.

use std::ffi::CStr;

use cudarc::driver::sys::{CUcomputemode, CUdevice, CUdevice_attribute};
use sluice_abi::gpu::{GPU_MAX_GROUP_ITEMS, GPU_MAX_LOCAL_BYTES, most_shared_bytes};
use sluice_device::{
    Capabilities, Device, Error, Info, Kind, Limits, NameVersion, NvidiaAttributes, PciAddress,
};
use sluice_os::Process;
use sluice_sched::Domain;

use crate::driver::{self, DriverGuard, cuda, cuda_get};
use crate::engine::Engine;
use crate::library::{self, Feature, Library, Status};
use crate::{Description, Gpu};

/// CUDA 12.0, which is driver 525.
const OLDEST_DRIVER: i32 = 12_000;
/// Volta, whose threads make progress independently, as locks and child kernels need.
const OLDEST_CAPABILITY: u32 = 70;
const NVIDIA_PCI_ID: u32 = 0x10de;

/// What a GPU must have. Shared virtual memory and child kernels need virtual memory management,
/// and the other two let the GPU report to the host through pinned memory.
const REQUIRED: [(CUdevice_attribute, &str); 3] = {
    use CUdevice_attribute::*;
    [
        (CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, "unified addressing"),
        (CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY, "mapped host memory"),
        (CU_DEVICE_ATTRIBUTE_VIRTUAL_ADDRESS_MANAGEMENT_SUPPORTED, "virtual memory management"),
    ]
};

/// The machine's NVIDIA GPUs.
pub struct Survey {
    /// Those that can be used, or a rank's share of them. There is at least one.
    pub usable: Vec<&'static dyn Device>,
    /// For each of the others, why it cannot.
    pub left_out: Vec<String>,
}

/// Finds the machine's NVIDIA GPUs, or says why none can be used.
///
/// Call it once: it takes about 100 ms.
pub fn survey() -> Result<Survey, String> {
    let library = library::load()?;
    let _guard = DriverGuard::acquire().map_err(|error| error.to_string())?;
    let (mut usable, mut left_out) = (Vec::new(), Vec::new());
    for ordinal in 0..initialise(library).map_err(|error| error.to_string())? {
        match describe(library, ordinal) {
            Ok(description) => usable.push(description),
            Err(why) => left_out.push(why.to_string()),
        }
    }
    if usable.is_empty() {
        let first = left_out.into_iter().next();
        return Err(first.unwrap_or_else(|| "NVIDIA's driver reports no GPU".into()));
    }
    let all = &*sluice_mpi::gpus(usable).leak();
    let usable = all.iter().map(|description| device(description, all)).collect();
    Ok(Survey { usable, left_out })
}

fn device(description: &'static Description, all: &'static [Description]) -> &'static dyn Device {
    Box::leak(Box::new(Gpu { description, all, engine: Engine::new(description) }))
}

fn unusable<T>(why: String) -> Result<T, Error> {
    Err(Error::OutOfResources(why))
}

/// Starts the driver if it will do, and counts its GPUs.
fn initialise(library: &Library) -> Result<i32, Error> {
    let mut version = 0;
    // SAFETY: the call takes no pointer but its result.
    let status = unsafe { (library.cuDriverGetVersion)(&raw mut version) };
    if status == Status::STUB_LIBRARY {
        return unusable("`libcuda.so.1` is the CUDA toolkit's stub, and not a driver".into());
    }
    driver::check("cuDriverGetVersion", status)?;
    if version < OLDEST_DRIVER {
        let (major, minor) = (version / 1000, version % 1000 / 10);
        return unusable(format!(
            "NVIDIA's driver supports CUDA {major}.{minor}, and Sluice needs 12.0"
        ));
    }
    if let Some(function) = library.lacks(Feature::Required) {
        return unusable(format!("NVIDIA's driver has no function `{function}`"));
    }
    // SAFETY: these calls take no pointer but their result.
    let count = unsafe {
        cuda!(cuInit(0))?;
        cuda_get!(cuDeviceGetCount())?
    };
    // Sluice's exit handler, which stops calls to the driver, is registered after the driver's own
    // so that it runs first.
    driver::precede_exit_handlers();
    Ok(count)
}

/// Describes a GPU, or says why it cannot be used.
fn describe(library: &Library, ordinal: i32) -> Result<Description, Error> {
    use CUdevice_attribute::*;

    let mut name = [0u8; 256];
    // SAFETY: the ordinal is in range, and the name's last byte is left as its terminator.
    let (handle, total_bytes): (CUdevice, usize) = unsafe {
        let handle = cuda_get!(cuDeviceGet(ordinal))?;
        cuda!(cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32 - 1, handle))?;
        (handle, cuda_get!(cuDeviceTotalMem_v2(handle))?)
    };
    // SAFETY: the handle is the driver's, and a UUID has 16 bytes. Unlike the first version of this
    // function, the second tells the partitions (MIG instances) of one GPU apart.
    let uuid = unsafe { cuda_get!(cuDeviceGetUuid_v2(handle))? };
    let attribute = |which| {
        // SAFETY: the handle is the driver's.
        unsafe { cuda_get!(cuDeviceGetAttribute(which, handle)) }.map(i32::cast_unsigned)
    };
    // A driver refuses an attribute that it does not know.
    let or_zero = |which| attribute(which).unwrap_or(0);
    let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();

    let major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    let minor = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    let capability = major * 10 + minor;
    if capability < OLDEST_CAPABILITY {
        return unusable(format!(
            "`{name}` has compute capability {major}.{minor}, and Sluice needs 7.0"
        ));
    }
    if let Some((_, feature)) = REQUIRED.into_iter().find(|&(which, _)| or_zero(which) == 0) {
        return unusable(format!("`{name}` has no {feature}, which Sluice needs"));
    }
    if or_zero(CU_DEVICE_ATTRIBUTE_COMPUTE_MODE) == CUcomputemode::CU_COMPUTEMODE_PROHIBITED as u32
    {
        return unusable(format!("`{name}` is in the prohibited compute mode"));
    }
    // SAFETY: the call takes no pointer but its result.
    let version: i32 = unsafe { cuda_get!(cuDriverGetVersion())? };
    let has = |feature, which| library.lacks(feature).is_none() && or_zero(which) != 0;

    // The driver, code and stacks take their share, and reported limits must be attainable.
    let memory_bytes = total_bytes as u64 / 16 * 15;
    let warp_size = attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE)?;
    let opt_in = or_zero(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    let most_local_bytes = opt_in.clamp(GPU_MAX_LOCAL_BYTES, most_shared_bytes(capability));
    let info = Info {
        kind: Kind::Gpu,
        name,
        vendor: "NVIDIA Corporation".into(),
        vendor_id: NVIDIA_PCI_ID,
        pci_address: Some(PciAddress {
            domain: or_zero(CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID),
            bus: or_zero(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID),
            device: or_zero(CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID),
            // CUDA has no attribute for it. A card's first function is the GPU.
            function: 0,
        }),
        uuid: Some(uuid),
        nvidia: Some(NvidiaAttributes {
            capability: (major, minor),
            registers_per_group: attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK)?,
            warp_size,
            copy_engines: or_zero(CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT),
            has_kernel_timeout: or_zero(CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT) != 0,
            is_integrated: or_zero(CU_DEVICE_ATTRIBUTE_INTEGRATED) != 0,
        }),
        compute_units: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        clock_mhz: or_zero(CU_DEVICE_ATTRIBUTE_CLOCK_RATE) / 1000,
        memory_bytes,
        max_allocation_bytes: memory_bytes / 2,
        cache_bytes: attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?.into(),
        cache_line_bytes: 128,
        // Programs size their tiles by this, and are tuned for what NVIDIA's driver reports.
        local_bytes: GPU_MAX_LOCAL_BYTES,
        max_group_items: GPU_MAX_GROUP_ITEMS,
        max_group_size: [
            attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
            attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
            attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
        ],
        group_multiple: warp_size,
        // Work-items are scalar.
        vector_bytes: 0,
        has_error_correction: or_zero(CU_DEVICE_ATTRIBUTE_ECC_ENABLED) != 0,
        max_sub_groups: GPU_MAX_GROUP_ITEMS / warp_size.max(1),
        capabilities: Capabilities { dedicated_local_memory: true, ..Capabilities::default() },
        limits: Limits::default(),
        extensions: NameVersion::nvidia_extensions(),
        language_features: NameVersion::compiler_features(),
    };
    Ok(Description {
        handle,
        // An id by which the scheduler knows which commands this GPU can keep in order itself.
        domain: Domain::unique(),
        capability,
        assembler: format!("CUDA {version} for sm_{capability}"),
        info,
        most_local_bytes,
        has_memory_pools: has(Feature::MemoryPools, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED),
        has_cooperative_launch: has(
            Feature::CooperativeLaunch,
            CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH,
        ),
        // A forked child cannot use CUDA, and can tell from this that it is one.
        process: Process::current(),
    })
}
