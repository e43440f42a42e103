//! The language that Sluice accepts. The compiler enables exactly what the devices report.

use serde::{Deserialize, Serialize};

/// Optional features of OpenCL C 3.0.
pub const FEATURES: &[&str] = &[
    "__opencl_c_3d_image_writes",
    "__opencl_c_atomic_order_acq_rel",
    "__opencl_c_atomic_order_seq_cst",
    "__opencl_c_atomic_scope_all_devices",
    "__opencl_c_atomic_scope_device",
    "__opencl_c_device_enqueue",
    "__opencl_c_fp64",
    "__opencl_c_generic_address_space",
    "__opencl_c_images",
    "__opencl_c_int64",
    "__opencl_c_pipes",
    "__opencl_c_program_scope_global_variables",
    "__opencl_c_read_write_images",
    "__opencl_c_subgroups",
    "__opencl_c_work_group_collective_functions",
];

/// Extensions that kernels can test for as macros.
pub const EXTENSIONS: &[&str] = &[
    "cl_khr_3d_image_writes",
    "cl_khr_byte_addressable_store",
    "cl_khr_depth_images",
    "cl_khr_fp16",
    "cl_khr_fp64",
    "cl_khr_global_int32_base_atomics",
    "cl_khr_global_int32_extended_atomics",
    "cl_khr_image2d_from_buffer",
    "cl_khr_int64_base_atomics",
    "cl_khr_int64_extended_atomics",
    "cl_khr_local_int32_base_atomics",
    "cl_khr_local_int32_extended_atomics",
    "cl_khr_subgroup_ballot",
    "cl_khr_subgroup_clustered_reduce",
    "cl_khr_subgroup_extended_types",
    "cl_khr_subgroup_non_uniform_arithmetic",
    "cl_khr_subgroup_non_uniform_vote",
    "cl_khr_subgroup_rotate",
    "cl_khr_subgroup_shuffle",
    "cl_khr_subgroup_shuffle_relative",
    "cl_khr_subgroups",
    // Sluice's own: lets a kernel ask how many enqueued kernels are pending, and how many more fit.
    "cl_sluice_child_counts",
    // Sluice's own: lets a work-item wait for events and for its children.
    "cl_sluice_wait",
];

/// NVIDIA's extensions, which only its GPUs report. Programs test for these macros to recognise
/// that hardware, so they come only with [`nvidia_macros`](crate::compile::Options::nvidia_macros).
pub const NVIDIA_EXTENSIONS: &[&str] =
    &["cl_nv_compiler_options", "cl_nv_device_attribute_query", "cl_nv_pragma_unroll"];

/// What a program asks of NVIDIA's PTX assembler, through `cl_nv_compiler_options`. None of it
/// changes a result, and the CPU ignores it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct AssemblerOptions {
    /// From `-cl-nv-maxrregcount`: the most registers for a work-item, within [`Self::REGISTERS`].
    pub max_registers: Option<u8>,
    /// From `-cl-nv-opt-level`, if that is below [`Self::FULL_OPTIMISATION`].
    pub optimisation_level: Option<u8>,
    /// From `-cl-nv-verbose`: whether the assembler's report is wanted in the build log.
    pub is_verbose: bool,
}

impl AssemblerOptions {
    /// The limits on registers that the assembler honours, on every GPU that Sluice accepts.
    pub const REGISTERS: std::ops::RangeInclusive<u32> = 24..=255;
    /// The assembler's default level. Higher ones do no more.
    pub const FULL_OPTIMISATION: u32 = 3;
}
