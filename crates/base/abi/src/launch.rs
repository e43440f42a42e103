//! The launch context: what work-item functions such as `get_global_id` read.
//!
//! A kernel takes its arguments as one block of bytes, laid out as its
//! [`Kernel`](crate::program::Kernel) says. A child kernel, which is one that another kernel
//! enqueues, is launched in the same way.
//!
//! `c_layout!` declares constants and `repr(C)` structs both in Rust and for device code in OpenCL
//! C.

c_layout! {
    constants {
        /// Code may assume this alignment of an argument block, and no more.
        pub const ARGUMENT_ALIGN: u32 = 8;
        /// The alignment of buffers, and of each `local` pointer argument: that of `long16`.
        pub const MEMORY_ALIGN: u32 = 128;
    }

    /// The index space of one launch. Unused dimensions have size 1 and offset 0.
    pub struct Range {
        /// The first global id.
        pub global_offset: [u64; 3],
        /// The number of work-items.
        pub global_size: [u64; 3],
        /// The size of a full group. The last group in a dimension may be smaller.
        pub local_size: [u32; 3],
        /// 1, 2 or 3.
        pub work_dim: u32,
    }

    /// What every work-item of one launch can ask about.
    pub struct Launch {
        /// The index space.
        pub range: Range,
        /// The number of groups, partial ones included.
        pub group_count: [u64; 3],
        /// What `get_default_queue` returns, or 0.
        pub default_queue: u64,
        /// The address of the [buffer for `printf`](crate::print), or 0. Children share it.
        pub print_buffer: u64,
    }
}

impl Range {
    /// The number of work-items in a full group.
    pub fn group_items(&self) -> u64 {
        self.local_size.iter().map(|&size| u64::from(size)).product()
    }
}

impl Launch {
    /// The context for `range`, whose local size must be set.
    #[inline]
    pub fn new(range: Range, default_queue: u64) -> Self {
        let groups = |dim: usize| match (range.global_size[dim], range.local_size[dim].into()) {
            // Most dimensions of most children are one group, and division is slow.
            (size, group) if size <= group => size.min(1),
            (size, group) => size.div_ceil(group),
        };
        Self { range, group_count: std::array::from_fn(groups), default_queue, print_buffer: 0 }
    }

    /// The number of groups in all dimensions together.
    #[inline]
    pub fn groups(&self) -> u64 {
        self.group_count.iter().product()
    }
}
