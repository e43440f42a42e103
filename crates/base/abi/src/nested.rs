//! What a kernel hands its device in a call of `enqueue_kernel`. The kernel that it enqueues is its
//! *child*.
//!
//! A `queue_t` is the address of the host's `cl_command_queue`, used only as a name. A
//! `clk_event_t` is a 64-bit value of the device's choosing, other than 0 and [`NULL_EVENT`].
//!
//! `c_layout!` declares constants and `repr(C)` structs both in Rust and for device code in OpenCL
//! C.

use crate::launch::Range;

c_layout! {
    constants {
        /// `CLK_NULL_EVENT`.
        pub const NULL_EVENT: u64 = u64::MAX;
        /// The most device queues that one context may have on one device.
        pub const MAX_QUEUES: u32 = 16;
        /// `CLK_ENQUEUE_FLAGS_NO_WAIT`. The other flags all make the child wait for its parent.
        pub const NO_WAIT: u32 = 0;
        /// `CLK_ENQUEUE_FLAGS_WAIT_KERNEL`.
        pub const WAIT_KERNEL: u32 = 1;
        /// `CLK_INVALID_QUEUE`.
        pub const INVALID_QUEUE: i32 = -102;
        /// `CLK_INVALID_EVENT_WAIT_LIST`.
        pub const INVALID_EVENT_WAIT_LIST: i32 = -57;
    }

    /// One call of `enqueue_kernel`. The compiler's library has checked everything but whether the
    /// queue and the events are live. Addresses are in the generic address space, and are valid
    /// during the call only.
    pub struct ChildRequest {
        /// The child's index space. A local size of all zeros leaves the choice to the device.
        pub range: Range,
        /// The `queue_t`, which is not 0.
        pub queue: u64,
        /// The address of the child's *argument block*: the values that the child's `^{ ... }`
        /// literal captures, then an offset for each `local` parameter.
        pub arguments: u64,
        /// The address of `wait_count` events.
        pub wait_list: u64,
        /// Where to store a new event for the child, or 0.
        pub event_out: u64,
        /// The child's index in [`Program::kernels`](crate::program::Program::kernels).
        pub kernel: u32,
        /// The size of the argument block, a multiple of 8.
        pub argument_bytes: u32,
        /// The local memory that the child's `local` parameters take together.
        pub local_bytes: u32,
        /// The number of events to wait for.
        pub wait_count: u32,
        /// A `kernel_enqueue_flags_t`.
        pub flags: u32,
    }
}
