//! The records that the loader layer writes for `sluice trace`, in each process's *journal* file:
//! OpenCL calls, commands and their times, and the *children* that kernels enqueue on the device.
//!
//! Times are nanoseconds of `CLOCK_MONOTONIC`, except in [`Times`]. Ids count from 1 in each
//! journal. A name or a queue is defined before it is used, but records that mention a command may
//! come before its own.

use std::borrow::Cow;
use std::ffi::OsString;

use serde::{Deserialize, Serialize};
use sluice_abi::observe::LoadedCode;

/// Stands for the text of a [`Record::Name`].
pub type NameId = u32;
/// Stands for a command or a user event.
pub type CommandId = u64;
/// The system's id of a thread.
pub type ThreadId = u32;

/// One entry of a journal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Record<'a> {
    /// The first record: the program's file name, and the id of its parent process.
    Process { program: &'a str, parent: u32 },
    /// The second record, in a forked process. It has the definitions that `process` recorded up to
    /// the time `until`, and any which that one inherited.
    Inherited { process: u32, until: u64 },
    /// A handle stands for something new, from this time on.
    Defined { time: u64, definition: Definition<'a> },
    /// Defines a name.
    Name { id: NameId, text: &'a str },
    /// Defines a queue, on the device of that name.
    Queue { id: u32, device: &'a str, in_order: bool },
    /// A host call begins that may wait. It has a [`Call`] too, unless it never returns.
    Waiting { thread: ThreadId, function: NameId, start: u64 },
    /// A host call has returned.
    Call(Call),
    /// A command was enqueued.
    Command(Command<'a>),
    /// A launch on Sluice has got its code, and has groups of this size.
    Dispatched { command: CommandId, module: u64, local_size: [u32; 3] },
    /// A command has ended.
    Times(Times),
    /// A launch that had children has ended, on Sluice.
    ChildCounts(ChildCounts),
    /// A user event was made.
    UserEvent { id: CommandId, thread: ThreadId, time: u64 },
    /// A user event was given its status.
    UserEventSet { id: CommandId, thread: ThreadId, time: u64, status: i32 },
    /// An event's callback has returned. It was for this `status`.
    Callback { command: CommandId, status: i32, thread: ThreadId, start: u64, end: u64 },
    /// A child kernel has ended.
    Child(Child),
    /// How many children of a launch were pending at `time`.
    Pending { command: CommandId, time: u64, count: u64 },
}

/// What the handle of a program, or of a *module* of loaded code, stands for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Definition<'a> {
    /// A program was made from source.
    Source { program: u64, text: &'a [u8] },
    /// A program was made from a binary, which is left out unless the driver is Sluice.
    Binary { program: u64, hash: u64, bytes: &'a [u8] },
    /// The application has taken a program's binary, which has this hash.
    Exported { program: u64, hash: u64 },
    /// A program was linked from others.
    Linked { program: u64, inputs: Vec<u64> },
    /// A program is to be built or compiled, in this working directory. Each header is a name and
    /// a program.
    Built { program: u64, options: &'a [u8], headers: Vec<(OsString, u64)>, directory: OsString },
    /// Sluice's driver has loaded native code.
    Loaded { module: u64, code: Box<LoadedCode> },
}

/// One call of the OpenCL API.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Call {
    /// The thread that made it.
    pub thread: ThreadId,
    /// Its name, such as `clFinish`.
    pub function: NameId,
    /// When it began.
    pub start: u64,
    /// How long it took.
    pub duration: u64,
    /// Whether it was meant to wait: `clFinish`, `clWaitForEvents` or a blocking command.
    pub waits: bool,
    /// Whether its thread is known to have spent most of it waiting for a processor.
    pub was_preempted: bool,
    /// The command that it enqueued, or the last of the events that it waited for.
    pub command: Option<CommandId>,
}

/// One enqueued command.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Command<'a> {
    /// Its own id.
    pub id: CommandId,
    /// The id of its queue.
    pub queue: u32,
    /// What sort of work it is.
    pub kind: CommandKind,
    /// The kernel's name, or else that of the function which enqueued it.
    pub name: NameId,
    /// The bytes that it moves, or the work-items of a kernel.
    pub size: u64,
    /// The events that it waits for.
    pub wait_list: Cow<'a, [CommandId]>,
    /// Present if it launches a kernel.
    pub launch: Option<Launch>,
}

/// What only a kernel's command has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launch {
    /// The handle of the kernel's program.
    pub program: u64,
    /// As the application gave them.
    pub sizes: Sizes,
}

/// The sizes of a launch. Unused dimensions have 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Sizes {
    /// Of the whole range.
    pub global: [u64; 3],
    /// Of a work-group, unless that is left to the driver.
    pub local: Option<[u64; 3]>,
}

/// The sorts of command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[expect(missing_docs, reason = "they are OpenCL's own words")]
pub enum CommandKind {
    Kernel,
    Read,
    Write,
    Copy,
    Fill,
    Map,
    Unmap,
    Marker,
    Barrier,
    Other,
}

/// How and when a command ended. One that was still running when its process ended has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Times {
    /// Which command.
    pub id: CommandId,
    /// 0, or the error that ended it.
    pub status: i32,
    /// When it was queued, started and ended, if the driver says. These are by the device's own
    /// clock. The first lies within the [`Call`] that enqueued it, which relates that clock to the
    /// host's.
    pub stamps: Option<[u64; 3]>,
}

/// How many children a launch had, whether or not each has a [`Child`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChildCounts {
    /// Which launch.
    pub id: CommandId,
    /// At all depths.
    pub total: u64,
    /// The most that were pending at once.
    pub peak: u64,
}

/// One child kernel, as Sluice's driver describes it in a [`Slice`](sluice_abi::observe::Slice).
/// `command` is the host's launch that it descends from, and `id` counts that launch's children
/// from 1. `parent` is the child that enqueued it, or 0 for the launch. It has `items` work-items,
/// and `thread` ended it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "`Slice` describes them")]
pub struct Child {
    pub command: CommandId,
    pub id: u64,
    pub parent: u64,
    pub enqueued: u64,
    pub started: u64,
    pub ended: u64,
    pub items: u64,
    pub thread: ThreadId,
    pub name: NameId,
}
