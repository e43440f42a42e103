//! The interface between kernels that are instrumented for `sluice check`, the command that finds
//! mistakes in OpenCL programs, and the CPU device.
//!
//! The checks work as a sanitiser's do. The compiler gives each pointer bounds, its [`Extent`] in
//! an *object*, which is an argument, variable or allocation. It tests each access against them,
//! and emits [calls](CheckCalls) that report failures and feed a happens-before race detector. That
//! looks for races between a kernel and its *children*, the blocks that it passes to
//! `enqueue_kernel`. Calls name objects and source locations by their indices in [`Checks`].
//!
//! A kernel takes its arguments as one run of bytes, the *argument block*. In a checked kernel the
//! address of a [`Context`] follows them, and then an [`Extent`] for each of its
//! [`pointers`](KernelChecks::pointers).

use serde::{Deserialize, Serialize};

use crate::cpu::Worker;
use crate::item_checks::ItemChecks;
pub use crate::item_checks::Mode;
use crate::place::Place;

/// A flag in an object's number, set if its accesses go to the race detector.
pub const WATCHED: u64 = 1 << 32;
/// The number of the empty object that a null pointer points into.
pub const NULL_OBJECT: u64 = 0;
/// The number for memory of which nothing is known, such as the application's own.
pub const UNKNOWN_OBJECT: u64 = 1;
/// The number for shared virtual memory that is not an argument.
pub const SVM_OBJECT: u64 = 2;
/// How many low bits of a [`Caller::item`] hold the work-item's local linear id.
pub const GROUP_SHIFT: u32 = crate::cpu::MAX_GROUP_ITEMS.ilog2();
/// The [`Caller::item`] of a kernel whose work-items the race detector need not tell apart.
pub const ANY_ITEM: u64 = u64::MAX;
/// A loop that might never end calls [`CheckCalls::spin`] once in this many trips.
pub const SPIN_PERIOD: u32 = 1 << 13;

/// What the compiler tells the device about the checks in a program.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checks {
    /// One for each of [`Program::kernels`](crate::program::Program::kernels).
    pub kernels: Vec<KernelChecks>,
    /// The source locations of the calls to the device, by number.
    pub sites: Vec<Site>,
    /// The objects, by number. [`NULL_OBJECT`] and the other reserved numbers come first.
    pub objects: Vec<Object>,
    /// Whether a kernel that may race writes through a pointer that cannot be traced to an argument
    /// or a variable, and so could point into any object.
    pub writes_anywhere: bool,
}

/// The checks in one kernel or block.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KernelChecks {
    /// The pointers in its arguments that it uses.
    pub pointers: Vec<Pointer>,
    /// The number of the object of its first argument, or of a block's first `local` parameter.
    /// Those of the other parameters follow in order.
    pub first_object: u64,
    /// The size of a block's captures, with no padding after them.
    pub capture_bytes: u32,
    /// Present if its work-items are compared with each other.
    pub items: Option<ItemChecks>,
}

/// A pointer in an argument block, or the offset of a `local` argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pointer {
    /// Its offset in the argument block.
    pub offset: u32,
    /// Whether its type says `global`.
    pub is_global: bool,
    /// Whether the kernel or a descendant may write through it.
    pub may_write: bool,
}

/// The source location of an access or call that is reported to the device.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    /// The location itself, then each call through which it was inlined. There is at least one.
    pub places: Vec<Place>,
    /// What it does to memory.
    pub mode: Mode,
}

/// An argument, variable or allocation.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Object {
    /// Its name in the source, or empty.
    pub name: String,
    /// What it is.
    pub kind: ObjectKind,
    /// The size of an element, or 0 if that is not known.
    pub element_bytes: u64,
}

/// Who sets the size of an [`Object`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ObjectKind {
    /// The host, when it makes a buffer or allocates.
    Buffer,
    /// Whoever launches the kernel.
    LocalArgument,
    /// A declaration in the source.
    Variable,
}

/// A pointer's bounds: its offset in the object that it was derived from, and that object's size.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    /// From the object's start. It wraps, so a pointer before the start has a huge one.
    pub offset: u64,
    /// The object's size.
    pub size: u64,
    /// The object's number, perhaps with [`WATCHED`].
    pub object: u64,
}

impl Extent {
    /// That of a pointer whose accesses are all allowed.
    pub const UNBOUNDED: Self = Self { offset: 1 << 62, size: 1 << 63, object: UNKNOWN_OBJECT };
}

/// The source location and the work-item that make a call.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Caller {
    /// The number of its [`Site`].
    pub site: u64,
    /// Its group's linear id, shifted left by [`GROUP_SHIFT`], plus its local linear id. Or else
    /// [`ANY_ITEM`].
    pub item: u64,
    /// A logical clock that grows with each barrier that the work-item passes, so that the race
    /// detector can order the accesses of one group.
    pub epoch: u64,
}

/// The state that the device passes to checked code, which makes its [device-side enqueue
/// calls](crate::cpu::NestedCalls) with this worker.
#[repr(C)]
#[derive(Debug)]
pub struct Context {
    /// The per-thread state that any kernel runs with. It comes first, so that its address is the
    /// context's.
    pub worker: Worker,
    /// The device's functions that implement the checks.
    pub calls: *const CheckCalls,
    /// Checked code stores this before each device-side enqueue call.
    pub caller: Caller,
    /// All local memory below this address was written before the group's last barrier, so a
    /// [quiet](crate::item_checks::SharedAccess::is_quiet) read of it need not be reported.
    pub settled_end: u64,
}

/// Reports what the work-items `item + i` do, for each bit `i` of `lanes`. Lane `i` has the operand
/// `first + i * stride`. A store's *digest*, a hash of its value, is `digests[i]`, or `digest` if
/// that pointer is null.
pub type LanesCall = unsafe extern "C" fn(
    *mut Context,
    number: u32,
    lanes: u32,
    item: u32,
    first: u64,
    stride: u64,
    digest: u32,
    digests: *const u32,
) -> u32;

/// The device's functions that checked code calls. `site` is the number of a [`Site`], `item` and
/// `epoch` are as in [`Caller`], and `offset`, `size` and `object` make an [`Extent`].
#[repr(C)]
#[derive(Debug)]
pub struct CheckCalls {
    /// An access is out of bounds, and is skipped. The call may end the kernel, as `longjmp` would,
    /// instead of returning.
    pub fault: unsafe extern "C" fn(
        *mut Context,
        site: u64,
        offset: u64,
        size: u64,
        object: u64,
        bytes: u64,
        global_id_0: u64,
        global_id_1: u64,
        global_id_2: u64,
    ),
    /// Looks up the object that holds `address`, for a pointer whose provenance is not known. The
    /// result lasts as long as the launch, and is the extent that address 0 would have in that
    /// object.
    pub find: unsafe extern "C" fn(*mut Context, address: u64, is_global: u64) -> *const Extent,
    /// An access to a [`WATCHED`] object is about to be made.
    pub touch: unsafe extern "C" fn(
        *mut Context,
        site: u64,
        item: u64,
        epoch: u64,
        address: u64,
        bytes: u64,
        object: u64,
    ),
    /// An atomic with release semantics is about to write to `address`.
    pub release: unsafe extern "C" fn(*mut Context, item: u64, epoch: u64, address: u64),
    /// An atomic has read a value from `address` that the work-item may branch on, which counts as
    /// an acquire.
    pub acquire: unsafe extern "C" fn(*mut Context, address: u64),
    /// A suspended work-item has found that the event which it waits for has this status.
    pub awaited: unsafe extern "C" fn(*mut Context, event: u64, status: u64),
    /// A pointer with this extent is being stored at `address`, in the argument block of a child
    /// that is about to be enqueued.
    pub pass: unsafe extern "C" fn(*mut Context, address: u64, offset: u64, size: u64, object: u64),
    /// A child is about to be enqueued, or refused, with a local size above its global size in this
    /// dimension.
    pub suspect_range:
        unsafe extern "C" fn(*mut Context, site: u64, dimension: u64, global: u64, local: u64),
    /// `enqueue_kernel` has failed with this `CLK_` code, and the kernel ignores that.
    pub refused: unsafe extern "C" fn(*mut Context, site: u64, code: u64),
    /// Work-items are about to make the [access](ItemChecks::accesses) `number`, at the addresses
    /// that are their operands. Returns the lanes that read uninitialised local memory.
    pub share: LanesCall,
    /// Work-items have reached the barrier at the site `number`, whose flags are their operand.
    pub arrive: LanesCall,
    /// The work-item with the local linear id `item` uses a value that is computed from what the
    /// access `read` found uninitialised. If it has stored the value, those are the `bytes` at
    /// `address`.
    pub use_uninitialised: unsafe extern "C" fn(
        *mut Context,
        site: u64,
        read: u64,
        item: u64,
        address: u64,
        bytes: u64,
    ),
    /// The work-item with the first global id `item` and the local linear id `local_id` has gone
    /// round a loop `trips` times. The loop `is_idle` if the last trip changed nothing that decides
    /// whether it goes on. The call may end the kernel, as `fault` may.
    pub spin: unsafe extern "C" fn(
        *mut Context,
        site: u64,
        item: u64,
        local_id: u64,
        trips: u64,
        is_idle: u64,
    ),
}
