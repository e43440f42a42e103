//! How checked code and the CPU device work together, under `sluice check`.
//!
//! A checked kernel's argument block goes on after its arguments: with the address of a
//! [`Context`], then an [`Extent`] for each of its [`pointers`](KernelChecks::pointers).

use serde::{Deserialize, Serialize};

use crate::cpu::Worker;
use crate::observe::Place;

/// Set in an object's number if its accesses are looked at for races.
pub const WATCHED: u64 = 1 << 32;
/// The object that a null pointer leads to.
pub const NULL_OBJECT: u64 = 0;
/// Memory of which nothing is known, such as the application's own.
pub const UNKNOWN_OBJECT: u64 = 1;
/// Shared virtual memory that is not an argument.
pub const SHARED_OBJECT: u64 = 2;
/// How many low bits of a [`Caller::item`] hold its place in its group.
pub const GROUP_SHIFT: u32 = crate::cpu::MAX_GROUP_ITEMS.ilog2();
/// The [`Caller::item`] of a kernel in which it does not matter which work-item does what.
pub const ANY_ITEM: u64 = u64::MAX;

/// What the compiler tells the device about the checks in a program.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checks {
    /// One for each of [`Program::kernels`](crate::program::Program::kernels).
    pub kernels: Vec<KernelChecks>,
    /// The places that make calls, by number.
    pub sites: Vec<Site>,
    /// What pointers can lead to, by number. Those that are named above come first.
    pub objects: Vec<Object>,
    /// Whether a kernel that may race writes through a pointer whose source is not known.
    pub writes_anywhere: bool,
}

/// The checks in one kernel or block.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KernelChecks {
    /// The pointers in its arguments that it uses.
    pub pointers: Vec<Pointer>,
    /// The object of its first argument, or of a block's first `local` parameter. Others follow.
    pub first_object: u64,
    /// The size of a block's captures, with no padding after them.
    pub capture_bytes: u32,
}

/// A pointer in an argument block, or the offset of a `local` argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pointer {
    /// Where in the block.
    pub offset: u32,
    /// Whether its type says `global`.
    pub is_global: bool,
    /// Whether the kernel or a descendant may write through it.
    pub may_write: bool,
}

/// A place in the source that makes a call.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    /// Where it is, then each call that leads there. There is at least one.
    pub places: Vec<Place>,
    /// What it does to memory.
    pub mode: Mode,
}

/// A way to touch memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Mode {
    /// Whether it may change it.
    pub writes: bool,
    /// Whether it is atomic.
    pub is_atomic: bool,
}

/// An argument, variable or allocation.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Object {
    /// Its name in the source, or empty.
    pub name: String,
    /// What it is.
    pub kind: ObjectKind,
    /// The size of what one index steps over, or 0 if that is not known.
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

/// Where a pointer stands in the object that it was made from.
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

/// Who makes a call.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Caller {
    /// The number of its [`Site`].
    pub site: u64,
    /// Its group's linear id, above its own in the group, or else [`ANY_ITEM`].
    pub item: u64,
    /// This grows with each barrier that the work-item passes.
    pub epoch: u64,
}

/// What checked code is lent. It makes [nested calls](crate::cpu::NestedCalls) with this worker.
#[repr(C)]
#[derive(Debug)]
pub struct Context {
    /// First, so that its address is the context's.
    pub worker: Worker,
    /// The device's half of the checks.
    pub calls: *const CheckCalls,
    /// Stored before each nested call.
    pub caller: Caller,
}

/// The calls of checked code.
#[repr(C)]
#[derive(Debug)]
pub struct CheckCalls {
    /// An access is out of bounds, and is skipped. It may leave the kernel instead of returning.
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
    /// What a pointer of unknown source seems to lead into. The result lasts as long as the
    /// launch, and is the extent that address 0 would have in that object.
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
    /// An atomic is about to publish what the work-item has done so far.
    pub release: unsafe extern "C" fn(*mut Context, item: u64, epoch: u64, address: u64),
    /// An atomic has read a value that the work-item may act on.
    pub acquire: unsafe extern "C" fn(*mut Context, address: u64),
    /// A pointer is being stored at `address`, in the argument block of a child to come.
    pub pass: unsafe extern "C" fn(*mut Context, address: u64, offset: u64, size: u64, object: u64),
    /// A child is about to be enqueued, or refused, with these sizes in one dimension.
    pub suspect_range:
        unsafe extern "C" fn(*mut Context, site: u64, dimension: u64, global: u64, local: u64),
}
