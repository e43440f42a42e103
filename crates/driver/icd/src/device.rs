//! Entry points for devices: listing, querying and partitioning them.
//!
//! `#[entry(clName)]` generates the C function. It checks handles, and converts the C arguments
//! into the types of the parameters, some of which stand for several arguments.

use std::sync::Arc;

use opencl_sys as cl;
use sluice_abi::launch::MEMORY_ALIGN;
use sluice_abi::print::PROMISED_PRINT_BYTES;
use sluice_core::{Device, Error, Platform, Result, require};
use sluice_device::{Info, NameVersion};
use sluice_icd_macros::entry;

use crate::backends::the_platform;
use crate::ffi::{self, Out, OutList, PartitionList, Query, handle_of};
use crate::platform::{self, extensions, name_version, names, with_versions};

const LANGUAGE_VERSIONS: [(u32, u32); 5] = [(1, 0), (1, 1), (1, 2), (2, 0), (3, 0)];

const FLOAT_CONFIG: u64 = cl::CL_FP_DENORM
    | cl::CL_FP_INF_NAN
    | cl::CL_FP_ROUND_TO_NEAREST
    | cl::CL_FP_ROUND_TO_ZERO
    | cl::CL_FP_ROUND_TO_INF
    | cl::CL_FP_FMA;

const ATOMICS: u64 = cl::CL_DEVICE_ATOMIC_ORDER_RELAXED
    | cl::CL_DEVICE_ATOMIC_ORDER_ACQ_REL
    | cl::CL_DEVICE_ATOMIC_ORDER_SEQ_CST
    | cl::CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP
    | cl::CL_DEVICE_ATOMIC_SCOPE_DEVICE
    | cl::CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES;

const QUEUE_FLAGS: u64 = cl::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | cl::CL_QUEUE_PROFILING_ENABLE;

/// NVIDIA's driver answers these two queries, and programs use them, though no header names them.
const CL_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT_NV: u32 = 0x4007;
const CL_DEVICE_PCI_DOMAIN_ID_NV: u32 = 0x400A;

#[entry(clGetDeviceIDs)]
fn list(platform: Option<&'static Platform>, types: u64, out: OutList) -> Result<()> {
    out.require_request()?;
    // Programs often read the count without looking at the status.
    out.count.set(0);
    let platform = platform.unwrap_or_else(the_platform);
    let devices = platform.devices(types)?;
    if out.wants_items() {
        // A CPU that is set to answer for every device type reports a type that depends on what the
        // program has asked for.
        platform.note_request(types);
    }
    out.fill(devices.into_iter().map(|device| handle_of(&**device)));
    Ok(())
}

#[entry(clGetDeviceInfo)]
fn info(device: Arc<Device>, query: Query) -> Result<()> {
    let info = device.info();
    let (limits, capabilities) = (&info.limits, &info.capabilities);
    let partition = device.partition.as_ref();
    let lanes = |item_bytes: u32| (info.vector_bytes / item_bytes).clamp(1, 16);
    match query.name {
        // What it is.
        cl::CL_DEVICE_TYPE => query.ulong(the_platform().type_of(&device)),
        cl::CL_DEVICE_NAME => query.text(&info.name),
        cl::CL_DEVICE_VENDOR => query.text(&info.vendor),
        cl::CL_DEVICE_VENDOR_ID => query.uint(info.vendor_id),
        cl::CL_DEVICE_PLATFORM => query.handle(the_platform()),
        cl::CL_DEVICE_PROFILE => query.text(platform::PROFILE),
        cl::CL_DEVICE_VERSION => query.text(platform::VERSION),
        cl::CL_DEVICE_NUMERIC_VERSION => query.uint(platform::NUMERIC_VERSION),
        cl::CL_DRIVER_VERSION => query.text(env!("CARGO_PKG_VERSION")),
        // It has passed none, and the answer must have the form of a date.
        cl::CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED => query.text("v0000-01-01-00"),
        cl::CL_DEVICE_EXTENSIONS => query.text(names(&device_extensions(info))),
        cl::CL_DEVICE_EXTENSIONS_WITH_VERSION => {
            query.array(&with_versions(&device_extensions(info)))
        }
        cl::CL_DEVICE_REFERENCE_COUNT => query.uint(ffi::references(&*device)),
        cl::CL_DEVICE_AVAILABLE
        | cl::CL_DEVICE_COMPILER_AVAILABLE
        | cl::CL_DEVICE_LINKER_AVAILABLE
        | cl::CL_DEVICE_ENDIAN_LITTLE
        | cl::CL_DEVICE_PREFERRED_INTEROP_USER_SYNC => query.boolean(true),

        // Running kernels.
        cl::CL_DEVICE_MAX_COMPUTE_UNITS => query.uint(info.compute_units),
        cl::CL_DEVICE_MAX_CLOCK_FREQUENCY => query.uint(info.clock_mhz),
        cl::CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS => query.uint(3),
        cl::CL_DEVICE_MAX_WORK_ITEM_SIZES => query.array(&info.max_group_size.map(|n| n as usize)),
        cl::CL_DEVICE_MAX_WORK_GROUP_SIZE => query.size(info.max_group_items.into()),
        cl::CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => query.size(info.group_multiple.into()),
        cl::CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT => query.boolean(true),
        cl::CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT => query.boolean(true),
        cl::CL_DEVICE_MAX_NUM_SUB_GROUPS => query.uint(info.max_sub_groups),
        cl::CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS => query.boolean(true),
        cl::CL_DEVICE_MAX_PARAMETER_SIZE => query.size(limits.max_argument_bytes),
        cl::CL_DEVICE_EXECUTION_CAPABILITIES => {
            let native = if capabilities.native_kernels { cl::CL_EXEC_NATIVE_KERNEL } else { 0 };
            query.ulong(cl::CL_EXEC_KERNEL | native)
        }
        cl::CL_DEVICE_PROFILING_TIMER_RESOLUTION => query.size(platform::TIMER_RESOLUTION),
        cl::CL_DEVICE_PRINTF_BUFFER_SIZE => query.size(PROMISED_PRINT_BYTES.into()),

        // Sub-devices. A list that is empty has one 0.
        cl::CL_DEVICE_PARENT_DEVICE => query.handle_or_null(partition.map(|it| &*it.parent)),
        cl::CL_DEVICE_PARTITION_TYPE => {
            query.array(partition.map_or(&[0], |it| &it.properties[..]))
        }
        cl::CL_DEVICE_PARTITION_PROPERTIES => match device.partition_schemes() {
            [] => query.array(&[0isize]),
            schemes => query.array(schemes),
        },
        cl::CL_DEVICE_PARTITION_MAX_SUB_DEVICES => {
            query.uint(if device.partition_schemes().is_empty() { 0 } else { info.compute_units })
        }
        cl::CL_DEVICE_PARTITION_AFFINITY_DOMAIN => query.ulong(device.affinity_domains()),

        // Queues.
        cl::CL_DEVICE_QUEUE_ON_HOST_PROPERTIES | cl::CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES => {
            query.ulong(QUEUE_FLAGS)
        }
        cl::CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES => {
            query.ulong(cl::CL_DEVICE_QUEUE_SUPPORTED | cl::CL_DEVICE_QUEUE_REPLACEABLE_DEFAULT)
        }
        cl::CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE => query.uint(limits.preferred_queue_bytes),
        cl::CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE => query.uint(limits.max_queue_bytes),
        cl::CL_DEVICE_MAX_ON_DEVICE_QUEUES => query.uint(limits.max_device_queues),
        cl::CL_DEVICE_MAX_ON_DEVICE_EVENTS => query.uint(limits.device_events),

        // Memory.
        cl::CL_DEVICE_ADDRESS_BITS => query.uint(u64::BITS),
        cl::CL_DEVICE_GLOBAL_MEM_SIZE => query.ulong(info.memory_bytes),
        cl::CL_DEVICE_MAX_MEM_ALLOC_SIZE => query.ulong(info.max_allocation_bytes),
        cl::CL_DEVICE_MEM_BASE_ADDR_ALIGN => query.uint(MEMORY_ALIGN * u8::BITS),
        cl::CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE => query.uint(MEMORY_ALIGN),
        cl::CL_DEVICE_GLOBAL_MEM_CACHE_TYPE => query.uint(cl::CL_READ_WRITE_CACHE),
        cl::CL_DEVICE_GLOBAL_MEM_CACHE_SIZE => query.ulong(info.cache_bytes),
        cl::CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE => query.uint(info.cache_line_bytes),
        cl::CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE => query.ulong(limits.constant_bytes),
        cl::CL_DEVICE_MAX_CONSTANT_ARGS => query.uint(limits.constant_arguments),
        cl::CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE
        | cl::CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE => query.size(limits.variable_bytes),
        cl::CL_DEVICE_LOCAL_MEM_TYPE => query.uint(if capabilities.dedicated_local_memory {
            cl::CL_LOCAL
        } else {
            cl::CL_GLOBAL
        }),
        cl::CL_DEVICE_LOCAL_MEM_SIZE => query.ulong(info.local_bytes.into()),
        cl::CL_DEVICE_ERROR_CORRECTION_SUPPORT => query.boolean(info.has_error_correction),
        cl::CL_DEVICE_HOST_UNIFIED_MEMORY => query.boolean(capabilities.unified_memory),
        cl::CL_DEVICE_SVM_CAPABILITIES => query.ulong(device.svm_capabilities()),

        // Images.
        cl::CL_DEVICE_IMAGE_SUPPORT => query.boolean(true),
        cl::CL_DEVICE_MAX_READ_IMAGE_ARGS
        | cl::CL_DEVICE_MAX_WRITE_IMAGE_ARGS
        | cl::CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS => query.uint(limits.image_arguments),
        cl::CL_DEVICE_MAX_SAMPLERS => query.uint(limits.sampler_arguments),
        cl::CL_DEVICE_IMAGE2D_MAX_WIDTH | cl::CL_DEVICE_IMAGE2D_MAX_HEIGHT => {
            query.size(limits.image_side)
        }
        cl::CL_DEVICE_IMAGE3D_MAX_WIDTH
        | cl::CL_DEVICE_IMAGE3D_MAX_HEIGHT
        | cl::CL_DEVICE_IMAGE3D_MAX_DEPTH => query.size(limits.image_3d_side),
        cl::CL_DEVICE_IMAGE_MAX_ARRAY_SIZE => query.size(limits.image_layers),
        cl::CL_DEVICE_IMAGE_MAX_BUFFER_SIZE => query.size(limits.image_buffer_pixels),
        // In pixels.
        cl::CL_DEVICE_IMAGE_PITCH_ALIGNMENT | cl::CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT => {
            query.uint(1)
        }

        // Pipes.
        cl::CL_DEVICE_PIPE_SUPPORT => query.boolean(true),
        cl::CL_DEVICE_MAX_PIPE_ARGS => query.uint(limits.pipe_arguments),
        cl::CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS => query.uint(limits.pipe_reservations),
        cl::CL_DEVICE_PIPE_MAX_PACKET_SIZE => query.uint(limits.pipe_packet_bytes),

        // The language.
        cl::CL_DEVICE_OPENCL_C_VERSION => query.text("OpenCL C 2.0 Sluice"),
        cl::CL_DEVICE_OPENCL_C_ALL_VERSIONS => query
            .array(&LANGUAGE_VERSIONS.map(|version| name_version("OpenCL C", version)).concat()),
        cl::CL_DEVICE_OPENCL_C_FEATURES => query.array(&with_versions(&info.language_features)),
        cl::CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT => query.boolean(true),
        cl::CL_DEVICE_HALF_FP_CONFIG | cl::CL_DEVICE_DOUBLE_FP_CONFIG => query.ulong(FLOAT_CONFIG),
        cl::CL_DEVICE_SINGLE_FP_CONFIG => {
            query.ulong(FLOAT_CONFIG | cl::CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT)
        }
        cl::CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES => query.ulong(ATOMICS),
        cl::CL_DEVICE_ATOMIC_FENCE_CAPABILITIES => {
            query.ulong(ATOMICS | cl::CL_DEVICE_ATOMIC_SCOPE_WORK_ITEM)
        }
        // 0 means the size of the type.
        cl::CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT
        | cl::CL_DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT
        | cl::CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT => query.uint(0),
        // Work-items run side by side, in a CPU's vector lanes or a GPU's warps, so scalar code is
        // best.
        cl::CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR
        | cl::CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT
        | cl::CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT
        | cl::CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG
        | cl::CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF
        | cl::CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT
        | cl::CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE => query.uint(1),
        cl::CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR => query.uint(lanes(1)),
        cl::CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT => query.uint(lanes(2)),
        // Half precision is computed in single.
        cl::CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF
        | cl::CL_DEVICE_NATIVE_VECTOR_WIDTH_INT
        | cl::CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT => query.uint(lanes(4)),
        cl::CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG | cl::CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE => {
            query.uint(lanes(8))
        }

        // Extensions that only some devices have.
        cl::CL_DEVICE_UUID_KHR..=cl::CL_DEVICE_NODE_MASK_KHR => identity(info, query),
        cl::CL_DEVICE_PCI_BUS_INFO_KHR => {
            let pci = info.pci_address.ok_or(Error::InvalidValue)?;
            query.array(&[pci.domain, pci.bus, pci.device, pci.function])
        }
        cl::CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV..=CL_DEVICE_PCI_DOMAIN_ID_NV => {
            nvidia_attribute(info, query)
        }
        _ => absent_feature(query),
    }
}

/// All of a device's extensions, with those whose queries its description can answer.
fn device_extensions(info: &Info) -> Vec<NameVersion> {
    let mut all = extensions(&info.extensions);
    if info.uuid.is_some() {
        all.push(NameVersion { name: "cl_khr_device_uuid", version: (1, 0) });
    }
    if info.pci_address.is_some() {
        all.push(NameVersion { name: "cl_khr_pci_bus_info", version: (1, 0) });
    }
    all
}

/// The queries of `cl_khr_device_uuid`.
fn identity(info: &Info, query: Query) -> Result<()> {
    let uuid = info.uuid.ok_or(Error::InvalidValue)?;
    match query.name {
        cl::CL_DEVICE_UUID_KHR => query.array(&uuid),
        cl::CL_DRIVER_UUID_KHR => query.array(&platform::driver_uuid()),
        // A locally unique id (LUID), and the node mask that goes with it, exist only on Windows.
        cl::CL_DEVICE_LUID_VALID_KHR => query.boolean(false),
        cl::CL_DEVICE_LUID_KHR => query.array(&[0u8; cl::CL_LUID_SIZE_KHR]),
        cl::CL_DEVICE_NODE_MASK_KHR => query.uint(0),
        _ => Err(Error::InvalidValue),
    }
}

/// The queries of `cl_nv_device_attribute_query`, and those that NVIDIA's driver has added since.
fn nvidia_attribute(info: &Info, query: Query) -> Result<()> {
    let (gpu, pci) = info.nvidia.zip(info.pci_address).ok_or(Error::InvalidValue)?;
    match query.name {
        cl::CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV => query.uint(gpu.capability.0),
        cl::CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV => query.uint(gpu.capability.1),
        cl::CL_DEVICE_REGISTERS_PER_BLOCK_NV => query.uint(gpu.registers_per_group),
        cl::CL_DEVICE_WARP_SIZE_NV => query.uint(gpu.warp_size),
        cl::CL_DEVICE_GPU_OVERLAP_NV => query.boolean(gpu.copy_engines > 0),
        cl::CL_DEVICE_KERNEL_EXEC_TIMEOUT_NV => query.boolean(gpu.has_kernel_timeout),
        cl::CL_DEVICE_INTEGRATED_MEMORY_NV => query.boolean(gpu.is_integrated),
        CL_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT_NV => query.uint(gpu.copy_engines),
        CL_DEVICE_PCI_DOMAIN_ID_NV => query.uint(pci.domain),
        cl::CL_DEVICE_PCI_BUS_ID_NV => query.uint(pci.bus),
        // NVIDIA's driver gives the plain device number, though some programs shift it by 3 bits.
        cl::CL_DEVICE_PCI_SLOT_ID_NV => query.uint(pci.device),
        _ => Err(Error::InvalidValue),
    }
}

/// The answers that say that a device has no intermediate language and no built-in kernels.
fn absent_feature(query: Query) -> Result<()> {
    match query.name {
        cl::CL_DEVICE_IL_VERSION | cl::CL_DEVICE_BUILT_IN_KERNELS => query.text(""),
        cl::CL_DEVICE_ILS_WITH_VERSION | cl::CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION => {
            query.array::<u8>(&[])
        }
        _ => Err(Error::InvalidValue),
    }
}

#[entry(clCreateSubDevices)]
fn divide(device: Arc<Device>, PartitionList(how): PartitionList, out: OutList) -> Result<()> {
    let plan = device.plan_partition(&how)?;
    let count = plan.count();
    out.require_room(count)?;
    out.count.set(count as u32);
    if out.wants_items() {
        out.fill(plan.make().map(ffi::retain));
    }
    Ok(())
}

/// Only sub-devices, which have a `partition`, are reference-counted.
#[entry(clRetainDevice)]
fn retain(device: Arc<Device>) -> Result<()> {
    if device.partition.is_some() {
        ffi::retain(device);
    }
    Ok(())
}

#[entry(clReleaseDevice)]
fn release(device: Arc<Device>) -> Result<()> {
    if device.partition.is_some() { ffi::release(device) } else { Ok(()) }
}

/// Devices give their times on the host's clock.
#[entry(clGetDeviceAndHostTimer)]
fn timers(_: Arc<Device>, device_time: Out<u64>, host_time: Out<u64>) -> Result<()> {
    require(device_time.is_wanted() && host_time.is_wanted(), Error::InvalidValue)?;
    let now = sluice_os::now();
    device_time.set(now);
    host_time.set(now);
    Ok(())
}

#[entry(clGetHostTimer)]
fn host_timer(_: Arc<Device>, time: Out<u64>) -> Result<()> {
    require(time.is_wanted(), Error::InvalidValue)?;
    time.set(sluice_os::now());
    Ok(())
}
