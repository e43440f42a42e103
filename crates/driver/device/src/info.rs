//! What a device says of itself: its hardware, capabilities, limits and extensions. These are the
//! answers to `clGetDeviceInfo`, and what the rest of the driver validates calls against.
//!
//! A limit that a kernel "can count on" is the number that is reported, and more may work.

use sluice_abi::language::{EXTENSIONS, FEATURES, NVIDIA_EXTENSIONS};

/// A device's `cl_device_type`. It decides only which requests for devices it answers. What it can
/// do is in its [`Capabilities`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    /// The host's own processor.
    #[default]
    Cpu,
    /// A graphics processor.
    Gpu,
    /// Any other processor.
    Accelerator,
}

/// A device's description. Every limit here is attainable.
#[derive(Clone, Debug, Default)]
pub struct Info {
    /// What sort of processor it is.
    pub kind: Kind,
    /// The hardware's name.
    pub name: String,
    /// Who made the hardware.
    pub vendor: String,
    /// That maker's PCI id.
    pub vendor_id: u32,
    /// Where it is on the PCI bus, for `cl_khr_pci_bus_info`.
    pub pci_address: Option<PciAddress>,
    /// What identifies it in every process and every API, for `cl_khr_device_uuid`.
    pub uuid: Option<[u8; 16]>,
    /// What only NVIDIA's GPUs say, for `cl_nv_device_attribute_query`.
    pub nvidia: Option<NvidiaAttributes>,
    /// Worker threads, or multiprocessors.
    pub compute_units: u32,
    /// The highest clock rate.
    pub clock_mhz: u32,
    /// The size of global memory.
    pub memory_bytes: u64,
    /// The largest buffer.
    pub max_allocation_bytes: u64,
    /// The size of the last-level cache.
    pub cache_bytes: u64,
    /// The size of one of its lines.
    pub cache_line_bytes: u32,
    /// The most local memory for a group.
    pub local_bytes: u32,
    /// The most work-items in a group.
    pub max_group_items: u32,
    /// The same, for each dimension.
    pub max_group_size: [u32; 3],
    /// Groups run best as a multiple of this.
    pub group_multiple: u32,
    /// The width of a vector register, or 0 where work-items are scalar.
    pub vector_bytes: u32,
    /// Whether memory errors are corrected.
    pub has_error_correction: bool,
    /// The most sub-groups in a work-group.
    pub max_sub_groups: u32,
    /// The optional things that it can do.
    pub capabilities: Capabilities,
    /// Its limits on queues, arguments, pipes and images.
    pub limits: Limits,
    /// Its extensions that kernels can test for. Those of the host API alone are not among them.
    pub extensions: Vec<NameVersion>,
    /// Its optional features of OpenCL C 3.0.
    pub language_features: Vec<NameVersion>,
}

/// A device's place on the PCI bus, which is written `domain:bus:device.function`.
#[derive(Clone, Copy, Debug)]
pub struct PciAddress {
    /// Which of the machine's hierarchies of buses.
    pub domain: u32,
    /// Which bus in that.
    pub bus: u32,
    /// Which device on the bus.
    pub device: u32,
    /// Which function of the device.
    pub function: u32,
}

/// The facts about an NVIDIA GPU that standard OpenCL has no query for.
#[derive(Clone, Copy, Debug)]
pub struct NvidiaAttributes {
    /// Its compute capability, as a major and a minor version.
    pub capability: (u32, u32),
    /// How many 32-bit registers a work-group may use in all.
    pub registers_per_group: u32,
    /// How many work-items a warp has.
    pub warp_size: u32,
    /// How many transfers it can make while a kernel runs.
    pub copy_engines: u32,
    /// Whether a watchdog stops long kernels, as on a GPU that drives a display.
    pub has_kernel_timeout: bool,
    /// Whether it shares the host's memory system.
    pub is_integrated: bool,
}

/// The optional things that a device can do. The default is none of them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Capabilities {
    /// Whether it takes `clEnqueueNativeKernel`, which runs a function of the application's.
    pub native_kernels: bool,
    /// Whether its kernels can use any host memory, with atomics: fine-grained system shared
    /// virtual memory (SVM). Every device has coarse-grained SVM.
    pub fine_grained_svm: bool,
    /// Whether it and the host have one physical memory.
    pub unified_memory: bool,
    /// Whether `local` memory is hardware of its own, and not a part of global memory.
    pub dedicated_local_memory: bool,
    /// Whether it reports what happens inside kernels to the [`observer`](crate::observer), the
    /// callbacks of `sluice check` and `sluice trace`.
    pub observed_kernels: bool,
}

/// A device's limits on queues, arguments, pipes and images.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The largest size of a device queue. Programs add and double it in 32 bits.
    pub max_queue_bytes: u32,
    /// The size of a device queue that is given none. Any size is only a hint.
    pub preferred_queue_bytes: u32,
    /// How many device queues may be made beside the default one. It is less than
    /// [`MAX_QUEUES`](sluice_abi::nested::MAX_QUEUES).
    pub max_device_queues: u32,
    /// Device-side events that a launch can count on.
    pub device_events: u32,
    /// The total size of a kernel's arguments.
    pub max_argument_bytes: u64,
    /// `constant` buffers that a kernel can count on.
    pub constant_arguments: u32,
    /// The size of each of those.
    pub constant_bytes: u64,
    /// Pipes that a kernel can count on.
    pub pipe_arguments: u32,
    /// Reservations in a pipe that a work-item can count on having open.
    pub pipe_reservations: u32,
    /// The largest packet of a pipe.
    pub pipe_packet_bytes: u32,
    /// The size of a program-scope variable that a program can count on.
    pub variable_bytes: u64,
    /// The greatest width or height of a 1D or 2D image.
    pub image_side: u64,
    /// The greatest width, height or depth of a 3D image.
    pub image_3d_side: u64,
    /// The most layers in an array of images.
    pub image_layers: u64,
    /// The greatest width of a 1D buffer image.
    pub image_buffer_pixels: u64,
    /// Images of each access qualifier that a kernel can count on.
    pub image_arguments: u32,
    /// Samplers that a kernel can count on.
    pub sampler_arguments: u32,
}

impl Default for Limits {
    /// The limits of a device that uses Sluice's built-in library. That implements pipes, images
    /// and device-side enqueue in ordinary memory, so more than these will mostly work. The
    /// arguments fit beside the driver's own hidden parameter, which describes the launch, in the 4
    /// KiB of parameters that a GPU allows.
    fn default() -> Self {
        Self {
            max_queue_bytes: 1 << 28,
            preferred_queue_bytes: 1 << 24,
            max_device_queues: sluice_abi::nested::MAX_QUEUES - 1,
            device_events: 1 << 14,
            max_argument_bytes: 2048,
            constant_arguments: 64,
            constant_bytes: 1 << 22,
            pipe_arguments: 64,
            pipe_reservations: 1 << 10,
            pipe_packet_bytes: 1 << 16,
            variable_bytes: 1 << 22,
            image_side: 1 << 15,
            image_3d_side: 1 << 12,
            image_layers: 1 << 11,
            image_buffer_pixels: 1 << 27,
            image_arguments: 128,
            sampler_arguments: 32,
        }
    }
}

/// An extension or a feature, with its version: a `cl_name_version`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NameVersion {
    /// Its name.
    pub name: &'static str,
    /// The major and the minor version.
    pub version: (u32, u32),
}

impl NameVersion {
    /// The extensions that Sluice's compiler implements for every target.
    pub fn compiler_extensions() -> Vec<Self> {
        EXTENSIONS.iter().map(|&name| Self { name, version: (1, 0) }).collect()
    }

    /// The extensions that Sluice's compiler implements for NVIDIA's GPUs.
    pub fn nvidia_extensions() -> Vec<Self> {
        let own = NVIDIA_EXTENSIONS.iter().map(|&name| Self { name, version: (1, 0) });
        Self::compiler_extensions().into_iter().chain(own).collect()
    }

    /// The optional features of OpenCL C that Sluice's compiler implements for every target.
    pub fn compiler_features() -> Vec<Self> {
        FEATURES.iter().map(|&name| Self { name, version: (3, 0) }).collect()
    }
}
