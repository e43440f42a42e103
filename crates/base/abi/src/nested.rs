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
        /// What a wait returns if an event failed: `CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST`.
        pub const EVENT_FAILED: i32 = -14;
        /// The status of an event that has not ended.
        pub const EVENT_PENDING: i32 = 1;
        /// A queue that every launch has, for the commands that implement a wait.
        pub const OWN_QUEUE: u64 = 0x534c_5549_4345_5121;

        /// The role of a *continuation*, the child that goes on with suspended work-items. It is a
        /// part of the kernel that enqueues it, and runs even if an event in its wait list fails.
        pub const CONTINUES: u32 = 1;
        /// With [`CONTINUES`]: once it is ready, it lets other ready children go first.
        pub const YIELDS: u32 = 2;
        /// With [`CONTINUES`]: it is one work-item that waits for one event. If that is a
        /// [join](ChildRequest::join), it is released next, and nothing else refers to it.
        pub const SOLE_WAITER: u32 = 4;

        /// The local memory in which the work-items of a group that waits agree on what runs next.
        pub const GROUP_CONTROL_BYTES: u32 = 640;
        /// In such a group each work-item has a *key*, and those with the least run. This is the
        /// key of one that may run at once.
        pub const KEY_RUNNABLE: u32 = 0;
        /// The key of a work-item that waits or yields. If it is the least, the group is suspended.
        pub const KEY_SUSPENDED: u32 = 1;
        /// The least key of a work-item at a sub-group function.
        pub const KEY_CONVERGING: u32 = 2;
        /// The key of a work-item at a barrier.
        pub const KEY_AT_BARRIER: u32 = u32::MAX - 1;
        /// The key of a work-item that has ended.
        pub const KEY_ENDED: u32 = u32::MAX;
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
        /// 0, or a *join*: a user event that only this work-item knows. Once set, it completes when
        /// all the children that name it have, with their descendants. It is set once, and before
        /// it is released.
        pub join: u64,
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
        /// 0 for a call of the program's, or [`CONTINUES`] and its companions.
        pub role: u32,
    }

    /// The start of what is saved of each work-item of a suspended group.
    pub struct SuspendedItem {
        /// The stash of another work-item of the group.
        pub next: u64,
        /// The stash of its share of the group's local memory, or 0.
        pub local_memory: u64,
        /// The event that it waits for, or 0.
        pub event: u64,
        /// See [`KEY_RUNNABLE`].
        pub key: u32,
        /// The number of the place where it has stopped.
        pub point: u32,
    }
}
