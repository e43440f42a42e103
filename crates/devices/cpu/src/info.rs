//! The CPU device's description, from which `clGetDeviceInfo` answers.

use sluice_abi::compile::Simd;
use sluice_abi::cpu::{MAX_GROUP_ITEMS, MAX_LOCAL_BYTES};
use sluice_device::{Capabilities, Info, Kind, Limits, NameVersion};
use sluice_os::machine::Machine;

pub fn describe(cores: usize, simd: Simd) -> Info {
    let machine = Machine::probe();
    let vector_bytes = match simd {
        Simd::Sse => 16,
        Simd::Avx2 => 32,
        Simd::Avx512 => 64,
    };
    // Only half of the machine's memory is reported, rounded down to a MiB. The application and the
    // system need some too, and a program must be able to allocate all that is reported.
    let memory_bytes = (machine.memory_bytes / 2) & !0xf_ffff;
    Info {
        kind: Kind::Cpu,
        name: if machine.name.is_empty() { "x86-64 processor".into() } else { machine.name },
        vendor_id: match machine.vendor.as_str() {
            "GenuineIntel" => 0x8086,
            "AuthenticAMD" => 0x1022,
            _ => 0,
        },
        vendor: machine.vendor,
        pci_address: None,
        // Nothing identifies a processor. An id made from its model would be the same on every node
        // of a cluster, and programs compare UUIDs to learn whether they share a device.
        uuid: None,
        nvidia: None,
        compute_units: cores as u32,
        clock_mhz: machine.clock_mhz,
        memory_bytes,
        max_allocation_bytes: memory_bytes / 2,
        cache_bytes: machine.cache_bytes,
        cache_line_bytes: 64,
        local_bytes: MAX_LOCAL_BYTES,
        max_group_items: MAX_GROUP_ITEMS,
        max_group_size: [MAX_GROUP_ITEMS; 3],
        group_multiple: vector_bytes / 4,
        vector_bytes,
        has_error_correction: false,
        // Scalar code has sub-groups of one work-item.
        max_sub_groups: MAX_GROUP_ITEMS,
        capabilities: Capabilities {
            native_kernels: true,
            fine_grained_svm: true,
            unified_memory: true,
            dedicated_local_memory: false,
            // The tools `sluice check` and `sluice trace` can see what happens inside its kernels.
            observed_kernels: true,
        },
        limits: Limits::default(),
        extensions: NameVersion::compiler_extensions(),
        language_features: NameVersion::compiler_features(),
    }
}
