//! The private extension through which Sluice's loader layer, which implements the commands `sluice
//! check` (find mistakes) and `sluice trace` (record a timeline), observes the driver: when
//! commands end, which code they run, and what happens inside kernels. A *child* is a kernel that
//! another launches with `enqueue_kernel`.
//!
//! The layer asks the platform for [`OBSERVE_NAME`], and calls it to register its callbacks before
//! the first program is built. The driver refuses an observer of any other [`VERSION`].

use std::ffi::CStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::compile::{Target, Variant};
use crate::place::Place;
use crate::program::Argument;

/// The name of the [`Observe`] function, for `clGetExtensionFunctionAddressForPlatform`.
pub const OBSERVE_NAME: &CStr = c"clObserveKernelsSLUICE";

/// Changes whenever anything in this module does.
pub const VERSION: u32 = 4;

/// `CL_EVENT_CHILDREN_TOTAL_SLUICE` of `include/CL/cl_sluice.h`: the query of an event for how many
/// children its launch had.
pub const EVENT_CHILDREN_TOTAL: u32 = 0x534C_0001;
/// `CL_EVENT_CHILDREN_PEAK_SLUICE`: the most children that were pending at once.
pub const EVENT_CHILDREN_PEAK: u32 = 0x534C_0002;
/// `CL_EVENT_CHILDREN_REFUSED_SLUICE`: how many children were refused.
pub const EVENT_CHILDREN_REFUSED: u32 = 0x534C_0003;

/// The most children of one process that get a [`Slice`].
pub const MAX_SLICES: u64 = 200_000;

/// Registers a copy of `observer`. A process has at most one, which a forked process inherits.
/// Returns 0, `CL_INVALID_VALUE` if its version differs, or `CL_INVALID_OPERATION` if there is one
/// already.
pub type Observe = unsafe extern "C" fn(observer: *const Observer) -> i32;

/// The callbacks that the driver calls. Only the CPU device reports what happens inside kernels.
///
/// Calls come from any thread, several at once, and must not call OpenCL. All those about a command
/// come before its event ends.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Observer {
    /// [`VERSION`].
    pub version: u32,
    /// Returns the layer's id for the command that the calling thread is enqueueing. The driver
    /// calls it during that enqueue, and only if it may have something to report about the command.
    pub command: extern "C" fn() -> u64,
    /// Reads the clock that gives the times in a [`Slice`] and in calls of `pending`.
    pub now: extern "C" fn() -> u64,
    /// Takes a [`Message`], encoded with `postcard`. If this callback is set, kernels are checked.
    pub tell: Option<unsafe extern "C" fn(message: *const u8, length: usize)>,
    /// Takes each child as it ends, so a child may come before its parent. If this callback is set,
    /// children are traced.
    pub slice: Option<unsafe extern "C" fn(slice: *const Slice)>,
    /// Takes the number of a traced launch's children that are enqueued and have not ended. The
    /// changes are downsampled: it gets the maximum over an interval, and the intervals grow as the
    /// launch goes on. The last count is 0.
    pub pending: Option<extern "C" fn(command: u64, time: u64, count: u64)>,
    /// Takes the status of each command, and when it was queued, started and complete, by the
    /// driver's own clock. It must be brief.
    pub ended: Option<extern "C" fn(command: u64, status: i32, stamps: &[u64; 3])>,
    /// Takes the number of a launch's children, if it had any, and the most that were pending.
    pub counts: Option<extern "C" fn(command: u64, total: u64, peak: u64)>,
    /// Takes a [`LoadedCode`], encoded with `postcard`, before any launch runs that code. `module`
    /// stands for it until another call has the same number.
    pub loaded: Option<unsafe extern "C" fn(module: u64, code: *const u8, length: usize)>,
    /// Takes the module that a launch is about to run, and the size of its groups.
    pub dispatched: Option<extern "C" fn(command: u64, module: u64, local_size: &[u32; 3])>,
}

/// Native code that a device has loaded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoadedCode {
    /// What it was compiled for.
    pub target: Target,
    /// Its kernel and what it assumes of a launch, or `None` if it is a whole program.
    pub variant: Option<Variant>,
    /// The parameters of a variant's kernel.
    pub arguments: Vec<Argument>,
    /// `None` if it came from the cache or from a program binary.
    pub compile_time: Option<Duration>,
}

/// The span of time in which one child ran, as a timeline shows it.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Slice {
    /// The host's launch that it descends from.
    pub command: u64,
    /// Counts the launch's children from 1, in the order of enqueueing.
    pub id: u64,
    /// The child that enqueued it, or 0 for the host's launch. Each parent has a slice too.
    pub parent: u64,
    /// When it was enqueued.
    pub enqueued: u64,
    /// When its first work-item started.
    pub started: u64,
    /// When its last work-item ended. Its own children may end later.
    pub ended: u64,
    /// How many work-items it has.
    pub items: u64,
    /// The system's id of the thread that ended it. A wide child runs on several.
    pub thread: u64,
    /// Its name in UTF-8, valid during the call.
    pub name: *const u8,
    /// The number of bytes in its name.
    pub name_length: usize,
}

/// A report from the checks inside kernels.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Message {
    /// A mistake in the program.
    Finding(Finding),
    /// Something that went unchecked, for the summary.
    Notice(String),
    /// Something for the summary that is neither a mistake nor a gap in the check.
    Remark(String),
    /// Takes back one count of the [`Kind::EndlessLoop`] with this key, since the loop has ended.
    Withdrawal(u64),
}

/// The mistakes that are found inside kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Kind {
    /// Two kernels of one launch access the same bytes, one writes, and nothing orders them.
    ChildResultRace,
    /// A device event is released twice, used after release, or leaked.
    DeviceEventMisuse,
    /// More children could be pending than fit in the fixed-size device queue of other drivers.
    UnportableQueueSize,
    /// A child's local size exceeds its global size.
    SuspectRange,
    /// A kernel reads or writes outside a buffer or an array.
    OutOfBounds,
    /// Two work-items of one kernel access the same bytes, one writes, and nothing orders them.
    WorkItemRace,
    /// Only some of a group's work-items reach a barrier.
    BarrierDivergence,
    /// A kernel uses local memory that its group has not written.
    UninitialisedRead,
    /// A work-item never leaves a loop.
    EndlessLoop,
    /// `enqueue_kernel` fails, and the kernel ignores the result.
    EnqueueRefused,
}

impl Kind {
    /// What users call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::ChildResultRace => "child-result-race",
            Self::DeviceEventMisuse => "device-event-misuse",
            Self::UnportableQueueSize => "unportable-queue-size",
            Self::SuspectRange => "suspect-range",
            Self::OutOfBounds => "out-of-bounds",
            Self::WorkItemRace => "work-item-race",
            Self::BarrierDivergence => "barrier-divergence",
            Self::UninitialisedRead => "uninitialised-read",
            Self::EndlessLoop => "endless-loop",
            Self::EnqueueRefused => "enqueue-refused",
        }
    }
}

/// A report of one mistake. A launch sends one when the mistake is first seen, and again at its
/// end.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// What sort of mistake it is.
    pub kind: Kind,
    /// The same for one mistake in every launch and process. Of the findings with one key, the
    /// counts add up, and the latest has the most complete text.
    pub key: u64,
    /// How many more times it has happened, perhaps 0.
    pub count: u64,
    /// The host's launch in which it happened.
    pub command: u64,
    /// What happened, in one line.
    pub message: String,
    /// Its source locations, the primary one first, each with a label that says what happens there.
    pub places: Vec<(Place, String)>,
    /// Advice on how to fix it.
    pub help: String,
}
