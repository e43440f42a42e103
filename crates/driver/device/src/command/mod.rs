//! Commands, as a device gets them: validated, with every buffer turned into an address.
//!
//! A *child* is a kernel that another has enqueued with `enqueue_kernel`. The *observer* is the
//! table of callbacks through which `sluice check` and `sluice trace` follow what kernels do.
//!
//! A *module* is a program as loaded on one device.

mod print;
mod refusal;

use std::collections::HashSet;
use std::sync::atomic::{AtomicI32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use sluice_abi::launch::Launch;
use sluice_os::{defer_forks, lock};
use sluice_sched::{Callbacks, Completion};
use smallvec::SmallVec;

use crate::{Error, ImageTextures, Module, Observed, Region, observer};
pub use print::{PRINT_BUFFER_BYTES, Printed};

/// A command whose dependencies are met, with the means to end it.
pub struct Job {
    /// What to do.
    pub command: Command,
    /// Keeps the command's addresses valid. Dropping it may free memory, which takes locks, so
    /// none may be held then.
    pub uses: SmallVec<[Arc<dyn Send + Sync>; 4]>,
    /// Is given the error message if it fails.
    pub reporter: Arc<dyn Reporter>,
    /// Ends its event. Dropping it fails the event.
    pub completion: Completion,
}

impl Job {
    /// Ends the job. What it used is dropped first, so a waiter that wakes finds it released.
    /// Returns the event's callbacks, which the caller may run, or drop to have another thread run
    /// them.
    pub fn finish(self, result: Result<(), Error>) -> Callbacks {
        let Self { command, uses, reporter, completion } = self;
        if let Command::Launch(launch) = &command {
            launch.flush_printed(&*reporter);
            if let Some(nested) = &launch.nested {
                nested.counts.tell_observer(&completion);
                nested.report_refusal(launch, &*reporter);
            }
        }
        drop((command, uses));
        if let Err(error) = &result {
            reporter.report(&error.to_string());
        }
        drop(reporter);
        completion.finish(result.map_err(|error| error.code()))
    }
}

/// Tells the application that work was lost.
pub trait Reporter: Send + Sync {
    /// Passes on one message. It is called with no lock held.
    fn report(&self, message: &str);
}

/// Something for a device to do.
pub enum Command {
    /// Run a kernel.
    Launch(KernelLaunch),
    /// Copy bytes.
    Transfer(Transfer),
    /// Repeat a pattern.
    Fill(Fill),
}

/// A kernel's arguments. It is made of 64-bit words, to have the alignment that compiled code
/// assumes.
pub type ArgumentBlock = SmallVec<[u64; 8]>;

/// One launch of a kernel over a range that is not empty.
pub struct KernelLaunch {
    /// A module that this device loaded.
    pub module: Arc<dyn Module>,
    /// The kernel's index in it.
    pub kernel: usize,
    /// The ND-range, with its local size set, and the other values that compiled code reads of its
    /// launch.
    pub launch: Launch,
    /// Laid out as the kernel's description says.
    pub arguments: ArgumentBlock,
    /// The size of the area for `local` arguments.
    pub local_bytes: u32,
    /// Those of the images that it filters, if there are any.
    pub textures: Option<Box<ImageTextures>>,
    /// Present exactly if the kernel enqueues.
    pub nested: Option<Arc<Nested>>,
    /// The buffer for the kernel's `printf` output. The device sets it, through
    /// [`print_into`](Self::print_into).
    pub printed: Option<Printed>,
    /// Present if the process has an observer, and the launch may concern it.
    pub observed: Option<Box<Observed>>,
}

impl KernelLaunch {
    /// Logs that the device is about to run it. `variant` says which of the kernel's compiled forms
    /// it gets, and is called only if the log is on.
    #[inline]
    pub fn log(&self, variant: impl FnOnce() -> String) {
        log::debug!("launching {}: {}", self.describe(), variant());
    }

    #[cold]
    fn describe(&self) -> String {
        let (kernel, range) = (&self.module.program().kernels[self.kernel], &self.launch.range);
        let dimensions = range.work_dim as usize;
        let (global, local) = (&range.global_size[..dimensions], &range.local_size[..dimensions]);
        format!("`{}` over {global:?} in groups of {local:?}", kernel.name)
    }
}

/// The state of device-side enqueue, which a launch shares with all its descendants.
#[derive(Debug, Default)]
pub struct Nested {
    /// The handles of the live device queues, at most
    /// [`MAX_QUEUES`](sluice_abi::nested::MAX_QUEUES).
    pub queues: Vec<u64>,
    /// Whether any of them has profiling on, so that device events need times.
    pub profiled: bool,
    /// The most bytes that pending children and live device events may take.
    pub memory_cap: u64,
    /// Filled in by the device before the job ends.
    pub counts: ChildCounts,
    /// Those of the kernel's program.
    pub reported_refusals: ReportedRefusals,
}

/// The names of a program's kernels for which a refused child has been reported.
pub type ReportedRefusals = Arc<Mutex<HashSet<String>>>;

impl Nested {
    /// Reports a child that was lost unseen, once for each kernel.
    fn report_refusal(&self, launch: &KernelLaunch, reporter: &dyn Reporter) {
        let code = self.counts.ignored_refusal.load(Relaxed);
        let kernel = &launch.module.program().kernels[launch.kernel].name;
        let is_first = || {
            // A forked child must not inherit the lock while it is held.
            let _no_forks = defer_forks();
            lock(&self.reported_refusals).insert(kernel.clone())
        };
        if code != 0 && is_first() {
            reporter.report(&refusal::message(kernel, code, launch.launch.default_queue != 0));
        }
    }
}

/// How many children a launch had, at all depths.
#[derive(Debug, Default)]
pub struct ChildCounts {
    /// Those that were accepted.
    pub total: AtomicU64,
    /// The most that were pending at once.
    pub peak: AtomicU64,
    /// Those that the device turned down: for a dead queue or event, or at the memory cap.
    pub refused: AtomicU64,
    /// The `CLK_` code of a call of `enqueue_kernel` that failed and whose result was ignored, or 0.
    pub ignored_refusal: AtomicI32,
}

impl ChildCounts {
    /// Gives the counts to the observer, if it wants them and there was a child. The launch's
    /// completion hook holds the id by which the observer knows it.
    fn tell_observer(&self, launch: &Completion) {
        if let Some(tell) = observer().and_then(|observer| observer.counts)
            && let Some(hook) = launch.completion_hook()
            && let total @ 1.. = self.total.load(Relaxed)
        {
            tell(hook.id, total, self.peak.load(Relaxed));
        }
    }
}

/// A copy between rectangular regions that do not overlap. Each is in host memory or the device's
/// own.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    /// Where from.
    pub source: Region,
    /// Where to.
    pub target: Region,
    /// Bytes in a row, rows and slices. None is 0.
    pub extent: [u64; 3],
}

/// A pattern repeated along each row of a rectangular region in the device's memory.
#[derive(Clone, Debug)]
pub struct Fill {
    /// Where. Each row's start is a multiple of the pattern's length from its buffer's start.
    pub target: Region,
    /// Bytes in a row, a multiple of the pattern's length, then rows and slices. None is 0.
    pub extent: [u64; 3],
    /// Its length is a power of two, at most 128.
    pub pattern: SmallVec<[u8; 16]>,
}
