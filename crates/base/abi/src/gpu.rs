//! How the GPU device launches compiled code.
//!
//! A kernel's entry, named [`Kernel::symbol`](crate::program::Kernel::symbol), has two parameters:
//! a [`GpuLaunch`], then the *argument block*, which is the bytes of all the kernel's arguments,
//! padded to at least 8 bytes. The area for `local` arguments is the dynamic shared memory.
//!
//! In general a CUDA block is exactly one work-group. So a range with partial groups, or with more
//! groups than a grid holds, runs as several grids, each told where it starts. A variant for
//! [plain](crate::facts::GridFacts::is_plain) launches may have a [`Coarsening`] instead.
//!
//! A kernel that calls `enqueue_kernel` puts these *children* in a *store* in device memory, and
//! the [`DISPATCHER`] kernel then runs them. A store is a header, which starts with a [`GpuSetup`]
//! and is otherwise zero when new, followed by *cells* of one size, each of which can hold a child
//! or an event. The dispatcher leaves the store ready for another launch.
//!
//! `c_layout!` declares constants and `repr(C)` structs both in Rust and for device code in OpenCL
//! C.

use serde::{Deserialize, Serialize};

use crate::launch::{Launch, Range};
use crate::nested::MAX_QUEUES;

/// What only a GPU needs to know of a kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct GpuKernel {
    /// How many work-groups each CUDA block runs.
    pub coarsening: Coarsening,
    /// Whether each group is one work-item, which a block of a whole warp must run.
    pub has_warp_per_item: bool,
    /// The size of its `local` variables, if they are too large for static shared memory. They then
    /// end the dynamic shared memory, after the area for `local` arguments.
    pub dynamic_variable_bytes: u32,
}

/// How many bytes after the end of a buffer a kernel can read without a fault, as speculated loads
/// may. Shared virtual memory has none.
pub const GPU_BUFFER_PADDING: usize = 32;

/// The most local memory for a coarsened block, which is one that runs several work-groups. With
/// more, too few blocks fit on a multiprocessor.
pub const GPU_MAX_COARSENED_LOCAL_BYTES: u32 = GPU_MAX_LOCAL_BYTES / 2;

/// The most shared memory that a block can opt in to, on a GPU of this compute capability.
pub fn most_shared_bytes(capability: u32) -> u32 {
    let kibibytes = match capability {
        70 | 72 => 96,
        80 | 87 => 163,
        90 | 100 | 103 | 110 => 227,
        86.. => 99,
        _ => 64,
    };
    kibibytes << 10
}

/// Thread coarsening: one CUDA block runs several work-groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Coarsening {
    /// How many groups a block runs, with an area for `local` arguments for each. The groups that
    /// are left over get a block each, after the others.
    pub groups: u32,
    /// The dimension along which those groups are neighbours.
    pub dimension: usize,
}

impl Coarsening {
    /// A block is one group.
    pub const NONE: Self = Self { groups: 1, dimension: 0 };

    /// The size of the grid for this many groups.
    pub fn blocks(self, mut group_count: [u32; 3]) -> [u32; 3] {
        let count = &mut group_count[self.dimension];
        *count = *count / self.groups + *count % self.groups;
        group_count
    }
}

impl Default for Coarsening {
    fn default() -> Self {
        Self::NONE
    }
}

/// The name of a variant's table of the addresses of program-scope variables, which the host fills
/// in as [`variable_references`](crate::program::Program::variable_references) says.
pub const VARIABLE_TABLE: &str = "sluice_variables";

/// The entry that runs a launch's descendants, in every program with a kernel that enqueues.
///
/// It is a persistent kernel, and is launched cooperatively, with blocks of
/// [`GPU_MAX_GROUP_ITEMS`]. Its parameters are the store's address, and the 32-bit size of its
/// dynamic shared memory, which is at least [`GPU_DISPATCHER_LOCAL_BYTES`].
pub const DISPATCHER: &str = "sluice_dispatcher";

/// The top bit of [`GpuLaunch::signal_value`]. With it, a grid of one thread runs none of its kernel.
/// It is launched only to store the time and a signal.
pub const REPORT_ONLY: u64 = 1 << 63;

/// The name of an entry with no parameters that sets up program-scope variables. One thread must
/// run it before any other entry.
pub const INITIALISER: &str = "sluice_initialise";

c_layout! {
    constants {
        /// The most work-items in a group.
        pub const GPU_MAX_GROUP_ITEMS: u32 = 1024;
        /// The most static shared memory, and the most local memory for a child's group, declared and
        /// passed together.
        pub const GPU_MAX_LOCAL_BYTES: u32 = 48 << 10;
        /// The least shared memory with which the dispatcher can run any child.
        pub const GPU_DISPATCHER_LOCAL_BYTES: u32 = GPU_MAX_LOCAL_BYTES + 1024;
        /// The private memory that the device's runtime needs for one work-item.
        pub const GPU_ITEM_BYTES: u32 = 160;
        /// The local memory that it needs for a group of a kernel that both enqueues and has
        /// barriers.
        pub const GPU_GROUP_SYNC_BYTES: u32 = 16;

        /// Where a store's header has room for a [`GpuParent`], and then for the parent's arguments.
        pub const GPU_PARENT_OFFSET: u32 = 2560;
        /// Where a store's cells start.
        pub const GPU_STORE_HEADER_BYTES: u32 = 8192;
        /// The size of a cell with its entries in the store's lists, less its room for arguments.
        pub const GPU_CELL_BYTES: u32 = 128;
        /// Cells are laid out in chunks of this many, and only a whole chunk can be used.
        pub const GPU_CHUNK_CELLS: u32 = 32;
        /// The most cells in a store.
        pub const GPU_MAX_CELLS: u32 = (1 << 28) - 1;

        /// Work-items whose need for cells is not known yet are started only so many at a time that
        /// each could take [`GPU_CAUTIOUS_FAN_OUT`] of the first this many free cells, or
        /// [`GPU_USUAL_FAN_OUT`] of the others.
        pub const GPU_CAUTIOUS_CELLS: u32 = 1 << 20;
        /// See [`GPU_CAUTIOUS_CELLS`].
        pub const GPU_CAUTIOUS_FAN_OUT: u32 = 512;
        /// See [`GPU_CAUTIOUS_CELLS`].
        pub const GPU_USUAL_FAN_OUT: u32 = 16;

        /// A wide tree may grow past the cap for at least this many levels. A runaway recursion is
        /// followed as far, so this decides how long it takes to fail.
        pub const GPU_LEVELS_PAST_CAP: u32 = 1 << 18;
        /// The most work-items that may enqueue and are chosen to run together.
        pub const GPU_MAX_BUDGET: u32 = 4_000_000;
        /// How many of its children a work-item may list as ready itself.
        pub const GPU_LISTED_BY_ITEM: u32 = 8;

        /// Each OpenCL C block that can be enqueued has a word of *traits*. These are the bits that
        /// hold the size of its `local` variables.
        pub const GPU_TRAIT_LOCAL_BYTES: u32 = 0xffff;
        /// The trait of a block with barriers.
        pub const GPU_TRAIT_BARRIERS: u32 = 1 << 16;
        /// The trait of a block whose local size must divide its global size.
        pub const GPU_TRAIT_UNIFORM: u32 = 1 << 17;
        /// The trait of a block that enqueues, or uses device events.
        pub const GPU_TRAIT_ENQUEUES: u32 = 1 << 18;
        /// The trait of a block that [has a gate](crate::program::Kernel::is_gated).
        pub const GPU_TRAIT_GATED: u32 = 1 << 19;

        /// The outcome of a launch whose descendants all ended.
        pub const GPU_COMPLETE: u32 = 0;
        /// The outcome of a launch that needed more cells than its limits allow.
        pub const GPU_AT_CAP: u32 = 1;
        /// The outcome of a launch for which the host could map no more cells.
        pub const GPU_NO_MEMORY: u32 = 2;
        /// The outcome of a launch whose children wait for a user event that nothing can set.
        pub const GPU_STUCK: u32 = 3;
        /// The outcome of a launch in which a child waited for an event that failed.
        pub const GPU_CANCELLED: u32 = 4;
        /// The outcome of a launch whose dispatcher timed out. Its header must be zeroed again.
        pub const GPU_STALLED: u32 = 5;
    }

    /// The first parameter of every entry.
    pub struct GpuLaunch {
        /// The index space and context of the whole launch, of which this grid may be a part.
        pub launch: Launch,
        /// The group id of this grid's first block.
        pub first_group: [u64; 3],
        /// The device address of the store for children, or 0 if the kernel enqueues none.
        pub child_store: u64,
        /// Unless it is 0, where the grid stores `signal_value` as it starts. That tells the host
        /// that the kernel before it has ended.
        pub signal_address: u64,
        /// See `signal_address`. With [`REPORT_ONLY`], the grid's first thread ends after its stores.
        pub signal_value: u64,
        /// Unless it is 0, where the grid first stores the time on the GPU's global timer.
        pub stamp_address: u64,
    }

    /// What the host tells the device about a launch that enqueues.
    pub struct GpuSetup {
        /// The address of the launch's [`GpuMailbox`].
        pub mailbox: u64,
        /// What `get_default_queue` returns, or 0.
        pub default_queue: u64,
        /// The address of the buffer for `printf`, or 0, as [`Launch::print_buffer`].
        pub print_buffer: u64,
        /// The size of a cell: a multiple of 16, with room for the arguments of any block.
        pub cell_bytes: u32,
        /// How many cells are mapped, at most `cell_limit`. The device raises it whenever the host
        /// maps more.
        pub cells: u32,
        /// How many cells the launch may have. Cell 0 holds nothing, and is counted.
        pub cell_limit: u32,
        /// How many of those fit under the cap on memory. The dispatcher aims to use no more.
        pub cap_cells: u32,
        /// The most cells that one path from the root of the tree of children may need.
        pub path_cells: u32,
        /// How many cells the children that run together may take, however few are left under the
        /// cap.
        pub least_budget: u32,
        /// The most children that kernels may list as ready at one time.
        pub most_listed: u32,
        /// Whether events need times: 0 or 1.
        pub is_profiled: u32,
        /// The live device queues, then zeros.
        pub queues: [u64; MAX_QUEUES as usize],
        /// Whether the dispatcher is to run the parent, from the store's [`GpuParent`]: 0 or 1.
        pub runs_parent: u64,
    }

    /// A launch that the dispatcher runs a part at a time, because its children might not all fit
    /// in the store. Its argument block follows.
    pub struct GpuParent {
        /// Its index space.
        pub range: Range,
        /// The kernel's index in [`Program::kernels`](crate::program::Program::kernels).
        pub kernel: u32,
        /// The size of the area for `local` arguments.
        pub local_bytes: u32,
    }

    /// Host memory through which a running launch asks for cells, and leaves its results.
    pub struct GpuMailbox {
        /// How many cells the device needs. It waits until `granted` or `denied` is as large.
        pub wanted: u32,
        /// How many cells the host has mapped.
        pub granted: u32,
        /// A request that the host could not meet, or 0.
        pub denied: u32,
        /// How the launch ended, such as [`GPU_COMPLETE`].
        pub outcome: u32,
        /// How many children were accepted.
        pub total: u64,
        /// The most that were pending at once.
        pub peak: u64,
        /// How many calls of `enqueue_kernel` the store turned down, as for a bad queue or event or
        /// for lack of cells.
        pub refused: u64,
        /// The `CLK_` code of a call of `enqueue_kernel` whose result was ignored, negated, or 0.
        pub ignored_refusal: u64,
    }
}
