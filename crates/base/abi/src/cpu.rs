//! How the CPU device calls compiled code, and how that code calls back.
//!
//! A kernel takes its arguments as one run of bytes, its *argument block*. A *child* is a kernel
//! that another launches with `enqueue_kernel`, and its *record* is the memory in which the device
//! keeps it until it has run.

use serde::{Deserialize, Serialize};

use crate::launch::Launch;
use crate::nested::ChildRequest;

/// The most work-items in a group.
pub const MAX_GROUP_ITEMS: u32 = 4096;
/// The most work-items that code for the CPU runs side by side.
pub const MAX_VECTOR_WIDTH: u32 = 32;
/// The most local memory for a group, declared and passed together.
pub const MAX_LOCAL_BYTES: u32 = 256 << 10;

/// The padding that a [`Worker`] must own before and after its local memory and its scratch memory.
/// Vector code does some masked stores by loading a whole vector, blending and storing it, so it
/// may read the padding and write it back unchanged.
pub const SLACK_BYTES: u32 = 4096;

/// Where a child's record holds its [`Range`](crate::launch::Range). A [batch
/// entry](crate::program::Kernel::batch_name) is compiled code that runs several children at once,
/// and reads their records itself.
pub const RECORD_RANGE: usize = 32;
/// Where a child's record holds its argument block.
pub const RECORD_ARGUMENTS: usize = 96;

/// What only the CPU device needs to know of a kernel. The compiler vectorises across work-items,
/// so each is a *lane* of a vector, and it may emit *versions* of several vector widths.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CpuKernel {
    /// The dimension of the index space along which neighbouring work-items share a vector.
    pub lane_dimension: usize,
    /// Whether a whole group is taken as one row, in the order of its local linear ids.
    pub is_flat: bool,
    /// The candidates for autotuning: the widths of the versions to time against each other, the
    /// likeliest first. It is empty if the compiler is sure which is fastest.
    pub candidate_widths: Vec<u32>,
    /// How many bytes a work-item writes in whole cache lines that it does not read, and so could
    /// write with non-temporal stores.
    pub streamed_bytes: u32,
    /// The vector width of its [batch entry](crate::program::Kernel::batch_name), which runs
    /// several children of one work-item each, one in each lane. It is 0 if there is no such entry.
    pub batch_width: u32,
    /// The [scratch memory](Worker::scratch) that a group needs whatever its size.
    pub scratch_per_group: u64,
    /// The scratch memory that a group needs for each lane.
    pub scratch_per_lane: u64,
}

impl CpuKernel {
    /// Dimension interchange: swaps dimension 0 with the [`lane_dimension`](Self::lane_dimension).
    /// That maps the application's order of dimensions to the compiled loops', and back.
    #[inline]
    pub fn interchange<T>(&self, mut dimensions: [T; 3]) -> [T; 3] {
        dimensions.swap(0, self.lane_dimension);
        dimensions
    }

    /// The sizes of the compiled loops over a group of `local_size`, the innermost first.
    #[inline]
    pub fn loop_sizes(&self, local_size: [u32; 3]) -> [u32; 3] {
        let [x, y, z] = self.interchange(local_size);
        if self.is_flat { [x * y * z, 1, 1] } else { [x, y, z] }
    }
}

/// Runs the groups `first..end` of the index space that `launch` describes, numbered with dimension
/// 0 fastest. A shared object exports one for each kernel, as
/// [`Kernel::symbol`](crate::program::Kernel::symbol).
pub type Entry = unsafe extern "C" fn(
    arguments: *const u8,
    launch: *const Launch,
    worker: *mut Worker,
    first: u64,
    end: u64,
);

/// The per-thread state that a kernel runs with. Both areas of memory are aligned to
/// [`MEMORY_ALIGN`](crate::launch::MEMORY_ALIGN), and are reused from group to group.
#[repr(C)]
#[derive(Debug)]
pub struct Worker {
    /// The group's local memory: first the kernel's own variables, which take
    /// [`Kernel::local_bytes`](crate::program::Kernel::local_bytes) rounded up to the alignment,
    /// then the area for `local` arguments.
    pub local_memory: *mut u8,
    /// Room for values that live across barriers and for large private arrays, of
    /// [`Kernel::scratch_bytes`](crate::program::Kernel::scratch_bytes).
    pub scratch: *mut u8,
    /// The device's functions, which are set when the kernel
    /// [`enqueues`](crate::program::Kernel::enqueues).
    pub calls: *const NestedCalls,
    /// More such functions, which an observer does not replace.
    pub services: *const Services,
    /// The first argument of each of the `services`.
    pub device: *mut Worker,
    /// The device queues on which a parent may run small children itself, or zeros.
    pub inline_queues: [u64; 2],
    /// How many children were run in that way.
    pub inlined_children: u64,
    /// The same for those that were to wait for the end of the host's kernel.
    pub inlined_late_children: u64,
    /// No version of the kernel that is wider than this may run.
    pub widest: u32,
    /// Whether [streamed stores](CpuKernel::streamed_bytes) bypass the cache. The thread must then
    /// fence those stores before it tells another thread that they are done.
    pub streams: bool,
}

/// The device's functions that implement device-side enqueue. When the launch has failed, a call
/// may [jump out](crate::early_exit) of the [`Entry`] instead of returning, so compiled code holds
/// nothing that needs cleaning up.
#[repr(C)]
#[derive(Debug)]
pub struct NestedCalls {
    /// `enqueue_kernel`: 0 or the precise `CLK_` code.
    pub enqueue: unsafe extern "C" fn(*mut Worker, request: *const ChildRequest) -> i32,
    /// `enqueue_marker`: 0 or the precise `CLK_` code. `event_out` may be null.
    pub marker: unsafe extern "C" fn(
        *mut Worker,
        queue: u64,
        wait_count: u32,
        wait_list: *const u64,
        event_out: *mut u64,
    ) -> i32,
    /// `create_user_event`.
    pub create_user_event: unsafe extern "C" fn(*mut Worker) -> u64,
    /// `set_user_event_status`.
    pub set_user_event_status: unsafe extern "C" fn(*mut Worker, event: u64, status: i32),
    /// `retain_event`.
    pub retain_event: unsafe extern "C" fn(*mut Worker, event: u64),
    /// `release_event`.
    pub release_event: unsafe extern "C" fn(*mut Worker, event: u64),
    /// `is_valid_event`: 0 or 1.
    pub is_valid_event: unsafe extern "C" fn(*mut Worker, event: u64) -> i32,
    /// `capture_event_profiling_info`, into two values in global memory.
    pub capture_profiling: unsafe extern "C" fn(*mut Worker, event: u64, into: *mut u64),
    /// How many children of this launch are enqueued and have not ended.
    pub children_pending: unsafe extern "C" fn(*mut Worker) -> u64,
    /// How many more children with no captures fit within the launch's limit on memory for
    /// children.
    pub children_room: unsafe extern "C" fn(*mut Worker) -> u64,
}

/// The device's functions that stand for no call in a kernel's source. They may jump out of the
/// [`Entry`] as [`NestedCalls`] do.
#[repr(C)]
#[derive(Debug)]
pub struct Services {
    /// Notes the `CLK_` code of a call of `enqueue_kernel` whose result the kernel ignores.
    pub ignored_refusal: unsafe extern "C" fn(*mut Worker, code: i32),
    /// Keeps a copy of some words, and returns a name for that *stash*, which is not 0.
    pub stash: unsafe extern "C" fn(*mut Worker, from: *const u64, words: u32) -> u64,
    /// Copies a stash back, and frees it.
    pub unstash: unsafe extern "C" fn(*mut Worker, stash: u64, to: *mut u64, words: u32),
    /// 0, [`EVENT_PENDING`](crate::nested::EVENT_PENDING) or
    /// [`EVENT_FAILED`](crate::nested::EVENT_FAILED).
    pub event_status: unsafe extern "C" fn(*mut Worker, event: u64) -> i32,
    /// The same for the wait list of the running kernel.
    pub wait_status: unsafe extern "C" fn(*mut Worker) -> i32,
    /// The size of the running kernel's area for `local` arguments.
    pub local_argument_bytes: unsafe extern "C" fn(*mut Worker) -> u32,
}
