//! How the GPU device launches compiled code.
//!
//! A kernel's entry, named [`Kernel::symbol`](crate::program::Kernel::symbol), has two
//! parameters: a [`GpuLaunch`], then the argument block, padded to at least 8 bytes. The area for
//! `local` arguments is the dynamic shared memory.
//!
//! A CUDA block is exactly one work-group. So a range with partial groups, or with more groups
//! than a grid holds, runs as several grids, each told where it starts.

use crate::launch::Launch;

shared! {
    constants {
        /// The most work-items in a group.
        pub const GPU_MAX_GROUP_ITEMS: u32 = 1024;
        /// The most local memory for a group, declared and passed together.
        pub const GPU_MAX_LOCAL_BYTES: u32 = 48 << 10;
    }

    /// The first parameter of every entry.
    pub struct GpuLaunch {
        /// The whole launch.
        pub launch: Launch,
        /// The group id of this grid's first block.
        pub first_group: [u64; 3],
        /// The device address of the store for children, or 0 if the kernel enqueues none.
        pub child_store: u64,
    }
}
